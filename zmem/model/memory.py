"""The plain values that every layer shares. They are named tuples: `dataclasses` costs a hook 14 ms to import."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from zmem.model import clock

GLOBAL = "user:global"
KEYED = "keyed:"  # the start of the namespaces that hold agent runtimes' entries
RECORDS = "records:"  # and of those that index a checkout's records, which never leave this machine
TYPES = ("fact", "lesson", "convention", "preference", "decision")
CONFIDENCE = {"test": 0.9, "compile": 0.9, "lint": 0.85, "reviewer": 0.6, "user": 0.6, "none": 0.2}
SIGNAL_RANK = {"test": 5, "compile": 4, "lint": 3, "reviewer": 2, "user": 2, "none": 1}
SIGNALS = tuple(CONFIDENCE)
TriggerKind = Literal["files", "commands", "guard"]
DEPTHS = ("fast", "deep", "verbatim")
CHECKED_SIGNALS = ("test", "compile", "lint")
# Above the confidence of an ungrounded lesson: a wrong memory costs more than a missing one.
CONFIDENCE_FLOOR = 0.25

MAX_CONTENT = 65_536
MAX_HEADLINE = 100
MAX_CUES = 32  # and as many globs, and entities
MAX_FIELD = 2_048  # a cue, the tags, a source, a reason or a namespace

REPORTED = " (as reported over the network)"  # ends evidence that the store has only a caller's word for

CUE_ADVICE = (
    "add 3 to 5 short things that a developer might type in a future session (a task, a symptom or a question, "
    "in everyday words) at a moment when this memory would change what you do; vary the words, and do not restate "
    "the memory"
)


class Memory(NamedTuple):
    """One piece of knowledge. Its text never changes: an edit is a new memory that supersedes this one."""

    id: str
    namespace: str
    type: str
    content: str
    tags: str = ""
    source_ref: str = ""
    confidence: float = CONFIDENCE["none"]
    signal: str = "none"
    valid_from: str = ""  # when it became true
    ingestion_ts: str = ""  # when it was recorded
    superseded_at: str | None = None
    supersede_reason: str = ""
    merged_from: str | None = None
    cues: tuple[str, ...] = ()
    superseded_by: str | None = None
    pinned: bool = False
    held: str = ""  # why it waits for review; a held memory is never recalled
    origin: str = ""  # where it came from, if not from the local user
    revision: int = 0  # counts changes to tags, cues, signal and the like, so that two stores can agree
    status_revision: int = 0  # counts supersessions and undos
    source_hash: str = ""
    author: str = ""  # the token that saved it
    files: tuple[str, ...] = ()  # globs; it is injected when such a file is first read or edited
    entities: tuple[str, ...] = ()  # the tools, services and modules that it is about; indexed like tags
    evidence: str = ""  # the passing run, or the user's typing, that backs its signal
    provenance: str = ""  # JSON: the host, session, branch and user's words that an agent or a dream saved it from
    headline: str = ""  # the rule in one line, if its writer gave one; see headline.py
    commands: tuple[str, ...] = ()  # it is injected when the agent runs one of these; see triggers.py
    guard: bool = False  # a matching command or edit is stopped once in a session
    valid_until: str = ""  # the last moment at which it holds
    source_root: str = ""  # the checkout in which a relative `file:` source was hashed
    edits: str = ""  # JSON: when each field last changed, for sync and `migrate`; see edits.py
    number: int = 0  # its place in the order of writing, in this store

    @property
    def live(self) -> bool:
        return self.superseded_at is None

    @property
    def starts_later(self) -> bool:
        """Whether it was dated ahead, to a day that has not come. One saved by a clock that ran fast was not."""
        return self.valid_from > max(self.ingestion_ts, clock.now())

    @property
    def has_ended(self) -> bool:
        """Whether the date until which it held has passed."""
        return bool(self.valid_until) and self.valid_until < clock.now()

    @property
    def index_tier(self) -> int:
        """Its claim to a line in the index: 0 for the user's words and verified lessons, 2 for imports, and else 1."""
        if self.origin == "import" or self.source_ref.startswith("import:"):
            return 2
        return 0 if self.is_trusted else 1

    @property
    def short_id(self) -> str:
        return self.id[:8]

    @property
    def record(self) -> str:
        """The path of the record that this memory indexes, or nothing."""
        return self.source_ref.removeprefix("record:") if is_derived(self.namespace) else ""

    @property
    def checked(self) -> str:
        """`verified` if the hooks saw its check pass or the user type it, and `claimed` on an agent's word alone.

        It is empty where there is nothing to check, as for what a person saved.
        """
        if self.signal not in CHECKED_SIGNALS and not (self.signal == "user" and self.provenance):
            return ""
        return "verified" if self.evidence and not self.evidence.endswith(REPORTED) else "claimed"

    @property
    def is_trusted(self) -> bool:
        """Whether the user said it or a check showed it, so that an agent may not overrule it by itself."""
        if self.signal == "user":
            return bool(self.evidence) or not self.provenance
        return self.signal in CHECKED_SIGNALS and bool(self.evidence)

    @property
    def facts(self) -> dict[str, str]:
        """Its provenance: the host, session, branch and quote, as far as they are known."""
        return dict(json.loads(self.provenance or "{}"))

    @property
    def strength(self) -> tuple[int, float]:
        """How well it is backed, for comparing two memories: the signal's rank, then the confidence."""
        return SIGNAL_RANK.get(self.signal, 1), self.confidence


