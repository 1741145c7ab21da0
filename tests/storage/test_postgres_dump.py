"""The backup of a PostgreSQL store, as the manual gives it."""

import re
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.real


def test_the_documented_dump_restores_into_an_empty_database(machine, postgres):
    manual = (Path(__file__).parents[2] / "docs" / "server.md").read_text(encoding="utf-8")
    program, *options = re.search(r"`(pg_dump [^`]*)`", manual)[1].split()
    source, empty = postgres.new_database(), postgres.new_database()
    machine.with_model().add("Automobiles must be parked behind the building", env={"ZMEM_DATABASE": source})

    dump = subprocess.run([postgres.programs / program, *options, source], check=True, capture_output=True).stdout
    restoring = [postgres.programs / "psql", "-X", "-v", "ON_ERROR_STOP=1", empty]
    subprocess.run(restoring, input=dump, check=True, capture_output=True)

    assert machine.contents("recall", "where do I leave my car", env={"ZMEM_DATABASE": empty})
