"""The hook at the end of a turn. Anything that it told the model would force a turn, and replace the agent's answer."""

from __future__ import annotations

from typing import Any

from zmem.hosts.history import Event, reader
from zmem.model.classifier import Verdict
from zmem.model.error_lines import error_lines
from zmem.model.errors import ZmemError
from zmem.model.escaping import escape_for_prompt
from zmem.model.shell import Command, read_command
from zmem.model.text import one_line
from zmem.session import failures
from zmem.session.call import Call
from zmem.session.tool_use import folder_of
from zmem.storage.runs import FIXED, OPEN, TOLD, Runs
from zmem.store.corrections import capture
from zmem.system.daemon_client import spawn
from zmem.system.log import log_error

FIRST_READ = 2 << 20  # bytes from the end, where no earlier stop has left a cursor
ASK = (
    "zmem: `{command}` failed in this session. If it taught you something that will matter again, save that with "
    "{saver}. Then give your final answer again, in full."
)


def reflect(call: Call) -> str | dict[str, Any]:
    store, rejections = call.store, 0
    try:
        rejections = _catch_up(call)
    except (ZmemError, OSError) as error:
        log_error(store.config.log, "reading the transcript", error)
    if store.config.flag("history_import") and not call.text("agent_id"):
        spawn(store.config, "history", "import")  # no host says reliably which stop is a session's last
    unfixed = failures.queue_unfixed(store, call.session, call.host.name)
    kinds = {"failed command": len(unfixed), "correction": rejections}
    if queued := [f"{count} {kind}{'s' * (count > 1)}" for kind, count in kinds.items() if count]:
        store.warn(f"queued {' and '.join(queued)} for `zmem review`")
    if unfixed and store.config.flag("reflect_turn") and not call.payload.get("stop_hook_active"):
        command = one_line(escape_for_prompt(unfixed[-1].command))[:120]
        return {"decision": "block", "reason": ASK.format(command=command, saver=call.host.saver)}
    return ""


def _placed(call: Call, event: Event) -> Command:
    return read_command(event.command).started_in(folder_of(call, event.command, event))


def _catch_up(call: Call) -> int:
    """Take from the transcript what no hook is told. Returns how many rejections came with feedback."""
    store, source = call.store, reader(call.host.name)
    transcript = call.text("agent_transcript_path") or call.text("transcript_path")
    session = source.locate(store.config, call.text("session_id"), transcript)
    if not session:
        return 0
    reading, rejections = source.read(session, int(call.note("cursor") or -FIRST_READ)), 0
    failed: list[Event] = []
    for event in reading:
        if event.kind == "rejection" and len(event.text.split()) + (not event.text.isascii()) > 1:
            verdict, namespace = Verdict("auto", "rejection", 0.8), store.project.namespace
            rejections += bool(
                capture(store, event.text, namespace, session=call.session, host=call.host.name, verdict=verdict)
            )
        elif event.kind == "failure" and event.command:
            failed.append(event)
        elif event.kind == "success" and event.command and failed:
            passing = _placed(call, event)
            failed = [each for each in failed[-50:] if not passing.covers(_placed(call, each))]
    known = Runs(store.state).of_session(call.session, OPEN, TOLD, FIXED) if failed else []
    for event in failed[-10:]:
        folder = folder_of(call, event.command, event)
        if not any(
            run.call_id == event.call_id or (run.command == event.command and run.folder in ("", folder))
            for run in known
        ):
            errors = error_lines(event.text, or_last=True)
            failures.note_failure(store, call.session, event.call_id, event.command, folder, errors)
    call.set_note("cursor", str(reading.cursor))
    return rejections
