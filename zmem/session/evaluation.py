"""Measuring recall on labelled prompts."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from zmem.model.errors import InvalidInput, ZmemError
from zmem.model.progress import Progress, no_progress
from zmem.session.injection import context_for
from zmem.store.history import current
from zmem.store.store import Store
from zmem.system.files import parse_json, read_text


class Case(NamedTuple):
    """A prompt, with the ids of the memories that it needs and of those that would do no harm."""

    prompt: str
    namespace: str | None
    relevant: frozenset[str]
    acceptable: frozenset[str]


def read_cases(store: Store, path: Path) -> list[Case]:
    """Return the cases in a JSONL file."""
    cases = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            try:
                cases.append(_case(store, parse_json(line)))
            except ZmemError as error:
                raise InvalidInput(f"{path}, line {number}: {error}") from None
    if not cases:
        raise InvalidInput(f"{path} has no cases")
    return cases


def _case(store: Store, row: object) -> Case:
    row = {key.lower(): value for key, value in row.items()} if isinstance(row, dict) else {}
    labels = [row.get("relevant"), row.get("acceptable") or []]
    if not isinstance(row.get("prompt"), str) or not all(isinstance(ids, list) for ids in labels):
        raise InvalidInput('a case is an object such as {"prompt": "ship it", "relevant": ["3fa85f64"]}')
    # A label follows its memory through later edits.
    relevant, acceptable = (frozenset(current(store.history(str(each))).id for each in ids or ()) for ids in labels)
    return Case(row["prompt"], str(row.get("namespace") or "") or None, relevant, acceptable)


def evaluate(
    store: Store, cases: Sequence[Case], k: int = 5, progress: Progress = no_progress
) -> dict[str, float | None]:
    """Return the figures of injection and ranking on these cases. One that no case bears on is None.

    Nothing is recorded, so a run does not change later recall.
    """
    figures: dict[str, list[float]] = {
        name: [] for name in ("hit", "precision", "quiet", f"recall@{k}", "mrr", "ndcg@10")
    }
    times = []
    context_for(store, cases[0].prompt, store.recall_filter(cases[0].namespace))  # loads the model
    for done, case in enumerate(cases, 1):
        start, where = time.perf_counter(), store.recall_filter(case.namespace)
        got = set(context_for(store, case.prompt, where).sizes)
        times.append(1000 * (time.perf_counter() - start))
        fine = case.relevant | case.acceptable
        figures["precision"] += [each in fine for each in got]
        if case.relevant:
            ranked = store.rank(case.prompt, where, max(k, 10))
            ranks = [rank for rank, hit in enumerate(ranked, 1) if hit.memory.id in case.relevant]
            figures["hit"].append(bool(got & case.relevant))
            figures[f"recall@{k}"].append(sum(rank <= k for rank in ranks) / len(case.relevant))
            figures["mrr"].append(1 / ranks[0] if ranks else 0)
            figures["ndcg@10"].append(_gain(ranks) / _gain(range(1, len(case.relevant) + 1)))
        else:
            figures["quiet"].append(got <= fine)
        progress(done, len(cases))
    means = {name: round(statistics.fmean(values), 3) if values else None for name, values in figures.items()}
    p50, p95 = statistics.median(times), sorted(times)[math.ceil(0.95 * len(times)) - 1]
    return {"cases": len(cases), **means, "p50_ms": round(p50, 1), "p95_ms": round(p95, 1)}


def _gain(ranks: Sequence[int]) -> float:
    """Return the discounted cumulative gain of relevant memories at these ranks, up to rank 10."""
    return sum(1 / math.log2(rank + 1) for rank in ranks if rank <= 10)
