"""Earlier names, kept until their callers have moved."""

from zmem.episodes.finding import everywhere, in_file

__all__ = ["everywhere", "in_file"]
