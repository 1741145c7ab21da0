"""The profile: lasting facts about the user, in a marked section of core.md. No byte outside it is ever changed."""

from __future__ import annotations

import codecs
import json
import os
import re
import shutil
import zlib
from pathlib import Path

from zmem.model.errors import InvalidInput, NotFound
from zmem.model.redaction import redact
from zmem.model.text import one_line
from zmem.store import core_rules
from zmem.store.validation import checked_text
from zmem.system.config import Config
from zmem.system.files import locked, replacing

BEGIN, END = "<!-- zmem:profile -->", "<!-- /zmem:profile -->"
HEADING = "## About me"


def key(fact: str) -> str:
    return f"{zlib.crc32(fact.encode(errors='replace')):08x}"


def _split(path: Path) -> tuple[bytes, list[str], bytes, str, str]:
    """What stands before the section, its lines, what stands after it, the encoding and the line ending."""
    raw = path.read_bytes() if path.exists() else b""
    encoding = json.detect_encoding(raw).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):
        encoding += "-le" if raw.startswith(codecs.BOM_UTF16_LE) else "-be"
    begin, end = BEGIN.encode(encoding), END.encode(encoding)
    newline = "\r\n" if "\r\n".encode(encoding) in raw else "\n"
    if begin not in raw and end not in raw:
        gap = newline * (0 if not raw else 1 if raw.endswith("\n".encode(encoding)) else 2)
        return raw + gap.encode(encoding) + begin, [HEADING], end + newline.encode(encoding), encoding, newline
    if (raw.count(begin), raw.count(end)) != (1, 1) or raw.index(begin) > raw.index(end):
        raise InvalidInput(f"{path} should have {BEGIN} once, and {END} once after it")
    start, stop = raw.index(begin) + len(begin), raw.index(end)
    lines = re.split(r"\r?\n", raw[start:stop].decode(encoding, "zmem-1252").strip("\r\n"))
    return raw[:start], lines, raw[stop:], encoding, newline


def _fact(line: str) -> str:
    return "" if line.lstrip().startswith("#") else re.sub(r"^[-*+]\s+", "", line.strip())


def facts(path: Path) -> list[str]:
    return list(filter(None, map(_fact, _split(path)[1])))


def numbered(path: Path, number: int) -> str:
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
        before, lines, after, encoding, newline = _split(path)
        at = next((n for n, line in enumerate(lines) if remove and key(_fact(line)) == remove), len(lines))
        others = {_fact(line).casefold() for line in lines[:at] + lines[at + 1 :]}
        lines[at : at + 1] = [f"- {fact}"] if fact and fact.casefold() not in others else []
        with replacing(path) as scratch:
            scratch.write_bytes(before + newline.join(["", *lines, ""]).encode(encoding) + after)
            if path.exists():
                shutil.copymode(path, scratch)
