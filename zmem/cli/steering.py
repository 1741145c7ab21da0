"""Commands that show and steer what prompts get."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from zmem.cli.commands import (
    ID,
    THIS_NAMESPACE,
    Args,
    Cell,
    Column,
    Reply,
    Table,
    command,
    count,
    counted,
    flag,
    given,
    option,
    path,
    status_reply,
)
from zmem.cli.terminal import progress
from zmem.hosts.catalog import find_host
from zmem.maintenance.switching import switch
from zmem.model.errors import Refused
from zmem.model.events import ToolCall
from zmem.model.headline import HEADLINE_ADVICE, needs_headline
from zmem.model.memory import CONFIDENCE_FLOOR, CUE_ADVICE, KEYED, Filter
from zmem.model.text import one_line
from zmem.session.decision_log import decisions_for, with_content
from zmem.session.explaining import Totals, preview_call, totals
from zmem.session.feedback import give_feedback
from zmem.session.injection import context_for, explained
from zmem.session.start import opening_for
from zmem.storage.state import Decision
from zmem.store import serializers
from zmem.store.store import Store

SUBJECTS = {  # the text of a command, a file or a guard starts with "the command" or "the file"
    "command": "after {}",
    "file": "after {}",
    "guard": "stopped {}",
    "failure": 'the error "{}"',
    "subagent": 'the task "{}"',
}
OPENING_HINT = "This leaves out the index that opens each session (`zmem why --start`) and hand-off notes."
REASONS = (Column(), Column(style="cyan"), Column(fit="number"), Column(fit="wrap"))


def _match_details(row: dict[str, Any]) -> str:
    """Return why a memory was or was not injected, with the words that matched and the cosine."""
    if not row["matched"] and row["cosine"] is None:  # a trigger, for which no words are compared
        return str(row["reason"])
    cosine = "" if row["cosine"] is None else f"; cosine {row['cosine']:.2f}"
    return f"{row['reason']}; words: {', '.join(row['matched']) or 'none'}{cosine}"


def _reason_rows(rows: list[dict[str, Any]]) -> Iterator[tuple[Cell, ...]]:
    """Yield the table rows that show each memory considered for a prompt, with its score and reason."""
    for row in rows:
        mark, style = ("+", "green") if row["injected"] else ("-", "yellow")
        yield (mark, style), row["id"][:8], (f"{row['score']:.2f}", style), _shortened(row["content"])
        yield "", "", "", (_match_details(row), "dim")
    if not rows:
        yield "", "", "", ("nothing came close", "dim")


def _shortened(text: str) -> str:
    shown = serializers.preview(text, 161)
    return shown if len(shown) <= 160 else f"{shown[:159]}…"


def _reason_lines(rows: list[dict[str, Any]]) -> list[str]:
    """Return the plain lines that show each memory considered for a prompt, with its score and reason."""
    lines = []
    for row in rows:
        mark = "+" if row["injected"] else "-"
        lines.append(f"  {mark} [{row['id'][:8]}] {row['score']:.2f} {serializers.preview(row['content'])}")
        lines.append(f"      {_match_details(row)}")
    return lines or ["  nothing came close"]


def explain(store: Store, query: str, namespace: str | None) -> Reply:
    """Return the reply of `recall --explain`: what this prompt would get, and why."""
    where = store.recall_filter(namespace)
    context = context_for(store, query, where)
    rows = with_content(store, [explained(hit) for hit in context.hits])
    head = f"In {(where.namespaces or ())[0]} this prompt would get {len(context.text)} characters (the gate is 0.50):"
    return Reply("\n".join([head, *_reason_lines(rows)]), {"chars": len(context.text), "memories": rows})


def _opening_reply(store: Store) -> Reply:
    """Return the text that a new session in this folder would start with."""
    opening = opening_for(store, find_host("", store.config.env).traits)
    return Reply(opening.text, {"text": opening.text, "pinned": opening.pinned, "listed": opening.listed})


def _call_reply(store: Store, call: ToolCall, namespace: str | None) -> Reply:
    """Return what a command, or an edit of a file, would be stopped by and would bring."""
    preview, lines = preview_call(store, call, namespace), []
    subject = "This command" if call.command else "An edit of this file"
    if preview.stopped_by:
        lines += [f"{subject} would be stopped once by:", *_reason_lines(preview.stopped_by)]
    if preview.memories:
        lines += [f"{subject} would bring:", *_reason_lines(preview.memories)]
    return Reply("\n".join(lines) or f"{subject} would bring nothing, and nothing would stop it.", preview._asdict())


def _subject(decision: Decision, text: str) -> str:
    """Return what a decision was about, given its shortened text: a prompt in quotes, or a labelled action."""
    return SUBJECTS.get(decision.kind, '"{}"').format(text)


def _total_lines(total: Totals) -> Iterator[str]:
    if total.prompts:
        spent = f"{total.prompt_chars:,} characters in all"
        yield f"Of the last {counted(total.prompts, 'prompt')}, {total.answered} got memories: {spent}."
    if total.reminders or total.stops:
        what = f"{counted(total.reminders, 'reminder')} and {counted(total.stops, 'stop')}"
        yield f"The agent's actions got {what}: {total.other_chars:,} characters in all."


@command(
    "zmem why --limit 3",
    option("--limit", "how many prompts and tool calls", type=count, default=5),
    THIS_NAMESPACE,
    flag("--all", "from every project"),
    flag("--start", "show what a new session in this folder would get"),
    option("--command", "show what this shell line would bring, or be stopped by", dest="line", metavar="COMMAND"),
    option("--file", "show what an edit of this file would bring, or be stopped by", metavar="PATH"),
)
def why(store: Store, args: Args) -> Reply:
    """Show what the last prompts and tool calls got (+), what nearly passed (-), the reasons, and the cost."""
    if sum(map(bool, (args.start, args.line, args.file, args.all))) > 1:
        raise Refused("give only one of --start, --command, --file and --all")
    if args.start and args.namespace:
        raise Refused("--start is about this folder's project; run it there, without --namespace")
    if args.start:
        return _opening_reply(store)
    if args.line or args.file:
        paths, folder = (args.file,) if args.file else (), str(store.scope.directory)
        call = ToolCall("", command=args.line or "", paths=paths, edits=bool(paths), folder=folder)
        return _call_reply(store, call, args.namespace)
    names = store.namespace_aliases(args.namespace)
    decisions = [each for each in decisions_for(store) if args.all or each.namespace in names]
    shown = [each._replace(memories=with_content(store, each.memories)) for each in decisions[: args.limit]]
    lines, tables = [], []
    for each in reversed(shown):
        subject = _subject(each, _shortened(each.prompt))
        title = f"{each.at[:16].replace('T', ' ')} {subject} ({each.chars:,} characters)"
        tables.append(Table(REASONS, _reason_rows(each.memories), (title, "bold")))
        lines += [
            f"{each.at} {_subject(each, serializers.preview(each.prompt))} ({each.chars} characters)",
            *_reason_lines(each.memories),
        ]
    if decisions:
        closing = [*_total_lines(totals(decisions)), OPENING_HINT]
        lines += closing
        tables.append(Table((Column(fit="wrap"),), [(line,) for line in closing]))
    nothing = f"[zmem] no prompts are on record {'at all' if args.all else 'for ' + names[0]}"
    return Reply("\n".join(lines) or nothing, [each._asdict() for each in shown], tables=tables)


@command(
    "zmem feedback 3fa85f64 --wrong",
    *ID,
    flag("--useful", "it belonged with the prompt"),
    flag("--wrong", "it did not belong"),
    flag("--missed", "it should have come; the prompt becomes one of its cues"),
    option("--prompt", "the prompt that is meant (default: the last one that concerns the memory)"),
)
def feedback(store: Store, args: Args) -> Reply:
    """Say whether a memory belonged with a prompt. Prompts like that one follow your verdict."""
    verdicts = [name for name in ("useful", "wrong", "missed") if getattr(args, name)]
    if len(verdicts) != 1:
        raise Refused("give one of --useful, --wrong and --missed")
    memory, prompt = give_feedback(store, given(args, "id"), verdicts[0], args.prompt)
    if verdicts[0] != "wrong" and memory.confidence < CONFIDENCE_FLOOR:
        store.warn(f"with no signal it is never injected: zmem edit {memory.short_id} --signal user")
    line = f'{memory.short_id} is marked {verdicts[0]} for prompts like "{serializers.preview(prompt)}"'
    return status_reply(line, {"id": memory.id, "verdict": verdicts[0], "prompt": prompt})


@command(
    "zmem cues --limit 20",
    option("--limit", "the most to list", type=count, default=20),
    THIS_NAMESPACE,
    flag("--all", "from every project"),
    flag("--triggers", "list those with no command and no file instead; many need none"),
)
def cues(store: Store, args: Args) -> Reply:
    """List the memories that have no cues, or are long and have no headline. `zmem edit` adds them."""
    where = Filter(None if args.all else store.recall_filter(args.namespace).namespaces)
    # A record's fields are changed in its file, and a keyed entry is in no index.
    editable = [each for each in store.newest(where, store.count(where)) if not each.record]
    if args.triggers:
        found = [each for each in editable if not (each.commands or each.files or each.namespace.startswith(KEYED))]
        last = f"[zmem] {len(found)} memories have no trigger."
        advice = ' Where one is about a command or certain files: zmem edit ID --command "git commit" --file GLOB'
    else:
        found = [each for each in editable if not each.cues or needs_headline(each)]
        last = f"[zmem] {len(found)} memories lack cues or a headline."
        advice = f' With zmem edit ID --cue "...", {CUE_ADVICE}. With --headline, give {HEADLINE_ADVICE}.'
    lines, items = [], []
    for memory in found[: args.limit]:
        note = " (needs a headline)" if needs_headline(memory) else ""
        if note and memory.cues:
            note = " (needs only a headline)"
        lines.append(f"[{memory.short_id}] {one_line(memory.content)}{note}")
        items.append(serializers.summary(memory))
    lines.append(last + advice if found else last)
    return Reply("\n".join(lines), {"count": len(found), "items": items})


@command(
    "zmem eval cases.jsonl",
    option(
        "file", 'one case a line: {"prompt": ..., "relevant": [ids], "acceptable": [ids], "namespace": ...}', type=path
    ),
    option("-k", "the depth of recall@k", type=count, default=5),
)
def eval_cases(store: Store, args: Args) -> Reply:
    """Measure recall on your own labelled prompts. A prompt that should get nothing has "relevant": []."""
    from zmem.session.evaluation import evaluate, read_cases

    figures = evaluate(store, read_cases(store, args.file), args.k, progress("evaluating"))
    return Reply(" ".join(f"{name}={'n/a' if value is None else value}" for name, value in figures.items()), figures)


def _switch(store: Store, args: Args, enabled: bool) -> Reply:
    """Switch memory on or off for the namespace in the arguments, and return a reply that says so."""
    namespace = switch(store.local(), enabled, args.namespace)
    if not enabled:
        line = f"memory is off for {namespace}: hooks capture and inject nothing"
    else:
        line = f"memory is on for {namespace}"
        if above := store.switches().why_off(namespace):
            line = f"{namespace} lies in {above.folder}, which is off; run `zmem on` in the project's own folder"
    return status_reply(line, {"namespace": namespace, "enabled": enabled})


@command("zmem off", THIS_NAMESPACE)
def off(store: Store, args: Args) -> Reply:
    """Switch memory off for one project, its worktrees and every folder below it. Its memories are kept."""
    return _switch(store, args, False)


@command("zmem on", THIS_NAMESPACE)
def on(store: Store, args: Args) -> Reply:
    """Switch memory on for one project."""
    return _switch(store, args, True)
