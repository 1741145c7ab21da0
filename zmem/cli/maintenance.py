"""Commands that keep the store tidy."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from zmem.cli.commands import (
    ANY_NAMESPACE,
    DRY_RUN,
    Args,
    Cell,
    Column,
    Reply,
    Table,
    amount,
    command,
    count,
    flag,
    option,
    status_reply,
)
from zmem.cli.terminal import progress
from zmem.maintenance import consolidate as merging
from zmem.maintenance import namespaces, schedule
from zmem.maintenance.embedding import embed_waiting
from zmem.model.errors import Busy, Refused
from zmem.model.memory import GLOBAL, Filter, Memory
from zmem.model.similarity import read
from zmem.store import serializers
from zmem.store.store import Store
from zmem.system.project import check_namespace, is_misspelt_global

MOST_LISTED = 20
SIZES = (
    Column(style="green"),
    Column("namespace", "tail"),
    *(Column(name, "number") for name in ("live", "superseded", "queued")),
)


@command("zmem stats")
def stats(store: Store, args: Args) -> Reply:
    """Count the memories, and say whether embeddings and backups are in order."""
    data = serializers.stats(store.local())
    lines = [
        f"store: {data['store']}",
        "total={total} live={live} superseded={superseded}".format(**data),
        "by namespace:",
        *(f"  {name}: {size}" for name, size in data["namespaces"].items()),
        "by signal:",
        *(f"  {name}: {size}" for name, size in data["signals"].items()),
        "with_embedding={with_embedding} without_embedding={without_embedding}".format(**data),
        f"embeddings={'available' if data['embeddings'] else 'unavailable'} "
        f"(reason={data['embeddings_reason'] or 'ok'}, models_dir={data['models_dir']})",
        *(f"{key}: {data[key] or 'never'}" for key in ("last_backup", "last_consolidation")),
    ]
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
            yield Table(columns, [(name, f"{n:,}", "█" * math.ceil(16 * n / most)) for name, n in sizes.items()])


@command(
    "zmem consolidate --dry-run",
    option("--threshold", "how alike two memories must be to be compared (default: by the settings)", type=amount),
    flag("--prune", "also retire memories with no signal that have gone unused for 30 days"),
    DRY_RUN,
    ANY_NAMESPACE,
    flag("--force", "run even if the last run was recent and the store has hardly grown"),
    flag("--merge-contested", "let the newer of two contradicting memories win, without review"),
)
def consolidate(store: Store, args: Args) -> Reply:
    """Merge texts that are the same, and queue near matches for review. `zmem supersede ID --undo` reverses a merge."""
    threshold = merging.threshold_of(store.local()) if args.threshold is None else args.threshold
    due = args.force or args.dry_run or merging.is_due(store.local())
    where, plan = Filter(store.aliases_or_all(args.namespace)), merging.Plan.empty()
    if due:
        plan = merging.plan(store.local(), where, threshold, prune=args.prune, progress=progress("comparing"))
    if due and not args.dry_run:
        try:
            merging.apply(store.local(), plan, newer_wins=args.merge_contested, whole_store=not args.namespace)
        except Busy as error:
            return status_reply(f"consolidate: {error}", {"error": "consolidate lock busy"})
    queued = plan.conflicts[: merging.MOST_CONFLICTS]
    merged = len(plan.merges) + (len(plan.conflicts) if args.merge_contested else 0)
    lines = [f"{'would merge' if args.dry_run else 'merged'} {merged} memories"]
    lines += [
        f"  [{old.short_id}] into [{new.short_id}] {serializers.preview(new.content)}"
        for old, new in plan.merges[:MOST_LISTED]
    ]
    if plan.conflicts and not args.merge_contested:
        lines.append(
            f"{'would queue' if args.dry_run else 'queued'} {len(queued)} contradictions for `zmem review --all`"
        )
    if near_matches := len(plan.proposed_near_matches):
        lines.append(
            f"{'would queue' if args.dry_run else 'queued'} {near_matches} near matches for `zmem review --all`"
        )
    if args.prune:
        lines.append(f"{'would prune' if args.dry_run else 'pruned'} {len(plan.unused)} memories")
    data = {
        "mode": "cosine" if store.vector_search.embedder else "lexical",
        "dry_run": args.dry_run,
        "merge_contested": args.merge_contested,
        "threshold": threshold,
        "skipped_by_cadence_gate": not due,
        "merged": merged,
        "pruned": len(plan.unused),
        "near_matches": near_matches,
        "contested_clusters": [_cluster(*pair, args.merge_contested) for pair in queued],
        "truncated": len(plan.conflicts) > merging.MOST_CONFLICTS,
    }
    return status_reply(
        "\n".join(lines) if due else "consolidate: skipped, as the last run was recent; --force runs it", data
    )


def _cluster(older: Memory, newer: Memory, merged: bool) -> dict[str, Any]:
    members = [
        {
            "id": m.id,
            "polarity": "neg" if read(m.content).negated else "pos",
            "content_preview": serializers.preview(m.content),
        }
        for m in (newer, older)
    ]
    return {"keeper": newer.id, "namespace": newer.namespace, "merged": merged, "members": members}


@command("zmem session-cadence", option("--backup-retention", "how many backups to keep", type=count))
def session_cadence(store: Store, args: Args) -> Reply:
    """Sweep, back up, embed and consolidate, each if due. Session start runs this in the background."""
    outcomes = schedule.run_cadence(store.local(), args.backup_retention)
    return status_reply(
        "session-cadence: " + ", ".join(f"{name}={value}" for name, value in outcomes.items()), outcomes
    )


@command(
    "zmem sweep --max-age-days 1",
    option("--max-age-days", "default: the sentinel_sweep_days setting", type=amount),
    DRY_RUN,
)
def sweep(store: Store, args: Args) -> Reply:
    """Remove the state and the logged prompts of old sessions."""
    days = store.config.number("sentinel_sweep_days") if args.max_age_days is None else args.max_age_days
    swept = schedule.sweep(store.local(), days, dry_run=args.dry_run)
    line = f"[zmem] sweep: {'would remove' if args.dry_run else 'removed'} {swept} item(s)"
    return Reply(line if swept or args.dry_run else "", {"removed": swept, "dry_run": args.dry_run})


@command(
    "zmem namespaces merge project:github.com/acme/old project:github.com/acme/new",
    option("action", "default: list", nargs="?", choices=("list", "alias", "merge", "drop")),
    option("source", "the namespace to alias, merge or drop", nargs="?"),
    option("target", "for alias and merge (default: this repository's); an alias to itself is removed", nargs="?"),
    flag("--confirm", "needed for drop"),
    DRY_RUN,
)
def manage_namespaces(store: Store, args: Args) -> Reply:
    """List namespaces, or change one.

    alias: read SOURCE as part of TARGET, and write to TARGET. merge: move it there too, with history and queue.
    drop: supersede all its memories, and clear its queue.
    """
    if args.action in (None, "list"):
        return _list_namespaces(store)
    if not args.source:
        raise Refused(f"name the namespace to {args.action}")
    source, dry_run = args.source, args.dry_run
    target = check_namespace(store.project.resolve(args.target or store.project.namespace))
    if args.action == "drop":
        size = namespaces.size_of(store.local(), source)
        if not (args.confirm or dry_run):
            raise Refused(f"this retires all of {source} ({_counts(size)}); add --confirm")
        if not dry_run:
            namespaces.drop(store.local(), source, progress("dropping"))
        line = f"{'would drop' if dry_run else 'dropped'} {source}"
    elif args.action == "merge":
        namespaces.merge(store.local(), source, target, progress("moving"), dry_run=dry_run)
        line = f"{'would merge' if dry_run else 'merged'} {source} to {target}"
    else:
        namespaces.alias(store.local(), source, target, dry_run=dry_run)
        if target == source:
            line = f"{'would remove' if dry_run else 'removed'} the alias {target}"
        else:
            line = f"{'would alias' if dry_run else 'aliased'} {source} to {target}"
    return status_reply(line, {"action": args.action, "source": source, "target": target, "dry_run": dry_run})


def _list_namespaces(store: Store) -> Reply:
    """Return the namespaces with their sizes, this project's marked with a star, and then the aliases."""
    sizes, aliases = namespaces.sizes(store.local()), namespaces.aliases(store.local())
    here = store.namespace_aliases()[0]
    lines = [f"{'*' if name == here else ' '} {name}  {_counts(size)}" for name, size in sizes.items()]
    lines += [f"  {name} -> {target}" for name, target in aliases.items()]
    rows = [("*" if name == here else "", name, *(f"{n:,}" for n in size.values())) for name, size in sizes.items()]
    shown = [Table(SIZES, rows), Table((Column("alias", "tail"), Column("stands for", "tail")), aliases.items())]
    data = {"current": here, "namespaces": sizes, "aliases": aliases}
    return Reply("\n".join(lines) or "[zmem] (no memories)", data, tables=[each for each in shown if each.rows])


