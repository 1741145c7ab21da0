"""core.md: the user's always-on rules."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from zmem.model.errors import InvalidInput
from zmem.model.escaping import escape_for_prompt
from zmem.model.memory import GLOBAL
from zmem.resources import plugin_root
from zmem.store.store import Store
from zmem.system.files import read_text, write_text

READ_BYTES = 256 << 10


def seed(path: Path) -> None:
    """Write the template of `core.md`, unless the file exists."""
    if not path.exists():
        with suppress(OSError):  # a read-only data directory still has rules and memories to give
            write_text(path, read_text(plugin_root() / "templates" / "core.md"))


def standing_rules(store: Store) -> str:
    """Return this machine's rules and then its server's, if the scope reaches the global namespace.

    A `core.md` that is not UTF-8 is left out, with a warning that names it.
    """
    if not store.scope.reaches(GLOBAL):
        return ""
    server = cleaned(store.server_rules())
    try:
        own = rules(store.config.core)
    except InvalidInput as error:
        store.warn(f"{error}. Until then its rules are not used")
        own = ""
    return "\n\n".join(text for text in dict.fromkeys((own, server)) if text)


def rules(path: Path) -> str:
    """Return a rules file as it is injected, or nothing if it is missing. Raises `InvalidInput` if it is not UTF-8."""
    return cleaned(read_text(path, READ_BYTES, cut=True)) if path.is_file() else ""


def cleaned(text: str) -> str:
    """Return rules as they are injected: escaped, and without comments or the template's empty headings."""
    first, *commented = text.split("<!--")
    text = first + "".join(piece.partition("-->")[2] if "-->" in piece else f"<!--{piece}" for piece in commented)
    kept: list[str] = []
    for line in [*text.split("\n"), "# "]:
        depth = _depth(line)
        while depth and kept and (not kept[-1].strip() or _is_placeholder(kept[-1], depth)):
            kept.pop()
        kept += ["", line] if depth else [line]
    return escape_for_prompt("\n".join(kept[:-1])).strip()


def _depth(line: str) -> int:
    """Return the level of a Markdown heading, or 0 for any other line."""
    marks = line.partition(" ")[0]
    return len(marks) if " " in line and not marks.strip("#") else 0


def _is_placeholder(line: str, following: int) -> bool:
    """Return whether a line is a heading of the template that has nothing under it.

    `following` is the level of the next heading. A heading that the user wrote is kept, since it may itself be a rule.
    """
    return _depth(line) >= following and line.strip("# ") in ("Core rules", "About me", "How I work", "Never")


def cut(text: str, budget: int) -> str:
    """Return the whole lines that fit in `budget` bytes, or the start of a first line that is too long."""
    raw = text.encode()
    if len(raw) <= budget:
        return text
    head = raw[: max(0, budget)].decode(errors="ignore")
    return head.rpartition("\n")[0] or head
