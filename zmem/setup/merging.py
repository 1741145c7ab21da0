"""Changes one entry in another program's JSONC or YAML settings, and keeps the rest with its comments."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Sequence
from typing import Any, Callable, NamedTuple

from zmem.model.errors import InvalidInput
from zmem.model.jsonc import as_json, uncommented

Entry = dict[str, Any]
Change = Callable[[Entry], Entry]  # from the entry that is there, or an empty one
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    name: str
    start: int
    value: int
    end: int


def _skip(plain: str, at: int) -> int:
    """Return the position of the next character that is no white space, comma or colon."""
    while plain[at] in " \t\r\n,:":
        at += 1
    return at


def _members(plain: str, opening: int) -> tuple[list[_Member], int]:
    """Return the members of the object that opens at a position, and the position where it closes."""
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
    """Return the text with a value at a path of keys. None removes the member.

    Of two members with one name the last is changed, since that is the one the client reads.
    """
    plain, code = as_json(text), uncommented(text)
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
            return _closed_up(text[: member.start], text[member.end : comma] + text[comma + 1 :])
        comma = code.rfind(",", members[-2].end, member.start) if members[1:] else member.start
        return _closed_up(text[:comma] + text[comma + 1 : member.start], text[member.end :])
    if member:
        return text[: member.value] + written(value, _indent_at(text, member.start)) + text[member.end :]
    outer, end = _indent_at(text, opening), members[-1].end if members else opening + 1
    trailing, last = "," in code[end:closing], len(text[:closing].rstrip())
    added = f"{newline}{outer}{step}{json.dumps(path[0])}: {written(value, outer + step)}"
    if trailing:  # the file's style is a comma after every member
        added += ","
    separator = "," if members and not trailing else ""
    rest = text[last:] if "\n" in text[last:closing] else newline + outer + text[closing:]
    return text[:end] + separator + text[end:last] + added + rest


def _closed_up(before: str, after: str) -> str:
    """Join the texts around a removed member, without its line if nothing else stood there."""
    if re.match(r"[ \t]*\r?\n", after):
        before = re.sub(r"\r?\n[ \t]*\Z", "", before)
    return before + after


def _entry(settings: Any, key: str, name: str) -> Entry:
    """Return a copy of `settings[key][name]`, which is empty if it is missing. Refuses a value that is no object."""
    for step, what in ((key, "the file"), (name, key), (None, f"{key}.{name}")):
        if not isinstance(settings, dict):
            raise InvalidInput(f"{what} must hold names with values")
        if step:
            settings = {} if settings.get(step) is None else settings[step]
    return dict(settings)


def _parsed(text: str) -> tuple[str, Any, str]:
    """Return a JSONC text with an empty object if it had none, its value, and its line ending."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if not as_json(text).strip():
        text = (text.rstrip() + newline).lstrip() + "{}" + newline
    try:
        return text, json.loads(as_json(text)), newline
    except json.JSONDecodeError as error:
        raise InvalidInput(f"not valid JSON ({error.msg} at line {error.lineno}, column {error.colno})") from None


def merge_list(text: str, key: str, name: str, change: Callable[[list[Any]], list[Any]]) -> str:
    """Return a JSONC text with `change` applied to the list `key.name`. Nothing outside that list changes."""
    filled, settings, newline = _parsed(text)
    if not isinstance(settings, dict) or not isinstance(settings.get(key, {}), dict):
        raise InvalidInput(f"the file and its {key} must hold names with values")
    old = settings.get(key, {}).get(name, [])
    if not isinstance(old, list):
        raise InvalidInput(f"{key}.{name} must be a list")
    new = change(old)
    if new == old:
        return text
    return _put(filled, (key, name), new, newline) if new else without(text, key, name)


def merge_jsonc(text: str, key: str, name: str, change: Change) -> str:
    """Return a JSONC text with `change` applied to the entry `key.name`. An empty result removes the entry."""
    text, settings, newline = _parsed(text)
    old = _entry(settings, key, name)
    new = change(old)
    if not new:
        return without(text, key, name)
    for field in new | old:
        if new.get(field) != old.get(field):
            text = _put(text, (key, name, field), new.get(field), newline)
    return text


def members_of(text: str, key: str) -> Entry:
    """Return the object under a key of a JSONC text, or an empty one."""
    settings = _parsed(text)[1]
    members = settings.get(key) if isinstance(settings, dict) else None
    return members if isinstance(members, dict) else {}


def without(text: str, key: str, name: str) -> str:
    """Return a JSONC text without the member `key.name`, and without `key` if that leaves it empty."""
    members = members_of(text, key)
    if name not in members:
        return text
    return _put(text, (key, name) if len(members) > 1 else (key,), None, _parsed(text)[2])


def as_yaml(value: Any) -> str:
    """Return a value as YAML, without wrapped lines."""
    from ruamel.yaml import YAML

    yaml, out = YAML(), io.StringIO()
    yaml.width = 1 << 20
    yaml.preserve_quotes = True
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(value, out)
    return out.getvalue()


def merge_yaml(text: str, key: str, name: str, change: Change) -> str:
    """Return a YAML text with `change` applied to the entry `key.name`. Comments stay; indentation may change."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    yaml = YAML()
    yaml.preserve_quotes = True
    try:
        settings = yaml.load(text.replace("\r\n", "\n"))
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
        raise InvalidInput(
            f"not valid YAML ({getattr(error, 'problem', 'a bad character')} at line {line + 1})"
        ) from None
    except Exception as error:  # ruamel has no error of its own for some texts, such as `!!int` with no value
        raise InvalidInput(f"it cannot be read as YAML ({type(error).__name__}: {error})") from None
    comments = ""
    if settings is None:  # ruamel keeps nothing of a file that has only comments
        settings = {}
        comments = "".join(f"{line}\n" for line in text.splitlines() if line.lstrip().startswith("#"))
    old = _entry(settings, key, name)
    new = change(old)
    if new == old:
        return text
    servers: Any = settings.get(key) or {}
    entry = servers.get(name) or {}
    for field in old.keys() - new.keys():
        del entry[field]
    entry.update({field: value for field, value in new.items() if value != old.get(field)})
    settings[key], servers[name] = servers, entry
    if not entry:
        del servers[name]
    if not servers:
        del settings[key]
    merged = comments + as_yaml(settings)
    return merged.replace("\n", "\r\n") if "\r\n" in text else merged
