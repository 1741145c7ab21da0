import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from support.claude import Claude
from support.codex import Codex
from support.machine import Machine
from support.network import Network
from support.parts import ROOT
from support.scripted_model import ScriptedModel


@pytest.fixture
def network():
    with closing(Network()) as network:
        yield network


@pytest.fixture
def model(network, tmp_path):
    with closing(ScriptedModel(network, tmp_path / "model")) as model:
        yield model


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """A git repository of the working tree as it is now, committed or not."""
    maker = Machine(tmp_path_factory.mktemp("source") / "home")
    path = maker.repo("zmem.git")
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, encoding="utf-8").split("\0"):
        if (ROOT / name).is_file():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, path / name)
    maker.git("add", ".", cwd=path)
    maker.git("commit", "-qm", "Copy the working tree", cwd=path)
    return path


@pytest.fixture
def machine(new_machine):
    """As a user has it: no zmem setting, a `python3` with no packages, and a space and accents in the home's name."""
    if os.name == "nt":
        pytest.skip("the machine's PATH is made of symbolic links")
    machine = new_machine("Zoë Müller")
    programs = machine.home / "programs"
    programs.mkdir()
    (programs / "python3").symlink_to(Path(sys.executable).resolve())
    for name in ("node", "git", "sh", "bash", "env", "cat", "grep", "sed", "head", "cut", "uname", "dirname", "rm"):
        if found := shutil.which(name):
            (programs / name).symlink_to(found)
    machine.env["PATH"] = f"{machine.home / '.local/bin'}:{programs}"
    del machine.env["ZMEM_DAEMON"], machine.env["ZMEM_PYTHON"]
    return machine


@pytest.fixture
def clone(machine, repository):
    path = machine.home / "código fuente"
    machine.git("clone", "-q", repository, path)
    return path


@pytest.fixture
def claude(machine, network, model):
    return Claude(machine, network, model)


@pytest.fixture
def codex(machine, network, model):
    return Codex(machine, network, model)


@pytest.fixture
def pip_settings():
    """How this machine reaches its package index."""
    prefixes = ("PIP_", "SSL_CERT_", "REQUESTS_CA_", "CURL_CA_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
    return {name: value for name, value in os.environ.items() if name.upper().startswith(prefixes)}
