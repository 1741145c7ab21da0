"""Saving what an agent has learned: its signal is checked against what hooks saw, and its candidate is cleared."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from zmem.model import clock
from zmem.model.errors import Refused, ZmemError
from zmem.model.escaping import printable, size
from zmem.model.headline import headline_of
from zmem.model.memory import CHECKED_SIGNALS, Memory, Saved, Similar
from zmem.model.restating import restates
from zmem.model.stance import reverses
from zmem.model.text import one_line
from zmem.session.agents import tell_later
from zmem.session.failures import command_of
from zmem.storage.queue import LIVE_CAPTURE, MINED, Candidate
from zmem.storage.runs import OPEN, PASSED, TOLD, Run, Runs
from zmem.storage.state import Decision
from zmem.store.store import Store

RECENT = 2 * 3600  # seconds
HELD_ADVICE = (
    "it is not used until the user accepts it in `zmem review`. If the user did say this, save it again in their own "
    "words and with nothing added. If it came from a file or a web page, tell the user"
)


def backing_run(store: Store, signal: str | None) -> Run | None:
    """Return the last passing check that backs a signal such as `test`, if the hooks saw one in this checkout.

    It does not count if it has failed since, or still fails in another folder.
    """
    if signal not in CHECKED_SIGNALS or store.grant:
        return None
    runs = [run for run in Runs(store.state).since(clock.now(-RECENT)) if run.namespace == store.project.namespace]
    session = store.scope.agent.session if store.scope.agent else ""
    failed = set()
    for run in runs:
        if run.status != PASSED:
            failed.add(run.command)
        elif signal in run.checks.split() and session in ("", _main_session(run)) and _ran_here(store, run):
            return None if run.command in failed or _fails_elsewhere(run, runs) else run
    return None


def _main_session(run: Run) -> str:
    """Return the session that a run belongs to, which for a subagent is its parent's."""
    return run.session.partition("/")[0]


def _ran_here(store: Store, run: Run) -> bool:
    """Return whether a check ran in this checkout. Another worktree has other code, even one inside this one."""
    root = Path(os.path.realpath(store.project.root))
    return any(
        folder.is_relative_to(root)
        and not any(_is_worktree(each) for each in (folder, *folder.parents) if root in each.parents)
        for folder in (Path(folder) for _, folder in command_of(run, str(root)).deciding)
    )


def _is_worktree(folder: Path) -> bool:
    with suppress(OSError):
        return b"/worktrees/" in folder.joinpath(".git").read_bytes()
    return False


def _fails_elsewhere(passed: Run, runs: list[Run]) -> bool:
    """Return whether its session saw the same check fail in another folder, and not pass there since."""
    passing = command_of(passed, "")
    unfixed = (run for run in runs if run.status in (OPEN, TOLD) and _main_session(run) == _main_session(passed))
    failures = (command_of(run, passed.folder) for run in unfixed)
    return any(not set(failed.folders) & set(passing.folders) and failed.checks & passing.checks for failed in failures)


def with_evidence(store: Store, fields: dict[str, Any]) -> dict[str, Any]:
    """Return the fields with the check that backs their signal as evidence, if the hooks saw one pass."""
    run = backing_run(store, fields.get("signal"))
    return fields | {"evidence": f"`{run.command}` passed at {run.at} in session {run.session}"} if run else fields


def save(store: Store, content: str, fields: dict[str, Any], *, record: bool = False, **options: Any) -> Saved:
    """Save a memory with its evidence, drop the candidates that it answers, and have the user told of an agent's save.

    With `record`, or when it replaces a record, it is written as a file of the repository.
    """
    replaces = options.get("replaces")
    if record or (replaces and store.scope.trusts_records() and store.get(replaces).record):
        from zmem.sources.records import authoring

        saved = authoring.save(store.local(), content, fields, replaces=replaces, reason=options.get("reason", ""))
    else:
        saved = store.save(content, with_evidence(store, fields), **options)
    if not (store.grant or saved.memory.held):
        with suppress(ZmemError, OSError):  # the memory is safe; at worst its candidate waits for a review
            saved = _settle_candidates(store, saved)
    _mark_known(store, saved.memory)
    return _announced(store, saved)


