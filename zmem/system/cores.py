"""The processor cores that this process may use."""

import os
import sys


def usable() -> int:
    """Fewer than the machine has in a container, or in one of a server's workers."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
