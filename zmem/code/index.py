"""One checkout's index: keeping it in step with the files, and searching it."""

from __future__ import annotations

import hashlib
import heapq
import json
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from zmem.code.brief_file import require_local, require_project
from zmem.model.errors import Busy, NotFound
from zmem.model.memory import Filter
from zmem.model.progress import Progress, no_progress
from zmem.model.terms import terms
from zmem.model.text import encodable
from zmem.search import passages as scoring
from zmem.storage.passages import Passage, PassageFile, number_of
from zmem.store.store import Store
from zmem.system import cores
from zmem.system.files import locked, write_text
from zmem.system.symbols import DECLARATION, LANGUAGES, TAGGED, is_parsed

if TYPE_CHECKING:
    from zmem.code.chunks import Chunk

SUMMARY = 0  # the position of a file's summary; its chunks follow
BATCH_FILES = 100
PARALLEL_FROM = 150  # files; below it, starting processes costs more than it saves
EXACT = 1000.0  # added to the score of a symbol whose name is the whole query
MENTIONED = 3.0  # and to that of one whose name is in the query
_SHARE = {"section": 0.0, DECLARATION: 0.5}  # of that, for what has the name and does not define it
# A word that can only be a name from code: snake_case, dotted, with `::`, or camelCase.
IDENTIFIER = re.compile(r"\b\w+(?:(?:[_.]|::)\w+)+|\b\w*[a-z][A-Z]\w*")
CAPITALISED = re.compile(r"(?<=[ `])[A-Z][a-z]\w+")  # perhaps a class, since it does not start the query
BUILT = re.compile(r"(?:^|/)dist/|^(?:build|out|target)/|\.d\.[cm]?ts$")  # copies of what a source file defines


class Place(NamedTuple):
    """A search result: a range of lines in a file, with the name and text to show."""

    path: str
    line: int
    last: int
    name: str
    kind: str
    text: str
    changed: bool = False  # the file has changed since the scan, so the line may have moved


