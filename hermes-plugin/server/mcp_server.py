"""ZMem 0.8's name for `zmem serve`. As there, it listens on this machine's network address unless `--host` is given."""

import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    root = Path(__file__).resolve().parents[2]
    sys.path[0] = str(root)
    has_host = any(argument.partition("=")[0] == "--host" for argument in sys.argv[1:])
    sys.argv[1:1] = ["serve"] if has_host else ["serve", "--lan"]
    runpy.run_path(str(root / "store.py"), run_name="__main__")
