"""The keyword index, on full-text search. A token is a partition and a term, as in the SQLite index."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from zmem.model.terms import bare
from zmem.storage.index import MANY_PARTITIONS, Index, Partition

MOST_COUNTED = 10_000  # a term that more memories have says next to nothing
MOST_TOKENS = 12_000  # of one memory; a tsvector holds 1 MB


def _any_of(term: str, partitions: Sequence[Partition], ending: str = "") -> str:
    """Return the tsquery for a term in any of these partitions."""
    quoted = term.replace("\\", "\\\\").replace("'", "''")
    return " | ".join(f"'{partition.n}_{quoted}'{ending}" for partition in partitions)


class PostgresIndex(Index):
    def add_all(self, namespace: str, live: bool, rows: Sequence[tuple[int, str]]) -> int:
        partition = self._count_in_partition(namespace, live, len(rows))
        for n, terms in rows:
            tokens = [f"{partition}_{term}" for term in dict.fromkeys(map(bare, terms.split()))][:MOST_TOKENS]
            self._db.execute("INSERT INTO term VALUES (?, array_to_tsvector(?::text[]))", (n, tokens))
        return partition

    def remove(self, n: int, namespace: str, live: bool, terms: str) -> None:
        self._count_in_partition(namespace, live, -1)
        self._db.execute("DELETE FROM term WHERE n = ?", (n,))

    def clear(self) -> None:
        self._db.execute("DELETE FROM term; UPDATE shelf SET size = 0")

    def compact(self) -> None:
        self._db.execute("DELETE FROM shelf WHERE size = 0")

    def counts(self, terms: Iterable[str], partitions: Sequence[Partition]) -> Counter[str]:
        asked = list(terms) if partitions else []
        query = (
            "SELECT (SELECT count(*) FROM (SELECT FROM term WHERE tokens @@ wanted::tsquery LIMIT ?) AS few) "
            "FROM unnest(?::text[]) WITH ORDINALITY AS asked (wanted, place) ORDER BY place"
        )
        rows = self._db.execute(query, (MOST_COUNTED, [_any_of(term, partitions) for term in asked]))
        return Counter({term: count for term, (count,) in zip(asked, rows) if count})

    def completions(self, prefix: str, partitions: Sequence[Partition], most: int) -> list[str]:
        if not 0 < len(partitions) <= MANY_PARTITIONS:
            return []
        few = "SELECT tokens FROM term WHERE tokens @@ ?::tsquery LIMIT 50"
        query = f"SELECT unnest(tsvector_to_array(tokens)) FROM ({few}) AS few"
        found = (token.partition("_")[2] for (token,) in self._db.execute(query, (_any_of(prefix, partitions, ":*"),)))
        return [term for term, _ in Counter(term for term in found if term.startswith(prefix)).most_common(most)]

    def postings(self, term: str, partitions: Sequence[Partition], most: int) -> list[int]:
        # `+ 0` keeps the planner from walking the whole primary key in search of the newest.
        query = "SELECT ARRAY(SELECT n FROM term WHERE tokens @@ ?::tsquery ORDER BY n + 0 DESC LIMIT ?)"
        numbers: list[int] = self._db.execute(query, (_any_of(term, partitions), most)).fetchone()[0]
        return numbers
