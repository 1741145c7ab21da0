"""Answering an event of a session, from whichever host."""

from __future__ import annotations

from zmem.model.events import (
    AfterTool,
    BeforeTool,
    Compaction,
    Delegation,
    Event,
    Prompt,
    Response,
    Start,
    StartOverflow,
    Stop,
)
from zmem.session.agents import tell_now
from zmem.session.compaction import on_compaction, with_due_opening
from zmem.store.store import Store


def handle(store: Store, event: Event) -> Response:
    """Return what zmem answers to an event, with all that the user should be told meanwhile as its notices."""
    notices: list[str] = []
    store = store.warning_to(notices.append)
    if isinstance(event, (Prompt, AfterTool, Stop)):
        tell_now(store, event.conversation.id)
    response = _answer(store, event)
    if isinstance(event, (Prompt, AfterTool)):
        response = with_due_opening(store, event.conversation, response)
    store.state.count_injected(response.context + response.denial + response.continue_with)
    return response._replace(notices=tuple(dict.fromkeys(notices)))


def _answer(store: Store, event: Event) -> Response:
    """Give an event to its handler. Only that one is imported: most of a hook's time is imports."""
    if isinstance(event, Start):
        from zmem.session.start import on_start

        return on_start(store, event)
    if isinstance(event, StartOverflow):
        from zmem.session.start import on_start_overflow

        return on_start_overflow(store, event)
    if isinstance(event, Compaction):
        return on_compaction(store, event)
    if isinstance(event, BeforeTool):
        from zmem.session.guards import before_tool

        return before_tool(store, event)
    if isinstance(event, Prompt):
        from zmem.session.prompt import on_prompt

        return on_prompt(store, event)
    if isinstance(event, AfterTool):
        from zmem.session.tool_use import after_tool

        return after_tool(store, event)
    if isinstance(event, Stop):
        from zmem.session.stop import on_stop

        return on_stop(store, event)
    from zmem.session.subagent import on_delegation, on_subagent_start

    if isinstance(event, Delegation):
        return on_delegation(store, event)
    return on_subagent_start(store, event)
