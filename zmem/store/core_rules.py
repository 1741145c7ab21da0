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
    return cleaned(read_text(path, READ_BYTES, cut=True)) if path.is_file() else ""


def cleaned(text: str) -> str:
    """Without comments, and without the headings that have nothing under them."""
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
    marks = line.partition(" ")[0]
    return len(marks) if " " in line and not marks.strip("#") else 0


def _is_placeholder(line: str, following: int) -> bool:
    """Only the template's own headings: one that the user wrote may itself be a rule."""
    return _depth(line) >= following and line.strip("# ") in ("Core rules", "About me", "How I work", "Never")


def cut(text: str, budget: int) -> str:
    """The whole lines that fit; of a first line that is too long, its start."""
    raw = text.encode()
    if len(raw) <= budget:
        return text
    head = raw[: max(0, budget)].decode(errors="ignore")
    return head.rpartition("\n")[0] or head
