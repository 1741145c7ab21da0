"""Following a session's failed commands until they pass, or the session stops."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable

from zmem.model import clock
from zmem.model.error_lines import is_ordinary
from zmem.model.escaping import escape_for_prompt
from zmem.model.events import HostTraits
from zmem.model.redaction import storable_start
from zmem.model.shell import Command, read_command, start_of
from zmem.model.text import one_line
from zmem.storage.queue import Candidate, new_candidate
from zmem.storage.runs import FIXED, OPEN, PASSED, TOLD, Run, Runs
from zmem.store.store import Store

FIXED_FAILURE = "fixed_failure"
COMMAND_CHARS = 400
MOST_ASKED = 3  # in one session
STUBBORN = 3  # failures with the same error, after which even an ordinary one was hard to fix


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
    """Note that a command failed, with its error lines and the memories that the agent has for them."""
    if not read_command(command).only_asks:
        run = Run(
            at=clock.now(),
            session=session,
            namespace=store.project.namespace,
            call_id=storable_start(call_id, 200),
            command=storable_start(command, COMMAND_CHARS),
            status=OPEN,
            output=storable_start("\n".join(errors), 1200),
            injected=" ".join(injected),
            folder=folder,
        )
        Runs(store.state).add(run)


def note_pass(store: Store, session: str, host: str, line: str, command: Command, folder: str) -> Run | None:
    """Note that a command passed, and queue the failure that it fixed, if that was a hard one.

    Returns that failure if the agent should be asked to save a lesson from it.
    """
    runs, kept = Runs(store.state), storable_start(line, COMMAND_CHARS)
    failures = runs.of_session(session, OPEN, TOLD)
    passed = Run(clock.now(), session, store.project.namespace, "", kept, PASSED, folder=folder)
    fixed = [run for run in failures if fixes(passed, command.started_in(folder), run)]
    # A script that failed and now passes is a check too, whatever its name.
    checks = " ".join(sorted(command.checks or ({"test"} if fixed else ())))
    if checks:
        runs.add(passed._replace(checks=checks))
    if not fixed:
        return None
    earlier = {(run.command, run.folder) for run in _hard(runs.of_session(session, FIXED))}
    runs.mark(fixed, FIXED)
    needed_a_variable = _variables(kept) - {name for run in fixed for name in _variables(run.command)}
    failure = next(iter(fixed if needed_a_variable else _hard(fixed)), None)
    if failure is None or (failure.command, failure.folder) in earlier:
        return None
    if fixed[-1].injected:  # the lesson is stored already
        return None
    store.propose(_candidate(failure, kept, host))
    return failure if len(earlier) < MOST_ASKED else None


def _hard(failures: list[Run]) -> list[Run]:
    """Return the failures that may hold a lesson: those that are not ordinary, and those that kept coming back."""
    errors = [re.sub(r"\d+", "0", run.output) for run in failures]
    times = Counter(errors)
    return [run for run, error in zip(failures, errors) if times[error] >= STUBBORN or not is_ordinary(run.output)]


def _variables(line: str) -> set[str]:
    """Return the environment variables that a shell line sets, each with its value."""
    return set(re.findall(r"(?<!\S)[A-Z][A-Z\d_]*=\S*", line))


def _candidate(failure: Run, passed: str, host: str) -> Candidate:
    last_line = failure.output.rpartition("\n")[2]
    return new_candidate(
        failure.namespace,
        FIXED_FAILURE,
        f"{_named(failure)} failed, then passed: {last_line}",
        "hook",
        evidence=f"$ {failure.command}\n{failure.output}\nthen this passed:\n$ {passed}",
        passed=passed,
        session=failure.session,
        host=host,
        sentiment="error",
        confidence=0.5,
        decay_days=30,
        proposed={"type": "lesson"},
    )


def _steps(run: Run) -> object:
    """Return what a run did, so that `npm test` and `npm test 2>&1 | tail` in one folder are equal."""
    command = command_of(run, "")
    return command.steps or run.command, command.folders


def take_unfixed(store: Store, session: str) -> Run | None:
    """Return the last hard failure that is still open. No failure is returned twice, in any spelling."""
    runs = Runs(store.state)
    waiting = runs.of_session(session, OPEN)
    if not waiting:
        return None
    told = {_steps(run) for run in runs.of_session(session, TOLD)}
    runs.mark(waiting, TOLD)
    return next((run for run in reversed(_hard(waiting)) if _steps(run) not in told), None)
