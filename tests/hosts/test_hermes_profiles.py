"""Several profiles in one gateway, with Hermes' own record of which profile is served."""

import json

import pytest

from support.parts import CACHE, ROOT, need

pytestmark = pytest.mark.real

TWO_PROFILES = """
import importlib, json, sys
from agent import secret_scope
sys.path.insert(0, sys.argv[1])
provider = importlib.import_module("hermes-plugin.provider")
secret_scope.set_multiplex_active(True)
sessions = {}
for name, variables in json.load(sys.stdin).items():
    scope = secret_scope.set_secret_scope(variables)
    sessions[name] = provider.ZmemProvider()
    sessions[name].initialize(name)
    secret_scope.reset_secret_scope(scope)
for name, session in sessions.items():
    print(session.handle_tool_call("zmem_add", {"content": f"The queue of {name} is NATS", "signal": "user"}))
"""


def test_each_profile_keeps_to_its_own_store_and_namespace(machine):
    python = CACHE / "hermes/bin/python"
    need(python.exists(), "Hermes")
    first = {"ZMEM_DATA": str(machine.home / "first"), "ZMEM_NAMESPACE": "project:first"}
    second = {"ZMEM_DATA": str(machine.home / "second")}

    profiles = json.dumps({"first": first, "second": second})
    machine.execute([python, "-B", "-c", TWO_PROFILES, ROOT], stdin=profiles, env=first)

    assert machine.contents("list", "--namespace", "project:first", env=first) == ["The queue of first is NATS"]
    assert machine.contents(env=second) == ["The queue of second is NATS"]
