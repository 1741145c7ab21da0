"""The boundary of every hook: a payload in, one line of JSON out, and no failure that reaches the model."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from zmem.hosts.catalog import find_host
from zmem.hosts.history import Record, record_of
from zmem.model import clock
from zmem.model.access import Grant
from zmem.model.errors import InvalidInput, Refused, ZmemError
from zmem.model.memory import GLOBAL
from zmem.session.call import Call
from zmem.sources.refresh import refresh
from zmem.storage.location import check_location
from zmem.store.store import Store, open_store
from zmem.system.config import Config
from zmem.system.daemon_client import MAX_INPUT, start_on_demand
from zmem.system.log import log_error
from zmem.system.project import Project, check_namespace

WAIT = 0.5  # long enough for another process to finish a commit; a writer's open transaction blocks no reader
VERBS = {  # the event, then the module and function that handle it
    "session-start": ("SessionStart", "session.start", "start"),
    "recall": ("UserPromptSubmit", "session.prompt", "recall"),
    "capture-correction": ("UserPromptSubmit", "session.prompt", "capture_correction"),
    "after-tool": ("PostToolUse", "session.tool_use", "after_tool"),
    "convention-capture": ("PostToolUse", "session.tool_use", "after_tool"),  # ZMem 0.8's name
    "capture-failure": ("PostToolUseFailure", "session.tool_use", "after_failure"),
    "subagent-task": ("PreToolUse", "session.subagent", "note_task"),
    "subagent-recall": ("SubagentStart", "session.subagent", "start"),
    "reflect": ("Stop", "session.stop", "reflect"),
    "subagent-reflect": ("SubagentStop", "session.stop", "reflect"),
    "tool": ("", "hooks.tool_call", "run_tool"),
}


def run(argv: Sequence[str], raw: bytes, env: Mapping[str, str], cwd: Path, warm: Store | None = None) -> str:
    """`argv` is the verb, and optionally the host. `warm` is the daemon's store."""
    verb, host = [*argv, "", ""][:2]
    config = None
    try:
        config = Config(env, cwd)
        return json.dumps(_answer(verb, host, raw, config, cwd, warm))
    except Exception as error:
        log_error(_log_of(config), f"hook {verb}", error)
        warning = _warning(verb, raw, error)
        return json.dumps({"systemMessage": warning} if warning else {})


def _warning(verb: str, raw: bytes, error: Exception) -> str:
    """Return what the user is told of a failure: at the start of a session, and at a prompt that it cost something."""
    if verb == "session-start":
        return f"zmem is not working: {error if isinstance(error, (ZmemError, OSError)) else 'see zmem-bg.log'}"
    if verb not in ("recall", "capture-correction"):
        return ""
    if len(raw) > MAX_INPUT:
        return f"zmem: nothing of this prompt was kept: {error}"
    from zmem.session.prompt import not_kept

    with suppress(InvalidInput):
        if notice := not_kept(_payload(raw), error):
            return f"zmem: {notice}"
    return ""


def _payload(raw: bytes) -> Record:
    if len(raw) > MAX_INPUT:
        raise InvalidInput(f"the hook's input is larger than the limit of {MAX_INPUT >> 20} MB")
    payload = record_of(raw.decode("utf-8-sig", "replace").strip() or "{}")
    if payload is None:
        raise InvalidInput("the hook's input is not a JSON object")
    return payload


def _log_of(config: Config | None) -> Path:
    """Nothing is written in a place that is refused for the store."""
    with suppress(Refused):
        if config:
            check_location(config.store, config.env)
            return config.log
    return (config.home if config else Path.home()) / ".zmem" / "zmem-bg.log"


def _answer(verb: str, host_name: str, raw: bytes, config: Config, cwd: Path, warm: Store | None) -> dict[str, Any]:
    if verb not in VERBS:
        raise Refused(f"{verb[:40]!r} is not a hook; use one of {', '.join(VERBS)}")
    host = find_host(host_name or config.text("host"), config.env)
    payload = _payload(raw)
    config.env["ZMEM_CTX_BUDGET"] = str(min(config.number("ctx_budget"), host.max_context))
    directory = cwd / str(config.env.get(host.project_variable) or payload.get("cwd") or "")
    # Loading the model takes half a second. Unless the daemon is off, this prompt goes by keywords while it starts.
    store = (
        warm.with_directory(directory, config)
        if warm
        else open_store(config, directory, embed=not config.flag("daemon"))
    )
    notices: list[str] = []
    store = store.with_scope(store.scope._replace(timeout=WAIT, in_hook=True, warn=notices.append))
    if host.embedded and payload.get("namespace"):
        store = _in_namespace(store, check_namespace(str(payload["namespace"])), guest=bool(payload.get("guest")))
    if not store.is_on():
        return {"result": {"error": "memory is switched off for this project"}} if verb == "tool" else {}
    if not warm and config.flag("daemon"):
        start_on_demand(config)
    store = refresh(store)
    event, module, function = VERBS["after-tool" if verb == "capture-failure" and not host.reports_failures else verb]
    said = getattr(import_module(f"zmem.{module}"), function)(Call(store, host, payload))
    if verb == "session-start" and store.project.in_git and not (store.grant or store.scope.trusts_records()):
        from zmem.sources.records.index import offer_trust

        offer_trust(store.local())
    reply: dict[str, Any] = said if isinstance(said, dict) else {}
    if said and not reply:
        reply["hookSpecificOutput"] = {"hookEventName": event, "additionalContext": said}
    if notices:
        reply["systemMessage"] = "\n".join(f"zmem: {notice}" for notice in dict.fromkeys(notices))
    if verb in ("session-start", "recall"):
        store.state.set_note(f"last hook {host.name}", clock.now())
    return reply


def _in_namespace(store: Store, namespace: str, *, guest: bool) -> Store:
    """A guest is someone else, talking to the user's agent."""
    if guest:
        if namespace == GLOBAL or "*" in namespace:
            raise Refused(f"{namespace} cannot be a guest's namespace")
        return store.with_grant(Grant(namespace, namespaces=(namespace,)))
    namespace = store.project.resolve(namespace)
    if namespace != store.project.namespace:
        return store.with_scope(store.scope._replace(project=Project(namespace, store.project.root)))
    return store