class CodeIndex:
    """The searchable index of the checkout that a store is used from. It lies in the data directory."""

    def __init__(self, store: Store) -> None:
        require_local(store)
        self.store, self.root = store, store.project.root
        self.key = hashlib.sha256(os.fsencode(self.root)).hexdigest()[:16]
        self.file = PassageFile(store.config.data / "code" / f"{self.key}.sqlite", "zmem scan --rebuild")
        self._lock, self._progress = (self.file.path.with_suffix(suffix) for suffix in (".lock", ".progress"))

    def files(self) -> dict[str, str]:
        """Return the files that a scan would index now, each with a mark that changes whenever the file does."""
        from zmem.code.files import files_of

        marks, data = files_of(self.root, self.store.config.env, self.store.warn), self.store.config.data
        own = f"{data.relative_to(self.root).as_posix()}/" if data.is_relative_to(self.root) else None
        return {path: mark + _grammar_mark(path) for path, mark in marks.items() if not (own and path.startswith(own))}

    def scan(self, progress: Progress = no_progress, *, rebuild: bool = False) -> dict[str, int]:
        """Index the new and changed files, forget the deleted ones, and return the counts.

        Each batch commits, so a scan that is interrupted goes on where it was.
        """
        require_project(self.store)
        with locked(self._lock, self.store.scope.timeout):
            if rebuild:
                self.file.erase()
            marks = self.files()
            with self.file.write() as passages:
                known = {source.key: source for source in passages.sources()}
                gone = known.keys() - marks.keys()
                for path in gone:
                    passages.remove(known[path])
            changed = sorted(path for path in marks if path not in known or known[path].details["mark"] != marks[path])
            batches = [changed[start : start + BATCH_FILES] for start in range(0, len(changed), BATCH_FILES)]
            chunked, done, report = _chunk_files(self.root, changed), 0, self._recording_progress(progress)
            for batch in batches:
                files = list(zip(batch, chunked))
                with self.file.write() as passages:
                    for path, chunks in files:
                        source = passages.put_source(path, f"code:{self.key}", "", {"mark": marks[path]})
                        if path in known:
                            passages.clear(source)
                        passages.add(
                            source, [_passage(source.n, at, path, chunk) for at, chunk in enumerate(chunks, 1)]
                        )
                done += len(batch)
                report(done, len(changed))
            self._progress.unlink(missing_ok=True)
        return {
            "files": len(marks),
            "changed": len(changed),
            "removed": len(gone),
            "passages": self.status()["passages"],
        }

    def _recording_progress(self, progress: Progress) -> Progress:
        """Return a progress function that also writes to a file, from which `status` reads it in another process."""
        due = 0.0

        def report(done: int, total: int) -> None:
            nonlocal due
            progress(done, total)
            if time.monotonic() > due and done < total:
                due = time.monotonic() + 1
                write_text(self._progress, json.dumps({"done": done, "total": total}))

        return report

    def status(self) -> dict[str, Any]:
        """Return the numbers of passages and vectors, and under `scanning` the progress of a scan that is running."""
        with self.file.read() as passages:
            partitions = passages.index.partitions(Filter())
            size = sum(each.size for each in partitions)
            embedded = passages.vectors.count([each.n for each in partitions])
        scanning = None
        try:
            if self._lock.exists():
                with locked(self._lock):
                    pass
        except Busy:
            scanning = {"done": 0, "total": None}
            with suppress(OSError, ValueError):
                scanning = json.loads(self._progress.read_bytes())
        return {"root": str(self.root), "passages": size, "embedded": embedded, "scanning": scanning}

    def drop(self) -> None:
        """Delete the index."""
        with locked(self._lock, self.store.scope.timeout):
            self.file.erase()

    def embed(self, progress: Progress = no_progress) -> int:
        """Embed the passages that have no vector, and return how many were embedded."""
        return scoring.embed_waiting(self.file, self.store.vector_search, _text_to_embed, progress)

    def paths(self) -> list[str]:
        """Return the paths of the indexed files, sorted."""
        with self.file.read() as passages:
            return sorted(source.key for source in passages.sources())

    def outline(self, path: str) -> list[Place]:
        """Return a file's chunks in order, with its summary first if it has one."""
        with self.file.read() as passages:
            sources = [source for source in passages.sources_starting(path) if source.key == path]
            return [_place(passage) for source in sources for passage in passages.of(source)]

    def put_summary(self, path: str, text: str) -> None:
        """Store a file's summary, which is kept until the file changes."""
        details = {"path": path, "line": 1, "last": 1, "kind": "summary", "name": "", "words": ""}
        with self.file.write() as passages:
            for source in (each for each in passages.sources_starting(path) if each.key == path):
                passages.clear(source, SUMMARY, SUMMARY)
                passage = Passage(number_of(source.n, SUMMARY), text, details)
                passages.add(source, [(passage, " ".join(terms(f"{text} {path}")))])

    def named(self, name: str) -> list[Passage]:
        """Return the symbols with this name, in any letter case. It may be qualified, as in `Class.method`."""
        wanted = encodable(name).strip().removesuffix("()").replace("::", ".")
        with self.file.read() as passages:
            found = passages.named(_unqualified(wanted), 2_000)
        return [each for each in found if f".{each.details['name']}".lower().endswith(f".{wanted.lower()}")]

    def reference(self, symbol: str) -> str:
        """Return the source reference `symbol:PATH#NAME` for a symbol. A bare name must be unique in the index."""
        if "#" in symbol[1:]:
            return f"symbol:{symbol}"
        symbols = [each.details for each in self.named(symbol) if each.details["kind"] != "section"]
        defined = [each for each in symbols if each["kind"] != DECLARATION] or symbols
        found = sorted({"{path}#{name}".format(**each) for each in defined})
        if len(found) != 1:
            which = f"one of {', '.join(found[:5])}" if found else "PATH#NAME, or run `zmem scan`"
            raise NotFound(f"the index has {len(found)} symbols named {symbol[:100]}; give {which}")
        return f"symbol:{found[0]}"

    def search(self, query: str, limit: int = 10, mode: str = "both") -> list[Place]:
        """Return the places that best match a query by keywords and meaning, with exact names first."""
        if not self.file.exists():
            raise NotFound(f"{self.root} has no code index yet; run `zmem scan`")
        found = scoring.score(self.file, self.store.vector_search, query, Filter(), max(60, limit), mode=mode)
        scores = {n: found.of[n] for n in found.related}
        for each in self.named(query[:300]):
            scores[each.n] = scores.get(each.n, 0.0) + EXACT * _exactness(each, query.strip())
        for word in IDENTIFIER.findall(query[:1000])[:5]:
            for each in self.named(word):
                scores[each.n] = scores.get(each.n, 0.0) + MENTIONED * _SHARE.get(each.details["kind"], 1.0)
        self._raise_definitions(query, scores)
        best = heapq.nlargest(limit, sorted(scores), key=scores.__getitem__)
        with self.file.read() as passages:
            rows = passages.numbered(best)
            marks = {
                n: each.details["mark"]
                for n, each in passages.sources_numbered(p.source for p in rows.values()).items()
            }
        places = [(_place(rows[n]), marks[rows[n].source]) for n in best if n in rows]
        return [place._replace(changed=_has_changed(self.root / place.path, mark)) for place, mark in places]

    def _raise_definitions(self, query: str, scores: dict[int, float]) -> None:
        """Raise the best definition of each name in the query above the pages that only mention that name."""
        words = [*IDENTIFIER.findall(query[:1000]), *CAPITALISED.findall(query[:1000])][:5]
        if not words:
            return
        with self.file.read() as passages:
            rows = passages.numbered(heapq.nlargest(100, scores, key=scores.__getitem__)).values()
        pages = [each for each in rows if each.details["kind"] in ("section", "text")]
        for word in words:
            name = word.replace("::", ".")
            defined = [
                each.n
                for each in self.named(name)
                if each.details["kind"] not in _SHARE and each.details["name"].endswith(name)
            ]
            mentions = [scores[page.n] for page in pages if word in page.text]
            if defined and mentions:
                best = max(defined, key=lambda n: scores.get(n, 0.0))
                scores[best] = max(scores.get(best, 0.0), max(mentions) + 0.001)


