"""The provider's own promises, against a real store and a real server. tests/real has it inside Hermes."""

import importlib.util
import json
import shutil
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from support.machine import SHOP
from support.parts import ROOT, need
from zmem.model import clock

pytestmark = pytest.mark.slow

PNPM = "Install dependencies with pnpm, never npm"
ASK = "install dependencies with pnpm or npm?"
CORRECTION = "No, don't use npm here, always use pnpm instead"


@pytest.fixture
def start(monkeypatch):
    """Opens a session on a machine, with the provider loaded from a folder."""

    def start(machine, session="one", *, folder=ROOT / "hermes-plugin", cwd=None, env=None, **details):
        for name, value in (machine.env | (env or {})).items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(cwd or machine.cwd)
        for name in [name for name in sys.modules if name.startswith("zmem_in_hermes")]:
            del sys.modules[name]
        spec = importlib.util.spec_from_file_location("zmem_in_hermes", folder / "__init__.py")
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        found = []
        module.register(SimpleNamespace(register_memory_provider=found.append))
        found[0].initialize(session, **details)
        return found[0]

    return start


def use(provider, tool, **arguments):
    return json.loads(provider.handle_tool_call(f"zmem_{tool}", arguments))


def found(provider, query, **arguments):
    return [row["content"] for row in use(provider, "search", query=query, **arguments)["results"]]


@pytest.fixture(params=["local", "remote"])
def session(request, start, machine, store, new_machine):
    """Opens sessions that keep their memories in `store`, from its machine or from another."""
    with store.writing():
        store.state.set_note("upkeep", clock.now())
    if request.param == "local":
        yield lambda *args, **details: start(machine, *args, **details)
        return
    need(importlib.util.find_spec("fastapi"), "the server's packages")
    from support.server import Server

    with Server(machine) as server:
        far = new_machine("far")
        far.env |= {"ZMEM_URL": server.url, "ZMEM_TOKEN": server.token}
        yield lambda *args, **details: start(far, *args, **details)
        assert not far.data.exists()


def test_the_owner_saves_recalls_replaces_and_retires_in_the_namespace_of_the_cli(session, store, machine):
    owner = session()
    added = use(owner, "add", type="lesson", content=PNPM, signal="user", cues="add a package", tags=["js", "ci"])
    assert (added["result"], "raw" in added, store.get(added["id"]).namespace) == ("stored", True, SHOP)
    later = session("two")
    assert PNPM in later.prefetch(ASK)
    assert later.prefetch(ASK) == ""
    row = use(owner, "search", query="pnpm", limit="900")["results"][0]
    assert row.keys() >= {"id", "type", "content", "confidence", "tags", "source_ref"}
    assert row["source_ref"] == "session:one"
    owner.prefetch("how do we install dependencies with bun?")
    newer = use(owner, "add", content="Install dependencies with bun", replaces=added["id"])["id"]
    owner.prefetch(f"what was {newer[:8]} for?")  # an agent may retire what the user has named
    assert use(owner, "supersede", id=newer) == {"result": "superseded", "id": newer}
    assert store.list() == []

    owner.prefetch("[IMPORTANT: Background process 1 ended] No, don't use make, always use just instead")
    owner.prefetch(CORRECTION)
    assert [item["message"] for item in store.candidates((SHOP,))] == [CORRECTION]

    plain = machine.home / "plain"
    at_home = session(cwd=machine.home, env={"HOME": str(machine.home), "USERPROFILE": str(machine.home)})
    for place in ({}, {"namespace": "*"}):
        assert "no project is known" in use(at_home, "add", content="Answer briefly", **place)["error"]
    outside = use(at_home, "add", content="Answer briefly", namespace="user:global")["id"]
    plain.mkdir()
    loose = use(session(cwd=plain), "add", content="Drafts go in drafts/")["id"]
    assert store.get(loose).namespace in machine.store(plain).namespace_aliases()
    named = use(session(env={"ZMEM_NAMESPACE": "team:ops"}), "add", content="Page the rota first")["id"]
    assert [store.get(each).namespace for each in (outside, named)] == ["user:global", "team:ops"]


