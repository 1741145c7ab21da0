"""The boundary of every hook: a payload in, one line of JSON out, and no failure that reaches the model."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from zmem.hosts.catalog import find_host, sender_of
from zmem.hosts.common.host import HookCall
from zmem.hosts.common.prompts import typed_by_user
from zmem.hosts.common.protocol import VERBS
from zmem.model import clock
from zmem.model.access import Grant
from zmem.model.errors import InvalidInput, Refused, UnknownShape, ZmemError
from zmem.model.events import Prompt, Start, StartOverflow
from zmem.model.json_values import Record, record_of
from zmem.model.memory import GLOBAL
from zmem.search.embedders.embedder import is_configured
from zmem.session.handling import handle
from zmem.sources.refresh import refresh
from zmem.storage.location import check_location
from zmem.store.store import Store, open_store
from zmem.system.config import Config
from zmem.system.daemon_client import MAX_INPUT, start_on_demand
from zmem.system.log import log_error
from zmem.system.project import Project, check_namespace

LOCK_TIMEOUT = 0.5  # long enough for another process to finish a commit; a writer's open transaction blocks no reader
TOOL_VERB = "tool"  # no event, but a call of one of zmem's tools by a host that offers them as its own


def run(argv: Sequence[str], raw: bytes, env: Mapping[str, str], cwd: Path, warm: Store | None = None) -> str:
    """Answer one hook, and return its output. An error is logged, and never raised.

    `argv` is the verb, and optionally the host. `warm` is the daemon's store.
    """
    verb, host_name = [*argv, "", ""][:2]
    config = None
    try:
        config = warm.config if warm and warm.config.env is env else Config(env, cwd)  # the daemon has just read it
        call = _read_call(verb, host_name, raw, config, cwd)
        return json.dumps(_answer(call, warm) if call else {})
    except Exception as error:
        log_error(_log_of(config), f"hook {verb}", error)
        warning = _warning(verb, raw, error)
        return json.dumps({"systemMessage": warning} if warning else {})


def _read_call(verb: str, host_name: str, raw: bytes, config: Config, cwd: Path) -> HookCall | None:
    """Return a hook's input as a call of its host, with the context budget cut to what that host accepts.

    It is None where a host has run another's hook, and has one of its own that will answer.
    """
    if verb not in VERBS and verb != TOOL_VERB:
        raise Refused(f"{verb[:40]!r} is not a hook; use one of {', '.join(VERBS)}")
    named = find_host(host_name or config.text("host"), config.env)
    if len(raw) > MAX_INPUT:
        raise InvalidInput(f"the hook's input is larger than the limit of {MAX_INPUT >> 20} MB")
    payload = record_of(raw if raw.strip() else "{}")
    if payload is None:
        raise UnknownShape("the hook's input is not a JSON object")
    host = sender_of(payload, config.env, named)
    if host is not named and (install := host.plugin.find(config)) and not install.switch_on:
        return None
    if config.number("ctx_budget") > host.max_context:
        config = config.with_settings(ctx_budget=host.max_context)
    return HookCall(host, verb, host.translate(payload), config, cwd)


def _answer(call: HookCall, warm: Store | None) -> Record:
    """Have the host read the event, the session answer it, and the host write the answer."""
    notices: list[str] = []
    store = _store_for(call, warm).warning_to(notices.append)
    if not store.is_on():
        return {"result": {"error": "memory is switched off for this project"}} if call.verb == TOOL_VERB else {}
    if not warm and call.config.flag("daemon"):
        start_on_demand(call.config, is_configured(call.config))
    if call.verb == TOOL_VERB:
        from zmem.hooks.tool_call import run_tool

        return run_tool(store, call)
    event = call.host.parse(call)
    if event is None:
        return {}
    response = handle(refresh(store, notes=isinstance(event, (Start, StartOverflow))), event)
    if isinstance(event, (Start, Prompt)):
        store.state.set_note(f"last hook {call.host.name}", clock.now())
    return call.host.render(call, event, response._replace(notices=(*notices, *response.notices)))


def _store_for(call: HookCall, warm: Store | None) -> Store:
    """Return the store as the session's project sees it, set to wait only briefly for a lock or a server."""
    if warm:
        store = warm.with_directory(call.directory, call.config)
    else:
        # Loading the model takes half a second. Unless the daemon is off, this prompt goes by keywords while it starts.
        store = open_store(call.config, call.directory, embed=not call.config.flag("daemon"))
    store = store.with_scope(store.scope._replace(timeout=LOCK_TIMEOUT, in_hook=True))
    if call.host.embedded and call.field("namespace"):
        return _in_namespace(store, check_namespace(str(call.field("namespace"))), guest=bool(call.field("guest")))
    return store


def _in_namespace(store: Store, namespace: str, *, guest: bool) -> Store:
    """Return the store for a namespace that the host names. A guest, who is not the user, reaches only that one."""
    if guest:
        if namespace == GLOBAL or "*" in namespace:
            raise Refused(f"{namespace} cannot be a guest's namespace")
        return store.with_grant(Grant(namespace, namespaces=(namespace,)))
    namespace = store.project.resolve(namespace)
    if namespace != store.project.namespace:
        return store.with_scope(store.scope._replace(project=Project(namespace, store.project.root)))
    return store


def _warning(verb: str, raw: bytes, error: Exception) -> str:
    """Return what the user is told of a failure: at the start of a session, and at a prompt that it cost something."""
    if verb == "session-start":
        return f"zmem is not working: {error if isinstance(error, (ZmemError, OSError)) else 'see zmem-bg.log'}"
    if verb != "recall":
        return ""
    if len(raw) > MAX_INPUT:
        return f"zmem: nothing of this prompt was kept: {error}"
    from zmem.session.learning import not_kept

    notice = not_kept(typed_by_user(record_of(raw) or {}), error)
    return f"zmem: {notice}" if notice else ""


def _log_of(config: Config | None) -> Path:
    """Return the log's path. Nothing is written in a place that is refused for the store."""
    with suppress(Refused):
        if config:
            check_location(config.store, config.env)
            return config.log
    return (config.home if config else Path.home()) / ".zmem" / "zmem-bg.log"
