"""The server's tokens. Only their hashes are kept; a token is random enough to need no slow hash."""

from __future__ import annotations

import json
import sqlite3
from typing import Any, NamedTuple

from zmem.model.access import Grant


class Token(NamedTuple):
    grant: Grant
    hash: str
    created_at: str
    revoked_at: str | None = None


def _token(row: Any) -> Token:
    name, read_only, admin, namespaces, *rest = row
    return Token(Grant(name, bool(read_only), bool(admin), tuple(json.loads(namespaces))), *rest)


class Tokens:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def all(self) -> list[Token]:
        return [_token(row) for row in self._db.execute("SELECT * FROM token ORDER BY created_at, name")]

    def grant_of(self, hash: str) -> Grant | None:
        """Return the grant of the token with this hash, or None if it is unknown or revoked."""
        row = self._db.execute("SELECT * FROM token WHERE hash = ? AND revoked_at IS NULL", (hash,)).fetchone()
        return _token(row).grant if row else None

    def put(self, token: Token) -> None:
        """Add a token. Of one that is there, only the time of its revocation changes."""
        name, read_only, admin, namespaces = token.grant
        self._db.execute(
            "INSERT INTO token VALUES (?, ?, ?, ?, ?, ?, ?) "
            "ON CONFLICT (hash) DO UPDATE SET revoked_at = excluded.revoked_at",
            (name, int(read_only), int(admin), json.dumps(namespaces), *token[1:]),
        )
