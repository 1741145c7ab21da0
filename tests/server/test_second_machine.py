"""Hooks and commands that use a server in place of a local store."""

import socket

import pytest

from support.machine import SHOP, Machine
from support.server import Server
from zmem.storage.queue import new_candidate
from zmem.storage.tables import Feedback
from zmem.store import review
from zmem.store.corrections import capture
from zmem.system import http

pytestmark = pytest.mark.slow

LESSON, PROMPT = "Run database migrations with alembic upgrade head", "run the database migrations with alembic"
SECRET = "ghp_" + "a1B2" * 9


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    running = Server(Machine(tmp_path_factory.mktemp("server") / "home"))
    running.client().add(LESSON, namespace=SHOP, signal="user", cues=[PROMPT])
    yield running
    running.close()


@pytest.fixture
def laptop(machine, server):
    machine.env |= {"ZMEM_URL": server.url, "ZMEM_TOKEN": server.token, "ZMEM_URL_DEADLINE": "20"}
    return machine


@pytest.mark.parametrize("daemon", [False, True])
def test_a_prompt_and_commands_draw_on_the_server(laptop, daemon):
    laptop = laptop.with_daemon() if daemon else laptop

    assert LESSON in laptop.prompt(PROMPT)
    assert LESSON in laptop.contents("recall", "alembic")
    assert "alembic upgrade head" in laptop.run("why").stdout
    assert "only on this machine" in laptop.run("stats").stderr


def test_only_the_named_namespaces_lie_on_the_server(laptop, server):
    laptop.env["ZMEM_URL_NAMESPACES"] = "project:github.com/acme/*"
    laptop.add("Back up the database before alembic migrations", "--global", cues=[PROMPT])

    block = laptop.prompt(PROMPT)

    assert LESSON in block and "Back up" in block
    assert "Back up" not in str(server.client().recent())


def test_secrets_and_private_text_never_leave_the_machine(laptop, monkeypatch):
    sent, call = [], http.call
    monkeypatch.setattr(http, "call", lambda *args, **options: sent.append(args) or call(*args, **options))
    store, risky = laptop.store(), f"with {SECRET} <private>zebra</private>"

    memory = store.add(f"Publish {risky}", signal="user", cues=[f"cue {risky}"], tags=risky)
    memory = store.edit(memory.id, f"Release {risky}", reason=risky)
    store.add_feedback(Feedback(**dict.fromkeys(Feedback._fields, "") | {"memory_id": memory.id, "prompt": risky}))
    store.supersede(memory.id, reason=risky)
    store.recall(f"publish {risky}")
    capture(store, f"remember: always publish {risky}", SHOP, session="one", host="claude")

    assert "always publish" in str(sent) and "redacted" in store.notices[0]
    assert SECRET not in str(sent) and "zebra" not in str(sent)


@pytest.mark.parametrize("fault", ["down", "hanging", "token"])
def test_hooks_stay_silent_and_a_correction_arrives_later(laptop, server, fault):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if fault == "hanging":
            dead.listen()
        elsewhere = {"ZMEM_URL": f"http://127.0.0.1:{dead.getsockname()[1]}", "ZMEM_URL_DEADLINE": "0.3"}
        env = {"ZMEM_TOKEN": "wrong"} if fault == "token" else elsewhere
        assert laptop.prompt(f"remember: never skip the {fault} check in alembic", env=env) == ""
        push = {"tool_name": "Bash", "tool_input": {"command": "git push"}}
        assert "hookSpecificOutput" not in laptop.hook("before-tool", env=env, **push)
        if fault != "hanging":
            assert "127.0.0.1" in laptop.run("list", env=env, code=2 if fault == "token" else 1).stderr

    laptop.prompt(PROMPT)

    assert f"the {fault} check" in str(server.machine.store().local().queue.items())
    assert laptop.store().local().queue.items() == []


def test_the_agent_is_asked_to_save_while_the_server_answers(laptop):
    assert "Save it now" in laptop.prompt("remember: always squash before merging")


@pytest.mark.parametrize("reachable", [True, False])
def test_a_purge_erases_a_waiting_correction_and_does_not_send_it(laptop, server, reachable):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        away = {"ZMEM_URL": f"http://127.0.0.1:{dead.getsockname()[1]}"}
        laptop.prompt("remember: always bill Zanzibar Ltd monthly", env=away)

        erased = laptop.json("purge", "--text", "zanzibar", "--yes", env={} if reachable else away)

    assert erased["candidates"] == 1 and laptop.store().local().queue.items() == []
    assert "Zanzibar" not in str(server.machine.store().local().queue.items())


def test_a_purge_over_rest_scrubs_the_backups_and_holds_against_a_client_s_import(laptop, server):
    (laptop.cwd / "notes.md").write_text("- Quokkafjord is billed monthly\n")
    laptop.run("import", "notes.md", "--yes")
    (row,) = (row for row in laptop.json("list") if "Quokkafjord" in row["content"])
    server.machine.run("backup")

    done = server.http("DELETE", f"/api/v1/store/memories/{row['id']}", server.token_for("boss", admin=True)).json()

    assert (done["purged"], len(done["scrubbed"]), done["backups"]) == ([row["id"]], 1, [])
    assert "purged" in laptop.run("import", "notes.md", "--yes").stderr
    assert row["content"] not in laptop.contents()


def test_a_refused_namespace_holds_up_no_other_and_a_candidate_keeps_what_it_replaces(laptop, server):
    home = "project:example.com/a/b"
    old = server.client().add("The queue is RabbitMQ", namespace=home, signal="user")["id"]
    laptop.env["ZMEM_TOKEN"] = server.token_for("narrow", namespaces=(home,))
    store = laptop.store()

    store.propose(new_candidate("project:aaa", "auto", "no, not this", "dream"))
    store.propose(new_candidate(home, "decision", "Jobs go through NATS", "dream", replaces=old))
    review.accept(store, *store.candidates([home]))

    assert [item["namespace"] for item in store.local().queue.items()] == ["project:aaa"]
    assert "project:aaa stay on this machine" in store.notices[0]
    assert not store.get(old).live


def test_import_does_not_revive_what_was_retired_on_the_server(laptop):
    (laptop.cwd / "CLAUDE.md").write_text("- Indent the templates with tabs\n")
    laptop.run("import", "CLAUDE.md", "--yes")
    laptop.run("supersede", laptop.json("search", "indent templates")[0]["id"])

    assert laptop.json("import", "CLAUDE.md", "--yes")["imported"] == 0
