"""Commands that move memories in and out."""

from __future__ import annotations

import os
import sys
from collections import Counter

from zmem.cli.commands import (
    ANY_NAMESPACE,
    CAPTURE_MODE,
    DRY_RUN,
    THIS_NAMESPACE,
    Args,
    Reply,
    amount,
    command,
    count,
    either,
    flag,
    given,
    option,
    path,
    status_reply,
    with_capture_mode,
)
from zmem.cli.terminal import confirmed, displayed, progress
from zmem.model.errors import NotFound, Refused
from zmem.model.memory import SIGNALS, Filter
from zmem.model.redaction import REDACTED
from zmem.sources.following import sharing
from zmem.store import serializers
from zmem.store.store import Store, open_store
from zmem.system.config import Config
from zmem.transfer import exporting, harvest, importing
from zmem.transfer import sync as syncing
from zmem.transfer.bundle import bundle as write_bundle
from zmem.transfer.ingest import ingest
from zmem.transfer.migrate import migrate as copy_store
from zmem.transfer.pack import pack
from zmem.transfer.store_import import import_store as copy_in

OUT = option("--out", "the file to write (default: standard output)", type=path)


def _tally(counts: dict[str, int]) -> str:
    return " ".join(f"{name}={number}" for name, number in counts.items())


@command("zmem export-jsonl --out memories.jsonl", OUT, ANY_NAMESPACE, flag("--include-superseded", "with history"))
def export_jsonl(store: Store, args: Args) -> Reply:
    """Write memories as lines of JSON, oldest first."""
    where = Filter(store.aliases_or_all(args.namespace), superseded=args.include_superseded, held=True)
    rows, lines = exporting.jsonl_lines(store.local(), where)
    if not args.out:
        return Reply(lines, None)
    exporting.write_export(store.local(), args.out, lines, exporting.JSONL_MARKS)
    return status_reply(f"export-jsonl: wrote {rows} row(s) to {args.out}", {"rows": rows, "file": str(args.out)})


@command(
    "zmem ingest-jsonl memories.jsonl",
    *either("file", "--in", "an export of zmem or ZMem 0.8"),
    option("--source-ref", "give every row this source"),
    flag("--allow-tombstones", "let a superseded row retire its live twin here"),
    CAPTURE_MODE,
)
def ingest_jsonl(store: Store, args: Args) -> Reply:
    """Load an export, by id. A second run changes nothing. A line that is left out is named, with exit code 1."""
    store = with_capture_mode(store, args)
    file = path(given(args, "file"))
    if file.is_dir() or not os.access(file, os.R_OK):
        raise Refused(f"{file} is not a file that can be read")
    counts = ingest(
        store.local(), file, source_ref=args.source_ref, tombstones=args.allow_tombstones, progress=progress("loading")
    )
    return status_reply(
        f"ingest-jsonl: {_tally(counts)}", counts, 1 if counts["malformed"] or counts["capture_refused"] else 0
    )


@command(
    "zmem export-pack --out MEMORY_PACK.md",
    THIS_NAMESPACE,
    OUT,
    option("--project-limit", "the most memories from the project", type=count, default=50),
    option("--global-limit", "also write this many of your global memories", type=count, default=0),
    option("--min-confidence", "the floor", type=amount, default=0.6),
    option("--max-bytes", "the most bytes; memories are left out whole", type=count, default=32768),
)
def export_pack(store: Store, args: Args) -> Reply:
    """Write a project's best memories as Markdown, with secrets masked, for a session that has no store."""
    text = pack(store, args.namespace, (args.project_limit, args.global_limit), args.min_confidence, args.max_bytes)
    if not args.out:
        return Reply([text], {"pack": text})
    exporting.write_export(store.local(), args.out, [text], exporting.PACK_MARKS)
    return status_reply(f"export-pack: wrote {args.out}", {"file": str(args.out)})


