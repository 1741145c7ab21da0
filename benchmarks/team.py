"""PostgreSQL: what is injected, and recall as the table grows."""

import random
import uuid
from contextlib import closing

import numpy as np
import psycopg
from cases import judge, read_set
from harness import percentiles, row, say, scratch, seconds, synthetic, table
from quality import answers
from serving import QUERIES

from support.parts import CACHE
from support.postgres import Postgres
from support.server import Server
from zmem.model.memory import Memory
from zmem.search.embedders.minilm import MiniLM
from zmem.storage.memories import COLUMNS
from zmem.storage.postgres.database import PostgresDatabase
from zmem.storage.postgres.migrations import GIN, HNSW
from zmem.storage.postgres.vectors import signs_of

NAMESPACES, TEXTS = 1000, 10_000
SETTINGS = (
    "shared_buffers=2GB",
    "maintenance_work_mem=3GB",
    "max_wal_size=4GB",
    "wal_level=minimal",
    "max_wal_senders=0",
)


def fill(url, size):
    """Fill a database with `size` memories, whose vectors are random.

    Some texts go in through zmem, and are then copied in SQL. The indexes are built last.
    """
    with closing(PostgresDatabase(url)) as database, database.write(0) as tables:
        for each in synthetic(TEXTS):
            fields = {
                "content": each["content"],
                "cues": tuple(each.get("cues", ())),
                "signal": "user",
                "confidence": 0.6,
            }
            tables.memories.put(Memory(str(uuid.uuid4()), "project:0", "fact", **fields))
    copied = COLUMNS.removesuffix(", n").removeprefix("id, namespace, ") + ", content_key, terms"
    with psycopg.connect(url, options="-c search_path=zmem,public") as db:
        db.execute(f"""
            CREATE TEMP TABLE source AS SELECT memory.*, tokens FROM memory JOIN term USING (n);
            CREATE INDEX ON source (n);
            TRUNCATE memory, term, vector, shelf; DROP INDEX term_by_token, vector_by_signs;
            CREATE TEMP TABLE plan AS SELECT i AS place, (i - 1) / {size // NAMESPACES} + 1 AS shelf,
                (i - 1) % {TEXTS} + 1 AS n FROM generate_series(1, {size}) AS i;
            INSERT INTO shelf SELECT shelf, 'project:' || shelf, 1, count(*) FROM plan GROUP BY shelf;
            INSERT INTO memory (n, id, namespace, {copied})
                SELECT place, gen_random_uuid(), 'project:' || shelf, {copied}
                FROM plan JOIN source USING (n) ORDER BY place;
            INSERT INTO term SELECT place, array_to_tsvector(string_to_array(shelf ||
                substr(replace(array_to_string(tsvector_to_array(tokens), ' '), ' 1_', ' ' || shelf || '_'), 2), ' '))
                FROM plan JOIN source USING (n) ORDER BY place""")
        rng = np.random.default_rng(1)
        with db.cursor().copy("COPY vector FROM STDIN") as copy:
            for n in range(size):
                whole = rng.integers(-127, 128, 384, np.int8).tobytes()
                copy.write_row((n + 1, n // (size // NAMESPACES) + 1, MiniLM.name, signs_of(whole), whole, b""))
        db.execute(f"{GIN}; {HNSW}")
        for pair in {"last_consolidation": "2999-01-01", "last_consolidation_count": size, "filled": 1}.items():
            db.execute("INSERT INTO meta VALUES (%s, %s)", pair)
    with psycopg.connect(url, autocommit=True) as db:
        db.execute("VACUUM ANALYZE")


def filled(postgres, size):
    """Return the URL of a database of this size. It is kept between runs: a million rows take a quarter of an hour."""
    try:
        with psycopg.connect(postgres.url(f"rows{size}")) as db:
            if db.execute("SELECT FROM zmem.meta WHERE key = 'filled'").rowcount:
                return postgres.url(f"rows{size}")
    except psycopg.Error:
        pass
    say(f"filling a database with {size:,} memories")
    with psycopg.connect(postgres.url("postgres"), autocommit=True) as db:
        db.execute(f"DROP DATABASE IF EXISTS rows{size}")
    fill(postgres.new_database(f"rows{size}"), size)
    return postgres.url(f"rows{size}")


def postgres():
    rng = random.Random(1)
    with closing(Postgres(CACHE / "benchmarks" / "postgres", *SETTINGS)) as server:
        table("Coding set on PostgreSQL, through the hook", "hit", "precision", "quiet")
        row("cues, embeddings", *judge(answers(*read_set("coding"), env={"ZMEM_DATABASE": server.new_database()})))
        table("REST recall in one of 1,000 namespaces", "p50, ms", "p95, ms")
        for size in (100_000, 1_000_000):
            with scratch() as machine, closing(Server(machine, "--database", filled(server, size))) as zmem:
                bodies = [{"query": rng.choice(QUERIES), "namespace": f"project:{n}"} for n in range(1, NAMESPACES + 1)]
                rng.shuffle(bodies)
                call = zmem.client()._call
                times = [seconds(call, "POST", "recall", body) for body in bodies[:550]][50:]
                assert call("POST", "recall", bodies[0])["count"]
                row(f"{size:,} memories", *(round(each * 1000, 1) for each in percentiles(times)))
