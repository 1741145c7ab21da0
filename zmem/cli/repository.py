"""Commands about the repository: questions, its brief, its code index and its records."""

from __future__ import annotations

import sys
import textwrap
from contextlib import suppress

from zmem.cli.commands import Args, Reply, command, count, flag, option, path, status_reply
from zmem.cli.terminal import confirmed, displayed, open_in_editor, progress
from zmem.code.ask import answer
from zmem.code.brief import brief_of
from zmem.code.brief_file import brief_budget, brief_path
from zmem.code.index import CodeIndex
from zmem.code.summaries import summarise
from zmem.model.errors import Busy, Refused, ZmemError
from zmem.model.text import encodable
from zmem.search.embedders.embedder import is_configured
from zmem.sources.following import sharing
from zmem.sources.records import authoring, folders
from zmem.sources.records import index as record_index
from zmem.sources.records.catalog import Catalog
from zmem.store import serializers
from zmem.store.store import Store
from zmem.system.daemon_client import spawn
from zmem.system.files import read_text


@command(
    'zmem ask "why do totals round half even?"',
    option("question", "what you want to know about this project"),
    option("--limit", "the most memories, and the most passages of code", type=count, default=5),
)
def ask(store: Store, args: Args) -> Reply:
    """Answer from memories, records and code, with citations. With no LLM, show the passages."""
    found = answer(store, args.question, min(args.limit, 50))
    lines = [found["answer"], ""] if found["answer"] else []
    for source in found["sources"]:
        stale = f" (STALE: {source['stale']})" if source["stale"] else ""
        lines.append("[{label}] {kind} {cite}".format(**source) + stale)
        if not found["answer"]:
            lines += [textwrap.indent(textwrap.dedent(source["text"]), "    "), ""]
    return Reply("\n".join(lines).rstrip() or "[zmem] nothing found that bears on it.", found)


@command(
    "zmem brief --refresh",
    flag("--refresh", "make it again; a copy of an edited one is kept"),
    flag("--edit", "open it in $VISUAL or $EDITOR"),
    flag("--path", "print where it is"),
)
def brief(store: Store, args: Args) -> Reply:
    """Print the project's brief. It is made the first time, and then stays as it is."""
    text, file = brief_of(store, refresh=args.refresh, progress=progress("writing")), brief_path(store)
    if args.edit:
        open_in_editor(file, store.config.env)
        text = read_text(file)
    if store.config.flag("brief_at_start") and len(text.encode()) > brief_budget(store):
        store.warn(f"a session is given only the first {brief_budget(store):,} bytes")
    return Reply(str(file) if args.path or args.edit else text.rstrip("\n"), {"path": str(file), "brief": text})


@command(
    "zmem scan",
    option("directory", "a folder in the project (default: this one)", nargs="?", type=path),
    flag("--wait", "embed now, not in the background"),
    flag("--summaries", "have the LLM summarise each file that lacks a summary"),
    flag("--rebuild", "start the index afresh"),
    flag("--drop", "remove the index"),
    flag("--status", "say how far the scan and the embedding have come"),
)
def scan(store: Store, args: Args) -> Reply:
    """Index the project's code for `zmem code`. A rescan reads only what has changed."""
    if args.directory and not args.directory.is_dir():
        raise Refused(f"{args.directory} is not a folder")
    index = CodeIndex(store.with_directory(args.directory.absolute()) if args.directory else store)
    if args.drop:
        index.drop()
        return status_reply(f"scan: removed the index of {index.root}", {"dropped": str(index.root)})
    if args.status:
        status = index.status()
        under_way = "; scanning, at file {done} of {total}".format(**status["scanning"]) if status["scanning"] else ""
        return status_reply("scan: {passages} passages, {embedded} embedded".format(**status) + under_way, status)
    counts = index.scan(progress("scanning"), rebuild=args.rebuild)
    if args.summaries:
        counts["summaries"] = summarise(index, progress("summarising"))
    line = "scan: {files} files, {changed} read, {removed} removed; {passages} passages".format(**counts)
    if args.wait:
        with suppress(Busy):  # an earlier scan's embedding is still at it
            counts["embedded"] = index.embed(progress("embedding"))
    elif is_configured(store.config) and index.status()["embedded"] < counts["passages"]:
        spawn(store.config, "scan", "--wait", str(index.root))
        line += ", being embedded in the background"
    return status_reply(line, counts)


@command(
    'zmem code "where are invoices rendered"',
    option("query", "a name, or what the code does"),
    option("--limit", "the most results", type=count, default=10),
)
def code(store: Store, args: Args) -> Reply:
    """Search the project's code by keywords and meaning, exact names first."""
    places = CodeIndex(store).search(args.query, min(args.limit, 1000))
    if any(place.changed for place in places):
        store.warn("some of these files have changed since `zmem scan`")
    lines = []
    for place in places:
        lines.append(f"{place.path}:{place.line} {place.kind} {place.name}".rstrip())
        lines += [f"    {line.strip()[:160]}" for line in displayed(place.text).split("\n")[:2]]
    return Reply("\n".join(lines) or "[zmem] no matching code found.", [place._asdict() for place in places])


