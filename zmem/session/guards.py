"""Stopping a tool call once, so that the agent reads a rule before it acts. This is a reminder, and not a sandbox."""

from __future__ import annotations

from zmem.model.escaping import size
from zmem.model.events import BeforeTool, Conversation, Response, ToolCall
from zmem.model.memory import Filter
from zmem.model.transcript import DENIED
from zmem.search.ranking import Hit
from zmem.session import block, triggers
from zmem.session.agents import note_caller
from zmem.session.disputes import with_disputes
from zmem.session.injection import Context, record
from zmem.store.store import Store

DENIAL = (
    DENIED + ", before it ran, so that you read a saved rule first. Nothing has failed.\n{notes}\n"
    "Change the call if the rule asks for that. If the call already keeps the rule, or the user has told you "
    "otherwise, make it again and it will run."
)
MOST_GUARDS = 20  # in one denial


def before_tool(store: Store, event: BeforeTool) -> Response:
    """Return a denial if a guard that has not yet stopped anything in this session matches the call.

    Before a call of one of zmem's own tools, only note which session makes it, and what the user has typed there.
    """
    conversation, call = event.conversation, event.call
    if call.zmem_subject:
        from zmem.session.unreported import catch_up

        catch_up(store, conversation, turn_has_ended=False)
        note_caller(store, call.zmem_subject, conversation.host.name, conversation.id)
        return Response()
    return Response(denial=denial_of(store, conversation, call))


def guards_against(store: Store, where: Filter, call: ToolCall, folder: str) -> tuple[list[Hit], str]:
    """Return the guards that match a command or an edit, and how the call is named in `zmem why`."""
    guards = store.triggered(where, "guard")
    if not guards:
        return [], ""
    running = triggers.running_in(call)
    paths = triggers.project_paths(store, folder, call.paths) if call.edits else []
    hits = triggers.matching(store, guards, running, paths)
    return hits, triggers.subject_of(running, paths) if hits else ""


def denial_of(store: Store, conversation: Conversation, call: ToolCall) -> str:
    """Return the reason for which a call is stopped, and record it. It is empty if the call may run."""
    if not conversation.host.can_deny:
        return ""
    where = store.recall_filter()
    hits, subject = guards_against(store, where, call, conversation.folder)
    stopped = store.state.stopped(store.scope.session_key(conversation.key)) if hits else set()
    hits = triggers.without_wrong(store, subject, [hit for hit in hits if hit.memory.id not in stopped])[:MOST_GUARDS]
    # A denial that cannot be recorded would stop the retry as well, and every one after it.
    if not hits or not store.state.is_writable():
        return ""
    hits = with_disputes(store, hits, where.namespaces)
    budget = int(store.config.number("ctx_budget")) - size(DENIAL)
    if len(block.within_budget(hits, budget)) < len(hits):
        share = budget // (len(hits) + 1)  # no guard is left out, so those that take more come as headlines
        hits = [hit._replace(headline_only=size(block.entry(hit)) > share) for hit in hits]
    entries = {hit.memory.id: block.entry(hit) for hit in hits}
    text = DENIAL.format(notes=block.framed(entries))
    sizes = {memory_id: size(entry) for memory_id, entry in entries.items()}
    record(store, "guard", subject, conversation.key, where, Context(text, hits, sizes))
    return text
