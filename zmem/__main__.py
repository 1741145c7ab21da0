"""`python -m zmem`, and `python path/to/zmem/__main__.py` under an interpreter that lacks the package."""

import os
import sys

if __name__ == "__main__":
    sys.dont_write_bytecode = True
    if not __package__:
        # The parent may be another Python's site-packages: take this one package from it, and nothing else.
        sys.path[0] = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
        __import__("zmem")
        del sys.path[0]
    from zmem.entry import main

    sys.exit(main())
