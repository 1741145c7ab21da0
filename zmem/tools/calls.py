"""What every call of a tool passes through: its arguments are checked, and its result is kept within a budget."""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import zip_longest
from typing import Any

from zmem.model.errors import InvalidInput
from zmem.sources.refresh import refresh
from zmem.store import serializers
from zmem.store.store import Store
from zmem.tools.definitions import Result, Tool

BUDGET = 10_000  # bytes. From about 12 KB, hosts cut out the middle of a result or put it in a file.
_NOTE_BYTES = 800  # kept free to say what was left out
_LISTS = ("results", "episodes", "turns", "verbatim", "items", "history", "namespaces", "sources")


def checked_arguments(tool: Tool, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments that the tool takes, each in its declared type. Hosts pass on whatever their model wrote."""
    checked: dict[str, Any] = {"namespace": None} if tool.placed else {}
    for name, parameter in list(inspect.signature(tool.run).parameters.items())[1:]:
        value, required = given.get(name), parameter.default is parameter.empty and name != "namespace"
        if value is None and required:
            raise InvalidInput(f"{name} is required")
        if required or value not in (None, ""):
            checked[name] = _converted(name, value, str(parameter.annotation))
            _refuse_leaked_markup(name, checked[name])
    return checked


def _refuse_leaked_markup(name: str, value: object) -> None:
    """Refuse an argument that holds the end of its own tag, as when a model garbles a call and the next ones run in."""
    for text in value if isinstance(value, list) else [value]:
        prose = re.sub(r"`+[^`]*`+", "", str(text))
        for tag in (name, "parameter", "invoke"):
            before, closing, _ = prose.partition(f"</{tag}>")
            if closing and f"<{tag}" not in before:
                raise InvalidInput(
                    f"{name} holds {closing}, which is markup of the tool call. Call again with each argument by "
                    "itself. If the tag belongs to the text, put it in backticks"
                )


def _converted(name: str, value: Any, annotation: str) -> Any:
    """Return the value in the type of the annotation, which is read as text because Python 3.9 cannot evaluate it."""
    if annotation == "int":
        if not (whole := re.fullmatch(r"(-?\d{1,18})(?:\.0)?", str(value).strip())):
            raise InvalidInput(f"{name} must be a whole number")
        return int(whole[1])
    if annotation.startswith("bool"):
        if str(value).lower() not in ("true", "false"):
            raise InvalidInput(f"{name} must be true or false")
        return str(value).lower() == "true"
    if annotation.startswith("list"):
        return _texts(name, value)
    if name == "tags":
        return ",".join(_texts(name, value))
    if not isinstance(value, str):
        raise InvalidInput(f"{name} must be text")
    choices = re.findall(r"'(\w+)'", annotation)
    if choices and value not in choices:
        raise InvalidInput(f"{name} must be one of {', '.join(choices)}")
    return value


def _texts(name: str, value: Any) -> list[str]:
    """Return a list of texts, given one, a single text, or a list written as JSON."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            parsed = json.loads(value)
            if isinstance(parsed, list) and all(isinstance(item, str) for item in parsed):
                return parsed
        return [value]
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise InvalidInput(f"{name} must be a list of texts")
    return value


def result_of(tool: Tool, store: Store, arguments: dict[str, Any]) -> Result:
    """Run the tool, and return its result with secrets masked and within the budget."""
    warnings: list[str] = []
    result = tool.run(refresh(store.warning_to(warnings.append)), **arguments)
    if warnings:
        result["warnings"] = list(dict.fromkeys([*result.get("warnings", ()), *warnings]))
    result = dict(serializers.masked(result))
    if _size(result) <= BUDGET:
        return result
    if "first" in inspect.signature(tool.run).parameters:
        return _page(result, max(1, arguments.get("first", 1)))
    return _selection(result)


def _size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def _lists_and_room(result: Result) -> tuple[dict[str, list[Any]], int]:
    """Return the lists that may be shortened, and the bytes that the rest of the result leaves for them."""
    lists = {name: result[name] for name in _LISTS if isinstance(result.get(name), list)}
    return lists, BUDGET - _NOTE_BYTES - _size(result | {name: [] for name in lists})


def _with_lists(result: Result, lists: dict[str, list[Any]]) -> Result:
    """Return the result with these shortened lists in place of its own."""
    return result | lists | ({"count": len(lists["results"])} if "count" in result and "results" in lists else {})


def _page(result: Result, first: int) -> Result:
    """Return the leading items that fit, at least one, and the position at which to go on."""
    lists, room = _lists_and_room(result)
    [(name, items)] = lists.items()
    kept: list[Any] = []
    for item in items:
        room -= _size(item) + 2
        if room < 0 and kept:
            following = first + len(kept)
            note = f"the rest did not fit; call again with first={following}"
            return _with_lists(result, {name: kept}) | {"next": following, "more": note}
        kept.append(item)
    return result


def _selection(result: Result) -> Result:
    """Return the best items of each list that fit, and the names of the others. Half a lesson can mislead."""
    lists, room = _lists_and_room(result)
    kept: dict[str, list[Any]] = {name: [] for name in lists}
    left_out = []
    for row in zip_longest(*lists.values()):
        for name, item in zip(lists, row):
            if item is None:
                continue
            if _size(item) + 2 <= room:
                room -= _size(item) + 2
                kept[name].append(item)
            else:
                left_out.append((name, item))
    if left_out and left_out[0][0] != "history" and not any(kept.values()):  # better one long answer than none
        name, item = left_out.pop(0)
        kept[name].append(item)
    if not left_out:
        return result
    return _with_lists(result, kept) | {"more": _how_to_go_on(left_out)}


def _how_to_go_on(left_out: list[tuple[str, Any]]) -> str:
    """Return a note that tells the model how to read the items that did not fit."""
    memories = [
        item["id"][:8] for name, item in left_out if name in ("results", "history") and {"id", "content"} <= set(item)
    ]
    sessions = [item.get("episode") or item["id"] for name, item in left_out if name in ("episodes", "turns")]
    ways = [f"{len(left_out)} more did not fit"]
    if memories:
        ways.append(f"read these with get: {' '.join(memories[:50])}")
    if sessions:
        ways.append(f"read these with episodes: {' '.join(list(dict.fromkeys(sessions))[:5])}")
    if not (memories or sessions):
        ways.append("deal with these first, or ask more narrowly")
    return "; ".join(ways)
