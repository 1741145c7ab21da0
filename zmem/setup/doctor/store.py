"""Checks of the store: where it is, whether there are others, and whether it can be used."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from zmem.hosts.catalog import all_hosts, sandboxing_host
from zmem.model.errors import Busy, StoreCorrupt, StoreTooNew, ZmemError
from zmem.model.findings import LEFT_OUT, Finding, failed, passed, skipped, warned
from zmem.setup.doctor import facts
from zmem.setup.doctor.case import Case
from zmem.setup.doctor.settings import Lenient
from zmem.storage import migrations, recovery
from zmem.storage.location import check_location, mount_table, shared_place
from zmem.system.config import STORE_NAME

NO_STORE = skipped("there is no readable store")
MERGE = "run `ZMEM_STORE={} zmem export-jsonl --out old.jsonl` and `zmem ingest-jsonl old.jsonl`, then move it away"
LOCAL_FOLDER = "choose a folder on a local disk with `zmem config data FOLDER`, and unset ZMEM_DATA and ZMEM_STORE"


def _views(config: Lenient) -> Iterator[tuple[str, Path]]:
    """Yield each kind of process that is not started from this shell, with the store that it would use."""
    bare = {"HOME": str(config.home), "USERPROFILE": str(config.home)}
    yield "a host that lacks this shell's variables", Lenient(bare).store
    if config.env.get("ZMEM_DATA") or config.env.get("ZMEM_STORE"):  # these win over the plugin's option
        return
    for host in all_hosts():
        if host.plugin.store_option and (folder := host.plugin.store_option(config)):
            yield f"{host.title}'s storeDirectory option", config.expand(folder) / STORE_NAME


def _strays(config: Lenient) -> Iterator[Path]:
    """Yield the other stores that hold memories, in the places that hosts and ZMem 0.8 use."""
    places = [config.machine_file.with_name(STORE_NAME)]
    for host in all_hosts():
        for pattern in host.plugin.data_folders:
            places += sorted(host.home(config).glob(f"{pattern}/{STORE_NAME}"))
    for path in places:
        with suppress(ZmemError, OSError):
            check_location(path, config.env)
            if _differs(path, config.store) and (found := facts.contents_of(path)) and found.sizes:
                yield path


def _differs(one: Path, other: Path) -> bool:
    return os.path.realpath(one) != os.path.realpath(other)


def resolution(case: Case) -> Finding:
    """Check that every host uses this store, and that no other store holds memories."""
    config = case.config
    others = {who: str(path) for who, path in _views(config) if _differs(path, config.store)}
    strays = [str(path) for path in _strays(config)]
    details = {"store": str(config.store), "other_views": others, "other_stores": strays}
    if not (others or strays):
        return passed(str(config.store), **details)
    said = [f"{who} uses {path}" for who, path in others.items()] + [f"{path} holds memories too" for path in strays]
    record = f"record one store for all with `zmem config store {shlex.quote(str(config.store))}`"
    fixes = [f"{record}, and clear any storeDirectory option that differs"] if others else []
    fixes += [MERGE.format(shlex.quote(path)) for path in strays]
    return warned(f"the store is {config.store}, but {'; '.join(said)}", "; ".join(fixes), **details)


def location(case: Case) -> Finding:
    """Check that the store is on a local disk, in a folder that no host deletes."""
    if case.refusal:
        return failed(str(case.refusal), LOCAL_FOLDER)
    if "/plugins/data/" in case.config.store.as_posix():
        move = f"run `zmem import-store --source {shlex.quote(str(case.config.store))} --dest-dir ~/.zmem`"
        return warned("the store is in a plugin's data folder, which a host may delete with the plugin", move)
    if place := shared_place(case.config.store, case.config.home, mount_table()):
        return warned(
            f"the store is in {place}, where two systems that open it do not see each other's locks",
            f"{LOCAL_FOLDER}; share memories with `zmem sync` or a server",
        )
    return passed("the store is on a local disk")


def access(case: Case) -> Finding:
    """Check that this user can read and write the store, or create it."""
    config = case.config
    if case.refusal:
        return skipped("the store's place is refused")
    folder = next((path for path in config.store.parents if os.path.exists(path)), config.data)
    for path, mode in ((folder, os.W_OK | os.X_OK), (config.store, os.R_OK | os.W_OK)):
        if os.path.exists(path) and not os.access(path, mode):
            if host := sandboxing_host(config.env):
                return warned(f"{host.title}'s sandbox cannot write {path}", "save through zmem's MCP tools there")
            return failed(f"{path} cannot be read and written", f"give your user that right, or {LOCAL_FOLDER}")
    if not folder.is_dir():
        return failed(f"{folder} is a file, so no store can be made under it", LOCAL_FOLDER)
    if facts.has_data(config.store):
        return passed("the store can be read and written")
    if sources := recovery.sources_of(config):
        return warned(f"the store is missing; its next use rebuilds it from {sources[0]}", "run `zmem restore`")
    return passed("there is no store yet; the first memory makes it")


def _explained(case: Case, error: Exception) -> Finding:
    """Return the finding for an error in reading the store, with the fix for its kind."""
    if isinstance(error, Busy):
        return warned(str(error), "run `zmem doctor` again; if it lasts, end the process that holds the store")
    if isinstance(error, StoreTooNew):
        return failed(str(error), "upgrade zmem, then run `zmem setup`")
    if isinstance(error, StoreCorrupt):
        backed_up = recovery.sources_of(case.config)
        fix = "run `zmem restore --force`" if backed_up else "there is no backup: move the file away to start afresh"
        return failed(str(error).partition("; `zmem restore")[0], fix)
    return failed(str(error), "make the file readable, or name the right one with `zmem config store FILE`")


def schema(case: Case) -> Finding:
    """Check that the store opens, and has the current format."""
    if case.fault:
        return _explained(case, case.fault)
    if not case.contents:
        return NO_STORE
    found, latest, live = case.contents.format, len(migrations.STEPS), sum(case.contents.sizes.values())
    summary = (f"format {found}" if found else "ZMem 0.8's format") + f", with {live:,} live memories"
    if found < latest:
        fix = "run `zmem init`, which keeps a copy first; any other use does the same"
        return warned(f"{summary}; it is not upgraded yet", fix, format=found, latest=latest, live=live)
    return passed(summary, format=found, latest=latest, live=live)


def integrity(case: Case) -> Finding:
    """Check every page of the store for damage."""
    if not (case.contents and case.slow):
        return LEFT_OUT if case.contents else NO_STORE
    try:
        facts.verify(case.config.store)
    except (ZmemError, OSError) as error:
        return _explained(case, error)
    return passed("every page of the store is sound")
