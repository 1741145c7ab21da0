"""All of a checkout's records, with their links followed. A link from either end is enough to supersede."""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path

from zmem.model.memory import Memory
from zmem.sources.records import folders
from zmem.sources.records.reading import Record
from zmem.sources.records.scanning import Scanned, scan
from zmem.sources.records.status import ACCEPTED, PROPOSED, REJECTED, SUPERSEDED

UNDATED = "1970-01-01T00:00:00Z"


class Catalog:
    """A checkout's records, with which of them supersedes which."""

    def __init__(self, root: Path, files: dict[str, Scanned] | None = None) -> None:
        """Index the given files, or by default all of the checkout's."""
        self.records: dict[str, Record] = {}
        self.broken: list[str] = []
        self._faults: list[str] = []
        self._named: dict[str, list[str]] = defaultdict(list)
        self.successors: dict[str, list[str]] = defaultdict(list)
        self.files = scan(root, folders.listing(root)) if files is None else files
        for path, (record, problem, _) in self.files.items():
            if problem:
                self.broken.append(problem)
            if not record:
                continue
            self.records[path], stem = record, Path(path).stem
            for name in {record.id.lower(), stem.lower(), _number(stem)} - {""}:
                self._named[name].append(path)
        for path, record in self.records.items():
            for later in self._targets(record, record.superseded_by):
                self.successors[path].append(later)
            for earlier in self._targets(record, record.supersedes):
                if record.status not in (PROPOSED, REJECTED):
                    self.successors[earlier].append(path)

    def _targets(self, record: Record, links: tuple[str, ...]) -> list[str]:
        """Return the paths of the records that these links name. A link is looked up by name, and never opened."""
        targets = []
        for link in links:
            name = re.sub(r"\.(?:md|markdown)$", "", link.lower().partition("#")[0].rstrip(")").rpartition("(")[2])
            name = name.rpartition("/")[2]
            found = self._named.get(name) or self._named.get(_number(name), [])
            found = [path for path in found if Path(path).parent == Path(record.path).parent] or found
            if len(found) == 1 and found != [record.path]:
                targets += found
            else:
                self._faults.append(f"{record.path}: its link to {link[:100]!r} names no single other record")
        return targets

    def status(self, path: str) -> str:
        """Return a record's status: superseded if it has a successor, or else what its file says."""
        return SUPERSEDED if self.successors.get(path) else self.records[path].status

    def memories(self, namespace: str) -> dict[str, Memory]:
        """Return the memory for each record that is not merely proposed, by path.

        An id depends on the text, so that a session is told again of a record that has changed.
        """
        ids = {path: record_id(namespace, path, record.memory.content) for path, record in self.records.items()}
        memories = {}
        for path, record in self.records.items():
            date, status = record.memory.valid_from, self.status(path)
            memory = record.memory._replace(id=ids[path], namespace=namespace, ingestion_ts=date or UNDATED)
            if status == ACCEPTED:
                memories[path] = memory._replace(supersede_reason="")
            elif status != PROPOSED:
                later = next((self.records[each] for each in self.successors.get(path, ())), None)
                memories[path] = memory._replace(
                    superseded_at=record.ended or (later and later.memory.valid_from) or memory.ingestion_ts,
                    superseded_by=ids[later.path] if later else None,
                    supersede_reason=memory.supersede_reason or (later and later.reason) or status,
                )
        return memories

    def findings(self) -> list[str]:
        """Return every problem for `records check`: broken files, loose links, repeated ids, circles and forks."""
        found = self.broken + self._faults
        owners: dict[tuple[str, Path], str] = {}  # the first record with each id in each folder
        circular = self._has_circle()
        for path, record in self.records.items():
            found += [f"{path}: {fault}" for fault in record.faults]
            if (first := owners.setdefault((record.id.lower(), Path(path).parent), path)) != path:
                found.append(f"{path}: it has the same id as {first}")
            forks = len(set(self.successors.get(path, ()))) > 1
            later = self._later(path) if forks or circular else set()
            live = sorted(each for each in later if self.status(each) == ACCEPTED)
            if path in later:
                found.append(f"{path}: its supersession links run in a circle")
            elif len(live) > 1 and forks:
                found.append(f"{path}: it has {len(live)} live successors, {' and '.join(live)}; supersede all but one")
        return found

    def _has_circle(self) -> bool:
        from graphlib import CycleError, TopologicalSorter

        try:
            TopologicalSorter(self.successors).prepare()
        except CycleError:
            return True
        return False

    def _later(self, path: str) -> set[str]:
        """Return the paths of all records that supersede this one, directly or not."""
        found, waiting = set[str](), [path]
        while waiting:
            fresh = set(self.successors.get(waiting.pop(), ())) - found
            found |= fresh
            waiting += fresh
        return found


def _number(name: str) -> str:
    """Return the ADR number at the start of a name, such as `#7`, or an empty text. A date is not a number."""
    found = re.match(r"(?i)(?:adr[ _-]?)?(\d{1,9})(?!\d|-\d\d-\d\d)", name)
    return f"#{int(found[1])}" if found else ""


def record_id(*parts: str) -> str:
    """Return an id in the shape of a UUID that is always the same for the same parts."""
    import hashlib

    raw = hashlib.sha256("\0".join(parts).encode()).hexdigest()
    return f"{raw[:8]}-{raw[8:12]}-{raw[12:16]}-{raw[16:20]}-{raw[20:32]}"
