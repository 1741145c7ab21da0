"""Commands that find and show memories."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Callable

from zmem.cli.commands import (
    ANY_NAMESPACE,
    ID,
    Args,
    Argument,
    Cell,
    Column,
    Reply,
    Table,
    amount,
    command,
    count,
    either,
    flag,
    given,
    option,
)
from zmem.model import clock
from zmem.model.json_values import decoded
from zmem.model.memory import CONFIDENCE_FLOOR, DEPTHS, GLOBAL, SIGNALS, TYPES, Filter, Memory
from zmem.model.text import one_line
from zmem.search.ranking import Hit
from zmem.session.disputes import with_disputes
from zmem.session.looking_up import read_by_agent
from zmem.store import serializers
from zmem.store.history import Event
from zmem.store.store import Store
from zmem.system.project import is_misspelt_global

MOST_RESULTS = 5_000
SIGNAL_STYLES = {"test": "green", "compile": "green", "lint": "green", "none": "dim"}
STATUS_STYLES = {"live": "green", "HELD": "red", "SUPERSEDED": "yellow", "ENDED": "yellow"}
LISTED = (
    Column("id", style="cyan"),
    Column("status"),
    Column("type", spare=3),
    Column("signal", spare=2),
    Column("saved", style="dim", spare=5),
    Column("namespace", "tail", "dim", spare=4),
    Column("author", "cut", spare=1),
    Column("memory", "cut"),
)
VERSIONS = (
    Column("id", style="cyan"),
    Column("when", style="dim", spare=2),
    Column("status"),
    Column("author", "cut", spare=1),
    Column("memory", "wrap"),
)
DETAILS = (Column(style="bold"), Column(fit="wrap"))
FILTERS = (
    option("--type", "only this type", choices=TYPES, type=str.lower),
    option("--tag", "only with this tag"),
    option("--signal", "only this signal", choices=SIGNALS, type=str.lower),
    flag("--include-superseded", "also look in history"),
)


def _scope_options(limit: int) -> tuple[Argument, ...]:
    """Return the options that say where to look and how many results to give."""
    return (
        ANY_NAMESPACE,
        option("--limit", "the most results", type=count, default=limit),
        flag("--include-global", f"with --namespace: append results from {GLOBAL}"),
        option("--global-limit", "the most of those", type=count, default=3),
        flag("--no-bump", "count this as a passive read"),
    )


def _filter(store: Store, args: Args) -> Filter:
    """Return the filter that a command's namespace, type, tag, signal and history options describe."""
    chosen: dict[str, Any] = {name: getattr(args, name, None) for name in ("type", "tag", "signal")}
    names = store.aliases_or_all(args.namespace)
    if names and is_misspelt_global(names[0]):
        store.warn(f"the global namespace is {GLOBAL}")
    return Filter(names, superseded=getattr(args, "include_superseded", False), **chosen)


def _results(args: Args, where: Filter, find: Callable[[Filter, int], list[Hit]]) -> list[Hit]:
    """Return what `find` gives within the limit, followed by the global results that --include-global asks for."""
    hits = find(where, min(args.limit, MOST_RESULTS))
    if args.include_global and where.namespaces and GLOBAL not in where.namespaces:
        hits += find(where._replace(namespaces=(GLOBAL,)), min(args.global_limit, MOST_RESULTS))
    return hits


def _hits_reply(hits: Sequence[Hit], nothing: str, *, scored: bool = True) -> Reply:
    """Return a reply with a block of lines for each hit, or with the text `nothing` if there is none."""
    rows = [serializers.result(hit, scored=scored) for hit in hits]
    lines = []
    for hit, row in zip(hits, rows):
        lines.append("--- [{id}] (conf={confidence}, signal={signal}, ns={namespace}, type={type})".format(**row))
        lines += [f"    {line}" for line in hit.memory.content.splitlines()]
        notes = {
            "tags": hit.memory.tags,
            **serializers.delivery(hit.memory._asdict()),
            "ended": "yes, so it is no longer recalled" if hit.memory.has_ended else "",
            "author": hit.memory.author,
            "checked": hit.memory.checked,
            "stale": hit.stale,
            "conflict": hit.conflict,
            "DISPUTED": hit.disputed and f"the user has since said {hit.disputed}",
            "superseded": hit.memory.superseded_at,
        }
        lines += [f"    {name}: {one_line(note)}" for name, note in notes.items() if note]
    return Reply("\n".join(lines) or f"[zmem] {nothing}", rows)


def _suggest_wider_search(store: Store, text: str, where: Filter) -> None:
    """Say which other command would find a match, if one would, so that a stored memory does not seem lost."""
    if where.min_confidence and store.rank(text, where._replace(min_confidence=0), 1):
        store.warn("`zmem search` finds a match whose signal is too weak for recall")
    elif not where.superseded and store.rank(text, where._replace(min_confidence=0, superseded=True), 1):
        store.warn("`zmem search --include-superseded` finds a match in history")


