"""Putting a harvest, a JSON file of what a remote session learned, into the review queue."""

from __future__ import annotations

from pathlib import Path

from zmem.model.errors import InvalidInput, ZmemError
from zmem.model.fields import DELIVERY, FIELDS
from zmem.model.memory import Memory
from zmem.model.redaction import redact
from zmem.model.sameness import canonical_form
from zmem.storage.queue import Candidate, new_candidate
from zmem.store.purged_candidates import without_purged
from zmem.store.store import Store
from zmem.store.validation import NOTHING_TO_GUARD, checked_text, validate
from zmem.system.files import read_json
from zmem.transfer.jsonl import field_value, strings, text, with_plain_keys

MAX_ROWS = 1_000


def ingest_harvest(store: Store, path: Path, source_ref: str | None) -> dict[str, int]:
    """Queue the file's new rows for review, and return how many were queued, known and rejected."""
    rows = read_json(path)
    if not isinstance(rows, list) or len(rows) > MAX_ROWS:
        raise InvalidInput(f"{path} must hold a JSON array of at most {MAX_ROWS:,} memories")
    candidates, rejected = [], 0
    for number, row in enumerate(rows, 1):
        try:
            candidates.append(_candidate(store, row, source_ref or f"session:harvest-{path.stem}"))
        except ZmemError as error:
            store.warn(f"{path}, row {number}: {error}")
            rejected += 1
    names = {namespace: store.namespace_aliases(namespace) for namespace in {each["namespace"] for each in candidates}}
    waiting = set(map(_key, store.candidates(list(names))))
    new = [
        each
        for key, each in {_key(each): each for each in candidates}.items()
        if key not in waiting and not store.contains_text(each["message"], names[each["namespace"]])
    ]
    new = without_purged(store, new, quoting=False)
    store.propose(*new, wait=store.scope.timeout)
    return {"queued": len(new), "known": len(candidates) - len(new), "rejected": rejected}


def _key(candidate: Candidate) -> tuple[str, tuple[str, ...]]:
    """Return a value that is equal for two candidates that say the same in one namespace."""
    return candidate["namespace"], canonical_form(candidate["message"])


def _candidate(store: Store, row: object, source_ref: str) -> Candidate:
    """Return the validated and redacted candidate for one row of a harvest."""
    if not isinstance(row, dict):
        raise InvalidInput("it is not a JSON object")
    row = with_plain_keys(row)
    namespace, kind, content, signal = (
        text(row, key, required=True) for key in ("namespace", "type", "content", "signal")
    )
    tags, cues = ",".join(strings(row, "tags")), strings(row, "cues")
    draft = Memory(
        "",
        namespace,
        kind.strip().lower(),
        content,
        tags,
        source_ref,
        signal=signal.strip().lower(),
        cues=cues,
        origin="harvest",
        **{field.name: field_value(row, field) for field in FIELDS if field.name in DELIVERY},
    )
    if draft.guard and not (draft.commands or draft.files):
        raise InvalidInput(NOTHING_TO_GUARD)
    memory, warnings = validate(draft, redacting=True)
    proposed = {name: getattr(memory, name) for name in ("type", "signal", "tags", "cues", "source_ref")}
    proposed |= {name: getattr(memory, name) for name in DELIVERY if getattr(memory, name)}
    evidence = "\n".join([redact(checked_text("reason", text(row, "why"))), *warnings])
    return new_candidate(
        store.namespace_aliases(memory.namespace)[0],
        "harvest",
        memory.content,
        "harvest",
        proposed=proposed,
        evidence=evidence,
    )