@command(
    "zmem ingest-harvest zmem-harvest/4f2a.json",
    option("files", "what the closeout-remote skill wrote", type=path, nargs="+", metavar="FILE"),
    option("--source-ref", "default: session:harvest-<the file's name>"),
)
def ingest_harvest(store: Store, args: Args) -> Reply:
    """Queue a remote session's lessons for review."""
    counts: Counter[str] = Counter()
    for file in args.files:
        counts.update(harvest.ingest_harvest(store, file, args.source_ref))
    hint = "; `zmem review --all` goes through them" if counts["queued"] else ""
    return status_reply(f"ingest-harvest: {_tally(counts)}{hint}", counts, 1 if counts["rejected"] else 0)


@command(
    "zmem import CLAUDE.md chatgpt-memories.txt --yes",
    option(
        "paths",
        "files or folders (default: the project's rule files, and the hosts' own)",
        nargs="*",
        type=path,
        metavar="PATH",
    ),
    option("--namespace", "default: that of a file's repository, else this project's; user:global for every project"),
    option("--signal", "what backs them", choices=SIGNALS, default="user"),
    flag("--yes", "import without a preview"),
    flag("--stop", "stop following these paths, and retire their notes"),
    DRY_RUN,
)
def import_notes(store: Store, args: Args) -> Reply:
    """Turn the notes that you already have into memories, and follow their files from now on. It shows them first."""
    if args.stop:
        if args.dry_run:
            raise Refused("--stop has no preview; importing the file again brings its notes back")
        retired = importing.stop(store, args.paths)
        line = f"import: no longer followed; {retired} note(s) retired, which an import of the file brings back"
        return status_reply(line, {"retired": retired})
    changes = importing.propose(store, args.paths, args.namespace, args.signal)
    proposals = [note for change in changes for note in change.plan.new]
    known = sum(change.plan.known for change in changes)
    lines = [f"  {p.place} -> {p.fields['namespace']}\n      {serializers.preview(p.content, 110)}" for p in proposals]
    if redacted := sum(REDACTED in p.content for p in proposals):
        store.warn(f"secrets were redacted from {redacted:,} of the notes")
    data = {
        "imported": 0,
        "known": known,
        "held": 0,
        "new": [{"content": p.content, "from": p.place, **p.fields} for p in proposals],
    }
    agreed = args.yes
    if changes and not (agreed or args.dry_run) and sys.stdin.isatty():
        print(displayed("\n".join(lines)), file=sys.stderr)
        lines = []  # the user has seen them
        agreed = confirmed(f"Import these {len(proposals)}, and follow their files?")
    if args.dry_run or not agreed:
        hint = "; add --yes to do it" if changes else ""
        return status_reply(
            "\n".join([*lines, f"import: would add {len(proposals)} memories ({known} known or repeated){hint}"]), data
        )
    held = importing.apply(changes, progress("importing"))
    line = f"import: added {len(proposals)} memories ({known} known or repeated, {held} held for review)"
    if proposals:
        line += "; the cues skill makes them easier to recall"
    return status_reply(line, data | {"imported": len(proposals), "held": held})


@command(
    "zmem share 3f2a9c1e",
    option("id", "a memory's id, or its first characters"),
    option("--to", "the file (default: the project's AGENTS.md, or its CLAUDE.md)", type=path, metavar="FILE"),
    flag("--yes", "write without asking"),
)
def share(store: Store, args: Args) -> Reply:
    """Write a memory into the project's rule file, for teammates who have no zmem. It shows the difference first."""
    memory = store.get(args.id)
    added = sharing.for_memory(store, memory, args.to)
    data = {"path": str(added.path), "difference": added.difference, "written": False}
    if added.new == added.old:
        return status_reply(f"share: {added.path} says this already", data)
    shown, agreed = f"{added.difference}\n", args.yes
    if not agreed and sys.stdin.isatty():
        print(displayed(added.difference), file=sys.stderr)
        shown = ""  # the user has seen it
        agreed = confirmed("Write this?")
    if not agreed:
        return Reply(f"{shown}[zmem] share: nothing was written; add --yes to do it", data)
    sharing.write(store, added, memory)
    return Reply(f"{shown}[zmem] share: wrote {memory.short_id} to {added.path}", data | {"written": True})


