"""zmem outside the checkout: the private environment, a wheel, a git URL."""

import json
import socket
import subprocess
import sys

import pytest

from support.parts import model_folder

pytestmark = pytest.mark.real

LESSON = "Regenerate the API client with make client after editing openapi.yaml"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_sets_up_and_its_hooks_run(machine, claude, repository, pip_settings, source):
    venv, requirement = machine.home / "venv", f"git+{repository.as_uri()}"
    machine.execute([sys.executable, "-m", "venv", "--without-pip", venv])
    if source == "wheel":  # `build` makes it from the source distribution, which is thereby checked too
        machine.execute(
            [sys.executable, "-m", "build", "--outdir", machine.home / "dist", repository], env=pip_settings
        )
        [requirement] = (machine.home / "dist").glob("*.whl")
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin" / "python"]
    machine.execute([*pip, "install", "--no-compile", requirement], env=pip_settings)
    machine.env["PATH"] = f"{venv / 'bin'}:{machine.env['PATH']}"

    said = machine.execute(claude.network.inside("zmem", "setup", "--keywords-only", "--yes")).stdout
    machine.execute(["zmem", "add", LESSON, "--signal", "test"])

    assert "the hooks work" in said
    assert f"the command is {venv / 'bin' / 'zmem'}" in said
    seen = claude.turn("hello").seen
    assert LESSON in seen and "zmem:memory" in seen
    claude.run("plugin", "validate", machine.data / "plugin", "--strict")
    machine.execute(claude.network.inside("zmem", "uninstall"))
    assert LESSON in machine.execute(["python", "-m", "zmem", "list"]).stdout


def test_setup_offline_then_online_then_a_moved_store_then_uninstall(machine, clone, network, pip_settings):

    bare = machine.home / "bare"  # the machine's own Python may have the packages, and would then be used as it is
    machine.execute([sys.executable, "-m", "venv", "--without-pip", bare])
    setup = [bare / "bin" / "python", clone / "store.py", "setup", "--model-from", model_folder()]

    def offline():
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            env = {"PIP_CONFIG_FILE": "/dev/null", "PIP_INDEX_URL": f"http://127.0.0.1:{deaf.getsockname()[1]}"}
            return machine.execute(network.inside(*setup), env=env)

    def stats():
        return json.loads(machine.execute(["zmem", "stats", "--json"]).stdout)

    said = offline().stdout
    assert "keywords only: installing the packages for the server failed (pip cannot reach its package index)" in said
    assert "the hooks work" in said
    machine.execute(["zmem", "add", LESSON, "--signal", "test"])

    done = machine.execute(setup, env=pip_settings)
    assert "recall is by keywords and meaning\n" in done.stdout
    assert "installing the packages for the model (2 of 4)" in done.stderr
    assert stats()["embeddings"]

    again = offline()
    assert "recall is by keywords and meaning\n" in again.stdout
    assert "installing" not in again.stderr

    machine.execute(["zmem", "config", "data", "~/moved"])
    assert stats()["embeddings"]

    machine.execute(["zmem", "uninstall"])
    left = subprocess.check_output(["du", "-sk", machine.data]).split()[0]
    assert int(left) < 1000
    assert machine.contents(env={"ZMEM_DATA": str(machine.data)}) == [LESSON]
