"""Memories as JSON and as short messages, the same on every surface."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from zmem.model import clock
from zmem.model.memory import CONFIDENCE_FLOOR, CUE_ADVICE, SHARED_FIELDS, Filter, Memory, Saved
from zmem.model.redaction import mask, redact_part
from zmem.search.ranking import Hit
from zmem.store.store import LocalStore, Store

_remembered_mask = lru_cache(maxsize=4_096)(mask)
_LEFT_OUT_OF_LISTS = {
    "supersede_reason",
    "merged_from",
    "superseded_by",
    "held",
    "origin",
    "revision",
    "status_revision",
    "source_hash",
    "entities",
    "evidence",
    "provenance",
}
_NO_FREE_TEXT = {
    "id",
    "type",
    "signal",
    "valid_from",
    "ingestion_ts",
    "superseded_at",
    "namespace",
    "key",
    "session_id",
}


def whole(memory: Memory) -> dict[str, Any]:
    """Return a memory as JSON. Every other shape is this one with keys added or left out."""
    return dict(zip(SHARED_FIELDS, memory), checked=memory.checked)


def summary(memory: Memory) -> dict[str, Any]:
    """Return a memory as lists show it, without the keys that only `get` needs."""
    return {key: value for key, value in whole(memory).items() if key not in _LEFT_OUT_OF_LISTS}


def result(hit: Hit, *, scored: bool = True) -> dict[str, Any]:
    """Return a search result. A stale memory is shown with half its confidence."""
    row = summary(hit.memory) | {"stale": bool(hit.stale), "conflict": hit.conflict}
    if hit.stale:
        row["confidence"] = hit.memory.confidence / 2
    if hit.disputed:
        row["disputed"] = hit.disputed
    if scored:
        row["_score"] = round(hit.score, 4)
    return row


def details(store: Store, memory: Memory) -> dict[str, Any]:
    """Return all that is known of one memory, with its use counts and the writes that tokens made to it."""
    local = {"source_root": memory.source_root, "stale": bool(store.scope.staleness(memory))}
    local["ended"] = memory.has_ended
    return whole(memory) | store.details(memory) | local


def masked(value: Any) -> Any:
    """Return a reply with secrets and private spans masked, as it may go to a model or leave the machine."""
    if isinstance(value, dict):
        return {key: each if not each or key in _NO_FREE_TEXT else masked(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [masked(each) for each in value]
    if not isinstance(value, str) or len(value) < 9:  # too short for any secret that has a shape or a label
        return value
    return _remembered_mask(value) if len(value) < 1_000 else mask(value)


def stats(store: LocalStore) -> dict[str, Any]:
    """Return the store's counts, and whether embeddings work."""
    from zmem.search.embedders.embedder import why_unavailable

    with store.reading() as tables:
        partitions, signals = tables.index.partitions(Filter(superseded=True)), tables.memories.count_by_signal()
        embedded = tables.vectors.count([partition.n for partition in partitions if partition.live])
        times = {key: tables.meta(key) for key in ("last_backup", "last_consolidation")}
    namespaces = {
        partition.namespace: partition.size
        for partition in sorted(partitions, key=lambda each: -each.size)
        if partition.live
    }
    total, live = sum(partition.size for partition in partitions), sum(namespaces.values())
    reason = why_unavailable(store.config) or (
        "" if store.vector_search.probe([clock.now()]) else store.vector_search.problem
    )
    place = str(store.config.store) if store.database.backend == "sqlite" else store.database.backend
    return {
        "store": place,
        "total": total,
        "live": live,
        "superseded": total - live,
        "namespaces": namespaces,
        "signals": signals,
        "with_embedding": embedded,
        "without_embedding": live - embedded,
        "embeddings": not reason,
        "embeddings_reason": reason,
        "models_dir": str(store.config.models),
        **times,
    }


def outcome(saved: Saved) -> dict[str, Any]:
    """Return what a write did as JSON, with its near matches and the advice for its writer."""
    return summary(saved.memory) | {
        "action": saved.action,
        "previous": saved.previous.id if saved.previous else None,
        "embedded": saved.embedded,
        "similar": [
            summary(each.memory) | {"similarity": each.similarity, "conflict": each.conflict} for each in saved.similar
        ],
        "warnings": advice(saved),
    }


def status_line(saved: Saved, threshold: float) -> str:
    """Return the line that tells what `add` did, in the words that ZMem 0.8's scripts look for."""
    memory = saved.memory
    if saved.action == "refreshed":
        return f"dedup: existing memory {memory.id} refreshed (similarity=1.000, threshold={threshold:.2f})"
    facts = f"ns={memory.namespace}, type={memory.type}, signal={memory.signal}, conf={memory.confidence}"
    if memory.held:
        facts += ", held for review"
    if saved.embedded:
        facts += ", embedded"
    return f"added memory {memory.id} ({facts})"


def relations(saved: Saved) -> list[str]:
    """Return lines that say which memory a write replaced, and which others are close to it."""
    lines = []
    if saved.previous and saved.action != "refreshed":
        old = saved.previous.short_id
        how = (
            f"rewords {old}; if they differ: zmem supersede {old} --undo"
            if saved.action == "reworded"
            else f"replaces {old}"
        )
        lines.append(f"it {how}")
    for other, _, conflict in saved.similar:
        lines.append(f"{'CONFLICT with' if conflict else 'similar to'} {other.short_id}: {preview(other.content)}")
    if saved.similar:
        lines.append(f"both are kept; if the old one is out of date: zmem supersede {saved.similar[0].memory.short_id}")
    return lines


def advice(saved: Saved) -> list[str]:
    """Return a write's warnings, and what its writer could do to make the memory more useful."""
    memory, lines = saved.memory, list(saved.warnings)
    if memory.confidence < CONFIDENCE_FLOOR:
        lines.append(
            f"with signal {memory.signal} and confidence {memory.confidence} it can be searched, but will not be "
            f"injected. If a person or a check backs it: zmem edit {memory.short_id} --signal user (or test)"
        )
    if memory.starts_later:
        lines.append(f"it is true only from {memory.valid_from[:10]}, and is not recalled before then")
    if memory.checked == "claimed" and memory.signal == "user":
        if not (memory.evidence or memory.held):
            lines.append("the hooks did not see the user type this, so its signal user is shown as claimed")
    elif memory.checked == "claimed" and memory.evidence:
        lines.append(f"only an admin token's evidence verifies, so its signal {memory.signal} is shown as claimed")
    elif memory.checked == "claimed":
        lines.append(f"the hooks saw no such check pass here, so its signal {memory.signal} is shown as claimed")
    if not (memory.cues or memory.commands or memory.files or memory.pinned):  # those come without a matching prompt
        lines.append(f'it has no cues. With zmem edit {memory.short_id} --cue "...", {CUE_ADVICE}')
    return lines


def delivery(fields: Mapping[str, Any]) -> dict[str, str]:
    """Return the headline, triggers, guard and end date among a memory's fields, as texts. Empty ones are left out."""
    texts = {
        "headline": fields.get("headline"),
        "commands": ", ".join(fields.get("commands") or ()),
        "files": ", ".join(fields.get("files") or ()),
        "guard": "stops them once in a session" if fields.get("guard") else "",
        "valid until": (fields.get("valid_until") or "")[:10],
    }
    return {name: text for name, text in texts.items() if text}


def preview(text: str, length: int = 80) -> str:
    """Return the start of a text on one line, with secrets masked before the cut."""
    return " ".join(redact_part(text, 0, length * 4).split())[:length]
