"""REST routes that find, show and change memories."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import Field, create_model

from zmem.episodes.search import deeper
from zmem.model import clock, fields
from zmem.model.errors import InvalidInput
from zmem.model.memory import Filter, Memory, Saved
from zmem.search.ranking import Hit
from zmem.server.calls import Body, Caller, Limit, Name, Signal, Type, reply
from zmem.session.feedback import give_feedback
from zmem.session.opening import pin_warnings
from zmem.sources.following import ledger
from zmem.store import serializers
from zmem.store.store import Store

router = APIRouter(tags=["memories"])


class Where(Body):
    namespaces: list[str] | None = Field(None, max_length=50, description="By default, all that the token reaches.")
    type: Type | None = None
    tag: str | None = None
    signal: Signal | None = None
    min_confidence: float = Field(0, ge=0, le=100_000)
    superseded: bool = Field(False, description="Include history.")
    held: bool = Field(False, description="Include what waits for review.")
    as_of: str | None = Field(None, description="What was held true on this date.")
    cueless: bool = Field(False, description="Only memories with no cues.")
    stale: bool = Field(False, description="Only memories whose source has changed.")

    def filter(self, store: Store) -> Filter:
        """Return the filter, without the namespaces that the token lacks and that a client adds by itself.

        Those are the global one, and a project's former keys, which follow a first namespace that the token has.
        """
        asked = self.namespaces or []
        lenient = bool(asked) and asked[0].startswith("project:") and store.scope.reaches(asked[0])
        given = [name for name in asked if store.scope.reaches(name) or not (lenient or name == "user:global")]
        names = None
        if self.namespaces is not None:
            names = tuple(dict.fromkeys(each for name in given for each in store.namespace_aliases(name)))
        as_of = clock.parse(self.as_of, end_of_day=True) if self.as_of else None
        return Filter(**self.model_dump(include=set(Filter._fields)))._replace(namespaces=names, as_of=as_of)


class Search(Where):
    query: str
    limit: Limit = 10
    gated: bool = Field(False, description="Order as for a prompt. A result passes the gate from `match.margin` 0 up.")
    counted: bool = Field(True, description="Count the results as used. A gated search never does.")


class Listing(Where):
    kind: Literal["newest", "standing", "tied", "commands", "guard", "held"] = "newest"
    limit: Limit = 50
    offset: int = Field(0, ge=0, le=100_000)


class Recall(Body):
    query: str
    namespace: str | None = Field(None, description="With the global one. By default, all that the token reaches.")
    limit: Limit = 5
    depth: Literal["fast", "deep", "verbatim"] = Field(
        "fast", description="`deep` adds episodes; `verbatim`, turns too."
    )


def _declared(field: fields.Field) -> tuple[Any, Any]:
    """Return the type and the default with which a request's body takes one of a memory's fields."""
    types = {"list": list[str], "tags": str | list[str], "fraction": float, "switch": bool}
    annotation: Any = Literal[field.choices] if field.choices else types.get(field.kind, str)
    return annotation | None, Field(None, description=field.help)


class _WithFields(Body):
    def fields(self) -> dict[str, Any]:
        """Return the memory's fields that the request gives."""
        return self.model_dump(include=set(fields.SETTABLE), exclude_none=True)


if TYPE_CHECKING:
    Fields = _WithFields
else:
    Fields = create_model("Fields", __base__=_WithFields, **{each.name: _declared(each) for each in fields.FIELDS})


class New(Fields):
    content: str
    replaces: str | None = None
    reason: str = ""
    held: Name = Field("", description="Why it should wait for review, if it should.")


class Change(Fields):
    content: str | None = None
    reason: str = ""


class Reason(Body):
    reason: str = ""


class Restoring(Body):
    beside: bool = Field(False, description="Leave what replaced it live too.")


class Texts(Body):
    texts: list[str]
    quoting: bool = False


class Verdict(Body):
    verdict: Literal["useful", "wrong", "missed"]
    prompt: str | None = None


class Ids(Body):
    ids: list[Name] = Field(max_length=5_000)

    def memories(self, store: Store) -> list[Memory]:
        return list(filter(None, map(store.find, self.ids)))


class Uses(Ids):
    passive: bool = False


class Other(Body):
    other: str


def _found(hits: list[Hit], **more: Any) -> Response:
    """Return the response that lists these results, each with how it matched."""
    rows = [serializers.whole(hit.memory) | {"match": dict(zip(Hit._fields[1:], hit[1:]))} for hit in hits]
    return reply({"results": rows, "count": len(rows), **more})


def _changed(store: Store, saved: Saved) -> Response:
    """Return the response for a changed memory, with the warnings for its writer."""
    saved = saved._replace(warnings=(*saved.warnings, *pin_warnings(store, saved.memory)))
    return reply(serializers.whole(saved.memory) | serializers.outcome(saved) | {"notices": saved.warnings})


@router.post("/recall")
def recall(store: Caller, asked: Recall) -> Response:
    """The best matches among memories that have a signal."""
    hits = store.search(asked.query, store.recall_filter_or_all(asked.namespace), asked.limit)
    if asked.depth == "fast":
        return _found(hits)
    names = store.aliases_or_all(asked.namespace)
    return _found(hits, **deeper(store, asked.query, names, min(asked.limit, 100), asked.depth))


