"""Turning a chunk's items into candidates, and accepting those that need no review."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence

from zmem.episodes.dream import judging, marks, verifying
from zmem.episodes.dream.extraction import PROFILE, Extracted
from zmem.episodes.dream.journal import Journal
from zmem.episodes.episode_store import Episode
from zmem.llm.models import Models
from zmem.model.fields import EDITABLE
from zmem.model.memory import GLOBAL, Memory
from zmem.storage.queue import Candidate, new_candidate
from zmem.store import review
from zmem.store.store import Store


def candidates_from(
    store: Store,
    models: Models,
    episode: Episode,
    found: Extracted,
    run: str,
    route: str,
    unqueued: Sequence[Candidate] = (),
) -> tuple[list[Candidate], Counter[str]]:
    waiting, counts = [*marks.waiting(store), *unqueued], Counter(rejected=found.rejected)
    earlier = marks.note(episode, "marks", []) + [each["mark"] for each in waiting if each["episode"] == episode.id]
    earlier += review.decided_marks(store, episode.id)
    made: list[Candidate] = []
    shared = store.is_remote(GLOBAL)
    for item in found.items:
        if item.kind == PROFILE and shared:  # it would wait in a queue that others read
            counts["withheld"] += 1
            continue
        mark, namespace = (
            marks.mark_of(item),
            GLOBAL if item.kind == PROFILE else store.namespace_aliases(episode.namespace)[0],
        )
        verdict, match = judging.DUPLICATE, None
        if not marks.repeats(mark, earlier):
            near = judging.near_matches(store, item, namespace, waiting + made)
            verdict, match = judging.judge(models, item, near, route)
        if verdict == judging.DUPLICATE:
            counts["known"] += 1
            continue
        backing, suspect = verifying.backing(item, found.chunk), verifying.is_suspect(item, found.chunk)
        source = {"host": episode.host, "session": episode.session, "directory": episode.directory}
        provenance = json.dumps(source | {"quote": item.quote, "episode": episode.id}, ensure_ascii=False)
        # With no backing it is saved only by a review, and the review is then what grounds it.
        proposed = {"type": item.kind, "signal": "reviewer", "cues": item.cues, "entities": item.entities} | backing
        lines = [f"{item.quoted.turn.role} in episode {episode.id}: {item.quote}", backing.get("evidence", "")]
        lines += [f"{verdict} of {match.id[:8]}, which accepting it replaces"] if match else []
        lines += ["careful: this part of the session has text that tries to override instructions"] * suspect
        safe = bool(backing) and not suspect and verdict == judging.DISTINCT and item.kind != PROFILE
        details = {
            "host": episode.host, "session": episode.session, "episode": episode.id, "run": run, "mark": mark,
            "verified": bool(backing), "suspect": suspect, "evidence": "\n".join(filter(None, lines)),
            "automatic": safe and store.config.flag("dream_accept_verified"), "sentiment": "neutral",
            "proposed": proposed | {"provenance": provenance}, "replaces": match.id if match else "",
        }  # fmt: skip
        made.append(new_candidate(namespace, item.kind, item.text, marks.SOURCE, **details))
    return made, counts + Counter(proposed=len(made))


def state_of(memory: Memory) -> int:
    """Changes when the user edits, retires or revives it."""
    return marks.checksum([memory.status_revision, *(getattr(memory, name) for name in EDITABLE)])


def accept_verified(store: Store, only: str = "") -> int:
    """Each leaves the queue last, so the next run finishes what a kill cut short."""
    ready = [
        item
        for item in (marks.waiting(store) if store.config.flag("dream_accept_verified") else ())
        if item.get("automatic") and only in ("", item["run"]) and store.is_on(item["namespace"])
        if item["run"].isalnum() and Journal(store.config, item["run"]).path.exists()  # queued here, not by a caller
    ]
    for item in ready:
        saved, journal = review.save_dreamed(store, item), Journal(store.config, item["run"])
        if saved.action != "refreshed" or saved.memory.provenance == item["proposed"]["provenance"]:
            journal.write("saved", id=saved.memory.id, state=state_of(saved.memory), mark=item["mark"])
        review.dismiss(store, [item])
        journal.write("counts", accepted=1)
    return len(ready)
