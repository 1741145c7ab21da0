import os
from contextlib import closing

import pytest

from support.claude_payloads import Claude
from support.command_line import CommandLine
from support.machine import Machine
from support.postgres import Postgres
from support.server import Server
from zmem.hosts.catalog import NAMES
from zmem.model import clock


@pytest.fixture(autouse=True)
def away_from_the_real_home(monkeypatch, tmp_path):
    prefixes = ("ZMEM_", *(name.upper() for name in NAMES))
    for name in [name for name in os.environ if name.startswith(prefixes)]:
        monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))


@pytest.fixture
def new_machine(tmp_path):
    made = []

    def make(name):
        made.append(Machine(tmp_path / name))
        return made[-1]

    yield make
    for machine in made:
        machine.close()


@pytest.fixture
def machine(new_machine):
    return new_machine("home")


@pytest.fixture(params=["keywords", "daemon"])
def any_machine(request, machine):
    """Once by keywords alone, and once with the model in the daemon."""
    return machine.with_model().with_daemon() if request.param == "daemon" else machine


@pytest.fixture
def store(machine):
    return machine.store()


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


@pytest.fixture
def cli(machine):
    return CommandLine(machine)


@pytest.fixture
def claude(machine, store):
    """Upkeep has just run, so a session starts no background process."""
    with store.local().writing():
        store.state.set_note("upkeep", clock.now())
    return Claude(machine)


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """One server for many tests, each of which keeps to namespaces and tokens of its own."""
    machine = Machine(tmp_path_factory.mktemp("site") / "home")
    with Server(machine, "--tools", "admin", "--allow-host", "memory.example") as server:
        yield server
    machine.close()
