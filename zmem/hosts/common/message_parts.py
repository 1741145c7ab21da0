"""The database of sessions, messages and parts that OpenCode and ZCode have in common. A cursor is a part's rowid."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from pathlib import Path

from zmem.hosts.common.databases import Database, seconds, stamp
from zmem.model.json_values import Record, field, record_of, text_of
from zmem.model.transcript import Item, Reading, Session, Step

ABANDONED = 3_600  # seconds after which a part that is still being written no longer holds up those behind it


def session_rows(db: Database, only: str) -> list[Record]:
    """Return the rows of all sessions, or of the one with this id, each with the rowid of its last part."""
    where, values = ("WHERE id = ?", [only]) if only else ("", [])
    last = "(SELECT max(rowid) FROM part WHERE session_id = session.id)" if db.columns("part") else "0"
    select = db.pick("session", "id parent_id time_updated time_deleted")
    rows = db.rows(f"SELECT {select}, {last} AS last FROM session {where}", *values)
    return [row for row in rows if not row["time_deleted"]]


def session_of(host: str, path: Path, row: Record) -> Session:
    updated, subagent = row.get("time_updated"), bool(row.get("parent_id"))
    return Session(host, str(row["id"]), path, seconds(updated, 1000), f"{row['last']}-{updated}", subagent)


def steps(
    db: Database,
    session: Session,
    reading: Reading,
    said: Callable[[Record, Record | None, Session, str], list[Item]],
    called: Callable[[Record, str], list[Item]],
) -> Iterator[Step | None]:
    """Yield the items of a session's parts. The last step is None if the host is still writing the next part.

    `said` reads a text part with its message, and `called` a tool call's part. Both are given the part's time.
    """
    reading.directory = text_of(db.one("session", "id", session.id).get("directory"))
    start, select = reading.cursor, db.pick("part", "message_id time_created data")
    for row in db.stream("part", select, session.id, start) if db.columns("part") else ():
        part, at, items = record_of(row["data"]), stamp(row["time_created"], 1000), []
        if part is None:
            reading.skipped += 1
        elif _is_unfinished(part) and start >= 0 and time.time() - seconds(row["time_created"], 1000) < ABANDONED:
            yield None  # the host rewrites this row in place, so the cursor must wait for it
            return
        elif part.get("type") == "tool":
            items = called(part, at)
        elif part.get("type") == "text":
            items = said(part, record_of(db.one("message", "id", row["message_id"]).get("data")), session, at)
        yield row["after"], items


def _is_unfinished(part: Record) -> bool:
    """Return whether the host is still writing a part."""
    streaming = field(part, "time", "start") and not field(part, "time", "end") and part.get("type") == "text"
    return bool(streaming) or field(part, "state", "status") in ("pending", "running")
