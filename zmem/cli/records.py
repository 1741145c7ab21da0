"""The command for decision records."""

from __future__ import annotations

from zmem.cli.commands import Args, Reply, command, option, status_reply
from zmem.model.errors import Refused
from zmem.model.text import encodable
from zmem.sources.records import authoring, folders, index
from zmem.sources.records.catalog import Catalog
from zmem.store import serializers
from zmem.store.store import Store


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
        return status_reply(f"the records of {store.project.repository} are {args.action}ed", {"trusted": trusted})
    catalog = Catalog(store.project.root)
    if args.action == "list":
        return _listed(store, catalog)
    findings = catalog.findings()
    summary = f"[zmem] records: {len(catalog.files)} checked, {len(findings)} problem(s)"
    data = {"records": len(catalog.files), "problems": findings}
    return Reply(encodable("\n".join((*findings, summary))), data, int(bool(findings)))


def _listed(store: Store, catalog: Catalog) -> Reply:
    memories, rows = catalog.memories(index.namespace_of(store.local())), []
    store.warn(*[f"skipped the record {problem}" for problem in catalog.broken])
    if catalog.records and not store.scope.trusts_records():
        store.warn("these records are not used until `zmem records trust`")
    waiting = set(index.waiting(store.local())) if store.scope.trusts_records() else set()
    if waiting:
        store.warn("those that wait are new or changed on this branch; `zmem records trust [ID]` accepts them")
    for path, record in catalog.records.items():
        status = "waiting" if path in waiting else catalog.status(path)
        row = {"id": memories[path].id if path in memories else "", "status": status, "path": path}
        rows.append(row | {"content": record.memory.content})
    lines = [
        f"{row['id'][:8]:8} {row['status']:10} {row['path']}\n    {serializers.preview(row['content'])}" for row in rows
    ]
    return Reply("\n".join(lines) or "[zmem] this repository has no records; see `zmem records --help`", rows)
