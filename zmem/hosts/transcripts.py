"""Earlier names, kept until their callers have moved."""

from zmem.hosts.common.jsonl import under

__all__ = ["under"]
