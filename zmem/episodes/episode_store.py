"""The episodes on this machine. Every write goes to an episode's file, and the index follows the files."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from zmem.episodes import files
from zmem.episodes.files import State, Turn
from zmem.model.errors import NotFound
from zmem.model.progress import Progress, no_progress
from zmem.model.terms import terms
from zmem.model.text import one_line
from zmem.search import passages as scoring
from zmem.storage.passages import Passage, PassageFile, Passages, Source, number_of
from zmem.storage.purged import LAST_PURGE
from zmem.store.store import Store
from zmem.system.files import locked

SUMMARY = 0  # the position of an episode's summary among its passages; its turns follow


class Episode(NamedTuple):
    """One past session, without its turns."""

    id: str
    namespace: str
    host: str = ""
    session: str = ""
    directory: str = ""
    started: str = ""
    ended: str = ""
    turns: int = 0
    title: str = ""  # its first prompt
    ending: str = ""  # its last reply
    summary: str = ""  # an LLM's, if it has been dreamed
    notes: dict[str, Any] | None = None  # what `annotate` was given

    @property
    def gist(self) -> str:
        """Its summary, or else its first prompt and last reply."""
        return self.summary or " … ".join(filter(None, (self.title, self.ending)))


def episode_id(host: str, session: str) -> str:
    """Return the id of a session's episode, which is the same at every import."""
    return hashlib.sha256(f"{host} {session}".encode(errors="replace")).hexdigest()[:12]


def episode_of(source: Source) -> Episode:
    return Episode(
        source.key, source.namespace, **{k: source.details[k] for k in Episode._fields[2:] if k in source.details}
    )


def turn_of(passage: Passage) -> Turn:
    return Turn(passage.details["role"], passage.text, passage.details["at"], passage.position)


