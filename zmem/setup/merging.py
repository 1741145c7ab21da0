"""Changing one entry of another program's JSONC or YAML settings, and no other character of them."""

from __future__ import annotations

import io
import json
import re
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Callable, NamedTuple

from zmem.model.errors import InvalidInput

Entry = dict[str, Any]
Change = Callable[[Entry], Entry]  # from the entry that is there, or an empty one
_STRING = r'"(?:[^"\\\n]|\\.)*"'
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    name: str
    start: int
    value: int
    end: int


def _blanked(text: str, pattern: str) -> str:
    """With spaces for what matches outside strings, so that every position stays the same."""
    return re.sub(
        f"{_STRING}|({pattern})", lambda found: re.sub(r"[^\r\n]", " ", found[0]) if found[1] else found[0], text
    )


def _uncommented(text: str) -> str:
    return _blanked(text, r"//[^\r\n]*|/\*[\s\S]*?\*/")


def _plain(text: str) -> str:
    return _blanked(_uncommented(text), r",(?=\s*[}\]])")


def _skip(plain: str, at: int) -> int:
    while plain[at] in " \t\r\n,:":
        at += 1
    return at


def _members(plain: str, opening: int) -> tuple[list[_Member], int]:
    """An object's members, and where it closes."""
    members, at = [], _skip(plain, opening + 1)
    while plain[at] != "}":
        name, after = _DECODER.raw_decode(plain, at)
        value = _skip(plain, after)
        members.append(_Member(name, at, value, _DECODER.raw_decode(plain, value)[1]))
        at = _skip(plain, members[-1].end)
    return members, at


def _indent_at(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _put(text: str, path: Sequence[str], value: Any, newline: str) -> str:
    """None removes the member. Of two with one name the last counts, as it does for the client."""
    plain, code = _plain(text), _uncommented(text)
    opening, step = plain.index("{"), next(iter(re.findall(r'\n([ \t]+)"', plain)), "  ")

    def written(value: Any, indent: str) -> str:
        return json.dumps(value, indent=step).replace("\n", newline + indent)

    while True:
        members, closing = _members(plain, opening)
        member = next((each for each in reversed(members) if each.name == path[0]), None)
        if not (member and path[1:] and plain[member.value] == "{"):
            break
        opening, path = member.value, path[1:]
    for name in reversed(path[1:]):
        value = {name: value}
    if member and value is None:
        comma = code.find(",", member.end, _skip(plain, member.end))
        if comma >= 0:
            return text[: member.start] + text[member.end : comma] + text[comma + 1 :]
        comma = code.rfind(",", members[-2].end, member.start) if members[1:] else member.start
        return text[:comma] + text[comma + 1 : member.start] + text[member.end :]
    if member:
        return text[: member.value] + written(value, _indent_at(text, member.start)) + text[member.end :]
    outer, end = _indent_at(text, opening), members[-1].end if members else opening + 1
    trailing, last = "," in code[end:closing], len(text[:closing].rstrip())
    added = f"{newline}{outer}{step}{json.dumps(path[0])}: {written(value, outer + step)}{',' * trailing}"
    rest = text[last:] if "\n" in text[last:closing] else newline + outer + text[closing:]
    return text[:end] + "," * (bool(members) and not trailing) + text[end:last] + added + rest


def _entry(settings: Any, key: str, name: str) -> Entry:
    for step, what in ((key, "the file"), (name, key), (None, f"{key}.{name}")):
        if not isinstance(settings, dict):
            raise InvalidInput(f"{what} must hold names with values")
        if step:
            settings = {} if settings.get(step) is None else settings[step]
    return dict(settings)


def merge_jsonc(text: str, key: str, name: str, change: Change) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    if not _plain(text).strip():
        text = (text.rstrip() + newline).lstrip() + "{}" + newline
    try:
        old = _entry(json.loads(_plain(text)), key, name)
    except json.JSONDecodeError as error:
        raise InvalidInput(f"not valid JSON ({error.msg} at line {error.lineno}, column {error.colno})") from None
    new = change(old)
    for field in new | old:
        if new.get(field) != old.get(field):
            text = _put(text, (key, name, field), new.get(field), newline)
    return text


def as_yaml(value: Any) -> str:
    from ruamel.yaml import YAML

    yaml, out = YAML(), io.StringIO()
    yaml.width = 1 << 20
    yaml.dump(value, out)
    return out.getvalue()


def merge_yaml(text: str, key: str, name: str, change: Change) -> str:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    yaml = YAML()
    yaml.preserve_quotes = True
    try:
        settings = yaml.load(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
        raise InvalidInput(
            f"not valid YAML ({getattr(error, 'problem', 'a bad character')} at line {line + 1})"
        ) from None
    settings = {} if settings is None else settings
    old = _entry(settings, key, name)
    new = change(old)
    if new == old:
        return text
    lines = (text.replace("\r\n", "\n") + "\n" * (bool(text) and not text.endswith("\n"))).splitlines(keepends=True)
    merged = ""
    with suppress(KeyError, TypeError, AttributeError):  # a key that comes from an anchor has no line
        merged = _spliced(lines, settings, (key, name), old, new)
    servers: Any = settings.get(key) or {}
    settings[key], servers[name] = servers, new
    try:
        spliced = yaml.load(merged) == settings
    except YAMLError:
        spliced = False
    if not spliced:  # flow style, for one: written anew, which keeps comments but not the layout
        merged = as_yaml(settings)
    return merged.replace("\n", "\r\n") if "\r\n" in text else merged


def _spliced(lines: list[str], node: Any, path: tuple[str, ...], old: Entry, new: Entry) -> str:
    """The lines without the fields that change, and with their new values first in the entry."""
    at, depth = len(lines), 0
    while path and node and path[0] in node:
        at, column = node.lc.key(path[0])
        node, path, at = node[path[0]], path[1:], at + 1
        depth = node.lc.col if node else column + 2
        if not node:
            lines[at - 1] = re.sub(r":\s*(\{\s*\}|null|~)", ":", lines[at - 1], count=1)
    starts = [node.lc.key(field)[0] for field in old if old[field] != new.get(field)]
    gone = {line for start in starts for line in range(start, _end_of_block(lines, start, depth))}
    value = {field: each for field, each in new.items() if each != old.get(field)}
    for name in reversed(path):
        value = {name: value}
    kept = ["" if number in gone else line for number, line in enumerate(lines)]
    return "".join([*kept[:at], textwrap.indent(as_yaml(value), " " * depth) if value else "", *kept[at:]])


def _end_of_block(lines: Sequence[str], start: int, depth: int) -> int:
    """Comments after its last value belong to what follows."""
    end = start + 1
    for at, line in enumerate(lines[end:], end):
        if line.strip() and not line.lstrip().startswith("#"):
            if line[:depth].strip() or line[depth] not in " -":
                break
            end = at + 1
    return end