def _search_here_first(store: Store, text: str, where: Filter, limit: int, *, passive: bool) -> list[Hit]:
    """Return the matches in this project and the global ones, and then other projects' as far as there is room."""
    here = store.recall_filter().namespaces or ()
    hits = store.rank(text, where._replace(namespaces=here), limit)
    if len(hits) < limit:
        others = [hit for hit in store.rank(text, where, limit + len(hits)) if hit.memory.namespace not in here]
        hits = [*hits, *others][:limit]
    store.count_uses([hit.memory for hit in hits], passive=passive)
    return hits


def _search_reply(store: Store, args: Args, text: str, where: Filter, *, here_first: bool = False) -> Reply:
    """Search for a text, and return the results as a reply."""
    text.encode()  # an argument that is not UTF-8 is reported, rather than left to match nothing
    find = partial(_search_here_first, store) if here_first else store.search
    hits = _results(args, where, partial(find, text, passive=args.no_bump))
    if not hits and args.limit and not args.json and not where.as_of:
        _suggest_wider_search(store, text, where)
    return _hits_reply(with_disputes(store, hits), "no matching memories found.")


@command(
    'zmem recall "how do we deploy"',
    *either("query", "--query", "a question, a task or some keywords"),
    *_scope_options(5),
    option("--as-of", "what was held true on this date", metavar="DATE"),
    option(
        "--depth", "`deep` adds past sessions' summaries, and `verbatim` their turns", choices=DEPTHS, default="fast"
    ),
    flag("--explain", "show what a prompt like this would get here, and why"),
)
def recall(store: Store, args: Args) -> Reply:
    """Find the memories that best match a query. Those with no signal are left out; `search` has them.

    With no --namespace, this project's memories and the global ones come first.
    """
    if args.explain:
        from zmem.cli.steering import explain

        return explain(store, given(args, "query"), args.namespace)
    as_of = clock.parse(args.as_of, end_of_day=True) if args.as_of is not None else None
    where = _filter(store, args)._replace(min_confidence=CONFIDENCE_FLOOR, as_of=as_of)
    reply = _search_reply(store, args, given(args, "query"), where, here_first=not args.namespace)
    if args.depth == "fast":
        return reply
    from zmem.cli.sessions import episode_result_lines
    from zmem.episodes.search import deeper

    found = deeper(store, given(args, "query"), where.namespaces, args.limit, args.depth)
    return Reply("\n".join([str(reply.text), *episode_result_lines(found)]), {"memories": reply.data, **found})


@command(
    "zmem search redis --type lesson", *either("text", "--text", "what to look for"), *_scope_options(10), *FILTERS
)
def search(store: Store, args: Args) -> Reply:
    """Like `recall`, over memories of any signal, and with filters."""
    return _search_reply(store, args, given(args, "text"), _filter(store, args))


@command(
    "zmem recent --limit 10", *_scope_options(5), option("--min-confidence", "the floor", type=amount, default=0.5)
)
def recent(store: Store, args: Args) -> Reply:
    """Show the newest memories in full."""
    where = _filter(store, args)._replace(min_confidence=args.min_confidence)
    hits = _results(args, where, partial(store.recent, passive=args.no_bump))
    return _hits_reply(with_disputes(store, hits), "no recent memories.", scored=False)


def _listed(store: Store, args: Args) -> list[Memory]:
    """Return the newest memories that pass all of `list`'s filters."""
    where = _filter(store, args)._replace(held=True, stale=args.stale)
    if not (args.pinned or args.unused):
        return store.newest(where, args.limit)
    from zmem.session.report import MOST_MEMORIES, unused

    memories = [memory for memory in store.newest(where, MOST_MEMORIES) if memory.pinned or not args.pinned]
    return (unused(store, memories, where) if args.unused else memories)[: args.limit]


@command(
    "zmem list --tag deploy",
    ANY_NAMESPACE,
    option("--limit", "the most rows", type=count, default=50),
    *FILTERS,
    flag("--pinned", "only pinned memories"),
    flag("--stale", "only those whose source has changed, or that name a path that is gone"),
    flag("--unused", "only those never given to an agent in full, nor found by a search"),
)
def list_memories(store: Store, args: Args) -> Reply:
    """List memories, newest first, one to a line."""
    memories = _listed(store, args)
    lines = (
        f"[{m.id}] {_status(m)} ns={m.namespace} type={m.type} conf={m.confidence} sig={m.signal}"
        f"{_author(m)}{_marks(m)} :: {serializers.preview(m.content)}"
        for m in memories
    )
    tables = [Table(LISTED, map(_list_row, memories))] if memories else None
    return Reply("\n".join(lines) or "[zmem] (no memories)", list(map(serializers.summary, memories)), tables=tables)


