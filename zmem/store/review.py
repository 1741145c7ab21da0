"""Deciding on what waits for review: the queue's candidates, and memories that are held."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from zmem.model.errors import NotFound, Refused
from zmem.model.memory import GLOBAL, LIST_FIELDS, MAX_CUES, Filter, Memory, Saved, as_reported
from zmem.model.redaction import secret_kinds
from zmem.storage.queue import HELD as HELD
from zmem.storage.queue import LIVE_CAPTURE, MERGE, Candidate, new_candidate
from zmem.store import masks
from zmem.store.store import Store
from zmem.store.trust import RETIREMENT, was_held_for_the_user

CONFLICT, PROFILE = "conflict", "profile"
CONTRADICTION, NEAR_MATCH = "contradiction", "near match"  # how the two memories of a `CONFLICT` relate
DREAM = "dream"  # the source of what an LLM extracted


def waiting(store: Store, namespaces: Sequence[str] | None) -> list[Candidate]:
    """Return all that waits for review in these namespaces: the queue's candidates, then the held memories."""
    items = [item for item in store.candidates(namespaces) if not is_moot(store, item)]
    return items + [_as_candidate(memory) for memory in store.held(namespaces)]


def is_moot(store: Store, item: Candidate) -> bool:
    """Return whether a candidate is a conflict or a retirement that is over, because its memory has been retired."""
    named = [item["replaces"]] if item.get("type") == RETIREMENT and "replaces" in item else []
    sides = map(store.find, item.get("memories", ()) if item.get("type") == CONFLICT else named)
    return any(memory and not memory.live for memory in sides)


def is_stale_and_doubtful(item: Candidate) -> bool:
    """Return whether a candidate is past its age and has a confidence below 0.6, so that it can be dropped unread."""
    confidence = item.get("confidence")
    return bool(item["stale"]) and isinstance(confidence, (int, float)) and confidence < 0.6


def _as_candidate(memory: Memory) -> Candidate:
    details = {"id": memory.id, "timestamp": memory.ingestion_ts, "evidence": memory.held, "stale": False}
    return new_candidate(memory.namespace, HELD, memory.content, memory.origin, **details)


def candidate_text(item: Candidate) -> str:
    """Return a candidate's message as a memory would say it, without a leading `remember:`."""
    return re.sub(r"(?i)^remember\s*:\s*", "", item["message"])


def find(store: Store, prefix: str) -> Candidate:
    """Return the one waiting candidate whose id starts with `prefix`."""
    found = [item for item in waiting(store, None) if len(prefix) >= 4 and item["id"].startswith(prefix.lower())]
    if len(found) != 1:
        raise NotFound(
            f"{'several candidates have' if found else 'no candidate has'} the id {prefix[:40]}; see `zmem review`"
        )
    return found[0]


def accept(store: Store, item: Candidate, text: str | None = None, into: str | None = None, **fields: Any) -> Saved:
    """Save a candidate, perhaps reworded or in the place of the memory `into`. Only then does it leave the queue."""
    text = _reworded(text, item["message"])
    if into is not None and _stays_in_project(store, item, store.get(into), fields):
        into = None
    if into is not None:  # read first, so that a mistyped id releases nothing that is held
        old = store.get(into)
        for name in LIST_FIELDS:
            fields[name] = [*getattr(old, name), *fields[name]] if fields.get(name) else None
    if item.get("type") == HELD:
        return _release(store, item, text, into, fields)
    if item.get("type") == RETIREMENT:
        return _retire(store, item)
    if item.get("source") == LIVE_CAPTURE:
        store = _having_heard(store, item)
        disputed = store.find(item["replaces"]) if item.get("replaces") else None
        if not into and disputed and disputed.live and not disputed.record:
            into = None if _stays_in_project(store, item, disputed, fields) else disputed.id
    if item.get("type") == PROFILE:
        raise Refused("this candidate is for the profile, not a memory; accept it with `zmem review --accept ID` alone")
    if item.get("source") == DREAM:
        saved = save_dreamed(store, item, text, into, **fields)
    elif item.get("type") == CONFLICT:
        saved = _settle(store, item, text, fields)
    else:
        saved = _save_candidate(store, item, text, into, fields)
    dismiss(store, [item])
    return saved


