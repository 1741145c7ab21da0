#!/usr/bin/env python3
"""ZMem 0.8's path to `zmem doctor`."""

import runpy
import sys
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[3])
sys.argv.insert(1, "doctor")
runpy.run_path(str(Path(sys.path[0], "store.py")), run_name="__main__")
