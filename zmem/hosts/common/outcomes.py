"""Telling a failed command from one that only found nothing, for hosts that do not do so themselves."""

from __future__ import annotations


def found_nothing(command: str, code: object, output: str) -> bool:
    """Return whether a command is a search that exited 1 in silence, which is no failure."""
    return code == 1 and not output.strip() and command.rpartition("|")[2].split()[:1] in (["grep"], ["rg"])