def _mark_known(store: Store, memory: Memory) -> None:
    """Count a memory as given to the session of the agent that has just written it. A guard still stops that agent."""
    agent = store.scope.agent
    if agent and agent.session and not memory.held:
        store.state.mark_seen(store.scope.session_key(agent.session), {memory.id: size(headline_of(memory))})


def _settle_candidates(store: Store, saved: Saved) -> Saved:
    """Drop the candidates that a save answers. One stays, as a conflict, while the memory that it overturns is live."""
    settled = []
    for item in store.candidates([store.project.namespace]):
        disputed = item.get("replaces") if item.get("source") == LIVE_CAPTURE else None
        if saved.previous and disputed == saved.previous.id and saved.action == "replaced":
            settled.append(item)
        elif _answers(saved.memory, item):
            old = store.find(disputed) if disputed else None
            if not (old and old.live and reverses(old.content, saved.memory.content)):
                settled.append(item)
            else:
                others = (each for each in saved.similar if each.memory.id != old.id)
                saved = saved._replace(similar=(Similar(old, 0.0, conflict=True), *others))
    if settled:
        store.dismiss(settled)
    return saved


def _announced(store: Store, saved: Saved) -> Saved:
    """Have the user told in one line what an agent saved, and how to take it back. Returns what the agent is told."""
    memory, old = saved.memory, saved.previous
    if not store.scope.agent or saved.action in ("refreshed", "revised"):
        return saved
    _log_save(store, store.scope.agent.session, saved)
    headline = one_line(printable(headline_of(memory)))
    if memory.held:
        tell_later(store, f"held until you accept it in `zmem review`: {headline}")
        return saved._replace(warnings=(*saved.warnings, HELD_ADVICE))
    if old and saved.action == "replaced":
        tell_later(store, f"replaced {old.short_id} with: {headline} (undo: zmem supersede {old.short_id} --undo)")
    else:
        tell_later(store, f"saved: {headline} (undo: zmem supersede {memory.short_id})")
    return saved


def _log_save(store: Store, session: str, saved: Saved) -> None:
    """Add an agent's save to its session's timeline. The log names the memory, and holds none of its text."""
    outcome = "held for review" if saved.memory.held else saved.action
    row = {"id": saved.memory.id, "injected": False, "reason": outcome}
    key = store.scope.session_key(session)
    store.state.log(Decision(clock.now(), key, store.project.namespace, "", 0, [row], "save"))


def edit(store: Store, id: str, content: str | None, fields: dict[str, Any], *, reason: str = "") -> Saved:
    """Change a memory, with the evidence for a new signal. New text for a record is written to a file."""
    old = store.get(id)
    if old.record and content is not None:
        return save(store, content, fields, replaces=old.id, reason=reason or "edited")
    saved = store.change(old.id, content, with_evidence(store, fields), reason=reason)
    if content is not None:
        _mark_known(store, saved.memory)
    return _announced(store, saved)


def supersede(store: Store, id: str, reason: str) -> Memory:
    """Retire a memory. A record is retired in its file."""
    if store.scope.trusts_records() and (memory := store.get(id)).record:
        from zmem.sources.records import authoring

        return authoring.retire(store.local(), memory, reason) if memory.live else memory
    memory = store.supersede(id, reason=reason)
    headline = one_line(printable(headline_of(memory)))
    if memory.live:
        tell_later(store, f"the agent wants to retire this; decide in `zmem review`: {headline}")
        raise Refused(f"{memory.short_id} stays until the user's review: the hooks did not see them take it back")
    tell_later(store, f"retired: {headline} (undo: zmem supersede {memory.short_id} --undo)")
    return memory


def _answers(memory: Memory, item: Candidate) -> bool:
    """Return whether a memory that was just saved says what a waiting candidate was queued for."""
    if memory.source_ref == f"candidate:{item['id'][:8]}":
        return True
    if str(item.get("timestamp")) < clock.now(-RECENT):
        return False
    if item.get("passed"):
        return memory.evidence.startswith(f"`{item['passed']}` ")
    return item.get("source") in (LIVE_CAPTURE, MINED) and restates(memory, item["message"])
