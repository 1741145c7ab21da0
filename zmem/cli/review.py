"""Commands for the review queue."""

from __future__ import annotations

import sys
from typing import Any

from zmem.cli.commands import THIS_NAMESPACE, Args, Reply, command, counted, flag, option, status_reply
from zmem.cli.terminal import ask, displayed, tell
from zmem.cli.writing import option_for
from zmem.model.errors import Refused, ZmemError
from zmem.model.fields import DELIVERY, FIELDS
from zmem.model.memory import GLOBAL, SIGNALS, TYPES
from zmem.model.text import one_line
from zmem.storage.queue import Candidate
from zmem.store import decisions, serializers
from zmem.store import review as queue
from zmem.store.store import Store

# The queue's files keep ZMem 0.8's names for these types.
KINDS = {
    "auto": "correction",
    "explicit": "request to remember",
    "positive": "praise",
    "error_pattern": "recurring error",
}


def _secret_mark(item: Candidate) -> str:
    return "[secret] " if item.get("secret_warning") else ""


def _described(item: Candidate) -> str:
    """Return the lines that show a candidate: its id, kind and namespace, its text, and its evidence."""
    kind = str(item["relation"] if item.get("relation") == queue.NEAR_MATCH else item.get("type"))
    secret = _secret_mark(item)
    lines = [f"[{item['id'][:8]}] {secret}{KINDS.get(kind, kind)} in {item['namespace']}"]
    lines += [f"    {one_line(displayed(item['message']))}"]
    lines += [f"    {name}: {one_line(text)}" for name, text in serializers.delivery(item.get("proposed", {})).items()]
    return "\n".join(lines + [f"    | {line}" for line in str(item.get("evidence") or "").splitlines()])


@command(
    'zmem review --accept 9b1deb4d --text "Use uv, not pip" --cue "install a package"',
    THIS_NAMESPACE,
    flag("--all", "candidates from every project"),
    option(
        "--accept",
        "save this candidate as a memory; for a conflict, let the newer memory win",
        action="append",
        metavar="ID",
    ),
    option("--text", "with --accept: better words for it"),
    option("--into", "with --accept: it replaces this memory's text, and keeps its cues", metavar="ID"),
    option("--cue", "with --accept: a cue", action="append", dest="cues", metavar="CUE"),
    *(option_for(field._replace(help=f"with --accept: {field.help}")) for field in FIELDS if field.name in DELIVERY),
    option("--no-guard", "with --accept: it is no guard", action="store_const", const=False, dest="guard"),
    option("--type", "with --accept: its type", choices=TYPES),
    option("--signal", "with --accept: its signal (default for a correction: user)", choices=SIGNALS),
    flag("--global", "with --accept: save it for every project"),
    option("--drop", "drop this candidate; for a conflict, keep both", action="append", default=[], metavar="ID"),
    option("--older-wins", "settle this conflict for the older memory", action="append", default=[], metavar="ID"),
    option("--undo", "undo the last decision, or the one on this candidate", nargs="?", const="", metavar="ID"),
)
def review(store: Store, args: Args) -> Reply:
    """Go through what waits for review: accept, reword, merge or drop each. In a pipe, list it."""
    if args.accept is None and any((args.text, args.into, *_given_fields(args).values())):
        raise Refused("say which candidate to save, with --accept ID; `zmem review` lists them")
    if len(args.accept or ()) > 1:
        raise Refused("give one --accept at a time: each may have its own text and cues")
    is_deciding = args.accept is not None or args.drop or args.older_wins
    if args.undo is not None:
        if is_deciding:
            raise Refused("give --undo alone")
        item, message = decisions.undo(store, args.undo)
        return status_reply(message, {"undone": item["id"]})
    if is_deciding:
        return _decide(store, args)
    store.warn(*store.queue_problems())
    items = queue.waiting(store, None if args.all else store.recall_filter(args.namespace).namespaces)
    if items and sys.stdin.isatty() and sys.stdout.isatty() and not args.json:
        for number, item in enumerate(items, 1):
            print(displayed(f"\n{number}/{len(items)} {_described(item)}"), flush=True)
            if not _review_at_terminal(store, item):
                break
        return Reply("", None)
    if items and not args.json:
        store.warn("`zmem review --accept ID` saves one, and `--drop ID` drops it")
    elif not (args.all or args.json) and (elsewhere := len(queue.waiting(store, None))):
        store.warn(f"other projects have {counted(elsewhere, 'candidate')}; see `zmem review --all`")
    return Reply(
        "\n".join(map(_described, items)) or "[zmem] nothing waits for review", {"count": len(items), "items": items}
    )


def _given_fields(args: Args) -> dict[str, Any]:
    """Return the fields that the options give to an accepted candidate. Those not given are None."""
    fields = {name: getattr(args, name) for name in ("cues", "type", "signal", *DELIVERY)}
    return fields | {"namespace": GLOBAL if vars(args)["global"] else None}


