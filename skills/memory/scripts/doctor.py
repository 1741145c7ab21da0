#!/usr/bin/env python3
"""ZMem 0.8's path to `zmem doctor`."""

import runpy
import sys
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[3])
sys.dont_write_bytecode = True
if sys.version_info < (3, 9):  # noqa: UP036
    runpy.run_path(str(Path(sys.path[0], "store.py")), run_name="__main__")  # which says so, and exits
else:
    from zmem.cli.doctor import main

    sys.exit(main(sys.argv[1:]))