def hook(event, **details):
    return sys.modules["zmem_in_hermes.hooks"].HOOKS[event](**details)


def test_the_index_triggers_and_guards_reach_the_owner_and_no_guest(session, store, machine):
    owner = session()
    for rule in ("Push to a branch. Main is deployed at once", "The client is generated"):
        owner.prefetch(rule)  # an agent's guard waits for review unless the user has typed it
    fields = {"headline": "Push to a branch", "commands": "git push", "guard": "true", "valid_until": "2999-01-01"}
    pushing = use(owner, "add", content="Main is deployed at once", signal="user", namespace="user:global", **fields)
    use(owner, "add", content="The client is generated", signal="user", files=["api/*.py"], guard=True)
    use(owner, "add", content="Sign every tag", signal="user", commands=["git tag"])
    push = {"tool_name": "terminal", "args": {"command": "git push"}}
    patch = {"tool_name": "patch", "args": {"patch": "*** Begin Patch\n*** Update File: api/client.py\n"}}
    short_id = pushing["id"][:8]

    assert f"{short_id} Push to a branch" in owner.system_prompt_block()
    assert use(owner, "get", id=short_id)["valid_until"].startswith("2999-01-0")
    for call, rule in ((push, "Main is deployed at once"), (patch, "The client is generated")):
        assert rule in hook("pre_tool_call", session_id="one", **call)["message"]
        assert hook("pre_tool_call", session_id="one", **call) is None
    tagged = {"tool_name": "terminal", "args": {"command": "git tag v1"}, "result": '{"exit_code": 0}'}
    later = session("two")  # the session that saved a rule is not reminded of it
    assert "Sign every tag" in hook("transform_tool_result", session_id=later.place.session, **tagged)

    ann = session("ann", platform="telegram", user_id="1")
    assert hook("pre_tool_call", session_id="ann", **push) is None
    assert use(ann, "get", id=short_id).keys() == {"error"}
    own = use(ann, "add", content="Ann pushes on Fridays", signal="user", commands=["git push"], guard=True)["id"]
    assert use(ann, "get", id=own[:8])["content"] == "Ann pushes on Fridays"
    assert "on Fridays" in hook("pre_tool_call", session_id="ann", **push)["message"]


def test_a_gateway_user_reaches_only_their_own_memories(session, store, machine):
    (machine.data / "core.md").write_text("The owner's rule")
    owners = store.add(PNPM, signal="user", namespace="user:global").id
    ann = session("ann", platform="telegram", user_id="global", env={"ZMEM_NAMESPACE": "user:global"})
    tea = use(ann, "add", content="Ann drinks green tea", signal="user", namespace="user:global")["id"]
    assert store.get(tea).namespace == "user:telegram:global"
    assert "green tea" in ann.prefetch("what green tea does Ann drink?")
    opening = ann.system_prompt_block()
    assert "<zmem-index>" in opening
    assert "green tea" in opening and "owner's rule" not in opening and "pnpm" not in opening

    other = session("other", platform="discord", user_id="global")
    assert other.prefetch(ASK) == ""
    assert found(other, "pnpm green tea", namespace="*") == []
    for result in (use(other, "supersede", id=tea), use(other, "add", content="Use yarn", replaces=owners)):
        assert result.keys() == {"error"}
    assert "never npm" not in str(use(other, "add", content="Install dependencies with npm, never pnpm", signal="user"))
    assert use(other, "add", content=PNPM, signal="user")["id"] != owners
    assert not store.get(tea).superseded_at and not store.get(owners).superseded_at
    correction = "No, don't use make here, always use just instead"
    other.prefetch(correction)
    assert correction in [item["message"] for item in store.candidates(("user:discord:global",))]
    assert found(session("nameless", platform="api_server"), "pnpm") == []


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("search", {}, "query is required"),
        ("search", {"query": "x", "limit": "many"}, "limit must be a whole number"),
        ("add", {"content": {"a": 1}}, "content must be text"),
        ("add", {"content": "x", "signal": "sure"}, "signal must be one of"),
        ("purge", {}, "there is no tool"),
    ],
)
def test_bad_arguments_get_one_clear_error(start, machine, tool, arguments, message):
    assert use(start(machine), tool, **arguments)["error"].startswith(message)


