"""`zmem report`, the filters of `zmem list`, and memories that name a path that is gone."""

from support.machine import SHOP

LESSON = "Run `scripts/check-feed.sh` before a release, and never add scripts/old.sh."


def script(machine):
    path = machine.cwd / "scripts" / "check-feed.sh"
    path.parent.mkdir()
    path.write_text("true\n")
    return path


def listed(machine, *flags):
    return [row["id"] for row in machine.json("list", *flags)]


def test_a_lesson_goes_stale_when_a_path_that_it_names_is_deleted(claude, machine):
    path = script(machine)
    key = machine.add(LESSON, "--pin", signal="test")
    path.write_text("false\n")
    assert listed(machine, "--stale") == []

    path.unlink()

    assert listed(machine, "--stale") == [key]
    assert "STALE: scripts/check-feed.sh is gone" in claude.start()
    machine.run("edit", key, "--source-ref", "checked by hand")
    assert listed(machine, "--stale") == []


def test_repeating_a_lesson_that_names_a_path_keeps_its_source(machine):
    script(machine)
    key = machine.add(LESSON, "--source-ref", "the release notes")

    machine.add(LESSON)

    assert machine.json("get", key)["source_ref"] == "the release notes"


def test_git_tells_the_report_of_a_path_that_was_not_noted(machine):
    key = machine.add(LESSON)
    path = script(machine)
    machine.git("add", ".")
    machine.git("commit", "-m", "Add the script")
    machine.git("rm", path)
    machine.git("commit", "-m", "Drop the script")

    assert [(row["id"], row["reason"]) for row in machine.json("report")["stale"]] == [
        (key, "scripts/check-feed.sh is gone")
    ]


def test_the_report_counts_use_through_edits_and_offers_a_pin_or_a_guard(claude, machine, store):
    push = machine.add("Never force a push.", "--command", "git push")
    tabs, idle = machine.add("Indent with tabs."), machine.add("Invoices are kept for ten years.")
    claude.send("after-tool", "PostToolUse", tool_input={"command": "git push"}, tool_response={"stdout": ""})
    machine.run("recall", "tabs")
    store.state.count_activity(SHOP, [push, tabs], "repeated")
    store.state.count_activity(SHOP, [tabs, "purged"], "repeated")
    tabs = store.edit(tabs, "Indent with tabs, in every file.").id

    report = machine.json("report")

    assert {row["id"] for row in report["learned"]} == {push, tabs, idle}
    assert [(row["id"], row["times"]) for row in report["given"]] == [(push, 1)]
    assert [(row["times"], row["offer"]) for row in report["repeated"]] == [
        (2, f"zmem edit {tabs[:8]} --pin"),
        (1, f"zmem edit {push[:8]} --guard"),
    ]
    assert [row["id"] for row in report["unused"]] == listed(machine, "--unused") == [idle]
    assert "You said it again: 2 memories, 3 times" in machine.run("report").stdout
    assert not machine.json("report", "--namespace", "project:other")["repeated"]


def test_an_empty_store_has_an_empty_report(machine):
    assert machine.run("report", "--days", "7").stdout.count(": none") == 6


def test_the_pinned_filter_comes_before_the_limit(machine):
    pinned = machine.add("Indent with tabs.", "--pin")
    machine.add("Invoices are kept for ten years.")

    assert listed(machine, "--pinned", "--limit", "1") == [pinned]