def _grammar_mark(path: str) -> str:
    """Return an addition to a file's mark, so that it is read again once its optional grammar is installed."""
    language = LANGUAGES.get(os.path.splitext(path)[1].lower(), "")
    return f" {language}" if language in TAGGED and is_parsed(language) else ""


def _exactness(passage: Passage, asked: str) -> float:
    """Return how well a passage answers a query for its name. Prototypes, built copies and headings come last."""
    name, exactness = passage.details["name"], 1.0
    asked = asked.removesuffix("()").replace("::", ".")
    if name == asked:
        exactness += 1
    if name.endswith(asked):
        exactness += 1
    if passage.details["kind"] == "section":
        return exactness / 10
    if passage.details["kind"] == DECLARATION:
        exactness -= 0.5
    if BUILT.search(passage.details["path"]):
        exactness -= 0.25
    return exactness


def _has_changed(path: Path, mark: str) -> bool:
    """Return whether a file's size or time differs from its mark in the index, or the file is gone."""
    try:
        return not mark.startswith(f"{path.stat().st_size} {path.stat().st_mtime_ns} ")
    except OSError:
        return True


def _unqualified(name: str) -> str:
    """Return the last part of a dotted name, such as `method` of `Class.method`."""
    return name.rpartition(".")[2] if re.fullmatch(r"[\w$]+(?:\.[\w$#]+)+", name) else name


def _passage(source: int, position: int, path: str, chunk: Chunk) -> tuple[Passage, str]:
    """Return a chunk as the passage to store, with its search terms."""
    details = {
        "path": path,
        "line": chunk.line,
        "last": chunk.last,
        "kind": chunk.kind,
        "name": chunk.name,
        "words": chunk.words,
    }
    return Passage(number_of(source, position), chunk.text, details, _unqualified(chunk.name)), chunk.terms


def _place(passage: Passage) -> Place:
    return Place(**{key: passage.details[key] for key in ("path", "line", "last", "name", "kind")}, text=passage.text)


def _text_to_embed(passage: Passage) -> str:
    """Return the text to embed for a passage, with identifiers split into words, which the model knows better."""
    text = "{name}: {text} {words} ({path})".format(**passage.details, text=passage.text[:400])
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_+|\bself\b,?", " ", text)


def _chunk_files(root: Path, paths: Sequence[str]) -> Iterator[list[Chunk]]:
    """Yield each file's chunks in the order of `paths`. Many files are parsed in parallel, a few batches ahead."""
    from concurrent.futures import ProcessPoolExecutor

    from zmem.code.chunks import chunks_of

    count = min(cores.usable(), 8)
    if len(paths) < PARALLEL_FROM or count < 2:
        yield from map(partial(chunks_of, root), paths)
        return
    with ProcessPoolExecutor(count) as pool:
        ahead: Iterator[list[Chunk]] = iter(())
        for start in range(0, len(paths), BATCH_FILES * 2):
            coming = pool.map(partial(chunks_of, root), paths[start : start + BATCH_FILES * 2], chunksize=4)
            yield from ahead
            ahead = coming
        yield from ahead
