#!/usr/bin/env python3
"""The zmem command line, straight from a clone: python3 store.py --help"""

import sys

if __name__ == "__main__":
    if sys.version_info < (3, 9):  # noqa: UP036
        sys.exit("[zmem] error: zmem needs Python 3.9 or later, and this is " + sys.version.split()[0])
    sys.dont_write_bytecode = True  # until zmem.entry has a place for it: hooks never write in the plugin's folder
    from zmem.entry import main

    sys.exit(main())