class EpisodeStore:
    """The episodes that a store's scope can reach. Methods that write need the lock of `locked`."""

    def __init__(self, store: Store) -> None:
        self.store, self.folder = store, store.config.data / "episodes"
        self.index = PassageFile(self.folder / "index.sqlite", "zmem history import --rebuild")
        self._is_on = cache(store.is_on)  # thousands of episodes share a few folders

    def path(self, id: str) -> Path:
        return self.folder / f"{id}.jsonl"

    def sizes(self) -> dict[str, int]:
        """Return the size in bytes of each episode's file, by id."""
        return {path.stem: path.stat().st_size for path in files.files_in(self.folder)}

    @contextmanager
    def reading(self) -> Iterator[Passages]:
        with self.index.read(self.store.grant) as passages:
            yield passages

    def is_shown(self, source: Source) -> bool:
        """Return whether an episode has turns, and memory is on for its project.

        A subagent that called no tool is left out: hosts start many that only greet.
        """
        if source.details.get("idle"):
            return False
        return bool(source.details.get("turns")) and self._is_on(source.namespace, source.details.get("directory"))

    def listed(
        self,
        namespaces: Sequence[str] | None = None,
        limit: int | None = None,
        host: str | None = None,
        offset: int = 0,
    ) -> list[Episode]:
        """Return the episodes that are shown, newest first."""
        with self.reading() as passages:
            shown = (episode_of(each) for each in passages.sources(namespaces) if self.is_shown(each))
            wanted = (episode for episode in shown if host in (None, episode.host))
            return list(islice(wanted, offset, None if limit is None else offset + limit))

    def _source(self, prefix: str, even_if_off: bool = False) -> Source:
        with self.reading() as passages:
            found = passages.sources_starting(prefix.strip().lower())
        found = [each for each in found if self.is_shown(each) or (even_if_off and each.details.get("turns"))]
        if len(found) != 1 or len(prefix.strip()) < 4:
            raise NotFound(f"no single episode has the id {prefix[:40]}; `zmem episodes` lists them")
        return found[0]

    def get(self, prefix: str, *, even_if_off: bool = False) -> Episode:
        """Return the one episode whose id starts with the prefix, or raise `NotFound`."""
        return episode_of(self._source(prefix, even_if_off))

    def turns(self, id: str, first: int = 1, count: int | None = None) -> Iterator[Turn]:
        """Yield an episode's turns from the position `first`, reading a page at a time."""
        source = self._source(id)
        end = source.details["turns"] + 1 if count is None else min(source.details["turns"] + 1, first + count)
        for start in range(max(first, 1), end, 200):
            with self.reading() as passages:
                page = passages.of(source, start, min(200, end - start))
            yield from map(turn_of, page)

    def annotate(self, id: str, summary: str | None = None, **notes: Any) -> None:
        """Record a summary, or notes such as how far it has been dreamed. Notes must hold none of its text."""
        with self.locked():
            source = self.reindex(self._source(id).key)
            if source:
                state = {"notes": (source.details.get("notes") or {}) | notes}
                self.append(source.key, [], state if summary is None else state | {"summary": summary})

    @contextmanager
    def locked(self, wait: float = 600) -> Iterator[None]:
        """Hold the lock that every write to the episodes needs. `annotate` and `move` take it themselves."""
        with locked(self.store.config.lock("episodes"), wait):
            yield

    def append(self, id: str, turns: Sequence[Turn], state: State) -> None:
        """Add a batch of turns and changed state to an episode's file, and index it."""
        source = self.reindex(id)
        files.append(self.path(id), source.details["bytes"] if source else 0, self._without_purged(turns), state)
        self.reindex(id)

    def _without_purged(self, turns: Sequence[Turn]) -> Sequence[Turn]:
        """Blank the turns that a purge would have erased, had they been imported by then, and any with a phrase."""
        if not turns:
            return turns
        with self.store.local().reading() as tables:
            purged, last = tables.purged.texts(), tables.meta(LAST_PURGE)

        def holds(turn: Turn) -> bool:
            return purged.has_phrase(turn.text) if last and turn.at > last else purged.is_quoted_in(turn.text)

        return [turn._replace(text=files.PURGED) if holds(turn) else turn for turn in turns]

    def reindex(self, id: str) -> Source | None:
        """Bring the index up to date with an episode's file, and return its entry, or None if it has none.

        Only what the file has gained is read, unless it has shrunk or gone.
        """
        with self.index.read() as passages:
            source = next(iter(passages.sources_starting(id)), None)
        size = self.path(id).stat().st_size if self.path(id).exists() else 0
        if source and size < source.details["bytes"]:
            self.forget(source)
            source = None
        if not size:
            return source
        for batch in files.batches(self.path(id), source.details["bytes"] if source else 0):
            with self.index.write() as passages:
                source = _index(passages, id, source, *batch)
        return source

    def forget(self, source: Source) -> None:
        """Remove an episode from the index, and leave its file."""
        with self.index.write() as passages:
            passages.remove(source)

    def reindex_all(self, progress: Progress = no_progress) -> dict[str, Source]:
        """Bring the index up to date with every file, and return all its entries by id."""
        with self.index.read() as passages:
            sources = {source.key: source for source in passages.sources()}
        sizes = self.sizes()
        behind = [id for id in {*sizes, *sources} if id not in sources or sources[id].details["bytes"] != sizes.get(id)]
        for done, id in enumerate(behind, 1):
            sources.pop(id, None)
            if source := self.reindex(id):
                sources[id] = source
            progress(done, len(behind))
        return sources

    def move(self, source: str, target: str) -> None:
        """Move every episode of one namespace to another."""
        with self.locked():
            for each in self.reindex_all().values():
                if each.namespace == source:
                    self.append(each.key, [], {"namespace": target})

    def lacks_vectors(self) -> bool:
        """Return whether any turn has no vector at all. Unlike `embed`, this does not load the model."""
        with self.reading() as passages:
            return bool(passages.vectors.waiting(None, 1))

    def embed(self, progress: Progress = no_progress) -> int:
        """Embed the turns that have no current vector, and return how many."""
        return scoring.embed_waiting(self.index, self.store.vector_search, lambda passage: passage.text, progress)


def _index(passages: Passages, id: str, old: Source | None, turns: list[Turn], state: State, end: int) -> Source:
    """Index one batch of an episode's file, which ends at the offset `end`, and return the updated entry."""
    if old and state.get("namespace", old.namespace) != old.namespace:
        old = passages.move(old, state["namespace"])
    details: State = (old.details if old else {"turns": 0}) | state | {"bytes": end}
    first = details["turns"] + 1
    details["turns"] += len(turns)
    for turn in turns:
        details["started"] = details.get("started") or turn.at
        details["ended"] = turn.at or details.get("ended", "")
        if turn.role == "assistant":
            details["ending"] = _excerpt(turn)
        elif turn.role == "user" and not details.get("title"):
            details["title"] = _excerpt(turn)
    source = passages.put_source(id, details.get("namespace", ""), details.get("ended", ""), details)
    numbered = list(enumerate(turns, first))
    if "summary" in state:
        passages.clear(source, SUMMARY, SUMMARY)
    if state.get("summary"):
        numbered.insert(0, (SUMMARY, Turn("summary", state["summary"])))
    new = [Passage(number_of(source.n, at), turn.text, {"role": turn.role, "at": turn.at}) for at, turn in numbered]
    passages.add(source, [(passage, " ".join(terms(passage.text))) for passage in new])
    return source


def _excerpt(turn: Turn) -> str:
    return one_line(turn.text[:600])[:200]
