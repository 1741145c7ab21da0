"""Commands about this machine's installation."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from zmem.cli.commands import Args, Cell, Column, Reply, Table, command, flag, option, status_reply
from zmem.cli.terminal import confirmed, progress, tell
from zmem.hosts.catalog import HOSTS, find_host
from zmem.model.errors import Refused
from zmem.model.redaction import mask
from zmem.search.embedders.embedder import why_unavailable
from zmem.storage.location import check_location
from zmem.store import core_rules, serializers
from zmem.store.store import Store
from zmem.system import daemon_client
from zmem.system.config import STORE_NAME, Config, meant_key
from zmem.system.project import migration_map
from zmem.system.settings import SETTINGS, convert

PATH_SETTINGS = ("data", "store", "core_md", "models_dir", "backup_dir")


@command(
    "zmem setup --host claude --yes",
    option("--host", "register with this host, not with all that are found", action="append", choices=(*HOSTS, "none")),
    flag("--yes", "do not ask before registering"),
    flag("--keywords-only", "install no packages and no model"),
    option("--model-from", "take the model from this folder, not from the network", default="", metavar="FOLDER"),
)
def setup(store: Store, args: Args) -> Reply:
    """Install the packages and the model, register with the hosts, and try the result. It is safe to run again."""
    from zmem.setup.installer import Choices, set_up

    choices = Choices(
        args.host, lambda question: args.yes or confirmed(question), not args.keywords_only, args.model_from
    )
    report = set_up(store, choices, tell, progress("downloading the model"))
    return status_reply("\n".join(report.lines), report._asdict(), 0 if report.ok else 1)


@command("zmem uninstall")
def uninstall(store: Store, args: Args) -> Reply:
    """Undo `setup`. Memories, core.md, the queue and backups are kept."""
    from zmem.setup.installer import tear_down

    report = tear_down(store)
    return status_reply("\n".join(report.lines), report._asdict(), 0 if report.ok else 1)


@command("zmem init")
def init(store: Store, args: Args) -> Reply:
    """Create the store, or bring it up to date. Any command that writes does this too."""
    store.local().create()
    core_rules.seed(store.config.core)
    return status_reply(f"store ready at {store.config.store}", {"store": str(store.config.store)})


@command("zmem path")
def store_path(store: Store, args: Args) -> Reply:
    """Print where the store is."""
    place, enabled = str(store.config.store), not store.config.faults() and store.is_on()
    return Reply(place, {"store": place, "namespace": store.project.namespace, "enabled": enabled})


@command("zmem stats")
def stats(store: Store, args: Args) -> Reply:
    """Count the memories, and say whether embeddings and backups are in order."""
    data = serializers.stats(store.local())
    lines = [
        f"store: {data['store']}",
        "total={total} live={live} superseded={superseded}".format(**data),
        "by namespace:", *(f"  {name}: {size}" for name, size in data["namespaces"].items()),
        "by signal:", *(f"  {name}: {size}" for name, size in data["signals"].items()),
        "with_embedding={with_embedding} without_embedding={without_embedding}".format(**data),
        f"embeddings={'available' if data['embeddings'] else 'unavailable'} "
        f"(reason={data['embeddings_reason'] or 'ok'}, models_dir={data['models_dir']})",
        *(f"{key}: {data[key] or 'never'}" for key in ("last_backup", "last_consolidation")),
    ]  # fmt: skip
    return Reply("\n".join(lines), data, tables=_stats_tables(data))


def _stats_tables(data: dict[str, Any]) -> Iterator[Table]:
    embedded = "{with_embedding:,} embedded, {without_embedding:,} not".format(**data)
    facts: list[tuple[Cell, Cell]] = [
        ("Store", data["store"]),
        ("Memories", "{live:,} live, {superseded:,} superseded, {total:,} in all".format(**data)),
        (
            "Embeddings",
            ("available", "green") if data["embeddings"] else (f"unavailable: {data['embeddings_reason']}", "yellow"),
        ),
        ("Vectors", embedded),
        ("Models", data["models_dir"]),
        ("Backed up", data["last_backup"] or ("never", "yellow")),
        ("Consolidated", data["last_consolidation"] or "never"),
    ]
    yield Table((Column(style="bold"), Column(fit="wrap")), facts)
    for heading, sizes in (("namespace", data["namespaces"]), ("signal", data["signals"])):
        if most := max(sizes.values(), default=0):
            columns = Column(heading, "tail"), Column("live", "number"), Column(style="cyan", spare=1)
            yield Table(columns, [(name, f"{n:,}", "█" * -(-16 * n // most)) for name, n in sizes.items()])


@command(
    "zmem config ctx_budget 6000",
    option("name", "a setting", nargs="?"),
    option("value", "its new value", nargs="?"),
    flag("--unset", "go back to the default"),
)
def config(store: Store, args: Args) -> Reply:
    """Show the settings, or record one in config.json, where it holds for every host.

    Setting `data` or `store` moves the memories, and all that is beside them, to the new place.
    """
    name = meant_key(args.name or "")
    if args.unset and name not in SETTINGS and name in store.config.saved:  # such as a misspelt one
        store.config.save(name, None)
        return status_reply(f"removed {name[:40]} from {store.config.file}", {"removed": name})
    if (name or args.unset) and name not in SETTINGS:
        guess = "".join(f"did you mean `{near}`? " for near in get_close_matches(name[:40], SETTINGS, 1))
        raise Refused(f"{name[:40]!r} is not a setting; {guess}`zmem config` lists them")
    if args.unset or args.value is not None:
        value = None if args.unset else convert(name, args.value)
        value = _usable(store.config, name, value) if value else value
        if name in ("data", "store"):
            from zmem.maintenance.relocation import relocate

            store.close()
            outcome = relocate(store.config, name, str(value) if value else None, progress("moving"))
            store.warn(*filter(None, [outcome]))
        else:
            store.config.save(name, value)
        if store.config.env.get(f"ZMEM_{name.upper()}"):
            store.warn(f"ZMEM_{name.upper()} is set here, and wins over config.json")
    from zmem.setup.doctor.settings import Lenient

    now = Lenient(store.config.env)
    store.warn(*[f"{fault}. Nothing is captured until that is corrected" for fault in now.faults()])
    paths = dict(zip(PATH_SETTINGS, map(str, (now.data, now.store, now.core, now.models, now.backups))))
    values = {each: paths.get(each) or now.get(each) for each in ([name] if name else SETTINGS)}
    values |= {each: mask(value) for each, value in values.items() if isinstance(value, str) and "://" in value}
    values |= {each: "(hidden)" for each, value in values.items() if value and SETTINGS[each].secret}
    return Reply("\n".join(f"{each} = {value}" for each, value in values.items()), values)


def _usable(config: Config, name: str, value: str | float) -> str | float:
    """Refuse a value that would stop later commands or hooks, this command among them."""
    if name in ("data", "store"):
        chosen = config.expand(str(value))
        check_location(chosen / STORE_NAME if name == "data" else chosen, config.env)
    elif name.endswith("url") and name != "model_url":
        from zmem.system.http import host_of

        host_of(str(value))
    elif name == "host":
        find_host(str(value), config.env)
    elif name == "ns_migration_map":
        migration_map(str(value))
    elif name in ("dedup_threshold", "consolidate_threshold", "consolidate_lexical_threshold") and float(value) > 1:
        raise Refused(f"the setting {name} is a similarity, from 0 to 1")
    elif name == "python" and os.path.basename(str(value)) == value:
        value = shutil.which(str(value)) or value
    return str(config.expand(str(value))) if name in (*PATH_SETTINGS, "python") or name.endswith("_file") else value


@command(
    "zmem model download",
    option("action", "what to do", choices=("download",)),
    option("--from", "a folder that holds the model's two files, or a mirror's URL", dest="source", default=""),
)
def model(store: Store, args: Args) -> Reply:
    """Fetch the embedding model (23 MB), and check it against its pinned checksums."""
    from zmem.search.embedders.download import download_model

    fetched = download_model(
        store.config.models, args.source or store.config.text("model_url"), progress("downloading")
    )
    store.warn(*filter(None, [why_unavailable(store.config)]))
    line = f"the model is {'now' if fetched else 'already'} in {store.config.models}"
    return status_reply(line, {"models_dir": str(store.config.models), "fetched": [file.name for file in fetched]})


@command(
    "zmem daemon status", option("action", "`start` returns once it is ready", choices=("start", "status", "stop"))
)
def daemon(store: Store, args: Args) -> Reply:
    """Control the process that keeps the model warm. Hooks start it when they need it."""
    if args.action == "stop":
        return status_reply(
            "daemon stopped" if daemon_client.stop(store.config) else "daemon is not running", {"running": False}
        )
    if args.action == "start" and not store.config.flag("daemon"):
        raise Refused("the daemon is switched off (ZMEM_DAEMON=0, or the daemon setting)")
    found = daemon_client.start(store.config) if args.action == "start" else daemon_client.status(store.config)
    if "ended" in found:
        return status_reply(
            "daemon was frozen or ran another version of zmem, and has been ended", {"running": False}, 1
        )
    if not found:
        return status_reply("daemon is not running", {"running": False}, 1)
    facts = ", ".join(f"{name}={value}" for name, value in found.items())
    return status_reply(f"daemon is running ({facts})", {"running": True, **found})