@command(
    "zmem import-store --source ~/old/store.sqlite",
    option("--source", "a store of ZMem 0.8 or zmem", type=path, required=True),
    option("--dest-dir", "the data directory to copy it into (default: this one)", type=path),
    flag("--force", "replace a store that is there, keeping a copy of it"),
)
def import_store(store: Store, args: Args) -> Reply:
    """Copy a whole store in, with the core.md and the queue beside it. The source is not touched."""
    if args.dest_dir:
        env = store.config.env | {"ZMEM_STORE": str(args.dest_dir.absolute() / "store.sqlite")}
        store = open_store(Config(env, follow_move=False))
    rows, kept = copy_in(store.local(), args.source, force=args.force)
    line = f"import-store: copied {rows} memories into {store.config.store}"
    if kept:
        line += f"; what was there is in {kept}"
    return status_reply(line, {"rows": rows, "store": str(store.config.store), "kept": kept and str(kept)})


@command(
    "zmem sync git@example.com:me/memory.git",
    option("remote", "a private git repository; it is remembered", nargs="?"),
    flag("--trust-global", "take other machines' user:global memories without review"),
)
def sync(store: Store, args: Args) -> Reply:
    """Exchange new memories, edits, supersessions and purges with your other machines."""
    remote = args.remote or store.config.text("sync_remote")
    if not remote:
        raise Refused("name a private git repository the first time: zmem sync URL")
    remote = os.path.abspath(remote) if os.path.isdir(remote) else remote
    counts = syncing.sync(store.local(), remote, trust_global=args.trust_global, progress=progress("syncing"))
    if args.remote:
        store.config.save("sync_remote", remote)
    hint = "; see `zmem review --all`" if counts["held"] else ""
    return status_reply(f"sync: {_tally(counts)}{hint}", counts)


@command("zmem bundle --out tools/store.py", option("--out", "the file to write", type=path, default="store.py"))
def bundle(store: Store, args: Args) -> Reply:
    """Write the core command line as one file, which runs on any Python 3.9 or later."""
    write_bundle(args.out)
    return status_reply(f"bundle: wrote {args.out}", {"file": str(args.out)})


def _store_at(config: Config, place: str | None) -> Store:
    """Open the store at a PostgreSQL address or in a SQLite file, or with neither, this machine's own."""
    config = config.without("url")
    if place and "://" in place and not place.startswith("sqlite://"):
        return open_store(config.with_settings(database=place), embed=False)
    if place:
        config = Config(config.env | {"ZMEM_STORE": place.removeprefix("sqlite://")}, follow_move=False)
        config = config.without("url", "database", "backup_dir")  # or a new file is "rebuilt" from our backups
    return open_store(config, embed=False)


@command(
    "zmem migrate --to postgresql://zmem@db.example.com/zmem",
    option("--to", "a PostgreSQL address, or a SQLite file", required=True),
    option("--from", "the same (default: this store)", dest="source"),
    option("--namespace", "copy only this namespace, or `prefix*`; repeatable", action="append", default=[]),
)
def migrate(store: Store, args: Args) -> Reply:
    """Copy a store with its history, vectors, queue and tokens, and verify the copy. A rerun goes on where it was."""
    with _store_at(store.config, args.source) as source, _store_at(store.config, args.to) as target:
        places = [each.config.text("database") or each.config.store for each in (source, target)]
        if places[0] == places[1]:
            raise Refused("the source and the target are the same store")
        if not source.local().database.exists():
            raise NotFound(f"there is no store at {source.config.store}")
        counts = copy_store(
            source.local(), target.local(), list(map(store.project.resolve, args.namespace)), progress("migrating")
        )
    line = (
        "migrate: {memories} memories verified, {copied} of them copied now; {candidates} candidates, {tokens} tokens"
    )
    return status_reply(line.format(**counts) + "\nmigrate: the source is unchanged", counts)
