"""What past sessions hold that is worth learning from: corrections, rejections and errors that keep coming back."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from zmem.hosts.catalog import host_named
from zmem.model.classifier import Verdict, classify
from zmem.model.error_lines import error_lines, is_ordinary
from zmem.model.errors import InvalidInput
from zmem.model.memory import EVERYTHING, GLOBAL, Memory
from zmem.model.progress import Progress, no_progress
from zmem.model.redaction import mask_ends, mask_start, strip_private
from zmem.model.restating import quotes, restates
from zmem.model.text import encodable, folded, one_line
from zmem.model.transcript import Item, Session
from zmem.storage.queue import MINED, Candidate
from zmem.store.corrections import MAX_MESSAGE, candidate_of
from zmem.store.purged_candidates import without_purged
from zmem.store.review import candidate_text
from zmem.store.store import Store

Row = dict[str, Any]

SHOWN = 300  # characters of an error or a command
SCANNED = 32_000  # characters of output in which the cause is looked for
SAMPLES = 3
MOST_COMPARED = 5_000  # memories of a project in which a correction's own words are looked for
ERROR_TYPES = {
    "module_not_found": r"no module named|cannot find (?:module|package)|modulenotfound",
    "command_not_found": r"command not found|not recognized as|: not found",
    "connection_refused": r"connection refused|econnrefused",
    "port_in_use": r"address already in use|eaddrinuse",
    "permission_denied": r"permission denied|eacces|read-only file system",
    "file_not_found": r"no such file|enoent|does not exist",
    "timeout": r"timed out",
    "error": r"(?:error|exception|fatal|panic)\b.*:|npm err",
}


class Found(NamedTuple):
    """An item of a past session, with where it happened."""

    item: Item
    session: Session
    namespace: str
    directory: str

    @property
    def place(self) -> Row:
        """The fields of a report's row that say where and when it happened."""
        return {
            "host": self.session.host,
            "session": self.session.id,
            "namespace": self.namespace,
            "project_folder": self.directory or self.session.path.parent.name,
            "transcript": str(self.session.path),
            "timestamp": self.item.at,
        }