def _decide(store: Store, args: Args) -> Reply:
    """Decide on the candidates that --accept, --older-wins and --drop name."""
    dropped, lines, outcome = [queue.find(store, prefix) for prefix in args.drop], [], None
    accepted = None if args.accept is None else queue.find(store, args.accept[0])
    conflicts = [queue.find(store, prefix) for prefix in args.older_wins]
    if accepted and accepted.get("type") == queue.PROFILE and args.into is None:
        lines = [f"{decisions.accept_fact(store, accepted, args.text).message} in {store.config.core}"]
    elif accepted and (saved := decisions.accept(store, accepted, args.text, args.into, **_given_fields(args)).saved):
        outcome = serializers.outcome(saved)
        if saved.action == "retired":
            lines = [f"retired {saved.memory.id}"]
        else:
            store.warn(*serializers.advice(saved))
            lines = [f"saved as {saved.memory.id}", *serializers.relations(saved)]
    lines += [decisions.let_the_older_win(store, item).message for item in conflicts]
    lines += [decisions.drop(store, item).message for item in dropped]
    return status_reply("\n".join(lines), {"saved": outcome, "dropped": [item["id"] for item in dropped]})


def _review_at_terminal(store: Store, item: Candidate) -> bool:
    """Ask what to do with one candidate, and do it. Returns False if the user wants to stop."""
    near = queue.closest(store, item)
    if near:
        print(displayed(f"    close to [{near.short_id}] {one_line(near.content)}"), flush=True)
    choices = (
        "(a)ccept the newer, (o)lder wins, (r)eword, (d) keep both"
        if item.get("type") == queue.CONFLICT
        else "(a)ccept, (r)eword, (d)rop"
    )
    if near:
        choices += ", (m)erge"
    while True:
        answer = ask(f"{choices}, (s)kip, (q)uit?")
        answer = "q" if answer is None else answer[:1].lower()
        try:
            if answer == "d":
                tell(decisions.drop(store, item).message)
            elif answer == "o" and item.get("type") == queue.CONFLICT:
                tell(decisions.let_the_older_win(store, item).message)
            elif answer in ("a", "r") and item.get("type") == queue.PROFILE:
                text = "" if answer == "a" else ask("The fact (empty for the candidate's own words):")
                if text is None:
                    return False
                tell(decisions.accept_fact(store, item, text).message)
            elif answer in ("a", "r") or (near and answer == "m"):
                text = "" if answer == "a" else ask("The memory (empty for the candidate's own words):")
                typed = None if text is None else ask("Cues, separated by ; (what might you type when it matters?):")
                if typed is None:
                    return False
                cues = [cue for cue in typed.split(";") if cue.strip()]
                into = near.id if near and answer == "m" else None
                _tell_of(decisions.accept(store, item, text or None, into, cues=cues or None))
            elif answer not in ("s", "q"):
                continue
            return answer != "q"
        except ZmemError as error:
            tell(str(error).replace("with --text", "by rewording it"))


def _tell_of(decision: decisions.Decision) -> None:
    """Say what a decision did, with the near matches and the warnings of what it saved."""
    tell(decision.message)
    if decision.saved:
        for line in (*serializers.relations(decision.saved), *decision.saved.warnings):
            tell(line)


@command("zmem queue-list", THIS_NAMESPACE)
def queue_list(store: Store, args: Args) -> Reply:
    """List one namespace's queue."""
    store.warn(*store.queue_problems())
    items = store.candidates(store.namespace_aliases(args.namespace))
    lines = [f"- {_secret_mark(i)}[{i.get('type')}] {one_line(i['message'])}" for i in items]
    return Reply("\n".join(lines) or "[zmem] the queue is empty", {"count": len(items), "items": items})


@command(
    "zmem queue-clear --drop-stale",
    THIS_NAMESPACE,
    option("--id", "remove this candidate", action="append", default=[]),
    flag("--all", "remove every candidate"),
    flag("--drop-stale", "remove those past their age with a confidence below 0.6"),
)
def queue_clear(store: Store, args: Args) -> Reply:
    """Remove candidates from one namespace's queue."""
    if bool(args.id) + args.all + args.drop_stale != 1:
        raise Refused("give one of --id, --all and --drop-stale")
    items = store.candidates(store.namespace_aliases(args.namespace))
    if args.drop_stale:
        items = list(filter(queue.is_stale_and_doubtful, items))
    elif args.id:
        waiting, items = items, []
        for prefix in dict.fromkeys(args.id):
            found = [item for item in waiting if prefix and item["id"].startswith(prefix.lower())]
            if len(found) == 1:
                items += found
            else:
                store.warn(f"{len(found)} candidates have the id {prefix[:40]!r}")
    queue.dismiss(store, items)
    return status_reply(f"queue-clear: removed {len(items)} item(s)", {"removed": len(items)})
