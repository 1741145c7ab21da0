"""A correction is kept, or the user is told that it was not."""

import json
import shutil

import pytest

from support.machine import SHOP
from support.parts import ROOT, need
from support.server import Server
from zmem.storage.queue import LIVE_CAPTURE, new_candidate
from zmem.store.corrections import capture
from zmem.system.daemon_client import MAX_INPUT
from zmem.system.files import locked

REQUEST, CORRECTION, ORDINARY = "remember: deploy with make ship", "no, use uv instead of pip", "add a login page"


def typed(count):
    return [new_candidate(SHOP, "auto", f"typed {n}", LIVE_CAPTURE) for n in range(count)]


def messages(store):
    return [item["message"] for item in store.queue.items()]


def test_a_busy_lock_drops_nothing_and_whoever_drops_later_tells(machine, store):
    store.queue.add(*typed(100))
    with locked(store.queue.folder / ".lock"):
        assert "systemMessage" not in machine.hook("recall", prompt=CORRECTION)
    store.dismiss(store.queue.items()[-2:-1])
    store.queue.add(new_candidate(SHOP, "auto", "one more", LIVE_CAPTURE))
    assert len(messages(store)) == 101 and messages(store)[0] == "typed 0"

    assert "dropped its oldest" in machine.hook("recall", prompt="no, use tabs")["systemMessage"]
    assert len(messages(store)) == 100


def test_a_server_keeps_a_request_and_tells_what_it_drops(machine, new_machine):
    host = new_machine("server")
    with Server(host) as server:
        machine.env |= {"ZMEM_URL": server.url, "ZMEM_TOKEN": server.token, "ZMEM_URL_DEADLINE": "20"}
        machine.prompt(REQUEST)
        host.store().queue.add(*typed(100))

        assert "dropped its oldest" in machine.hook("recall", prompt=CORRECTION)["systemMessage"]
        asked = {"prompt": "no, use tabs", "namespace": SHOP, "capture": True}
        assert "dropped its oldest" in server.http("POST", "/api/v1/context", json=asked).json()["notices"][0]
    assert messages(host.store())[:2] == [REQUEST, "typed 2"]


def test_the_user_is_told_when_a_request_is_cut(store):
    capture(store, "remember: " + "very " * 2_000, SHOP, session="", host="claude")
    assert "8,000 characters" in store.notices[0]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("comma", "config.json"), ("setting", "ctx_budget"), ("queue", "queue"), ("python", "no Python")],
)
def test_a_correction_that_is_not_kept_is_named_and_other_prompts_pass_in_silence(machine, fault, cause):
    machine.data.mkdir()
    if fault == "comma":
        (machine.data / "config.json").write_text('{"daemon": false,}')
    elif fault == "setting":
        (machine.data / "config.json").write_text('{"ctx_budget": "plenty"}')
    elif fault == "queue":
        (machine.data / "queue").write_text("a file in the folder's place")
    else:
        machine.env |= {"PATH": str(machine.home), "ZMEM_PYTHON": str(machine.home / "gone")}

    for prompt in (REQUEST, CORRECTION):
        told = machine.hook("recall", prompt=prompt)["systemMessage"]
        assert "was not kept" in told and cause in told.lower().replace("no python", "no Python")
    assert machine.hook("recall", prompt=ORDINARY) == {}
    assert machine.hook("after-tool", tool_name="Read") == {}


@pytest.mark.parametrize("launcher", [True, False])
def test_input_past_the_limit_is_refused_and_only_a_prompt_gets_a_notice(machine, launcher):
    node = [need(shutil.which("node"), "node"), str(ROOT / "hooks" / "zmem-launch.js")]
    command, payload = node if launcher else machine.command("hook"), json.dumps({"prompt": "x" * MAX_INPUT})

    assert "limit of 32 MB" in json.loads(machine.execute([*command, "recall"], stdin=payload).stdout)["systemMessage"]
    assert json.loads(machine.execute([*command, "after-tool"], stdin=payload).stdout) == {}
