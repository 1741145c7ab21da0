"""Counts the processor cores that this process may use."""

import os
import sys


def usable() -> int:
    """Return the number of cores that this process may use. In a container that is fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
