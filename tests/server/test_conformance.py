"""Other people's checks: the MCP conformance suite, and requests generated from the OpenAPI document."""

import socket
import sys
import threading

import pytest
import uvicorn

from support.machine import wait_for
from support.parts import conda_program, npm_program
from support.server import Server
from zmem.model.access import Grant
from zmem.server import app

pytestmark = pytest.mark.real
SCENARIOS = ("server-initialize", "ping", "tools-list", "resources-list", "prompts-list", "dns-rebinding-protection")


def test_the_conformance_scenarios_pass(machine, store):
    suite = [conda_program("node22", "node"), npm_program("conformance").resolve(), "server"]
    anyone = app.build(store, lambda _: Grant("suite"))  # the suite cannot send a token
    server = uvicorn.Server(uvicorn.Config(anyone, log_level="warning", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            wait_for(lambda: server.started)
            for scenario in SCENARIOS:
                assert " 0 failed" in machine.execute([*suite, "--url", url, "--scenario", scenario]).stdout
        finally:
            server.should_exit = True
            thread.join()


def test_generated_requests_cause_no_server_error(machine):
    with Server(machine) as server:
        token = server.token_for("generated", admin=True)
        done = machine.execute(
            [
                sys.executable,
                "-c",
                "from schemathesis.cli import schemathesis; schemathesis()",
                "run",
                f"{server.url}/openapi.json",
                "--header",
                f"Authorization: Bearer {token}",
                "--checks",
                "not_a_server_error",
                "--phases",
                "coverage,fuzzing",
                "--max-examples",
                "10",
                "--seed",
                "1",
            ],
            env={"PYTHONUTF8": "1"},
        )
    assert "Tested: " in done.stdout
