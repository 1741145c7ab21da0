#!/usr/bin/env python3
"""ZMem 0.8's path to the command line."""

import runpy
import sys
from pathlib import Path

root = Path(__file__).resolve().parents[3]
sys.path[0] = str(root)
runpy.run_path(str(root / "store.py"), run_name="__main__")
