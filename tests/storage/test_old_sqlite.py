import sqlite3

from zmem.model.memory import Filter


def test_terms_are_counted_one_by_one_before_sqlite_3_28(store, monkeypatch):
    """There, `term IN (...)` finds its first value at most."""
    store.add("Deploy with helm.")
    store.add("Deploy on Mondays.")
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 26, 0))
    statements = []
    with store.reading() as tables:
        partitions = tables.index.partitions(Filter())
        terms = tables.index.completions("depl", partitions, 1) + tables.index.completions("hel", partitions, 1)
        tables._db.set_trace_callback(statements.append)
        counts = tables.index.counts(terms, partitions)
    assert [counts[term] for term in terms] == [2, 1]
    assert len([each for each in statements if "FROM term_count" in each]) == 2
