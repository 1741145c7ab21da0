"""What past sessions hold that is worth learning from: corrections, rejections and errors that keep coming back."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from zmem.hosts.history import Event, Session, reader
from zmem.model.classifier import Verdict, classify
from zmem.model.errors import InvalidInput
from zmem.model.memory import GLOBAL
from zmem.model.progress import Progress, no_progress
from zmem.model.redaction import mask_ends, mask_start, strip_private
from zmem.model.text import encodable, folded, one_line
from zmem.storage.queue import Candidate
from zmem.store.corrections import MAX_MESSAGE, candidate_of
from zmem.store.purged_candidates import without_purged
from zmem.store.review import candidate_text
from zmem.store.store import Store

Row = dict[str, Any]

SOURCE = "history-mine"
SHOWN = 300  # characters of an error or a command
SCANNED = 32_000  # characters of output in which the cause is looked for
SAMPLES = 3
ERROR_TYPES = {
    "module_not_found": r"no module named|cannot find (?:module|package)|modulenotfound",
    "command_not_found": r"command not found|not recognized as|: not found",
    "connection_refused": r"connection refused|econnrefused",
    "port_in_use": r"address already in use|eaddrinuse",
    "permission_denied": r"permission denied|eacces|read-only file system",
    "file_not_found": r"no such file|enoent|does not exist",
    "edit_mismatch": r"string to replace not found|apply_patch verification failed",
    "timeout": r"timed out",
    "error": r"(?:error|exception|fatal|panic)\b.*:|npm err",
}


class Found(NamedTuple):
    event: Event
    session: Session
    namespace: str
    directory: str

    @property
    def place(self) -> Row:
        return {
            "host": self.session.host, "session": self.session.id, "namespace": self.namespace,
            "project_folder": self.directory or self.session.path.parent.name, "transcript": str(self.session.path),
            "timestamp": self.event.at,
        }  # fmt: skip


class Scan:
    """The events of some sessions, apart from those of gateway users and of projects where zmem is off."""

    def __init__(
        self, store: Store, sessions: Sequence[Session], *, everywhere: bool, since: str = "",
        progress: Progress = no_progress,
    ) -> None:  # fmt: skip
        self.store, self.everywhere, self.since, self.progress = store, everywhere, since, progress
        self.sessions = sorted(sessions, key=lambda session: session.modified)
        self.files = self.skipped = self.bad_records = self.switched_off = 0
        self._here = store.namespace_aliases()[0]
        self._namespaces = {"": self._here}

    def __iter__(self) -> Iterator[Found]:
        seen: set[int] = set()  # a forked session starts with a copy of its origin's records
        for done, session in enumerate(self.sessions):
            try:
                for found in self._read(session, done):
                    if found.event.kind not in ("reply", "success") and hash(found.event) not in seen:
                        seen.update([hash(found.event)] if found.event.at else ())
                        yield found
            except (OSError, InvalidInput) as error:
                self.skipped += 1
                if self.skipped <= 3:
                    self.store.warn(f"skipped a session: {error}")
        self.progress(1, 1)

    def _read(self, session: Session, done: int) -> Iterator[Found]:
        if session.guest:
            return
        reading, namespace = reader(session.host).read(session), ""
        size = max(1, session.path.stat().st_size)
        for event in reading:
            self.progress(done * 100 + min(99, reading.cursor * 100 // size), len(self.sessions) * 100)
            if not namespace:
                namespace = self._namespace(reading.directory)
                if not (self.everywhere or (reading.directory and namespace == self._here)):
                    return
                if not self.store.is_on(namespace, reading.directory):
                    self.switched_off += 1
                    return
            if not event.at or event.at >= self.since:
                yield Found(event, session, namespace, reading.directory)
        self.files += bool(namespace)
        self.bad_records += reading.skipped

    def _namespace(self, directory: str) -> str:
        if directory not in self._namespaces:
            self._namespaces[directory] = self._here
            with suppress(InvalidInput):  # no path at all
                project = self.store.config.project(Path(directory))
                self._namespaces[directory] = self.store.namespace_aliases(project.namespace)[0]
        return self._namespaces[directory]


def _safe(text: str, length: int) -> str:
    return encodable(mask_start(text.lstrip(), length)).strip()


def _cause(output: str) -> tuple[str, str]:
    """An error's type, and the line that tells most about it."""
    text = re.sub(r"\x1b\[[\d;]*m|</?tool_use_error>", "", encodable(mask_ends(output, SCANNED // 2)))
    lines = [line.strip()[:SHOWN] for line in text.splitlines() if line.strip()]
    for type, pattern in ERROR_TYPES.items():
        matches = re.compile(pattern, re.IGNORECASE).search
        if line := next(filter(matches, reversed(lines)), ""):
            return type, line
    return "other", "".join(lines[-1:])


def failure(found: Found) -> Row:
    error, (_, cause) = one_line(_safe(found.event.text, SHOWN)), _cause(found.event.text)
    error = error if one_line(cause) in error else f"{error[: SHOWN // 3]} ... {cause}"
    return {"tool": found.event.tool, "error": error, "command": _safe(found.event.command, SHOWN)} | found.place


def rejection(found: Found) -> Row:
    reason, command = _safe(found.event.text, MAX_MESSAGE), _safe(found.event.command, SHOWN)
    return {"tool": found.event.tool, "reason": reason, "command": command} | found.place


def correction(found: Found) -> Row | None:
    if found.event.kind not in ("prompt", "rejection"):
        return None
    text = strip_private(found.event.text)[: MAX_MESSAGE * 4]
    if not any(map(str.isalpha, text)):
        return None
    verdict = Verdict("auto", "rejection", 0.85) if found.event.kind == "rejection" else classify(text)
    if not verdict:
        return None
    return {
        "type": verdict.type, "patterns": verdict.pattern, "confidence": verdict.confidence, "sentiment": "correction",
        "decay_days": 180 if verdict.type == "explicit" else 90, "message": _safe(text, MAX_MESSAGE),
    } | found.place  # fmt: skip


def mine(scan: Iterable[Found], min_count: int) -> dict[str, list[Row]]:
    """Each list has the most frequent first, then the newest."""
    corrections: dict[str, Row] = {}
    patterns: dict[str, Row] = {}
    rejections = []
    for found in scan:
        if found.event.kind == "failure":
            _count_error(patterns, found)
        elif found.event.kind == "rejection":
            rejections.append(rejection(found))
        if row := correction(found):
            key = _key(found.namespace, row["message"])
            occurrences = corrections.get(key, {}).get("occurrences", 0) + 1
            corrections[key] = row | {"occurrences": occurrences, "dedup_key": key}
    return {
        "corrections": _ranked(corrections.values(), "occurrences"),
        "rejections": _ranked(rejections, ""),
        "error_patterns": _ranked((row for row in patterns.values() if row["count"] >= min_count), "count"),
    }


def _ranked(rows: Iterable[Row], count: str) -> list[Row]:
    return sorted(rows, key=lambda row: (row.get(count, 0), row["timestamp"]), reverse=True)


def _key(namespace: str, text: str) -> str:
    return hashlib.sha256(f"{namespace} {folded(text)}".encode(errors="replace")).hexdigest()[:20]


def _count_error(patterns: dict[str, Row], found: Found) -> None:
    type, line = _cause(found.event.text)
    if not line or re.fullmatch(r"Exit code -?\d+", line):
        return
    key = _key(found.namespace, re.sub(r"\b(?:0x)?[\da-f]*\d[\da-f.]*", "0", line))
    before, call = patterns.get(key, {}), one_line(_safe(found.event.command, 100)) or found.event.tool or "a tool"
    count = before.get("count", 0) + 1
    patterns[key] = {
        "error_type": type, "count": count, "review_priority": min(0.9, round(0.5 + count / 10, 1)),
        "suggested_guideline": f"Say how to avoid this error of `{call}`: {line}", "dedup_key": key,
        "sample_errors": [*dict.fromkeys([*before.get("sample_errors", ()), line])][:SAMPLES],
    } | found.place  # fmt: skip


def queue(store: Store, report: dict[str, list[Row]]) -> int:
    """Returns how many are new. Nothing is offered twice: what was dropped or reworded in review stays decided."""
    waiting = {_key(item["namespace"], item["message"]) for item in store.candidates(None)}
    rows = [row for row in report["corrections"] + report["error_patterns"] if not store.state.note(_offered(row))]
    new = [
        candidate
        for candidate in map(_candidate, rows)
        if _key(candidate["namespace"], candidate["message"]) not in waiting and not _known(store, candidate)
    ]
    new = without_purged(store, new, quoting=True)
    store.propose(*new, wait=10)
    for row in rows:
        store.state.set_note(_offered(row), "1")
    return len(new)


def _offered(row: Row) -> str:
    return f"mined {row['dedup_key']}"


def _candidate(row: Row) -> Candidate:
    details = {name: value for name, value in row.items() if name not in ("type", "message", "namespace", "timestamp")}
    if "error_type" in row:
        type, text = "error_pattern", row["suggested_guideline"]
        details |= {"kind": type, "proposed": {"type": "lesson"}, "evidence": f"seen {row['count']} times"}
    else:
        type, text, details["kind"] = row["type"], row["message"], "correction"
    return candidate_of(row["namespace"], type, text, SOURCE, redacting=True, **details)


def _known(store: Store, candidate: Candidate) -> bool:
    names = (*store.namespace_aliases(candidate["namespace"]), GLOBAL)
    return any(store.contains_text(text, names) for text in {candidate["message"], candidate_text(candidate)})
