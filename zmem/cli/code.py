"""Commands for the code index."""

from __future__ import annotations

from contextlib import suppress

from zmem.cli.commands import Args, Reply, command, count, flag, option, path, status_reply
from zmem.cli.terminal import displayed, progress
from zmem.code.index import CodeIndex
from zmem.model.errors import Busy, Refused
from zmem.search.embedders.embedder import is_configured
from zmem.store.store import Store
from zmem.system.daemon_client import spawn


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
    view = store.with_directory(args.directory.absolute()) if args.directory else store
    index = CodeIndex(view)
    if args.drop:
        index.drop()
        return status_reply(f"scan: removed the index of {index.root}", {"dropped": str(index.root)})
    if args.status:
        status = index.status()
        under_way = "; scanning, at file {done} of {total}".format(**status["scanning"]) if status["scanning"] else ""
        return status_reply("scan: {passages} passages, {embedded} embedded".format(**status) + under_way, status)
    counts = index.scan(progress("scanning"), rebuild=args.rebuild)
    if args.summaries:
        from zmem.code.summaries import summarise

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