def _save_candidate(store: Store, item: Candidate, text: str | None, into: str | None, fields: dict[str, Any]) -> Saved:
    """Save a correction, a harvested lesson, or the reviewer's lesson from a failure."""
    if item.get("type") in ("fixed_failure", "failure", "error_pattern") and not text:
        raise Refused("this candidate is evidence, not yet a lesson; give the lesson with --text")
    proposed = {"namespace": item["namespace"], "type": "preference", "signal": "user"} | _proposed(item, text)
    if item.get("passed"):
        proposed |= {"signal": "test", "evidence": f"`{item['passed']}` passed at {item.get('timestamp')}"}
    proposed = _with_reported_evidence(item, proposed)
    if into:  # a replacement inherits the other fields
        proposed = {"signal": proposed["signal"]}
    given = {name: value for name, value in fields.items() if value is not None}
    return store.save(text or candidate_text(item), proposed | given, replaces=into, reason="merged in review")


def _reworded(text: str | None, original: str) -> str | None:
    """Return the reviewer's wording. If that is only the original with its secrets masked, return None."""
    if not text or (text != original and masks.is_unchanged(text, original)):
        return None
    masks.check_no_mask("text", text, original)
    return text


def _stays_in_project(store: Store, item: Candidate, old: Memory, fields: dict[str, Any]) -> bool:
    """Return whether a project's candidate is kept from replacing a global memory, and if so tell the user why."""
    if old.namespace != GLOBAL or GLOBAL in (item["namespace"], fields.get("namespace")):
        return False
    store.warn(f"{old.short_id} holds for every project, so it stays; `--global` would replace it everywhere")
    return True


def _proposed(item: Candidate, text: str | None) -> dict[str, Any]:
    """Return the fields that came with a candidate. Its headline is left out if the reviewer has changed the text."""
    fields = dict(item.get("proposed", {}))
    if text and text != item["message"]:
        fields.pop("headline", None)
    return fields


def _release(store: Store, item: Candidate, text: str | None, into: str | None, fields: dict[str, Any]) -> Saved:
    """Let a held memory be recalled, in the place of the one that it was to replace, if there is one."""
    memory = store.release(item["id"])
    if was_held_for_the_user(memory._replace(held=item["evidence"])) and memory.signal == "user":
        fields = fields | {"evidence": "accepted by the user in review"}
    if text or any(value is not None for value in fields.values()):
        memory = store.edit(memory.id, text, **fields)
    if into:
        return store.save(memory.content, {}, replaces=into, reason="merged in review")
    old = store.find(memory.facts["replaces"]) if "replaces" in memory.facts else None
    if not (old and old.live):
        return Saved(memory, "added")
    if old.content == memory.content:  # it only changes fields, and the released copy has them
        return Saved(memory, "replaced", store.supersede(old.id, reason=f"changed in review; see {memory.short_id}"))
    return store.save(memory.content, {"namespace": memory.namespace}, replaces=old.id, reason="replaced in review")


def _retire(store: Store, item: Candidate) -> Saved:
    """Retire the memory that an agent asked to retire."""
    if store.scope.agent:
        raise Refused("only the user can decide on this: `zmem review`, in their own terminal")
    retired = store.supersede(item["replaces"], reason="retired in review")
    dismiss(store, [item])
    return Saved(retired, "retired")


def _having_heard(store: Store, item: Candidate) -> Store:
    """Return the store with a captured correction among its agent's prompts.

    The user typed it, so it backs a save even in another session.
    """
    agent = store.scope.agent
    if not agent or item.get("author"):
        return store
    return store.with_scope(store.scope._replace(agent=agent._replace(prompts=(*agent.prompts, item["message"]))))


