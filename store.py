#!/usr/bin/env python3
"""The zmem command line, straight from a clone: python3 store.py --help"""

import sys

if __name__ == "__main__":
    sys.dont_write_bytecode = True  # until zmem.entry has a place for it: hooks never write in the plugin's folder
    from zmem.entry import main

    sys.exit(main())
