"""ZMem 0.8's name for `zmem serve`."""

import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    root = Path(__file__).resolve().parents[2]
    sys.path[0] = str(root)
    sys.argv[1:1] = ["serve"]
    runpy.run_path(str(root / "store.py"), run_name="__main__")
