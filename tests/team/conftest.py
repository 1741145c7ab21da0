from contextlib import closing

import pytest

from support.postgres import Postgres


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with closing(Postgres(tmp_path_factory.mktemp("postgres"), "fsync=off")) as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.real)])
def backend(request, machine):
    """The machine, with its store on each backend in turn."""
    if request.param == "postgresql":
        machine.env["ZMEM_DATABASE"] = request.getfixturevalue("postgres").new_database()
    return machine
