"""The corrections that the user has typed in several past sessions, which setup offers as the first memories."""

from __future__ import annotations

import json
from typing import NamedTuple

from zmem.episodes import finding, mining
from zmem.hosts.catalog import NAMES
from zmem.model.memory import GLOBAL
from zmem.model.progress import Progress
from zmem.model.similarity import read
from zmem.model.text import one_line
from zmem.storage.queue import new_candidate
from zmem.store.review import candidate_text
from zmem.store.store import Store

NEWEST_SESSIONS = 300
NEWEST_CORRECTIONS = 2_000
LONGEST = 300  # characters; a longer message is a task, and could not be shown whole
FEWEST_WORDS = 2  # meaningful ones; "no, stop" is no rule
ALIKE = 0.5  # the share of meaningful words that two wordings of one correction have in common


class Repeat(NamedTuple):
    """A correction in its latest wording."""

    text: str
    namespace: str  # global if it was typed in several projects
    sessions: int
    latest: mining.Row


def most_repeated(store: Store, limit: int, progress: Progress) -> list[Repeat]:
    """Return the corrections that were typed in the most sessions, at least two, and that no memory has."""
    sessions = sorted(finding.everywhere(store.config, list(NAMES), store.warn), key=lambda each: each.modified)
    scan = mining.Scan(store, sessions[-NEWEST_SESSIONS:], everywhere=True, progress=progress)
    rows = [row for row in map(mining.correction, scan) if row and len(row["message"]) <= LONGEST]
    repeats = []
    for group in _grouped(rows[::-1][:NEWEST_CORRECTIONS]):
        count = len({(row["host"], row["session"]) for row in group})
        if count > 1 and not any(_is_known(store, row) for row in group):
            projects = {row["namespace"] for row in group}
            namespace = GLOBAL if len(projects) > 1 else group[0]["namespace"]
            repeats.append(Repeat(_text(group[0]), namespace, count, group[0]))
    return sorted(repeats, key=lambda repeat: -repeat.sessions)[:limit]


def save(store: Store, repeat: Repeat) -> str:
    """Save a correction that the user has accepted, and return the memory's id."""
    row = repeat.latest
    source = {"host": row["host"], "session": row["session"], "quote": row["message"]}
    provenance = json.dumps(source, ensure_ascii=False)
    fields = {"namespace": repeat.namespace, "type": "preference", "signal": "user", "provenance": provenance}
    return store.save(repeat.text, fields, redacting=True).memory.id


def _grouped(rows: list[mining.Row]) -> list[list[mining.Row]]:
    """Return the rows in groups of those that are worded much like the group's first."""
    groups: dict[frozenset[str], list[mining.Row]] = {}
    for row in rows:
        words = frozenset(read(row["message"]).keys)
        if len(words) >= FEWEST_WORDS:
            alike = (first for first in groups if len(first & words) >= ALIKE * len(first | words))
            groups.setdefault(next(alike, words), []).append(row)
    return list(groups.values())


def _text(row: mining.Row) -> str:
    return one_line(candidate_text(new_candidate(row["namespace"], row["type"], row["message"], "setup")))


def _is_known(store: Store, row: mining.Row) -> bool:
    """Return whether a memory, even a retired one, has the row's words."""
    return store.contains_text(_text(row), (*store.namespace_aliases(row["namespace"]), GLOBAL))