def _counts(size: dict[str, int]) -> str:
    return ", ".join(f"{number} {name}" for name, number in size.items())


@command(
    "zmem rekey-namespace --from project:old --to project:github.com/acme/new --confirm",
    option("--from", "the namespace to empty", dest="source"),
    option("--to", "where its memories go", default=GLOBAL),
    flag("--near-miss-global", f"take every misspelling of {GLOBAL} as a source"),
    DRY_RUN,
    flag("--confirm", "go ahead"),
)
def rekey_namespace(store: Store, args: Args) -> Reply:
    """Move memories to another namespace, with their history and queue."""
    if not (args.source or args.near_miss_global) or not (args.confirm or args.dry_run):
        raise Refused("give --from or --near-miss-global, and --confirm or --dry-run")
    target = check_namespace(store.project.resolve(args.to))
    moving = {
        name: size
        for name, size in namespaces.sizes(store.local()).items()
        if name != target and (name == args.source or (args.near_miss_global and is_misspelt_global(name)))
    }
    if not args.dry_run:
        for name in moving:
            namespaces.move(store.local(), name, target, progress("moving"))
    lines = [
        f"{'would move' if args.dry_run else 'moved'} {_counts(size)} from {name} to {target}"
        for name, size in moving.items()
    ]
    return status_reply(
        "\n".join(lines) or "there is nothing to move", {"moved": moving, "to": target, "dry_run": args.dry_run}
    )


@command("zmem rebuild-fts")
def rebuild_fts(store: Store, args: Args) -> Reply:
    """Rebuild the keyword index from the memories."""
    store.local().rebuild_keyword_index(progress("indexing"))
    return status_reply("FTS5 index rebuilt", {"rebuilt": True})


@command("zmem reembed")
def reembed(store: Store, args: Args) -> Reply:
    """Embed the memories that lack a vector of the current model. After an interruption it goes on where it was."""
    embedded = embed_waiting(store.local(), progress("embedding"))
    if store.vector_search.problem:
        store.warn(f"embeddings are unavailable: {store.vector_search.problem}")
    return status_reply(f"embedded {embedded} memories", {"embedded": embedded})
