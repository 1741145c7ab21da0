import pytest

from support.machine import Machine
from support.server import Server


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """One server for many tests, each of which keeps to namespaces and tokens of its own."""
    machine = Machine(tmp_path_factory.mktemp("site") / "home")
    with Server(machine, "--tools", "admin", "--allow-host", "memory.example") as server:
        yield server
    machine.close()
