import json

from support import histories
from support.histories import ERROR, SAMPLES, typed
from support.machine import SHOP
from support.server import Server

TOKEN = "ghp_" + "a1B2" * 9
CORRECTIONS = {
    "no, use pnpm instead of npm",
    "don't create notes files",
    "remember: we deploy on Fridays",
    "no, use tabs in Makefiles",
    "no, use uv here",
}


def test_all_four_hosts_are_read_unless_one_is_named(machine):
    histories.all_hosts(machine)
    report = json.loads(machine.run("failures").stdout)

    assert {row["host"] for row in report["details"] if ERROR in row["error"]} == {"claude", "codex", "zcode", "hermes"}
    assert (report["count"], len(report["rejections"])) == (8, 3)
    assert {row["message"] for row in machine.json("corrections")["items"]} == CORRECTIONS
    assert machine.json("corrections", "--host", "hermes")["count"] == 1
    assert machine.json("failures", "--session", "z")["count"] == 1


def test_a_named_file_is_read_as_its_hosts(machine):
    assert machine.json("failures", "--transcript", SAMPLES / "codex-session.jsonl")["count"] == 2
    assert machine.json("failures", "--transcript", "missing") == {"count": 0, "details": [], "rejections": []}
    usage = {"session_id": "s", "tool_name": "Bash", "status": "error", "error_message": "boom"}
    histories.insert(machine.cwd / "old.db", "tool_usage", usage)
    assert machine.json("failures", "--db", "old.db", "--session", "s")["details"][0]["error"] == "boom"
    notes = histories.write(machine.cwd / "notes.txt", "just\nwords\n")
    assert "not a transcript" in machine.run("corrections", "--transcript", notes, code=1).stderr


def test_queueing_offers_nothing_twice_nor_what_is_a_memory(machine):
    store = histories.all_hosts(machine).store()
    store.add("We deploy on Fridays", signal="user")

    report = machine.json("mine-history", "--queue")
    assert (report["corrections"][0]["occurrences"], report["queued"]) == (2, 6)
    assert [row["count"] for row in report["error_patterns"]] == [4, 2]  # missing-dir in each host, nope in subagents
    waiting = store.candidates([SHOP])
    corrections = {item["message"] for item in waiting if item["kind"] == "correction"}
    assert corrections == CORRECTIONS - {"remember: we deploy on Fridays"}

    store.dismiss(waiting[:1])
    assert "queued 0 new" in machine.run("mine-history", "--queue").stdout
    assert len(store.candidates(None)) == 5


def test_projects_stay_apart_and_those_that_are_off_are_left_out(machine):
    other, closed = machine.repo("blog", "git@github.com:acme/blog.git"), machine.repo("closed")
    for name, cwd in (("tabs", machine.cwd), ("spaces", other), ("discretion", closed)):
        typed(machine, f"no, use {name}", name=name, cwd=cwd)
    machine.run("off", cwd=closed)

    assert [row["message"] for row in machine.json("mine-history")["corrections"]] == ["no, use tabs"]
    machine.run("mine-history", "--all-projects", "--queue")
    queued = {item["namespace"]: item["message"] for item in machine.store().candidates(None)}
    assert queued == {SHOP: "no, use tabs", "project:github.com/acme/blog": "no, use spaces"}


def test_secrets_and_private_text_reach_neither_report_nor_queue(machine):
    result = {"type": "tool_result", "is_error": True, "content": f"{'x' * 280} {TOKEN}\nfatal: bad \ud800 {TOKEN}"}
    typed(machine, f"no, use {TOKEN} <private>hush</private>", "<private>no, use hush</private>", [result], [result])

    shown = machine.run("mine-history", "--queue", "--json").stdout + machine.run("failures").stdout
    queued = machine.store().candidates(None)

    assert len(queued) == 2
    assert not [word for word in ("a1B2", "hush") if word in shown + json.dumps(queued)]


def test_old_and_copied_records_do_not_count(machine):
    for name in ("origin", "fork"):
        typed(machine, "no, use tabs", name=name, timestamp="2020-01-01T00:00:00Z")

    assert machine.json("mine-history")["corrections"][0]["occurrences"] == 1
    assert machine.json("mine-history", "--days", "7")["corrections"] == []


def test_no_history_is_an_error_but_one_damaged_database_is_not(machine):
    assert "found no history" in machine.json("mine-history", code=1)["error"]
    histories.write(machine.home / ".zcode/cli/db/db.sqlite", "not a database" * 100)
    typed(machine, "no, use tabs")

    done = machine.run("mine-history")
    assert "no, use tabs" in done.stdout and "cannot read" in done.stderr


def test_with_a_server_its_queue_is_filled_and_its_memories_are_known(machine, new_machine):
    typed(machine, "no, use tabs", "remember: we deploy on Fridays")
    with Server(new_machine("server")) as server:
        far = server.machine.store()
        far.add("We deploy on Fridays", signal="user", namespace=SHOP)
        machine.env |= {"ZMEM_URL": server.url, "ZMEM_TOKEN": server.token}

        assert machine.json("mine-history", "--queue")["queued"] == 1
        assert machine.json("mine-history", "--queue")["queued"] == 0
    assert [item["message"] for item in far.candidates(None)] == ["no, use tabs"]
    assert not machine.store().local().candidates(None)