def _list_row(memory: Memory) -> tuple[Cell, ...]:
    return (
        memory.short_id,
        _marks(memory).strip() if _status(memory) == "live" else _status_cell(memory),
        memory.type,
        (memory.signal, SIGNAL_STYLES.get(memory.signal, "")),
        memory.ingestion_ts[:10],
        memory.namespace.removeprefix("project:"),
        memory.author,
        (memory.content, "" if memory.live else "dim"),
    )


def _history_rows(events: Sequence[Event], versions: Mapping[str, Memory]) -> Iterator[tuple[Cell, ...]]:
    for event in events:
        memory, when = versions[event.id], event.at[:16].replace("T", " ")
        if event.action != "saved":
            yield memory.short_id, when, "", "", (_event_line(event), "dim")
            continue
        yield memory.short_id, when, _status_cell(memory), memory.author, memory.content
        if event.other:
            yield "", "", "", "", (_event_line(event), "dim")


def _event_line(event: Event) -> str:
    """Return what an event of a memory's history did, and why."""
    reason = one_line(event.reason) or "no reason"
    if event.action == "retired":
        return f"superseded by {event.other[:8]}: {reason}" if event.other else f"superseded: {reason}"
    if event.action == "restored":
        return f"restored in the place of {event.other[:8]}" if event.other else "restored"
    return f"replaces {event.other[:8]}: {reason}"


def _author(memory: Memory) -> str:
    """Return the ` author=NAME` part of a memory's line, or nothing if it has no author."""
    return f" author={one_line(memory.author)}" if memory.author else ""


def _marks(memory: Memory) -> str:
    """Return the ` guard` and ` until=DATE` parts of a memory's line, where they apply."""
    guard = " guard" if memory.guard else ""
    return f"{guard} until={memory.valid_until[:10]}" if memory.valid_until else guard


def _status_cell(memory: Memory) -> Cell:
    return _status(memory).lower(), STATUS_STYLES[_status(memory)]


def _status(memory: Memory) -> str:
    if not memory.live:
        return "SUPERSEDED"
    if memory.held:
        return "HELD"
    return "ENDED" if memory.has_ended else "live"


@command("zmem get 3fa85f64", *ID)
def get(store: Store, args: Args) -> Reply:
    """Show all that is known of one memory, as a list on a terminal and as JSON in a pipe.

    A terminal and an agent get no empty fields, except with --json.
    """
    from zmem.hosts.catalog import calling_agent

    memory = store.get(given(args, "id"))
    row = serializers.details(store, memory)
    shown = read_by_agent(store, memory) if calling_agent(store.config.env) else row
    text = [json.dumps(shown, indent=2, ensure_ascii=False), "\n"]
    return Reply(text, row, tables=[Table(DETAILS, _detail_rows(shown))])


def _detail_rows(details: Mapping[str, Any]) -> Iterator[tuple[Cell, ...]]:
    """Yield the fields that have a value, with the memory's text first. A field's lines or items get a row each."""
    for name in dict.fromkeys(["content", *details]):
        if details[name]:
            for number, line in enumerate(_value_lines(name, details[name])):
                yield "" if number else name, line


def _value_lines(name: str, value: Any) -> list[str]:
    if name == "provenance" and isinstance(parts := decoded(value), dict):
        return [f"{key}: {each}" for key, each in parts.items()]
    if isinstance(value, (list, tuple)):
        return [each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in value]
    return ["yes"] if value is True else str(value).splitlines()


@command(
    "zmem history 3fa85f64",
    *ID,
    option("--host", "with `import`: only this host's sessions", action="append"),
    flag("--rebuild", "with `import`: make the index again from the episodes' files"),
)
def history(store: Store, args: Args) -> Reply:
    """Show every version of a memory, oldest first, with the reason for each change.

    `zmem history import` reads the sessions of all hosts as episodes, each from where the
    last import stopped.
    """
    if given(args, "id") == "import":
        from zmem.cli.sessions import import_sessions

        return import_sessions(store, args)
    versions = store.history(given(args, "id"))
    events, by_id = store.events(given(args, "id")), {memory.id: memory for memory in versions}
    lines = []
    for event in events:
        memory = by_id[event.id]
        if event.action != "saved":
            lines.append(f"{event.at} [{memory.short_id}] {_event_line(event)}")
            continue
        lines.append(f"{event.at} [{memory.short_id}] {_status(memory)}{_author(memory)}")
        lines.append(f"    {one_line(memory.content)}")
        if event.other:
            lines.append(f"    {_event_line(event)}")
    rows: list[dict[str, Any]] = [
        serializers.summary(m) | {"superseded_by": m.superseded_by, "supersede_reason": m.supersede_reason}
        for m in versions
    ]
    return Reply("\n".join(lines), rows, tables=[Table(VERSIONS, _history_rows(events, by_id))])
