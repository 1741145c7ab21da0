"""The checks and the upkeep that the start of a session sets off. They speak to the user, and never to the model."""

from __future__ import annotations

import shlex
from contextlib import suppress

from zmem.maintenance.former_namespaces import notice_changed_remote
from zmem.model import clock
from zmem.model.errors import ZmemError
from zmem.model.memory import EVERYTHING
from zmem.store import core_rules
from zmem.store.local_backend import QUEUE_DAMAGED
from zmem.store.store import Store
from zmem.system.config import PLUGIN_OPTION
from zmem.system.daemon_client import spawn

UPKEEP_EVERY = 3600  # seconds


def keep_house(store: Store) -> None:
    """Run the checks and start the upkeep. With a read-only folder or a broken store, they wait for another session."""
    with suppress(OSError, ZmemError):
        _check_store_choice(store)
        _mention_damaged_queue(store)
        notice_changed_remote(store.local())
        _start_upkeep(store)
        _mention_dreamed(store)
    if store.project.in_git and not (store.grant or store.scope.trusts_records()):
        from zmem.sources.records.index import offer_trust

        offer_trust(store.local())


def _mention_damaged_queue(store: Store) -> None:
    """Tell the user of each queue file that cannot be read, since the corrections in it reach no review."""
    if not store.grant:
        store.warn(*(QUEUE_DAMAGED.format(problem) for problem in store.queue_problems()))


def _mention_dreamed(store: Store) -> None:
    """Tell the user what dreams have saved since the last session, and how to undo it."""
    if store.config.flag("dream_accept_verified") and not store.grant:
        from zmem.episodes.dream.announcing import announcement

        if line := announcement(store):
            store.warn(line)


def _start_upkeep(store: Store) -> None:
    """Start backup, embedding and consolidation in the background, at most once an hour."""
    if store.local().database.exists() and clock.is_due(store.state.note("upkeep"), UPKEEP_EVERY / clock.DAY):
        store.state.set_note("upkeep", clock.now())
        spawn(store.config, "session-cadence")


def _check_store_choice(store: Store) -> None:
    """Tell the user where a variable or the plugin's option leads away from the memories, and record the option.

    Only hooks are told of that option. Recorded, it holds for the agent's shell and other hosts too.
    """
    config, warn = store.config, store.warn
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
    if chosen != config.store and not _is_unused(store):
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
    return not (store.count(EVERYTHING) or store.candidates(None) or core_rules.standing_rules(store))