def _with_reported_evidence(item: Candidate, fields: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of the fields. If a token sent the candidate, its evidence is marked as only that token's word."""
    if item.get("author") and fields.get("evidence"):
        return fields | {"evidence": as_reported(fields["evidence"])}
    return dict(fields)


def let_the_older_win(store: Store, item: Candidate) -> Saved:
    """Settle a conflict by superseding the newer memory with the older."""
    if item.get("type") != CONFLICT:
        raise Refused("this candidate is no conflict, so it has no older memory")
    saved = _settle(store, item, None, {}, older_wins=True)
    dismiss(store, [item])
    return saved


def _settle(
    store: Store, item: Candidate, text: str | None, fields: dict[str, Any], *, older_wins: bool = False
) -> Saved:
    """Settle a conflict by superseding one memory with the other, which stays in its own namespace.

    The loser's signal does not back the winner's text. If that has none of its own, it gets `user`.
    """
    older, newer = map(store.get, item["memories"])
    if not (older.live and newer.live):
        raise Refused("this conflict is over: one of its memories has been superseded")
    winner, loser = (older, newer) if older_wins else (newer, older)
    text = _reworded(text, winner.content)
    if not text and store.grant and secret_kinds(winner.content):
        raise Refused(f"{winner.short_id} holds a secret that a token cannot save; retire {loser.short_id} instead")
    fields = fields | {
        "signal": fields.get("signal") or ("user" if winner.signal == "none" else winner.signal),
        "namespace": fields.get("namespace") or winner.namespace,
    }
    reason = "contradicted by an older memory" if older_wins else "contradicted by a newer memory"
    if item.get("relation") == NEAR_MATCH:
        reason = "merged in review"
    saved = store.save(text or winner.content, fields, replaces=loser.id, reason=reason)
    if saved.memory.id != winner.id:
        store.supersede(winner.id, reason="reworded in review")
    return saved


def save_dreamed(
    store: Store, item: Candidate, text: str | None = None, into: str | None = None, **given: Any
) -> Saved:
    """Save a candidate that a dream extracted.

    An update supersedes the memory that it was judged against, unless that has been retired or purged since.
    """
    content, fields = text or item["message"], _with_reported_evidence(item, _proposed(item, text))
    if into is None and item.get("replaces"):
        with suppress(NotFound):
            into = item["replaces"] if store.get(item["replaces"]).live else None
    if into is None:
        fields["namespace"] = item["namespace"]
    else:
        old = store.get(into)
        for name in LIST_FIELDS:
            fields[name] = [*dict.fromkeys((*fields.get(name, ()), *getattr(old, name)))][:MAX_CUES]
    if given.get("signal") not in (None, fields.get("signal")):
        fields.pop("evidence", None)
    fields |= {name: value for name, value in given.items() if value is not None}
    return store.save(content, fields, replaces=into, reason="updated by a later session", redacting=True)


def accept_fact(store: Store, item: Candidate, text: str | None = None) -> None:
    """Write a candidate of the type `PROFILE` to core.md."""
    from zmem.store import profile

    store.scope.check_admin()
    if item.get("author"):
        raise Refused("this came from the network; if it is true of you, add it with `zmem profile --add`")
    profile.change(store.config, _reworded(text, item["message"]) or item["message"], item.get("replaces", ""))
    dismiss(store, [item])


def dismiss(store: Store, items: Sequence[Candidate]) -> None:
    """Take candidates that were decided out of the queue.

    The mark of a dream's candidate is kept, in case the run that queued it was killed before it noted the mark itself.
    """
    for item in items:
        if item.get("source") == DREAM and "mark" in item and "episode" in item:
            set_decided_marks(store, item["episode"], [*decided_marks(store, item["episode"]), item["mark"]])
    store.dismiss(items)


def reopen(store: Store, item: Candidate) -> None:
    """Have a candidate that was decided wait again."""
    if item.get("source") == DREAM and "mark" in item and "episode" in item:
        others = [mark for mark in decided_marks(store, item["episode"]) if mark != item["mark"]]
        set_decided_marks(store, item["episode"], others)
    store.reopen(item)


def decided_marks(store: Store, episode: str) -> list[Any]:
    """Return the marks of an episode's candidates that were accepted or dropped, which no dream proposes again."""
    return list(json.loads(store.state.note(f"decided marks {episode}") or "[]"))


def set_decided_marks(store: Store, episode: str, marks: list[Any]) -> None:
    """Replace what `decided_marks` returns for an episode."""
    store.state.set_note(f"decided marks {episode}", json.dumps(marks))


def drop(store: Store, item: Candidate) -> None:
    """Reject a candidate. A held memory is retired; a conflict keeps both memories, and is not proposed again."""
    if item.get("type") == HELD:
        store.supersede(item["id"], reason="dropped in review")
    elif item.get("type") in (CONFLICT, MERGE):
        store.keep_both(*item["memories"])
    dismiss(store, [item])


def closest(store: Store, item: Candidate) -> Memory | None:
    """Return the stored memory that a candidate may repeat or update, if there is one."""
    hits = store.rank(item["message"], Filter(store.recall_filter(item["namespace"]).namespaces), 1, gated=True)
    return hits[0].memory if hits and hits[0].margin >= 0 and item.get("type") not in (CONFLICT, PROFILE) else None
