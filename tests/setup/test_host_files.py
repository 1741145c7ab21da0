"""What the hosts load, and what zmem reads of their settings."""

import asyncio
import json
import os
import shutil
import sys

import pytest

from support.parts import ROOT
from support.server import call
from zmem.hosts.catalog import host_named
from zmem.setup.staging import stage
from zmem.system.config import Config

CODEX, HERMES, ZCODE = ".codex/config.toml", ".hermes/config.yaml", ".zcode/cli/config.json"


@pytest.mark.parametrize(
    ("file", "text", "on"),
    [
        (CODEX, "", False),
        (CODEX, "[features]  # mine\r\nhooks = true\r\nmemories = true\r\n", True),
        (CODEX, "features.memories = true", True),
        (CODEX, "features = { hooks = true, memories = true }", True),
        (CODEX, "[features]\n# memories = true\n[other]\nmemories = true", False),
        (HERMES, "memory:\n  provider: zmem\n", True),
        (HERMES, "memory:\n  memory_enabled: false\nother:\n  user_profile_enabled: false\n", True),
        (HERMES, "memory:\n  memory_enabled: false\n\n  # mine\n  user_profile_enabled: no\n", False),
    ],
)
def test_a_hosts_own_memory_is_noticed(machine, file, text, on):
    path = machine.home / file
    path.parent.mkdir(parents=True)
    path.write_bytes(text.encode())
    config = Config(machine.env | {"HERMES_HOME": str(path.parent)})

    loaded = host_named(file[1:].split("/")[0]).loaded_files(config, machine.cwd)
    assert any(each.parent == path.parent / "memories" for each in loaded) == on


@pytest.mark.skipif(os.name == "nt", reason="it deletes the folder of a running program")
def test_codexs_server_writes_nothing_in_the_plugin_and_outlives_its_folder(machine):
    from mcp import Client, StdioServerParameters

    plugin = machine.home / "plugins" / "1.0.0"
    shutil.copytree(stage(Config(machine.env | {"PATH": ""})), plugin)
    files = set(plugin.rglob("*"))
    entry = json.loads((plugin / "codex.mcp.json").read_text())["mcpServers"]["zmem"]
    assert entry["command"] == sys.executable  # there was no python3 on the PATH
    server = StdioServerParameters(command=entry["command"], args=entry["args"], cwd=plugin, env=machine.env)

    async def session():
        async with Client(server) as client:
            assert set(plugin.rglob("*")) == files
            shutil.rmtree(plugin)
            await call(client, "add", content="Deploy with make ship", signal="user", directory=str(machine.cwd))
            return await call(client, "recall", query="deploy")

    assert asyncio.run(session())["count"] == 1
    assert machine.contents() == ["Deploy with make ship"]


def test_codex_passes_its_server_the_variables_that_locate_the_store():
    passed = json.loads((ROOT / "codex.mcp.json").read_text())["mcpServers"]["zmem"]["env_vars"]

    assert {"ZMEM_DATA", "ZMEM_STORE", "ZMEM_PYTHON", "ZMEM_URL", "ZMEM_TOKEN"} <= set(passed)
