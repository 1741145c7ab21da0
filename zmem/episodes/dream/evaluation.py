"""Measuring a model's extraction against labelled transcripts. Nothing is stored."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from zmem.episodes.dream import extraction
from zmem.episodes.dream.chunks import Place, plain
from zmem.episodes.dream.extraction import PROFILE, Item
from zmem.episodes.files import Turn
from zmem.llm.models import Models
from zmem.llm.types import TooLong, Unusable
from zmem.model.errors import InvalidInput
from zmem.model.progress import Progress
from zmem.system.files import parse_json, read_text

SHIPPED = Path(__file__).with_name("labelled.jsonl")
KINDS = ("decision", "lesson", PROFILE)
SHAPE = '{"turns": [["user", "text"], ...], "expect": [["decision", "word", "word|other"], ...], "forbid": ["word"]}'


class Case(NamedTuple):
    """A transcript, with the items that a model should and should not extract from it."""

    name: str
    turns: list[Turn]
    expect: list[list[str]]  # a kind, then the words that the item must hold
    forbid: list[str]


def read_cases(path: Path) -> list[Case]:
    """Return the cases of a file of JSON lines. Raises `InvalidInput`, naming the line that is wrong."""
    cases = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        try:
            cases.append(_case(parse_json(line), f"line {number}"))
        except InvalidInput as error:
            raise InvalidInput(f"{path}, line {number}: {error}") from None
    if not cases:
        raise InvalidInput(f"{path} holds no transcript")
    return cases


def _is_text_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) and each for each in value)


def _is_table(value: Any, firsts: tuple[str, ...]) -> bool:
    """Return whether this is a list of rows of text, each of which starts with one of `firsts`."""
    return isinstance(value, list) and all(_is_text_list(row) and len(row) > 1 and row[0] in firsts for row in value)


def _case(raw: Any, name: str) -> Case:
    if not (
        isinstance(raw, dict)
        and raw.get("turns")
        and _is_table(raw["turns"], ("user", "assistant", "tool"))
        and _is_table(raw.get("expect"), KINDS)
        and _is_text_list(raw.get("forbid", []))
    ):
        raise InvalidInput(f"it should look like {SHAPE}")
    turns = [Turn(row[0], "\n".join(row[1:]), "", position) for position, row in enumerate(raw["turns"], 1)]
    return Case(str(raw.get("name", name)), turns, raw["expect"], raw.get("forbid", []))


def _holds(item: Item, words: str) -> bool:
    """Return whether the item's text has any of these words, which are separated by `|`."""
    return any(plain(word) in plain(item.text) for word in words.split("|"))


def _score(models: Models, case: Case, route: str) -> dict[str, int]:
    """Extract from one case, and count the items that are expected, found, extra, rejected and forbidden."""
    items: list[Item] = []
    place, summary, rejected, unusable = Place(), "", 0, 0
    request = extraction.request(case.turns[0].text[:200], len(case.turns), route)._replace(operation="evaluate")
    try:
        while place.turns < len(case.turns):
            found = extraction.extract(models, case.turns[place.turns :].copy, place, summary, request)
            place, summary, rejected = found.chunk.end, found.summary, rejected + found.rejected
            items += found.items
    except (Unusable, TooLong):
        unusable = 1
    spare = list(items)
    for kind, *words in case.expect:
        fitting = [item for item in spare if item.kind == kind and all(_holds(item, each) for each in words)]
        if fitting:
            spare.remove(fitting[0])
    return {
        "expected": len(case.expect),
        "found": len(items) - len(spare),
        "extra": len(spare),
        "rejected": rejected,
        "forbidden": sum(any(_holds(item, each) for each in case.forbid) for item in items),
        "unusable": unusable,
    }


def evaluate(models: Models, cases: list[Case], route: str, progress: Progress) -> dict[str, Any]:
    """Return the model's precision and recall over the cases, with each case's counts."""
    rows = []
    total: Counter[str] = Counter()
    for done, case in enumerate(cases, 1):
        score = _score(models, case, route)
        total.update(score)
        rows.append({"name": case.name, **score})
        progress(done, len(cases))
    offered = total["found"] + total["extra"]
    return {
        "precision": total["found"] / offered if offered else None,
        "recall": total["found"] / total["expected"] if total["expected"] else None,
        "total": dict(total),
        "cases": rows,
    }