def _offer_pointer(store: Store, places: dict[str, str]) -> None:
    """Offer to name the records' folders in the project's rule file, for agents that have no zmem."""
    pointer = "Decisions are recorded in `{decisions}/` and lessons in `{lessons}/`; read those that bear on your task."
    with suppress(ZmemError, OSError):  # the records work without it
        added = sharing.addition(sharing.rule_file(store), pointer.format(**places))
        if added.new == added.old:
            return
        if not sys.stdin.isatty():
            store.warn(f"at a terminal, `zmem records init` offers to point to the records from {added.path.name}")
            return
        print(displayed(added.difference), file=sys.stderr)
        if confirmed(f"Point to the records from {added.path.name}, for teammates who have no zmem?"):
            sharing.write(store, added)


@command(
    "zmem records init",
    option(
        "action", "what to do", nargs="?", default="list", choices=["init", "add", "check", "list", "trust", "untrust"]
    ),
    option("id", "for `add`: a memory's id, or its first characters; for `trust`: one record's id or path", nargs="?"),
    option("--decisions", "for `init`: the folder of decisions (default: docs/decisions)", metavar="FOLDER"),
    option("--lessons", "for `init`: the folder of lessons (default: docs/lessons)", metavar="FOLDER"),
)
def records(store: Store, args: Args) -> Reply:
    """Keep decisions and lessons as Markdown files in the repository.

    `init` turns them on, `add ID` makes a memory into one, and `check` validates them for CI. Those of a clone are used
    only after `trust`, which also accepts those that are new or changed on the branch that is checked out.
    """
    chosen = {key: getattr(args, key) for key in folders.DEFAULTS if getattr(args, key) is not None}
    misplaced_id = args.action == "add" if args.id is None else args.action not in ("add", "trust")
    if misplaced_id or (chosen and args.action != "init"):
        raise Refused(
            "`add` needs an id, and `trust` may have one; only `init` takes folders; see `zmem records --help`"
        )
    if args.action == "init":
        places = authoring.init(store.local(), chosen)
        line = "records are on and trusted: decisions go to {decisions}, lessons to {lessons}".format(**places)
        _offer_pointer(store, places)
        return status_reply(f"{line}; commit {folders.SETTINGS_FILE}", places)
    if args.action == "add":
        saved = authoring.promote(store.local(), store.get(args.id))
        store.warn(*saved.warnings)
        return status_reply(
            f"{saved.memory.id} is {saved.memory.record}", serializers.outcome(saved) | {"path": saved.memory.record}
        )
    if args.action in ("trust", "untrust"):
        trusted = args.action == "trust"
        if args.id is not None and not store.scope.trusts_records():
            raise Refused("this repository's records are not trusted yet; run `zmem records trust` with no id")
        authoring.trust(store.local(), trusted)
        if trusted:
            store.warn(*[f"accepted {path} as it is now" for path in authoring.accept(store.local(), args.id)])
        state = "trusted" if trusted else "untrusted"
        return status_reply(f"the records of {store.project.repository} are {state}", {"trusted": trusted})
    catalog = Catalog(store.project.root)
    if args.action == "list":
        return _list_records(store, catalog)
    findings = catalog.findings()
    summary = f"[zmem] records: {len(catalog.files)} checked, {len(findings)} problem(s)"
    data = {"records": len(catalog.files), "problems": findings}
    return Reply(encodable("\n".join((*findings, summary))), data, 1 if findings else 0)


def _list_records(store: Store, catalog: Catalog) -> Reply:
    memories, rows = catalog.memories(record_index.namespace_of(store.local())), []
    store.warn(*[f"skipped the record {problem}" for problem in catalog.broken])
    if catalog.records and not store.scope.trusts_records():
        store.warn("these records are not used until `zmem records trust`")
    waiting = set(record_index.waiting(store.local())) if store.scope.trusts_records() else set()
    if waiting:
        store.warn("those that wait are new or changed on this branch; `zmem records trust [ID]` accepts them")
    for file, record in catalog.records.items():
        status = "waiting" if file in waiting else catalog.status(file)
        row = {"id": memories[file].id if file in memories else "", "status": status, "path": file}
        rows.append(row | {"content": record.memory.content})
    lines = [
        f"{row['id'][:8]:8} {row['status']:10} {row['path']}\n    {serializers.preview(row['content'])}" for row in rows
    ]
    return Reply("\n".join(lines) or "[zmem] this repository has no records; see `zmem records --help`", rows)
