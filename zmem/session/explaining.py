"""What a prompt, a command or a file would bring or stop, and what earlier ones cost. Nothing here is recorded."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from zmem.model.events import ToolCall
from zmem.search.ranking import newer_first
from zmem.session import triggers
from zmem.session.decision_log import with_content
from zmem.session.guards import guards_against
from zmem.session.injection import CONSIDERED, Context, assemble, explained, matches_for
from zmem.session.opening import compose_opening
from zmem.session.recall import RANKED, choose
from zmem.storage.state import Decision
from zmem.store.store import Store


class Preview(NamedTuple):
    """What a tool call would meet in a session that has been given nothing, as rows of `zmem why`."""

    stopped_by: list[dict[str, Any]]
    memories: list[dict[str, Any]]


class Totals(NamedTuple):
    """What the decisions on record add up to."""

    prompts: int
    answered: int  # the prompts that got memories
    prompt_chars: int
    reminders: int  # the tool calls, failures and subagents that got memories
    stops: int
    other_chars: int


def preview_prompt(store: Store, prompt: str) -> Context:
    """Return what a prompt would get as the first of a session, which has its pinned memories and its index."""
    where, opening = store.recall_filter(), compose_opening(store)
    hits = matches_for(store, prompt, where, RANKED)
    context = choose(store, prompt, hits, "", where, set(opening.listed), dict.fromkeys(opening.pinned, 0))
    return context._replace(hits=context.hits[:CONSIDERED])


def preview_call(store: Store, call: ToolCall, namespace: str | None = None) -> Preview:
    """Return the guards that would stop a command or an edit, and the other memories that would come with it."""
    where = store.recall_filter(namespace)
    guards, subject = guards_against(store, where, call, call.folder)
    guards = triggers.without_wrong(store, subject, guards)
    if call.command:
        running = triggers.running_in(call)
        subject = triggers.subject_of(running, ()) if running else ""
        hits = triggers.for_command(store, where, call, "")
    else:
        paths = triggers.project_paths(store, call.folder, call.paths)
        subject, hits = triggers.subject_of((), paths), triggers.for_files(store, where, paths, "")
    stopping = {hit.memory.id for hit in guards}
    others = triggers.without_wrong(store, subject, [hit for hit in hits if hit.memory.id not in stopping])
    brought = assemble(store, newer_first(others), {}).hits
    return Preview(
        with_content(store, list(map(explained, guards))), with_content(store, list(map(explained, brought)))
    )


def totals(decisions: Sequence[Decision]) -> Totals:
    """Return the counts and characters of these decisions, with prompts kept apart from the agent's own actions."""
    prompts = [each for each in decisions if each.kind == "prompt"]
    others = [each for each in decisions if each.kind != "prompt" and each.chars]
    stops = sum(each.kind == "guard" for each in others)
    return Totals(
        prompts=len(prompts),
        answered=sum(each.chars > 0 for each in prompts),
        prompt_chars=sum(each.chars for each in prompts),
        reminders=len(others) - stops,
        stops=stops,
        other_chars=sum(each.chars for each in others),
    )
