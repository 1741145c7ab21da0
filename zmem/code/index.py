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

if TYPE_CHECKING:
    from zmem.code.chunks import Piece

SUMMARY = 0  # the position of a file's summary; its pieces follow
BATCH_FILES = 100
PARALLEL_FROM = 150  # files; below it, starting processes costs more than it saves
EXACT, MENTIONED = 1000.0, 3.0
BUILT = re.compile(r"(?:^|/)dist/|^(?:build|out|target)/|\.d\.[cm]?ts$")  # copies of what a source file defines


class Place(NamedTuple):
    path: str
    line: int
    last: int
    name: str
    kind: str
    text: str
    changed: bool = False  # the file has changed since the scan, so the line may have moved


class CodeIndex:
    def __init__(self, store: Store) -> None:
        require_local(store)
        self.store, self.root = store, store.project.root
        self.key = hashlib.sha256(os.fsencode(self.root)).hexdigest()[:16]
        self.file = PassageFile(store.config.data / "code" / f"{self.key}.sqlite", "zmem scan --rebuild")
        self._lock, self._progress = (self.file.path.with_suffix(suffix) for suffix in (".lock", ".progress"))

    def files(self) -> dict[str, str]:
        """What a scan would index now, each with a mark that changes with it."""
        from zmem.code.files import files_of

        marks, data = files_of(self.root, self.store.config.env, self.store.warn), self.store.config.data
        own = f"{data.relative_to(self.root).as_posix()}/" if data.is_relative_to(self.root) else None
        return {path: mark for path, mark in marks.items() if not (own and path.startswith(own))}

    def scan(self, progress: Progress = no_progress, *, rebuild: bool = False) -> dict[str, int]:
        """Each batch commits, so a scan that is interrupted goes on where it was."""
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
            cut, done, report = _cut(self.root, changed), 0, self._reporting(progress)
            for batch in batches:
                files = list(zip(batch, cut))
                with self.file.write() as passages:
                    for path, pieces in files:
                        source = passages.put_source(path, f"code:{self.key}", "", {"mark": marks[path]})
                        if path in known:
                            passages.clear(source)
                        passages.add(
                            source, [_passage(source.n, at, path, piece) for at, piece in enumerate(pieces, 1)]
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

    def _reporting(self, progress: Progress) -> Progress:
        due = 0.0

        def report(done: int, total: int) -> None:
            nonlocal due
            progress(done, total)
            if time.monotonic() > due and done < total:
                due = time.monotonic() + 1
                write_text(self._progress, json.dumps({"done": done, "total": total}))

        return report

    def status(self) -> dict[str, Any]:
        """`scanning` has the files done and in all, while a scan is under way."""
        with self.file.read() as passages:
            partitions = passages.index.partitions(Filter())
            size, embedded = (
                sum(each.size for each in partitions),
                passages.vectors.count([each.n for each in partitions]),
            )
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
        with locked(self._lock, self.store.scope.timeout):
            self.file.erase()

    def embed(self, progress: Progress = no_progress) -> int:
        return scoring.embed_waiting(self.file, self.store.vector_search, _to_embed, progress)

    def paths(self) -> list[str]:
        with self.file.read() as passages:
            return sorted(source.key for source in passages.sources())

    def outline(self, path: str) -> list[Place]:
        """A file's pieces; its summary first, if it has one."""
        with self.file.read() as passages:
            sources = [source for source in passages.sources_starting(path) if source.key == path]
            return [_place(passage) for source in sources for passage in passages.of(source)]

    def put_summary(self, path: str, text: str) -> None:
        """It lasts until the file changes."""
        details = {"path": path, "line": 1, "last": 1, "kind": "summary", "name": "", "words": ""}
        with self.file.write() as passages:
            for source in (each for each in passages.sources_starting(path) if each.key == path):
                passages.clear(source, SUMMARY, SUMMARY)
                passage = Passage(number_of(source.n, SUMMARY), text, details)
                passages.add(source, [(passage, " ".join(terms(f"{text} {path}")))])

    def named(self, name: str) -> list[Passage]:
        """The symbols with this name, in any letter case. It may be qualified, as in `Class.method`."""
        wanted = encodable(name).strip().removesuffix("()").replace("::", ".")
        with self.file.read() as passages:
            found = passages.named(_short(wanted), 2_000)
        return [each for each in found if f".{each.details['name']}".lower().endswith(f".{wanted.lower()}")]

    def reference(self, symbol: str) -> str:
        """The source of a memory that is tied to a symbol."""
        if "#" in symbol[1:]:
            return f"symbol:{symbol}"
        found = sorted(
            {"{path}#{name}".format(**each.details) for each in self.named(symbol) if each.details["kind"] != "section"}
        )
        if len(found) != 1:
            which = f"one of {', '.join(found[:5])}" if found else "PATH#NAME, or run `zmem scan`"
            raise NotFound(f"the index has {len(found)} symbols named {symbol[:100]}; give {which}")
        return f"symbol:{found[0]}"

    def search(self, query: str, limit: int = 10, mode: str = "both") -> list[Place]:
        """Exact names first."""
        if not self.file.exists():
            raise NotFound(f"{self.root} has no code index yet; run `zmem scan`")
        found = scoring.score(self.file, self.store.vector_search, query, Filter(), max(60, limit), mode=mode)
        scores = {n: found.of[n] for n in found.related}
        for each in self.named(query[:300]):
            name, asked = each.details["name"], query.strip()
            exactness = 1 + (name == asked) + name.endswith(asked) - 0.5 * (each.details["kind"] == "section")
            exactness -= 0.25 * bool(BUILT.search(each.details["path"]))
            scores[each.n] = scores.get(each.n, 0.0) + EXACT * exactness
        for word in re.findall(r"\b\w+(?:[_.]\w+)+|\b\w*[a-z][A-Z]\w*", query[:1000])[:5]:
            scores.update((each.n, scores.get(each.n, 0.0) + MENTIONED) for each in self.named(word))
        best = heapq.nlargest(limit, sorted(scores), key=scores.__getitem__)
        with self.file.read() as passages:
            rows = passages.numbered(best)
            marks = {
                n: each.details["mark"]
                for n, each in passages.sources_numbered(p.source for p in rows.values()).items()
            }
        places = [(_place(rows[n]), marks[rows[n].source]) for n in best if n in rows]
        return [place._replace(changed=_has_changed(self.root / place.path, mark)) for place, mark in places]


def _has_changed(path: Path, mark: str) -> bool:
    try:
        return not mark.startswith(f"{path.stat().st_size} {path.stat().st_mtime_ns} ")
    except OSError:
        return True


def _short(name: str) -> str:
    return name.rpartition(".")[2] if re.fullmatch(r"[\w$]+(?:\.[\w$#]+)+", name) else name


def _passage(source: int, position: int, path: str, piece: Piece) -> tuple[Passage, str]:
    details = {
        "path": path,
        "line": piece.line,
        "last": piece.last,
        "kind": piece.kind,
        "name": piece.name,
        "words": piece.words,
    }
    return Passage(number_of(source, position), piece.text, details, _short(piece.name)), piece.terms


def _place(passage: Passage) -> Place:
    return Place(**{key: passage.details[key] for key in ("path", "line", "last", "name", "kind")}, text=passage.text)


def _to_embed(passage: Passage) -> str:
    """The model knows words better than identifiers."""
    text = "{name}: {text} {words} ({path})".format(**passage.details, text=passage.text[:400])
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_+|\bself\b,?", " ", text)


def _cut(root: Path, paths: Sequence[str]) -> Iterator[list[Piece]]:
    """In the order of `paths`, and no more than two batches ahead of the reader."""
    from concurrent.futures import ProcessPoolExecutor

    from zmem.code.chunks import pieces_of

    count = min(cores.usable(), 8)
    if len(paths) < PARALLEL_FROM or count < 2:
        yield from map(partial(pieces_of, root), paths)
        return
    with ProcessPoolExecutor(count) as pool:
        ahead: Iterator[list[Piece]] = iter(())
        for start in range(0, len(paths), BATCH_FILES * 2):
            coming = pool.map(partial(pieces_of, root), paths[start : start + BATCH_FILES * 2], chunksize=4)
            yield from ahead
            ahead = coming
        yield from ahead