@router.post("/search")
def search(store: Caller, asked: Search) -> Response:
    """The best matches among any memories, with filters."""
    if asked.counted and not asked.gated:
        return _found(store.search(asked.query, asked.filter(store), asked.limit))
    return _found(store.rank(asked.query, asked.filter(store), asked.limit, gated=asked.gated))


@router.get("/store/memories")
def list_memories(store: Caller, asked: Annotated[Listing, Query()]) -> Response:
    """The newest memories, those that open a session, those with files or commands, the guards, or the held ones."""
    where = asked.filter(store)
    if asked.kind != "newest" and (where.superseded or where.as_of):
        raise InvalidInput(f"{asked.kind} memories are live ones; superseded and as_of go with the kind newest")
    end = asked.offset + asked.limit
    if asked.kind == "tied":
        memories = store.triggered(where, "files")
    elif asked.kind == "commands" or asked.kind == "guard":
        memories = store.triggered(where, asked.kind)
    elif asked.kind == "standing":
        memories = store.startup_memories(where, end)
        end = max(end, len(memories))  # every pinned memory opens a session
    elif asked.kind == "held":
        memories = store.held(where.namespaces)
    else:
        memories = store.newest(where, end)
    if asked.stale:
        memories = list(filter(store.scope.staleness, memories))
    return _found([Hit(memory, stale=store.scope.staleness(memory)) for memory in memories[asked.offset : end]])


@router.get("/store/count")
def count_memories(store: Caller, asked: Annotated[Where, Query()]) -> Response:
    return reply({"count": store.count(asked.filter(store))})


@router.post("/store/memories")
def add(store: Caller, new: New) -> Response:
    """Save a memory. Secrets are redacted, and text that tries to override a model's instructions is held."""
    saved = store.save(new.content, new.fields(), replaces=new.replaces, reason=new.reason, held=new.held)
    return _changed(store, saved)


@router.get("/store/memories/{id}")
def get(store: Caller, id: str) -> Response:
    """One memory, with its use, the tokens that wrote to it, every version, and the events of its history."""
    memory = store.get(id)
    row = serializers.details(store, memory) | {
        "history": [serializers.whole(version) for version in store.history(id)],
        "events": [event._asdict() for event in store.events(id)],
    }
    del row["source_root"]
    if not store.grant:  # the paths of this machine are not for a caller on the network
        row["followed"] = ledger.places_of(store, memory)
    return reply(row)


@router.patch("/store/memories/{id}")
def edit(store: Caller, id: str, change: Change) -> Response:
    """Change a memory. New content makes a new version, and other fields change in place."""
    return _changed(store, store.change(id, change.content, change.fields(), reason=change.reason))


@router.post("/store/memories/{id}/supersede")
def supersede(store: Caller, id: str, why: Reason | None = None) -> Response:
    """Retire a memory. It stays in history. `was_live` is false if it had been retired before."""
    notices: list[str] = []
    was_live = store.get(id).live
    memory = store.warning_to(notices.append).supersede(id, reason=why.reason if why else "")
    return reply(serializers.whole(memory) | {"notices": notices, "was_live": was_live})


@router.post("/store/memories/{id}/undo")
def undo(store: Caller, id: str, how: Restoring | None = None) -> Response:
    """Bring a superseded memory back."""
    return _changed(store, store.restore(id, beside=bool(how and how.beside)))


@router.post("/store/memories/{id}/feedback")
def feedback(store: Caller, id: str, given: Verdict) -> Response:
    """Say that a memory was useful, wrong or missed for a prompt."""
    memory, prompt = give_feedback(store, id, given.verdict, given.prompt)
    return reply({"id": memory.id, "verdict": given.verdict, "prompt": prompt})


@router.post("/store/memories/{id}/keep-both")
def keep_both(store: Caller, id: str, newer: Other) -> Response:
    """Note that this memory and a newer one both hold, so that the pair is not proposed for review again."""
    older, other = store.get(id), store.get(newer.other)
    store.keep_both(older.id, other.id)
    return reply({"kept": [older.id, other.id]})


@router.post("/store/feedback")
def list_feedback(store: Caller, asked: Ids) -> Response:
    """The verdicts that were given on these memories."""
    return reply({"feedback": [each._asdict() for each in store.feedback(asked.memories(store))]})


@router.post("/store/uses")
def count_uses(store: Caller, asked: Uses) -> Response:
    """Count these memories as found by a search, or with `passive`, as merely shown."""
    memories = asked.memories(store)
    store.count_uses(memories, passive=asked.passive)
    return reply({"counted": len(memories)})


@router.get("/store/usefulness")
def usefulness(store: Caller) -> Response:
    """By id, how often each memory was called useful, called wrong, and found by a search."""
    return reply({"usefulness": {id: each._asdict() for id, each in store.usefulness().items()}})


@router.post("/store/purged")
def were_purged(store: Caller, asked: Texts) -> Response:
    """For each text, whether it was purged, so that an import leaves it out."""
    purged = store.purged_among([(store.project.namespace, text) for text in asked.texts], quoting=asked.quoting)
    return reply({"purged": [text in purged for text in asked.texts]})


@router.get("/stats")
def stats(store: Caller) -> Response:
    """Counts, with the live memories of each namespace."""
    return reply(
        {name: value for name, value in serializers.stats(store.local()).items() if name not in ("store", "models_dir")}
    )
