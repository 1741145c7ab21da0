"""Following a session's failed commands until they pass, or the session stops."""

from __future__ import annotations

import os
from collections.abc import Iterable

from zmem.model import clock
from zmem.model.escaping import escape_for_prompt
from zmem.model.events import HostTraits
from zmem.model.redaction import mask_start
from zmem.model.shell import Command, read_command, start_of
from zmem.model.text import one_line, storable
from zmem.storage.queue import Candidate, new_candidate
from zmem.storage.runs import FIXED, OPEN, PASSED, TOLD, Run, Runs
from zmem.store.store import Store

FIXED_FAILURE, FAILURE = "fixed_failure", "failure"
COMMAND_CHARS = 400
MOST_ASKED = 3  # in one session; in test-driven work, every test fails and then passes


def _kept(text: str, length: int) -> str:
    """Return the start of a text as it may be stored, with its secrets masked."""
    return storable(mask_start(text, length))


def _named(run: Run) -> str:
    """Return a run's command as a candidate's message names it."""
    return f"`{one_line(run.command)[:120]}`"


def quoted(run: Run) -> str:
    """Return the start of a run's command, fit to stand in a sentence for the model."""
    return one_line(escape_for_prompt(run.command))[:120]


def starting_folder(store: Store, host: HostTraits, line: str, reported: str) -> str:
    """Return the real path of the folder in which a command started, given the one that its host reports."""
    if host.shell_keeps_folder:
        reported = start_of(read_command(line), reported, str(store.project.root))
    return os.path.realpath(reported.replace("\0", ""))


def command_of(run: Run, elsewhere: str) -> Command:
    """Return what a run ran, and where. zmem 1.0 kept no folder, so its runs count as started in `elsewhere`."""
    return read_command(run.command).started_in(run.folder or elsewhere)


def fixes(passed: Run, passing: Command, failure: Run) -> bool:
    """Return whether a pass shows that a failure is fixed: it ran the same, in the same folder.

    `passing` is the pass's whole command, of which the run may hold only the start.
    """
    failed = command_of(failure, passed.folder)
    if passing.covers(failed):
        return True
    if failure.folder not in ("", passed.folder):
        return False
    # After a `cd` to a folder that is not there, the fix is to run it without.
    strayed = bool(failed.entered) and not any(map(os.path.isdir, failed.folders))
    stayed = set(passing.folders) == {os.path.normcase(passed.folder)}
    return failure.command == passed.command or (strayed and stayed and passing.repeats(failed))


def note_failure(
    store: Store, session: str, call_id: str, command: str, folder: str, errors: list[str], injected: Iterable[str] = ()
) -> None:
    """Note that a command failed, with its error lines and the memories that the agent was given for them."""
    if not read_command(command).only_asks:
        where = clock.now(), session, store.project.namespace, _kept(call_id, 200)
        output = _kept("\n".join(errors), 1200)
        kept = _kept(command, COMMAND_CHARS)
        Runs(store.state).add(Run(*where, kept, OPEN, output, injected=" ".join(injected), folder=folder))


def note_pass(store: Store, session: str, host: str, line: str, command: Command, folder: str) -> Run | None:
    """Note that a command passed, and queue the failure that it fixed.

    Returns that failure if the agent should be asked to save a lesson from it.
    """
    runs, kept = Runs(store.state), _kept(line, COMMAND_CHARS)
    failures = runs.of_session(session, OPEN, TOLD)
    passed = Run(clock.now(), session, store.project.namespace, "", kept, PASSED, folder=folder)
    fixed = [run for run in failures if fixes(passed, command.started_in(folder), run)]
    # A script that failed and now passes is a check too, whatever its name.
    checks = " ".join(sorted(command.checks or ({"test"} if fixed else ())))
    if checks:
        runs.add(passed._replace(checks=checks))
    if not fixed:
        return None
    earlier, failure = {(run.command, run.folder) for run in runs.of_session(session, FIXED)}, fixed[0]
    runs.mark(fixed, FIXED)
    if (failure.command, failure.folder) in earlier:
        return None
    told = [item for item in store.candidates([failure.namespace]) if item.get("type") == FAILURE]
    store.dismiss([item for item in told if any(item["message"] == _unfixed(run) for run in fixed)])
    evidence = f"$ {failure.command}\n{failure.output}\nthen this passed:\n$ {kept}"
    message = f"{_named(failure)} failed, then passed: {_last_line(failure)}"
    store.propose(_candidate(failure, FIXED_FAILURE, message, evidence, host) | {"passed": kept})
    return failure if len(earlier) < MOST_ASKED else None


def _last_line(run: Run) -> str:
    return run.output.rpartition("\n")[2]


def _unfixed(run: Run) -> str:
    """Return the message of the candidate for a failure that was never fixed."""
    return f"{_named(run)} failed: {_last_line(run)}"


def _candidate(run: Run, kind: str, message: str, evidence: str, host: str) -> Candidate:
    return new_candidate(
        run.namespace,
        kind,
        message,
        "hook",
        evidence=evidence,
        session=run.session,
        host=host,
        sentiment="error",
        confidence=0.5,
        decay_days=30 if kind == FIXED_FAILURE else 7,
        proposed={"type": "lesson"},
    )


def _steps(run: Run) -> object:
    """Return what a run did, so that `npm test` and `npm test 2>&1 | tail` in one folder are equal."""
    command = command_of(run, "")
    return command.steps or run.command, command.folders


def queue_unfixed(store: Store, session: str, host: str) -> list[Run]:
    """Queue the last few failures that are still open, each only once, and return them."""
    runs = Runs(store.state)
    waiting = runs.of_session(session, OPEN)
    told = {_steps(run) for run in runs.of_session(session, TOLD)} if waiting else set()
    new = list({steps: run for run in waiting if (steps := _steps(run)) not in told}.values())[-MOST_ASKED:]
    if new:
        store.propose(*(_candidate(r, FAILURE, _unfixed(r), f"$ {r.command}\n{r.output}", host) for r in new))
    if waiting:
        runs.mark(waiting, TOLD)
    return new
