"""The check for memories that hold a secret, as zmem 1.0 stored them, and as `manual` mode still does."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import closing
from typing import Any

from zmem.model.errors import ZmemError
from zmem.model.fields import FREE_TEXTS
from zmem.model.findings import LEFT_OUT, Finding, passed, skipped, warned
from zmem.model.redaction import secret_kinds
from zmem.setup.doctor import facts
from zmem.setup.doctor.case import Case

MOST_NAMED = 20
QUICK_SIZE = 2_000  # memories; a quick examination reads no more
_TEXTS = ("content", "supersede_reason", *FREE_TEXTS)


def check(case: Case) -> Finding:
    """Warn of the memories that hold a secret, with their ids and how to erase them."""
    in_database = bool(case.config.text("database"))
    if not (in_database or case.contents):
        return skipped("there is no readable store")
    size = sum(case.contents.sizes.values()) if case.contents else 0
    if not case.slow and (in_database or size > QUICK_SIZE):
        return LEFT_OUT
    try:
        ids = _in_database(case) if in_database else _in_file(case)
    except (ZmemError, OSError, ImportError):  # the checks before this one say why
        return skipped("the memories cannot be read")
    if not ids:
        return passed("no memory holds a secret that the scanner knows")
    named = ", ".join(each[:8] for each in ids[:MOST_NAMED])
    if len(ids) > MOST_NAMED:
        named += f" and {len(ids) - MOST_NAMED:,} more, which --json lists"
    holders = "1 memory holds a secret" if len(ids) == 1 else f"{len(ids):,} memories hold secrets"
    fix = (
        f"erase each from the store and its backups, as with `zmem purge {ids[0][:8]}`, and rotate the secret; "
        "to keep the lesson, `zmem add` it again without the secret"
    )
    return warned(f"{holders}: {named}", fix, memories=ids)


def _in_file(case: Case) -> list[str]:
    with facts.read_only(case.config.store) as db:
        return _holders(db.execute(_query("memory", [row[1] for row in db.execute("PRAGMA table_info(memory)")])))


def _in_database(case: Case) -> list[str]:
    from zmem.storage.postgres import migrations
    from zmem.storage.postgres.connections import Connections

    with closing(Connections(case.config.text("database"))) as connections, connections.borrow() as db:
        if not migrations.steps_done(db):
            return []
        columns = db.execute(
            "SELECT column_name FROM information_schema.columns WHERE table_schema = 'zmem' AND table_name = 'memory'"
        )
        return _holders(db.execute(_query("zmem.memory", [name for (name,) in columns])))


def _query(table: str, columns: list[str]) -> str:
    """Return the query for each memory's id and texts. A table of an older format lacks some of the columns."""
    texts = ", ".join(name for name in _TEXTS if name in columns)
    return f"SELECT id, {texts} FROM {table} ORDER BY ingestion_ts, id"


def _holders(rows: Iterable[Any]) -> list[str]:
    """Return the ids of the rows that have a secret in any of their texts."""
    return [id for id, *texts in rows if any(secret_kinds(text) for text in texts if text and isinstance(text, str))]
