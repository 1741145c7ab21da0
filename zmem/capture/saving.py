"""Saving what an agent has learned: its signal is checked against what hooks saw, and its candidate is cleared."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

from zmem import clock
from zmem.errors import ZmemError
from zmem.model import CHECKED_SIGNALS, Memory, Saved
from zmem.recall.similarity import disagree
from zmem.recall.text import bare, terms
from zmem.storage.queue import LIVE_CAPTURE, Candidate
from zmem.storage.runs import PASSED, Run, Runs
from zmem.store import Store

RECENT = 2 * 3600  # seconds
SESSION_VARIABLES = ("CLAUDE_CODE_SESSION_ID", "CODEX_SESSION_ID")


def backing_run(store: Store, signal: str | None) -> Run | None:
    """The last such check that passed in this project, unless it has failed since."""
    if signal not in CHECKED_SIGNALS or store.grant:
        return None
    runs = [run for run in Runs(store.state).since(clock.now(-RECENT)) if run.namespace == store.project.namespace]
    sessions = set(filter(None, map(store.config.env.get, SESSION_VARIABLES)))
    failed = set()
    for run in runs:
        if run.status != PASSED:
            failed.add(run.command)
        elif signal in run.checks.split() and (not sessions or run.session.partition("/")[0] in sessions):
            return None if run.command in failed else run
    return None


def with_evidence(store: Store, fields: dict[str, Any]) -> dict[str, Any]:
    run = backing_run(store, fields.get("signal"))
    return fields | {"evidence": f"`{run.command}` passed at {run.at} in session {run.session}"} if run else fields


def save(store: Store, content: str, fields: dict[str, Any], *, record: bool = False, **options: Any) -> Saved:
    """What replaces a record is a record."""
    replaces = options.get("replaces")
    if record or (replaces and store.trusts_records() and store.get(replaces).record):
        from zmem.records import authoring

        saved = authoring.save(store, content, fields, replaces=replaces, reason=options.get("reason", ""))
    else:
        saved = store.save(content, with_evidence(store, fields), **options)
    if not (store.grant or saved.memory.held):
        with suppress(ZmemError, OSError):  # the memory is safe; at worst its candidate waits for a review
            waiting = store.candidates([store.project.namespace])
            if answered := [item for item in waiting if _answers(saved.memory, item)]:
                store.dismiss(answered)
    return saved


def supersede(store: Store, id: str, reason: str) -> Memory:
    """A record is retired in its file."""
    if store.trusts_records() and (memory := store.get(id)).record:
        from zmem.records import authoring

        return authoring.retire(store, memory, reason) if memory.live else memory
    return store.supersede(id, reason=reason)


def _answers(memory: Memory, item: Candidate) -> bool:
    if memory.source_ref == f"candidate:{item['id'][:8]}":
        return True
    if str(item.get("timestamp")) < clock.now(-RECENT):
        return False
    if item.get("passed"):
        return memory.evidence.startswith(f"`{item['passed']}` ")
    typed = set(map(bare, terms(item["message"]))) - set(terms("remember"))
    said = set(map(bare, terms(memory.content)))
    if item.get("source") != LIVE_CAPTURE or len(typed & said) <= 0.7 * len(typed):
        return False
    message = re.sub(r"(?i)^(?:no|nope|nein|remember)\s*[,.:!-]+", "", item["message"])
    return not (said <= typed and disagree(message, memory.content))  # the same words may say the opposite
