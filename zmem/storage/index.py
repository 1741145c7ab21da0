"""The keyword index.

Memories are kept in partitions, the rows of the table `shelf`: one for a namespace's live memories, one for its
history. A token is a term plus its partition, so a search reads only the postings of its own project, and counts terms
within that project alone.
"""

from __future__ import annotations

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from zmem.model.access import Grant
from zmem.model.memory import Filter
from zmem.model.terms import bare
from zmem.storage.scoping import reach

MANY_PARTITIONS = 6  # beyond this, one range scan of a term beats a look-up for each partition


class Partition(NamedTuple):
    """The live memories of one namespace, or its superseded ones."""

    n: int
    namespace: str
    live: bool
    size: int


def _tokens(terms: str, partition: int) -> str:
    return " ".join(f"{term}_{partition}" for term in dict.fromkeys(map(bare, terms.split())))


class Index:
    def __init__(self, db: sqlite3.Connection, grant: Grant | None) -> None:
        self._db, self._grant = db, grant

    def partitions(self, where: Filter) -> list[Partition]:
        """Return the partitions that have memories, and that the filter and the grant cover."""
        reached, values = reach(self._grant)
        query, names = f"SELECT n, namespace, live, size FROM shelf WHERE size > 0 AND {reached}", where.namespaces
        if names is not None:
            query += f" AND namespace IN ({','.join('?' * len(names)) or 'NULL'})"
        partitions = map(Partition._make, self._db.execute(query, [*values, *(names or ())]))
        return [partition for partition in partitions if partition.live or where.superseded or where.as_of]

    def _count_in_partition(self, namespace: str, live: bool, change: int) -> int:
        """Add `change` to a partition's size, creating it if need be, and return its number."""
        find = "SELECT n FROM shelf WHERE namespace = ? AND live = ?", (namespace, live)
        found = self._db.execute(*find).fetchone()
        if not found:
            self._db.execute("INSERT INTO shelf (namespace, live, size) VALUES (?, ?, 0)", (namespace, live))
            found = self._db.execute(*find).fetchone()
        partition: int = found[0]
        self._db.execute("UPDATE shelf SET size = size + ? WHERE n = ?", (change, partition))
        return partition

    def add(self, n: int, namespace: str, live: bool, terms: str) -> int:
        """Index one row's terms, and return the number of its partition."""
        return self.add_all(namespace, live, [(n, terms)])

    def add_all(self, namespace: str, live: bool, rows: Sequence[tuple[int, str]]) -> int:
        """Index rows of (number, terms), and return the number of their partition."""
        partition = self._count_in_partition(namespace, live, len(rows))
        self._db.executemany(
            "INSERT INTO term (rowid, tokens) VALUES (?, ?)", [(n, _tokens(t, partition)) for n, t in rows]
        )
        return partition

    def remove(self, n: int, namespace: str, live: bool, terms: str) -> None:
        """Take a row out of the index. The arguments must be those that it was added with."""
        tokens = _tokens(terms, self._count_in_partition(namespace, live, -1))
        self._db.execute("INSERT INTO term (term, rowid, tokens) VALUES ('delete', ?, ?)", (n, tokens))

    def clear(self) -> None:
        self._db.execute("INSERT INTO term (term) VALUES ('delete-all')")
        self._db.execute("UPDATE shelf SET size = 0")

    def compact(self) -> None:
        """Merge the index into one piece, which also drops every trace of removed terms."""
        self._db.execute("INSERT INTO term (term) VALUES ('optimize')")
        self._db.execute("DELETE FROM shelf WHERE size = 0")

    def counts(self, terms: Iterable[str], partitions: Sequence[Partition]) -> Counter[str]:
        """Return how many memories in these partitions have each term."""
        counts: Counter[str] = Counter()
        if len(partitions) > MANY_PARTITIONS:
            for term in terms:
                counts.update(self._starting(f"{term}_", partitions))
            return counts
        tokens = [f"{term}_{partition.n}" for term in terms for partition in partitions]
        # Before 3.28, `IN` on an fts5vocab table finds its first value at most.
        step = 500 if sqlite3.sqlite_version_info >= (3, 28) else 1
        for start in range(0, len(tokens), step):
            batch = tokens[start : start + step]
            query = f"SELECT term, doc FROM term_count WHERE term IN ({','.join('?' * len(batch))})"
            for token, count in self._db.execute(query, batch):
                counts[token.rpartition("_")[0]] += count
        return counts

    def completions(self, prefix: str, partitions: Sequence[Partition], most: int) -> list[str]:
        """Return the most common terms that start with a prefix."""
        return [term for term, _ in self._starting(prefix, partitions).most_common(most)]

    def _starting(self, prefix: str, partitions: Sequence[Partition]) -> Counter[str]:
        """Return how many memories in these partitions have each term that starts with a prefix."""
        wanted = {str(partition.n) for partition in partitions}
        counts: Counter[str] = Counter()
        query = "SELECT term, doc FROM term_count WHERE term >= ? AND term < ?"
        for token, count in self._db.execute(query, (prefix, prefix + "\U0010ffff")):
            term, _, partition = token.rpartition("_")
            if partition in wanted:
                counts[term] += count
        return counts

    def postings(self, term: str, partitions: Sequence[Partition], most: int) -> list[int]:
        """Return the numbers of the newest memories that have a term. With many partitions, some may be in others."""
        many = len(partitions) > MANY_PARTITIONS
        match = f'"{term}_"*' if many else " OR ".join(f'"{term}_{partition.n}"' for partition in partitions)
        query = "SELECT group_concat(rowid) FROM (SELECT rowid FROM term(?) ORDER BY rowid DESC LIMIT ?)"
        numbers: list[int] = json.loads(f"[{self._db.execute(query, (match, most)).fetchone()[0] or ''}]")
        return numbers