def test_a_copy_finds_zmem_by_its_variable_or_in_the_data_directory(start, machine, tmp_path):
    copy = shutil.copytree(ROOT / "hermes-plugin", tmp_path / "plugins" / "zmem")
    provider = start(machine, folder=copy, env={"PATH": ""})
    assert not provider.is_available()
    assert provider.prefetch(ASK) == ""
    assert "not installed" in use(provider, "search", query="pnpm")["error"]
    shutil.copytree(ROOT / "zmem", machine.data / "plugin" / "zmem")
    shutil.copy(ROOT / "store.py", machine.data / "plugin")
    assert use(provider, "add", content=PNPM)["result"] == "stored"
    shutil.rmtree(machine.data / "plugin")
    assert found(start(machine, folder=copy, env={"ZMEM_HOME": str(ROOT)}), "pnpm") == [PNPM]


def test_a_server_that_hangs_costs_one_wait_and_no_words(start, machine):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        provider = start(machine, env={"ZMEM_URL": f"http://127.0.0.1:{mute.getsockname()[1]}", "ZMEM_TOKEN": "x"})
        assert provider.system_prompt_block() == provider.prefetch(ASK) == ""
        assert hook("pre_tool_call", session_id="one", tool_name="terminal", args={"command": "git push"}) is None
        mute.setblocking(False)
        mute.accept()[0].close()
        with pytest.raises(BlockingIOError):
            mute.accept()
    assert "not available" in use(provider, "search", query="pnpm")["error"]


def test_nothing_goes_to_the_server_from_a_project_that_is_off(start, machine):
    machine.run("off")
    with socket.create_server(("127.0.0.1", 0)) as mute:
        provider = start(machine, env={"ZMEM_URL": f"http://127.0.0.1:{mute.getsockname()[1]}", "ZMEM_TOKEN": "x"})
        assert provider.prefetch(CORRECTION) == ""
        assert "switched off" in use(provider, "add", content=PNPM)["error"]
        mute.setblocking(False)
        with pytest.raises(BlockingIOError):
            mute.accept()


def test_a_fork_that_git_distrusts_is_named_by_its_remote(start, machine):
    machine.git("remote", "rename", "origin", "upstream")
    provider = start(machine, env={"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"})
    assert provider.place.for_server() == "git@github.com:acme/shop.git"


def test_a_correction_that_the_server_did_not_get_is_named(start, machine):
    told = []
    with socket.create_server(("127.0.0.1", 0)) as mute:
        env = {"ZMEM_URL": f"http://127.0.0.1:{mute.getsockname()[1]}", "ZMEM_TOKEN": "x"}
        provider = start(machine, env=env, status_callback=told.append)
        assert provider.prefetch(ASK) == provider.prefetch(CORRECTION) == ""
    assert len(told) == 1 and "was not kept" in told[0]


def test_no_redirect_is_followed_and_no_git_password_is_sent(start, machine):
    asked = []

    class Redirecting(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(307)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    repository = machine.repo("private", "https://ann:" + "made-up" + "@example.com/acme/private.git")
    with HTTPServer(("127.0.0.1", 0), Redirecting) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        env = {"ZMEM_URL": f"http://127.0.0.1:{server.server_port}", "ZMEM_TOKEN": "x"}
        assert "redirects" in use(start(machine, cwd=repository, env=env), "search", query="pnpm")["error"]
        server.shutdown()
    assert [each["params"]["arguments"]["namespace"] for each in asked] == ["https://example.com/acme/private.git"]


def test_a_login_that_is_named_as_the_owners_reaches_the_project_and_no_other_does(start, machine, store):
    store.add(PNPM, signal="user")
    owners = {"ZMEM_OWNERS": "desktop:bo, tui:ana"}

    assert found(start(machine, env=owners, platform="tui", user_id="ana"), "pnpm") == [PNPM]
    assert found(start(machine, env=owners, platform="tui", user_id="bo"), "pnpm") == []
