"""The profile: lasting facts about the user, in a marked section of core.md. No byte outside it is ever changed."""

from __future__ import annotations

import os
import re
import shutil
import zlib
from pathlib import Path
from typing import NamedTuple

from zmem.model.errors import InvalidInput, NotFound
from zmem.model.redaction import redact
from zmem.model.text import one_line
from zmem.store import core_rules
from zmem.store.validation import checked_text
from zmem.system.config import Config
from zmem.system.files import locked, read_text, replacing

BEGIN, END = "<!-- zmem:profile -->", "<!-- /zmem:profile -->"
HEADING = "## About me"


def key(fact: str) -> str:
    """Return the checksum by which a fact is named, so that a candidate need not hold its text."""
    return f"{zlib.crc32(fact.encode(errors='replace')):08x}"


class _Section(NamedTuple):
    """`core.md`, cut around the profile's lines."""

    before: str
    lines: list[str]
    after: str
    newline: str


def _read_section(path: Path) -> _Section:
    """Return the profile's section, or a new one at the end of the file. The rest keeps its BOM and line endings."""
    text = ""
    if path.exists():
        read_text(path)  # refuses a file that is not UTF-8, by name
        text = path.read_bytes().decode()
    newline = "\r\n" if "\r\n" in text else "\n"
    if BEGIN not in text and END not in text:
        if text:
            text += newline if text.endswith("\n") else newline * 2
        return _Section(text + BEGIN, [HEADING], END + newline, newline)
    if (text.count(BEGIN), text.count(END)) != (1, 1) or text.index(BEGIN) > text.index(END):
        raise InvalidInput(f"{path} should have {BEGIN} once, and {END} once after it")
    start, stop = text.index(BEGIN) + len(BEGIN), text.index(END)
    return _Section(text[:start], re.split(r"\r\n?|\n", text[start:stop].strip("\r\n")), text[stop:], newline)


def _fact(line: str) -> str:
    """Return the fact on a line, without its bullet. A heading has none."""
    return "" if line.lstrip().startswith("#") else re.sub(r"^[-*+]\s+", "", line.strip())


def facts(path: Path) -> list[str]:
    """Return the profile's facts, in the order of the file."""
    return list(filter(None, map(_fact, _read_section(path).lines)))


def numbered(path: Path, number: int) -> str:
    """Return the key of the fact with this number, counting from 1."""
    known = facts(path)
    if not 1 <= number <= len(known):
        raise NotFound(f"the profile has no fact {number}; `zmem profile` lists them")
    return key(known[number - 1])


def change(config: Config, add: str | None = None, remove: str = "") -> None:
    """Add a fact, remove the one with the key `remove`, or put one in the place of the other."""
    fact = one_line(redact(checked_text("fact", add or ""))).replace("<!--", "<! --")
    if add is not None and not fact:
        raise InvalidInput("the fact is empty")
    with locked(config.lock("profile"), wait=10):
        path = Path(os.path.realpath(config.core))  # it may be a link into the user's dotfiles
        core_rules.seed(path)
        before, lines, after, newline = _read_section(path)
        at = next((n for n, line in enumerate(lines) if remove and key(_fact(line)) == remove), len(lines))
        others = {_fact(line).casefold() for line in lines[:at] + lines[at + 1 :]}
        lines[at : at + 1] = [f"- {fact}"] if fact and fact.casefold() not in others else []
        with replacing(path) as scratch:
            scratch.write_bytes((before + newline.join(["", *lines, ""]) + after).encode())
            if path.exists():
                shutil.copymode(path, scratch)
