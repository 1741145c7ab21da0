"""Whether memory helps: what was learned, given and stopped in a period, and which memories need attention."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from zmem.model import clock
from zmem.model.errors import ZmemError
from zmem.model.headline import headline_of
from zmem.model.memory import EVERYTHING, Filter, Memory
from zmem.storage.state import Activity, Usage
from zmem.store import history
from zmem.store.staleness import named_paths
from zmem.store.store import Store
from zmem.system.processes import run_program

Row = dict[str, Any]

MOST_MEMORIES = 100_000
FIX_FLAGS = {"guard": "--guard", "pin": "--pin", "command": "--guard --command COMMAND"}
MOST_PATHS = 300  # that git is asked about, to keep within the length of a command line


class Finding(NamedTuple):
    """A memory in one section of the report, with how often it was used or why it is stale."""

    memory: Memory
    times: int = 0
    reason: str = ""


def report(store: Store, namespace: str | None, days: int) -> dict[str, Any]:
    """Return the report on the last `days` days, for one namespace or all, as values that JSON can hold."""
    sections = findings(store, namespace, days)
    rows = {name: [row_of(name, each) for each in found] for name, found in sections.items()}
    return {"since": clock.now(-days * clock.DAY)[:10], "days": days, **rows}


def findings(store: Store, namespace: str | None, days: int) -> dict[str, list[Finding]]:
    """Return the memories of each section: `learned`, `given`, `stopped`, `repeated`, `stale` and `unused`.

    The last two are about today, whatever the period. Use is counted where the hooks run, so a shared store's report
    is about this machine.
    """
    since, names = clock.now(-days * clock.DAY), store.aliases_or_all(namespace)
    versions = store.newest(EVERYTHING._replace(namespaces=names), MOST_MEMORIES)
    live = [memory for memory in versions if memory.live]
    activity = [each for each in store.state.activity(since) if names is None or each.namespace in names]
    current = _current_versions(store, {each.memory_id for each in activity})
    stale = _stale(store, live)
    return {
        "learned": [Finding(memory) for memory in live if memory.ingestion_ts >= since and not memory.record],
        "given": _tally(activity, current, "given"),
        "stopped": _tally(activity, current, "stopped"),
        "repeated": _tally(activity, current, "repeated"),
        "stale": [Finding(memory, reason=stale[memory.id]) for memory in live if memory.id in stale],
        "unused": [Finding(memory) for memory in _never_used(store, live, versions) if not memory.held],
    }


def row_of(section: str, finding: Finding) -> Row:
    """Return a finding as a row of its section. Making a headline is slow, so call this only for what is shown."""
    memory = finding.memory
    row: Row = {"id": memory.id, "namespace": memory.namespace, "headline": headline_of(memory)}
    if finding.times:
        row["times"] = finding.times
    if finding.reason:
        row["reason"] = finding.reason
    if section == "repeated":
        row |= {"fix": _fix(memory), "offer": _offer(memory)}
    if section == "learned":
        row |= {"saved": memory.ingestion_ts, "signal": memory.signal, "held": bool(memory.held)}
        row |= {name: memory.facts.get(name, "") for name in ("host", "session", "branch", "quote")}
    return row


def unused(store: Store, memories: Sequence[Memory], where: Filter) -> list[Memory]:
    """Return those of the memories that were never given in full or found by a search, in any of their versions."""
    return _never_used(store, memories, store.newest(EVERYTHING._replace(namespaces=where.namespaces), MOST_MEMORIES))


def _never_used(store: Store, memories: Sequence[Memory], versions: Sequence[Memory]) -> list[Memory]:
    counts = {row[0]: Usage._make(row[1:]) for row in store.state.every_usage()}
    used = {id for id, usage in counts.items() if usage.retrieval_count or usage.surfaced_count}
    used.update(id for id, record in store.usefulness().items() if record.retrieved or record.useful)
    for version in reversed(versions):  # oldest first, so that a use passes down a chain of edits
        if version.id in used and version.superseded_by:
            used.add(version.superseded_by)
    return [memory for memory in memories if memory.id not in used]


def _current_versions(store: Store, ids: Iterable[str]) -> dict[str, Memory]:
    """Return the last version of each of these memories. Those that were purged or are out of reach are left out."""
    current = {}
    for id in ids:
        if memory := store.find(id):
            current[id] = history.current(store.history(id)) if memory.superseded_by else memory
    return current


def _tally(activity: Iterable[Activity], current: dict[str, Memory], kind: str) -> list[Finding]:
    """Return the memories that had one kind of activity, each with how often, the most frequent first."""
    times: Counter[Memory] = Counter()
    for each in activity:
        if each.kind == kind and each.memory_id in current:
            times[current[each.memory_id]] += each.count
    return [Finding(memory, count) for memory, count in times.most_common()]


def _fix(memory: Memory) -> str:
    """Return what makes a memory harder to overlook: a `guard` if it has a trigger, a `pin`, or else a `command`."""
    if not memory.live:
        return ""
    if (memory.commands or memory.files) and not memory.guard:
        return "guard"
    if not memory.pinned:
        return "pin"
    return "" if memory.guard else "command"


def _offer(memory: Memory) -> str:
    """Return the command that carries out a memory's fix, if it has one."""
    fix = _fix(memory)
    return f"zmem edit {memory.short_id} {FIX_FLAGS[fix]}" if fix else ""


def _stale(store: Store, memories: Sequence[Memory]) -> dict[str, str]:
    """Return why each memory that may be out of date is so, by id.

    Imported and older memories have no note of which paths existed, so git is asked whether it once had them.
    """
    reasons = {memory.id: reason for memory in memories if (reason := store.scope.staleness(memory))}
    if store.grant or not store.project.in_git:
        return reasons
    here, root = store.namespace_aliases(), store.project.root
    missing = {
        memory.id: [path for path in named_paths(memory.content) if not os.path.exists(root / path)]
        for memory in memories
        if memory.namespace in here and not memory.source_hash
    }
    deleted = _deleted(store, sorted({path for paths in missing.values() for path in paths}))
    return reasons | {id: f"{path} is gone" for id, paths in missing.items() for path in paths if path in deleted}


def _deleted(store: Store, paths: Sequence[str]) -> set[str]:
    """Return those of the paths that a commit of this branch deleted. Without git there is no telling."""
    deleted: set[str] = set()
    command = ["git", "log", "--no-renames", "--diff-filter=D", "--name-only", "--format=", "-z", "--"]
    with suppress(ZmemError):
        for start in range(0, len(paths), MOST_PATHS):
            listed = run_program([*command, *paths[start : start + MOST_PATHS]], timeout=20, cwd=store.project.root)
            deleted.update(listed.stdout.split("\0"))
    return deleted
