"""Recalling for a prompt in a session: its best matches, and the rules for an action that it names."""

from __future__ import annotations

import re

from zmem.model.memory import Filter
from zmem.search.ranking import Hit
from zmem.session.injection import Context, assemble, given_the_index, matches_for, record, seen_in
from zmem.session.relevance import note_relevance
from zmem.store.store import Store

RANKED = 24  # more than can be injected: the margins of the rest order the memories that tool calls trigger
INDEX_NOTE = "index"
SHORT_PROMPT = 80  # characters; a longer one that names an action is mostly about something else
NAMED_ACTIONS = {"git commit": r"\bcommit\b", "git push": r"\bpush\b", "gh pr create": r"\bpr\b|\bpull request\b"}


def inject(
    store: Store, prompt: str, session: str, where: Filter, kind: str = "prompt", room: float = float("inf")
) -> Context:
    """Return what a prompt gets, and record it for the session and for `zmem why`."""
    return inject_matches(store, prompt, matches_for(store, prompt, where, RANKED), session, where, kind, room)


def inject_matches(
    store: Store, prompt: str, hits: list[Hit], session: str, where: Filter, kind: str, room: float
) -> Context:
    """Do as `inject` does, with the prompt's matches already found."""
    note_relevance(store, session, hits)
    context = choose(store, prompt, hits, session, where, _listed_in(store, session), seen_in(store, session), room)
    record(store, kind, prompt, session, where, context)
    return context


def choose(
    store: Store,
    prompt: str,
    hits: list[Hit],
    session: str,
    where: Filter,
    listed: set[str],
    seen: dict[str, int],
    room: float = float("inf"),
) -> Context:
    """Return what a prompt gets in a session whose index has `listed`, and which was given `seen`. Record nothing."""
    if listed:
        hits = given_the_index(hits, listed)
    ahead = _for_named_action(store, prompt, session, where, hits, seen)
    others = [hit for hit in hits if not any(hit.memory.id == each.memory.id for each in ahead)]
    return assemble(store, [*ahead, *others], seen, room)


def _listed_in(store: Store, session: str) -> set[str]:
    """Return the short ids in the index that a session was given. There are none if it had no index."""
    notes = store.state.session_notes(store.scope.session_key(session), INDEX_NOTE) if session else []
    return {short_id for _, note in notes for short_id in note.split()}


def _for_named_action(
    store: Store, prompt: str, session: str, where: Filter, hits: list[Hit], seen: dict[str, int]
) -> list[Hit]:
    """Return the best rule for committing, pushing or opening a pull request, if a short prompt asks for that.

    The agent's next call may be that very command, and what comes with a call reaches it only afterwards.
    """
    if len(prompt) > SHORT_PROMPT:
        return []
    commands = [command for command, words in NAMED_ACTIONS.items() if re.search(words, prompt, re.I | re.ASCII)]
    if not commands:
        return []
    from zmem.session.triggers import ahead_of

    wrong = {hit.memory.id for hit in hits if hit.feedback < 0}
    rules = ahead_of(store, where, commands, session)
    return [hit for hit in rules if hit.memory.id not in seen and hit.memory.id not in wrong][:1]