SHARED_FIELDS = Memory._fields[: Memory._fields.index("source_root")]  # what exports and routes show
LIST_FIELDS = tuple(name for name, default in Memory._field_defaults.items() if default == ())


def memory_from(row: Mapping[str, Any]) -> Memory:
    """Return the memory in JSON that zmem itself wrote. Nothing is validated."""
    known: dict[str, Any] = {name: row[name] for name in Memory._fields if name in row}
    known.update((name, tuple(row[name])) for name in LIST_FIELDS if name in row)
    return Memory(**known)


class Filter(NamedTuple):
    """Which memories a read may return."""

    namespaces: tuple[str, ...] | None = None  # None is all of them
    type: str | None = None
    tag: str | None = None
    signal: str | None = None
    min_confidence: float = 0.0
    superseded: bool = False  # include history
    held: bool = False  # include what is not recalled now: held for review, not valid yet, or past its end
    as_of: str | None = None
    cueless: bool = False  # only those with no cues
    stale: bool = False  # only those whose source has changed


EVERYTHING = Filter(superseded=True, held=True)


class Embedding(NamedTuple):
    """A memory's vectors, as signed bytes, one a dimension. Only their direction counts."""

    model: str
    whole: bytes  # the content and its cues together: what a search scans
    parts: bytes  # the content, then each cue; empty where there are no cues


class Similarities(NamedTuple):
    """Cosines between a prompt and a memory. All but the first take the prompt's best passage."""

    prompt: float  # the whole prompt to the whole memory
    whole: float
    content: float
    cue: float  # the closest cue, or the content where there are none


class Similar(NamedTuple):
    """A stored memory that is close to a new one, and whether they contradict each other."""

    memory: Memory
    similarity: float
    conflict: bool


class Saved(NamedTuple):
    """What a write did."""

    memory: Memory
    # added, refreshed (the same text was there), reworded (a near-duplicate gave way), replaced, or revised (in place)
    action: str
    previous: Memory | None = None
    similar: tuple[Similar, ...] = ()
    warnings: tuple[str, ...] = ()
    embedded: bool = False


def is_derived(namespace: str) -> bool:
    """Return whether a namespace only indexes files. Such a namespace is never copied elsewhere."""
    return namespace.startswith(RECORDS)


def as_reported(evidence: str) -> str:
    """Return evidence marked as only a caller's word, which does not make a memory verified."""
    if not evidence.strip():
        return ""
    return evidence.strip().removesuffix(REPORTED)[: MAX_FIELD - len(REPORTED)] + REPORTED


def new_id() -> str:
    """Return a random UUID4, without the import cost of `uuid`."""
    raw = os.urandom(16).hex()
    return f"{raw[:8]}-{raw[8:12]}-4{raw[13:16]}-{'89ab'[int(raw[16], 16) % 4]}{raw[17:20]}-{raw[20:]}"


def split_tags(tags: str) -> list[str]:
    """Return the tags of a comma-separated list."""
    return [tag.strip() for tag in tags.split(",") if tag.strip()]


def join_tags(*tag_lists: str) -> str:
    """Return comma-separated lists as one, sorted and without repeats."""
    return ",".join(sorted({tag for tags in tag_lists for tag in split_tags(tags)}))
