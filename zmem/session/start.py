"""The hook that opens a session."""

from __future__ import annotations

import json
import shlex
from contextlib import suppress

from zmem.hosts.native import how_to_switch_off
from zmem.maintenance.namespaces import notice_changed_remote
from zmem.model import clock
from zmem.model.errors import ZmemError
from zmem.model.escaping import escape_for_prompt
from zmem.model.memory import EVERYTHING
from zmem.model.prompt_injection import overrides_instructions
from zmem.model.text import one_line
from zmem.resources import shell_command
from zmem.session.call import Call
from zmem.session.opening import opening
from zmem.store import core_rules
from zmem.store.store import Store
from zmem.system.config import PLUGIN_OPTION
from zmem.system.daemon_client import spawn
from zmem.system.files import touch_private

UPKEEP_EVERY = 3600  # seconds


def start(call: Call) -> str:
    store = call.store
    if call.text("source") in ("compact", "clear"):
        store.state.forget_session(store.scope.session_key(call.session))
    usage = call.host.usage.format(command=shell_command(), saver=call.host.saver)
    usage += _last_session(call) if store.config.flag("last_session_line") else ""
    context = opening(store, call.session, usage, more_rules=_agents_file(call))
    with suppress(OSError, ZmemError):  # with a read-only directory or a broken store, these wait for another session
        _check_store_choice(call)
        _mention_native_memory(call)
        notice_changed_remote(store.local())
        if store.local().database.exists() and clock.is_due(store.state.note("upkeep"), UPKEEP_EVERY / clock.DAY):
            store.state.set_note("upkeep", clock.now())
            spawn(store.config, "session-cadence")
    return context


def _last_session(call: Call) -> str:
    from zmem.episodes.episode_store import EpisodeStore

    with suppress(ZmemError):  # `opening` reports a broken store
        for episode in EpisodeStore(call.store).listed(call.store.namespace_aliases(), 5):
            said = one_line(escape_for_prompt(episode.summary or episode.ending or episode.title))[:200]
            if episode.session != call.text("session_id") and not overrides_instructions(said):
                where = f"{episode.ended[:10]}, `zmem episodes {episode.id}`"
                return f"\nThe last session here ({where}) stopped at: {json.dumps(said, ensure_ascii=False)}"
    return ""


def _agents_file(call: Call) -> str:
    """Hosts load AGENTS.md themselves, so injecting it would double it."""
    asked = call.store.config.text("tier0") == "zmem" and not call.store.grant
    path = call.store.project.root / "AGENTS.md"
    return core_rules.rules(path) if asked and path.resolve().is_relative_to(call.store.project.root) else ""


def _check_store_choice(call: Call) -> None:
    """Tell the user where a variable or the plugin's option leads away from the memories, and record the option.

    Only hooks are told of that option. Recorded, it holds for the agent's shell and other hosts too.
    """
    config, warn = call.store.config, call.store.warn
    recorded = config.recorded_store
    if config.env.get("ZMEM_DATA") or config.env.get("ZMEM_STORE"):
        is_local = not (config.text("database") or config.text("url"))
        if is_local and recorded.exists() and not config.store.exists():
            warn(
                f"ZMEM_DATA or ZMEM_STORE names {config.store}, which is empty; your memories are in {recorded}. "
                f"To move them: zmem config store {shlex.quote(str(config.store))}"
            )
        return
    chosen = config.store_at(None, config.env.get(PLUGIN_OPTION))
    if not chosen:
        return
    if chosen != config.store and not _is_unused(call.store):
        warn(
            f"the plugin's option names {chosen.parent}, but your memories are in {config.data}, which stays in use. "
            f"To move them: zmem config data {shlex.quote(str(chosen.parent))}"
        )
    elif chosen != recorded:
        if config.projects:
            config.save_switches(config.projects, config.folders)
        config.save_in(config.machine_file, {"data": str(chosen.parent), "store": None})
        if chosen == config.store and recorded.exists():
            from zmem.maintenance.relocation import left_in

            warn(left_in(recorded, chosen))


def _is_unused(store: Store) -> bool:
    """Return whether the store holds nothing of the user's, as just after setup has made it."""
    return not (store.count(EVERYTHING) or store.candidates(None) or core_rules.rules(store.config.core))


def _mention_native_memory(call: Call) -> None:
    config = call.store.config
    marker = config.data / f".native-nudge-shown-{call.host.name}"
    fix = "" if marker.exists() else how_to_switch_off(call.host.name, config, call.store.project.root)
    if fix:
        touch_private(marker)
        call.store.warn(
            f"{call.host.title}'s own memory is on as well, so lessons may be split between the two. "
            f"`zmem import` brings its notes over; to switch it off, {fix}"
        )
