"""How long work reports its progress."""

from __future__ import annotations

from typing import Callable

Progress = Callable[[int, int], None]  # work done, work in all


def no_progress(done: int, total: int) -> None:
    """The `Progress` of a caller that shows none."""


Warn = Callable[[str], object]  # takes a line for the user
