"""Digests of purged texts, by which zmem knows such a text again without keeping it.

A digest reads `kind:length:hint:hash`, is the same on every machine, and ignores letter case and spacing. The length
and the hint, one byte made from the first characters, let a search inside a longer text skip most places.
"""

from __future__ import annotations

import hashlib
import json
import re
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Mapping

from zmem.model.fields import FREE_TEXTS
from zmem.model.memory import Memory
from zmem.model.sameness import canonical_form
from zmem.model.text import encodable, folded

TEXT = "text"  # all that a purged memory or candidate said
WORDING = "wording"  # the same in its canonical form, which matches only a whole text
CUE = "cue"  # a cue, or a fact of the provenance, that was purged from a memory that stays
PHRASE = "phrase"  # what `purge --text` named, or a secret: whatever holds it is purged too
SHORTEST_QUOTE = 8  # a memory that says "test" is not what "pytest" or "latest" repeats
LAST_PURGE = "last_purge"  # in the store's meta: when it was
# The fields in which a purge looks for a text.
TEXT_FIELDS = ("content", *FREE_TEXTS, "supersede_reason", "evidence", "provenance")
_BOOKKEEPING = ("id", "namespace", "type", "source", "host", "sentiment", "patterns", "timestamp", "stale")
_HINTED = 4  # characters; no phrase is shorter
_DIGEST = re.compile(rf"({TEXT}|{WORDING}|{CUE}|{PHRASE}):([0-9]{{1,7}}):([0-9a-f]{{2}}):([0-9a-f]{{32}})")


def digest(kind: str, text: str) -> str:
    """Return the digest of a text of this kind: `TEXT`, `WORDING`, `CUE` or `PHRASE`."""
    plain = folded(encodable(text))
    return f"{kind}:{len(plain)}:{_hint(plain[:_HINTED]):02x}:{_hash(plain)}"


def digests_of_text(text: str) -> tuple[str, str]:
    """Return the digests of a whole text: as it is, and without a closing full stop and the like."""
    return digest(TEXT, text), digest(WORDING, " ".join(canonical_form(folded(text))))


def is_digest(line: str) -> bool:
    return bool(_DIGEST.fullmatch(line))


def words_of(value: object) -> str:
    """Return all the text in a value such as a candidate, folded, without the fields that zmem fills in."""
    if isinstance(value, dict):
        return words_of([each for key, each in value.items() if key not in _BOOKKEEPING])
    if isinstance(value, (list, tuple)):
        return " ".join(map(words_of, value))
    return folded(str(value))


def words_in(memory: Memory, fields: Iterable[str] = TEXT_FIELDS) -> str:
    """Return all the text in these fields of a memory, folded. Of the provenance, only the values count."""
    return words_of([list(memory.facts.values()) if name == "provenance" else getattr(memory, name) for name in fields])


def removable_texts(memory: Memory) -> list[str]:
    """Return the texts that a purge can take from a memory that stays: its cues, and the facts of its provenance.

    Both may quote a whole prompt, and what else that prompt said is no reason to lose the memory.
    """
    return [*memory.cues, *memory.facts.values()]


def without_removable(memory: Memory, is_purged: Callable[[str], bool]) -> Memory:
    """Return the memory without those of its `removable_texts` that pass the test."""
    facts = {name: value for name, value in memory.facts.items() if not is_purged(value)}
    if facts != memory.facts:  # an empty object still says that no person saved the memory
        memory = memory._replace(provenance=json.dumps(facts, ensure_ascii=False))
    return memory._replace(cues=tuple(cue for cue in memory.cues if not is_purged(cue)))


def _hint(start: str) -> int:
    return zlib.crc32(start.encode()) & 0xFF


def _hash(plain: str) -> str:
    return hashlib.sha256(f"zmem purged {plain}".encode()).hexdigest()[:32]


class PurgedTexts:
    """Tests texts against a set of digests. Make one for a whole import, not one for each text."""

    def __init__(self, digests: Iterable[str]) -> None:
        self._digests = set(digests)
        self._phrases: dict[int, dict[int, set[str]]] = {}  # hashes, by hint and then by length
        self._quotes: dict[int, dict[int, set[str]]] = {}
        for match in filter(None, map(_DIGEST.fullmatch, self._digests)):
            kind, length, hint, hashed = match[1], int(match[2]), int(match[3], 16), match[4]
            if kind == PHRASE:
                self._phrases.setdefault(hint, {}).setdefault(length, set()).add(hashed)
            if kind == PHRASE or (kind == TEXT and length >= SHORTEST_QUOTE):
                self._quotes.setdefault(hint, {}).setdefault(length, set()).add(hashed)

    def __bool__(self) -> bool:
        return bool(self._digests)

    def _is_whole_text(self, text: str) -> bool:
        return not self._digests.isdisjoint(digests_of_text(text))

    def has_text(self, text: str) -> bool:
        """Return whether this is what a purged memory said, or holds a purged phrase."""
        return bool(self) and (self._is_whole_text(text) or self.has_phrase(text))

    def has_cue(self, cue: str) -> bool:
        """Return whether this cue was purged, or holds a purged phrase."""
        return bool(self) and (digest(CUE, cue) in self._digests or self.has_phrase(cue))

    def has_phrase(self, text: str) -> bool:
        """Return whether a text holds a purged phrase."""
        return _contains(text, self._phrases)

    def is_quoted_in(self, text: str) -> bool:
        """Return whether a purged text stands anywhere in this one, as in the prompt that it was saved from."""
        return bool(self) and (self._is_whole_text(text) or _contains(text, self._quotes))

    def is_in_candidate(self, candidate: Mapping[str, object]) -> bool:
        return bool(self) and (self.has_text(str(candidate["message"])) or self.is_quoted_in(words_of(candidate)))

    def trimmed(self, memory: Memory) -> Memory:
        """Return the memory without its purged cues, and without the purged facts of its provenance."""
        return without_removable(memory, self.has_cue) if self else memory

    def cleaned(self, memory: Memory) -> Memory | None:
        """Return the memory as `trimmed` does, or None if it is purged as a whole."""
        if not self:
            return memory
        rest = self.trimmed(memory)
        if self._is_whole_text(memory.content) or any(self.has_phrase(words_in(rest, [name])) for name in TEXT_FIELDS):
            return None
        return rest


def _contains(text: str, wanted: dict[int, dict[int, set[str]]]) -> bool:
    """Return whether any stretch of the text has one of these hashes, which are given by hint and length."""
    if not wanted:
        return False
    plain = folded(encodable(text))
    for start in range(len(plain) - _HINTED + 1):
        if by_length := wanted.get(_hint(plain[start : start + _HINTED])):
            for length, hashes in by_length.items():
                if start + length <= len(plain) and _hash(plain[start : start + length]) in hashes:
                    return True
    return False


class Purged:
    """The table of digests. The ids of purged memories are with `Memories`."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def digests(self) -> set[str]:
        return {each for (each,) in self._db.execute("SELECT digest FROM purged_text")}

    def add(self, digests: Iterable[str]) -> None:
        """Record these digests of purged texts. Any value that is no digest is left out, so that no text gets in."""
        for each in filter(is_digest, digests):
            self._db.execute("INSERT INTO purged_text VALUES (?) ON CONFLICT DO NOTHING", (each,))

    def texts(self) -> PurgedTexts:
        """Return an object that tests texts against all the digests."""
        return PurgedTexts(self.digests())
