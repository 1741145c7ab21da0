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
    """A member of an object, or an element of a list, with its positions in the text."""

    name: str  # empty in a list
    start: int
    value: int
    end: int


class _Container(NamedTuple):
    """An object or a list, with the positions of its brackets."""

    opening: int
    members: list[_Member]
    closing: int


def _skip(plain: str, at: int) -> int:
    """Return the position of the next character that is no white space, comma or colon."""
    while plain[at] in " \t\r\n,:":
        at += 1
    return at


def _container_at(plain: str, opening: int) -> _Container:
    """Return the object or list that opens at a position."""
    members, at = [], _skip(plain, opening + 1)
    while plain[at] not in "}]":
        name, value = "", at
        if plain[opening] == "{":
            name, after = _DECODER.raw_decode(plain, at)
            value = _skip(plain, after)
        members.append(_Member(name, at, value, _DECODER.raw_decode(plain, value)[1]))
        at = _skip(plain, members[-1].end)
    return _Container(opening, members, at)


def _find(plain: str, path: Sequence[str]) -> tuple[_Container, _Member | None, Sequence[str]]:
    """Follow a path of keys as far as objects go. Return the last object, its member on the path, and the keys left.

    Of two members with one name the last is taken, since that is the one the client reads.
    """
    container = _container_at(plain, plain.index("{"))
    while True:
        member = next((each for each in reversed(container.members) if each.name == path[0]), None)
        if not (member and path[1:] and plain[member.value] == "{"):
            return container, member, path
        container, path = _container_at(plain, member.value), path[1:]


def _indent_at(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _indent_step(text: str) -> str:
    """Return the white space by which a file indents each level."""
    found = re.search(r'\n([ \t]+)"', as_json(text))
    return found[1] if found else "  "


def _written(value: Any, step: str, line_start: str) -> str:
    """Return a value as indented JSON, in which `line_start` begins each line after the first."""
    return json.dumps(value, indent=step).replace("\n", line_start)


def _put(text: str, path: Sequence[str], value: Any, newline: str) -> str:
    """Return the text with a value at a path of keys. None removes the member."""
    container, member, path = _find(as_json(text), path)
    for name in reversed(path[1:]):
        value = {name: value}
    if not member:
        return _appended(text, container, f"{json.dumps(path[0])}: ", value, newline)
    if value is None:
        return _removed(text, container, member)
    written = _written(value, _indent_step(text), newline + _indent_at(text, member.start))
    return text[: member.value] + written + text[member.end :]


def _appended(text: str, container: _Container, label: str, value: Any, newline: str) -> str:
    """Return the text with one more member in an object or a list, laid out like the others. `label` is its name."""
    opening, members, closing = container
    end = members[-1].end if members else opening + 1
    if members and "\n" not in text[opening:closing]:
        return f"{text[:end]}, {label}{json.dumps(value)}{text[end:]}"
    outer, step = _indent_at(text, opening), _indent_step(text)
    line_start = newline + outer + step
    added = line_start + label + _written(value, step, line_start)
    has_trailing_comma = "," in uncommented(text)[end:closing]
    if has_trailing_comma:
        added += ","
    separator = "," if members and not has_trailing_comma else ""
    last = len(text[:closing].rstrip())  # after any comment on the last member
    rest = text[last:] if "\n" in text[last:closing] else newline + outer + text[closing:]
    return text[:end] + separator + text[end:last] + added + rest


def _removed(text: str, container: _Container, member: _Member) -> str:
    """Return the text without a member of an object or a list, and without the comma that parted it from the others."""
    code, before, after = uncommented(text), text[: member.start], text[member.end :]
    comma = code.find(",", member.end, _skip(as_json(text), member.end))
    if comma >= 0:
        after = text[member.end : comma] + text[comma + 1 :]
    elif len(container.members) > 1:
        comma = code.rfind(",", container.members[-2].end, member.start)
        between = text[comma + 1 : member.start]
        before = text[:comma] + (between if between.strip(" ") else "")
    return _closed_up(before, after)


def _list_changed(text: str, path: Sequence[str], old: list[Any], new: list[Any], newline: str) -> str:
    """Return the text with a list changed one element at a time, so that the others keep their layout and comments."""

    def elements(text: str) -> _Container:
        plain = as_json(text)
        _, member, _ = _find(plain, path)
        assert member
        return _container_at(plain, member.value)

    kept = 0
    for element in old:
        if new[kept : kept + 1] == [element]:
            kept += 1
        else:
            container = elements(text)
            text = _removed(text, container, container.members[kept])
    for element in new[kept:]:
        text = _appended(text, elements(text), "", element, newline)
    return text


def _closed_up(before: str, after: str) -> str:
    """Join the texts around a removed member, without its line if nothing else stood there."""
    if re.match(r"[ \t]*\r?\n", after):
        before = re.sub(r"\r?\n[ \t]*\Z", "", before)
    return before + after


def _entry(settings: Any, key: str, name: str) -> Entry:
    """Return a copy of `settings[key][name]`, which is empty if it is missing. Refuses a value that is no object."""
    if not isinstance(settings, dict):
        raise InvalidInput("the file must hold names with values")
    entries = _object_or_empty(settings.get(key), key)
    return dict(_object_or_empty(entries.get(name), f"{key}.{name}"))


def _object_or_empty(value: Any, what: str) -> Entry:
    if value is not None and not isinstance(value, dict):
        raise InvalidInput(f"{what} must hold names with values")
    return value or {}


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
    """Return a JSONC text with `change` applied to the list `key.name`. What stays in it is left as it was written."""
    filled, settings, newline = _parsed(text)
    if not isinstance(settings, dict) or not isinstance(settings.get(key, {}), dict):
        raise InvalidInput(f"the file and its {key} must hold names with values")
    old = settings.get(key, {}).get(name, [])
    if not isinstance(old, list):
        raise InvalidInput(f"{key}.{name} must be a list")
    new = change(old)
    if new == old:
        return text
    if not new:
        return without(text, key, name)
    return _list_changed(text, (key, name), old, new, newline) if old else _put(filled, (key, name), new, newline)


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