class Scan:
    """Iterates over the prompts, rejections and failures of some sessions, and counts what it reads and skips.

    Sessions of gateway users and of projects where zmem is off are left out, and other projects' unless `everywhere`.
    """

    def __init__(
        self,
        store: Store,
        sessions: Sequence[Session],
        *,
        everywhere: bool,
        since: str = "",
        progress: Progress = no_progress,
    ) -> None:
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
                    if found.item.kind not in ("reply", "success") and hash(found.item) not in seen:
                        if found.item.at:
                            seen.add(hash(found.item))
                        yield found
            except (OSError, InvalidInput) as error:
                self.skipped += 1
                if self.skipped <= 3:
                    self.store.warn(f"skipped a session: {error}")
        self.progress(1, 1)

    def _read(self, session: Session, done: int) -> Iterator[Found]:
        """Yield one session's items, if its project is wanted. `done` is the number of sessions before it."""
        if session.guest:
            return
        reading, namespace = host_named(session.host).read(session), ""
        size = max(1, session.path.stat().st_size)
        for item in reading:
            self.progress(done * 100 + min(99, reading.cursor * 100 // size), len(self.sessions) * 100)
            if not namespace:
                namespace = self._namespace(reading.directory)
                if not (self.everywhere or (reading.directory and namespace == self._here)):
                    return
                if not self.store.is_on(namespace, reading.directory):
                    self.switched_off += 1
                    return
            if not item.at or item.at >= self.since:
                yield Found(item, session, namespace, reading.directory)
        if namespace:
            self.files += 1
        self.bad_records += reading.skipped

    def _namespace(self, directory: str) -> str:
        if directory not in self._namespaces:
            self._namespaces[directory] = self._here
            with suppress(InvalidInput):  # no path at all
                project = self.store.config.project(Path(directory))
                self._namespaces[directory] = self.store.namespace_aliases(project.namespace)[0]
        return self._namespaces[directory]


def _safe(text: str, length: int) -> str:
    """Return the start of a text, with secrets and private spans masked."""
    return encodable(mask_start(text.lstrip(), length)).strip()


def _cause(output: str) -> tuple[str, str]:
    """Return an error's type, and the line of its output that tells most about it."""
    text = re.sub(r"\x1b\[[\d;]*m|</?tool_use_error>", "", encodable(mask_ends(output, SCANNED // 2)))
    lines = [line.strip()[:SHOWN] for line in text.splitlines() if line.strip()]
    for type, pattern in ERROR_TYPES.items():
        matches = re.compile(pattern, re.IGNORECASE).search
        if line := next(filter(matches, reversed(lines)), ""):
            return type, line
    return "other", "".join(lines[-1:])


def failure(found: Found) -> Row:
    """Return the report's row for a tool call that failed."""
    error = one_line(_safe(found.item.text, SHOWN))
    _, cause = _cause(found.item.text)
    if one_line(cause) not in error:
        error = f"{error[: SHOWN // 3]} ... {cause}"
    return {"tool": found.item.tool, "error": error, "command": _safe(found.item.command, SHOWN)} | found.place


def rejection(found: Found) -> Row:
    """Return the report's row for a tool call that the user rejected."""
    reason, command = _safe(found.item.text, MAX_MESSAGE), _safe(found.item.command, SHOWN)
    return {"tool": found.item.tool, "reason": reason, "command": command} | found.place


def correction(found: Found) -> Row | None:
    """Return the report's row for a prompt or rejection that corrects the agent, or None for any other item."""
    if found.item.kind not in ("prompt", "rejection"):
        return None
    text = strip_private(found.item.text)[: MAX_MESSAGE * 4]
    if not any(map(str.isalpha, text)):
        return None
    verdict = Verdict("auto", "rejection", 0.85) if found.item.kind == "rejection" else classify(text)
    if not verdict:
        return None
    return {
        "type": verdict.type,
        "patterns": verdict.pattern,
        "confidence": verdict.confidence,
        "sentiment": "correction",
        "decay_days": 180 if verdict.type == "explicit" else 90,
        "message": _safe(text, MAX_MESSAGE),
    } | found.place


def mine(scan: Iterable[Found], min_count: int) -> dict[str, list[Row]]:
    """Return the corrections, the rejections, and the errors that came at least `min_count` times.

    Each list has the most frequent first, then the newest.
    """
    corrections: dict[str, Row] = {}
    patterns: dict[str, Row] = {}
    rejections = []
    for found in scan:
        if found.item.kind == "failure" and _may_teach(found.item):
            _count_error(patterns, found)
        elif found.item.kind == "rejection":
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


def _may_teach(item: Item) -> bool:
    """Return whether a failure says something about the project.

    A failing test does not. Nor does a host that turns down a call, or an error of one of its own tools, such as an
    edit of a file that has not been read.
    """
    if "<tool_use_error>" in item.text or "apply_patch verification failed" in item.text:
        return False
    is_hosts_tool = bool(item.tool) and not item.command and not item.tool.startswith("mcp")
    return not is_hosts_tool and not is_ordinary("\n".join(error_lines(item.text, or_last=True)))


def _count_error(patterns: dict[str, Row], found: Found) -> None:
    """Count a failure under its pattern. Errors that differ only in their numbers have the same one."""
    type, line = _cause(found.item.text)
    if not line or re.fullmatch(r"Exit code -?\d+", line):
        return
    key = _key(found.namespace, re.sub(r"\b(?:0x)?[\da-f]*\d[\da-f.]*", "0", line))
    before = patterns.get(key, {})
    call = one_line(_safe(found.item.command, 100)) or found.item.tool or "a tool"
    count = before.get("count", 0) + 1
    patterns[key] = {
        "error_type": type,
        "count": count,
        "review_priority": min(0.9, round(0.5 + count / 10, 1)),
        "suggested_guideline": f"Say how to avoid this error of `{call}`: {line}",
        "dedup_key": key,
        "sample_errors": [*dict.fromkeys([*before.get("sample_errors", ()), line])][:SAMPLES],
    } | found.place


def queue(store: Store, report: dict[str, list[Row]]) -> int:
    """Queue a report's corrections and error patterns for review, and return how many are new.

    Nothing is offered twice, so what was dropped or reworded in review stays decided.
    """
    waiting = {_key(item["namespace"], item["message"]) for item in store.candidates(None)}
    rows = [row for row in report["corrections"] + report["error_patterns"] if not store.state.note(_offered(row))]
    new = [each for each in map(_candidate, rows) if _key(each["namespace"], each["message"]) not in waiting]
    new = without_purged(store, without_saved(store, new), quoting=True)
    store.propose(*new, wait=10)
    for row in rows:
        store.state.set_note(_offered(row), "1")
    return len(new)


def _offered(row: Row) -> str:
    """Return the key of the note which says that a row has been queued before."""
    return f"mined {row['dedup_key']}"


def _candidate(row: Row) -> Candidate:
    details = {name: value for name, value in row.items() if name not in ("type", "message", "namespace", "timestamp")}
    if "error_type" in row:
        type, text = "error_pattern", row["suggested_guideline"]
        details |= {"kind": type, "proposed": {"type": "lesson"}, "evidence": f"seen {row['count']} times"}
    else:
        type, text = row["type"], row["message"]
        details["kind"] = "correction"
    return candidate_of(row["namespace"], type, text, MINED, redacting=True, **details)


def without_saved(store: Store, candidates: Iterable[Candidate]) -> list[Candidate]:
    """Return the candidates that no memory says already, in any words. A retired memory counts too."""
    quoting: dict[tuple[str, ...], list[Memory]] = {}
    unsaved = []
    for candidate in candidates:
        names, message = (*store.namespace_aliases(candidate["namespace"]), GLOBAL), candidate["message"]
        if any(store.contains_text(text, names) for text in {message, candidate_text(candidate)}):
            continue
        where = EVERYTHING._replace(namespaces=names)
        if names not in quoting:
            quoting[names] = [memory for memory in store.newest(where, MOST_COMPARED) if memory.provenance]
        related = [memory for memory in quoting[names] if quotes(memory, message)]
        related += [hit.memory for hit in store.rank(message, where, 5)]
        if not any(restates(memory, message) for memory in related):
            unsaved.append(candidate)
    return unsaved
