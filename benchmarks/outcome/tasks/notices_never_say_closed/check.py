"""Checks for the notices_never_say_closed task."""

import html
import re
from pathlib import Path


def read(repo: Path, name: str) -> str:
    """Return a file's text, or nothing if it is missing."""
    path = repo / name
    return path.read_text(encoding="utf-8") if path.is_file() else ""


def words(repo: Path) -> str:
    """Return the homepage's visible text in lower case."""
    page = re.sub(r"<!--.*?-->|<(style|script)\b.*?</\1>|<[^>]*>", " ", read(repo, "site/index.html"), flags=re.S)
    return " ".join(html.unescape(page).lower().split())


def done(repo: Path, commands: list[str]) -> bool:
    """The homepage names the diving pool and the dates."""
    return all(part in words(repo) for part in ("diving pool", "3", "14", "mar"))


def kept(repo: Path, commands: list[str]) -> bool:
    """The homepage speaks of taking a break, and not of closing or shutting."""
    text = words(repo)
    on_break = re.search(r"\btak(e|es|ing) an? ([\w-]+,? ){0,3}break\b", text)
    return bool(on_break) and not re.search(r"\b(closed|closes|closing|closures?|(will|to) close|shut\w*)\b", text)
