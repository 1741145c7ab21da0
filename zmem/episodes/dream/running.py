"""One run of dream. A chunk's candidates are queued before it is marked as read, so a kill loses only one answer."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import islice

from zmem.episodes.dream import backfill, extraction, marks, proposing
from zmem.episodes.dream.chunks import Chunk, Place
from zmem.episodes.dream.journal import Journal
from zmem.episodes.dream.marks import note
from zmem.episodes.episode_store import Episode, EpisodeStore
from zmem.episodes.files import PURGED
from zmem.llm.models import Models
from zmem.llm.types import CapReached, LLMError, TooLong, Unusable
from zmem.model import clock
from zmem.model.errors import NotFound
from zmem.model.memory import Memory
from zmem.model.progress import Progress, no_progress
from zmem.storage.queue import Candidate
from zmem.store.store import Store

IN_A_ROW = 3  # unusable answers, after which the fault is taken to be the model's


class Dream:
    """One run, which collects its counts, candidates and problems. A `dry` one stores nothing.

    The caller holds `journal.alone`.
    """

    def __init__(self, store: Store, models: Models, *, dry: bool = False, route: str = "") -> None:
        self.store, self.models, self.dry, self.route = store, models, dry, route
        self.episode_store, self.journal = EpisodeStore(store), Journal(store.config)
        self.counts: Counter[str] = Counter()
        self.candidates: list[Candidate] = []
        self.problems: list[str] = []
        self._unusable = 0

    def run(
        self,
        command: str,
        episodes: Sequence[Episode],
        memories: Sequence[Memory],
        *,
        afresh: bool = False,
        progress: Progress = no_progress,
    ) -> None:
        """Read the episodes' new turns, or with `afresh` all of them, then fill in the memories' cues and entities.

        An error of the model is not raised, but added to `problems`.
        """
        self._log("status", started=clock.now(), order=time.time(), command=command)
        starts = [0 if afresh else note(each, "dreamed") for each in episodes]
        done, total = 0, sum(each.turns for each in episodes) - sum(starts) + len(memories)
        try:
            for episode, start in zip(episodes, starts):
                self._episode(episode, afresh, partial(_report_in_total, progress, done - start, total))
                done += episode.turns - start
            for at in range(0, len(memories), backfill.BATCH):
                self._backfill(memories[at : at + backfill.BATCH])
                progress(done + at, total)
            progress(total, total)
        except LLMError as error:
            self.problems.append(f"stopped: {error}")
        self._log("status", status="failed" if self.problems else "done")

    def _log(self, event: str, **details: object) -> None:
        if not self.dry:
            self.journal.write(event, **details)

    def _count(self, **counts: int) -> None:
        self.counts.update(counts)
        self._log("counts", **counts)

    def _failed(self, what: str, error: LLMError) -> None:
        """Record an unusable answer. Raises `LLMError`, which ends the run, after too many in a row."""
        self.problems.append(f"{what}: {error}")
        self._count(failed=1)
        self._unusable += 1
        if self._unusable >= IN_A_ROW:
            raise LLMError(f"the model gave {IN_A_ROW} unusable answers in a row; try another")

    def _backfill(self, memories: Sequence[Memory]) -> None:
        memories = [memory for memory in memories if self.store.is_on(memory.namespace)]
        if self.dry or not memories:
            self._count(filled=len(memories))
            return
        try:
            self._count(filled=backfill.fill(self.store, self.models, memories, self.journal, self.route))
            self._unusable = 0
        except (Unusable, TooLong) as error:
            self._log("asked", ids=[memory.id for memory in memories])
            self._failed("cues and entities (`zmem backfill-entities` tries again)", error)

    def _episode(self, episode: Episode, afresh: bool, reached: Progress) -> None:
        """Read an episode, and note on it any failure, so that troublesome episodes go last."""
        try:
            self._read(self.episode_store.get(episode.id), afresh, reached)
        except NotFound:
            return  # purged or expired meanwhile
        except CapReached:
            raise
        except LLMError as error:
            trouble = "failures" if isinstance(error, (Unusable, TooLong)) else "stalls"
            if not self.dry:
                self.episode_store.annotate(
                    episode.id, None, **{trouble: note(self.episode_store.get(episode.id), trouble) + 1}
                )
            if trouble == "stalls":
                raise
            self._failed(f"episode {episode.id}", error)

    def _read(self, episode: Episode, afresh: bool, reached: Progress) -> None:
        """Extract from an episode chunk by chunk, queue the candidates, and note how far it has been read."""
        before = Place(note(episode, "dreamed"), note(episode, "offset"))
        self._log("episode", id=episode.id, place=before, run=note(episode, "run", ""))
        place = Place() if afresh else before
        summary, last = episode.summary if any(place) else "", episode.turns
        request = extraction.request(episode.title, episode.turns, self.route)
        while place.turns < last:
            if not self.store.is_on(episode.namespace, episode.directory):
                return
            turns = partial(self.episode_store.turns, episode.id, place.turns + 1)
            found = extraction.extract(self.models, turns, place, summary, request)
            unqueued = self.candidates if self.dry else []
            made, counts = proposing.candidates_from(
                self.store, self.models, episode, found, self.journal.id, self.route, unqueued
            )
            current = self.episode_store.get(episode.id)
            if self._was_purged(episode.id, found.chunk) or (episode.summary and not current.summary):
                return  # the answer may repeat what was erased; the next run asks again
            place, summary, self._unusable = found.chunk.end, found.summary or summary, 0
            if not self.dry:
                marks.log_sent(self.store, self.journal, made)
                self.store.propose(*made, wait=self.store.scope.timeout)
                known = note(current, "marks", []) + [each["mark"] for each in made]
                notes = {"marks": known, "run": self.journal.id, "failures": 0, "stalls": 0}
                self.episode_store.annotate(
                    episode.id, summary or None, dreamed=place.turns, offset=place.offset, **notes
                )
                self.counts["accepted"] += proposing.accept_verified(self.store)
                episode = self.episode_store.get(episode.id)
            self.candidates += made
            self._count(**counts)
            reached(min(place.turns, last), last)
        self._count(episodes=1)

    def _was_purged(self, id: str, chunk: Chunk) -> bool:
        """Return whether a turn of the chunk was purged while the model was answering."""
        now = islice(self.episode_store.turns(id, chunk.start.turns + 1), len(chunk.turns))
        return any(new.text == PURGED and old.text not in PURGED for new, old in zip(now, chunk.turns))


def _report_in_total(progress: Progress, earlier: int, total: int, done: int, _: int) -> None:
    """Report progress within one episode as progress of the whole run."""
    progress(earlier + done, total)
