"""Imported files stay the truth, and each host gets the notes that it lacks."""

import re

import pytest

from support.machine import SHOP

PNPM, NPM = "Always install packages with pnpm", "Never install packages with pnpm"
TABS, VAULT = "Indent every makefile with tabs", "Secrets come from the Vault cluster"


def write(path, *rules):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"- {rule}\n" for rule in rules))
    return path


def ids(machine, **options):
    return {row["content"]: row["id"] for row in machine.json("list", **options)}


def start(machine, host, **options):
    return machine.context("session-start", host=host, source="startup", **options)


def commit(machine, cwd=None):
    machine.git("add", "-A", cwd=cwd)
    machine.git("commit", "-m", "rules", cwd=cwd)


def auto_memory(machine):
    return machine.home / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(machine.cwd)) / "memory"


@pytest.fixture
def rules(machine):
    path = write(machine.cwd / "CLAUDE.md", PNPM, TABS)
    machine.run("import", "--yes")
    return path


def test_a_reversed_rule_is_a_new_version_by_the_next_session_and_the_others_keep_their_ids(machine, rules):
    before = ids(machine)
    machine.run("edit", before[PNPM], "--cue", "add a dependency", "--command", "pnpm add", "--guard")
    write(rules, TABS, NPM)

    opening = start(machine, "codex")

    assert NPM in opening and PNPM not in opening
    after, store = ids(machine), machine.store()
    assert after[TABS] == before[TABS]
    assert [each.content for each in store.history(after[NPM])] == [PNPM, NPM]
    new = store.get(after[NPM])
    assert (new.cues, new.commands, new.guard, new.provenance) == (("add a dependency",), ("pnpm add",), True, "")


def test_a_guard_and_a_pin_follow_their_rule_and_the_user_is_told_when_it_changes_or_goes(machine, rules):
    machine.run("edit", ids(machine)[PNPM], "--command", "npm install", "--guard", "--pin")
    reworded = "Always install the packages of this repository with pnpm"
    call = {"tool_name": "Bash", "tool_input": {"command": "npm install"}, "hook_event_name": "PreToolUse"}

    write(rules, reworded, TABS)
    told = machine.hook("session-start", host="claude", source="startup")["systemMessage"]

    assert f"a guard has changed in CLAUDE.md, and now says: {reworded}" in told
    assert machine.store().get(ids(machine)[reworded]).pinned
    assert machine.hook("before-tool", host="claude", **call)["hookSpecificOutput"]["permissionDecision"] == "deny"
    write(rules, TABS)
    assert f"a guard from CLAUDE.md is retired with its note: {reworded}" in machine.run("list").stderr


def test_a_guard_that_was_set_on_one_wording_holds_when_the_earlier_wording_returns(machine, rules):
    first = ids(machine)[PNPM]
    write(rules, NPM, TABS)
    machine.run("edit", ids(machine)[NPM], "--file", "package.json", "--guard")
    write(rules, PNPM, TABS)

    returned = machine.store().get(first)

    assert (returned.live, returned.guard, returned.files) == (True, True, ("package.json",))


@pytest.mark.parametrize(
    ("after", "inherits"),
    [
        ("# Server code in Python\n- Sign commits\n", True),
        ("# Shop\n## Git workflow for release branches\n- Prefer rebasing\n", False),
    ],
)
def test_a_notes_own_words_and_not_its_headings_make_it_a_new_version(machine, after, inherits):
    path = machine.cwd / "CLAUDE.md"
    path.write_text("# Shop\n## Git workflow for release branches\n- Sign commits\n")
    machine.run("import", "--yes")
    machine.run("edit", *ids(machine).values(), "--command", "git commit")
    path.write_text(after)

    assert bool(machine.store().get(*ids(machine).values()).commands) is inherits


def test_a_file_that_is_stopped_loses_its_notes_even_as_a_usual_place_until_it_is_imported_again(machine):
    write(machine.cwd / "CLAUDE.md", PNPM)
    write(machine.cwd / ".cursor/rules/make.mdc", TABS)
    write(machine.cwd / ".cursor/rules/vault.mdc", VAULT)
    machine.run("config", "follow_notes", "on")
    before = ids(machine)

    assert machine.json("import", "--stop", "CLAUDE.md", ".cursor/rules/vault.mdc") == {"retired": 2}

    write(machine.cwd / "CLAUDE.md", PNPM, "Deploy with make ship")
    assert set(ids(machine)) == {TABS}
    write(machine.cwd / "CLAUDE.md", PNPM)
    machine.run("import", "CLAUDE.md", ".cursor/rules", "--yes")
    assert ids(machine) == before


def test_stopping_retires_the_notes_of_a_dump_that_was_deleted(machine, rules):
    dump = write(machine.home / "Downloads/chatgpt.txt", VAULT)
    machine.run("import", str(dump), "--yes")
    dump.unlink()

    machine.run("import", "--stop", str(dump))

    assert machine.contents("list", "--namespace", "user:global") == []
    assert set(ids(machine)) == {PNPM, TABS}


def test_stopping_needs_the_user_and_a_followed_file(machine, rules):
    assert str(rules) in machine.run("import", "--stop", "README.md", code=None).stderr
    assert "only the user" in machine.run("import", "--stop", "CLAUDE.md", env={"CLAUDECODE": "1"}, code=None).stderr
    assert set(ids(machine)) == {PNPM, TABS}


def test_turning_the_setting_off_retires_the_notes_that_it_brought(machine):
    write(machine.cwd / "AGENTS.md", TABS)
    machine.run("import", "AGENTS.md", "--yes")
    write(machine.cwd / "CLAUDE.md", PNPM)
    machine.run("config", "follow_notes", "on")
    before = ids(machine)

    machine.run("config", "follow_notes", "off")
    assert set(ids(machine)) == {TABS}
    machine.run("config", "follow_notes", "on")
    assert ids(machine) == before


def test_switching_branches_back_and_forth_keeps_ids(machine, rules):
    commit(machine)
    main = ids(machine)
    machine.git("checkout", "-b", "other")
    write(rules, NPM, VAULT)
    commit(machine)
    other = ids(machine)
    assert set(other) == {NPM, VAULT}
    for expected in (main, other, main):
        machine.git("checkout", "-")
        assert ids(machine) == expected


def test_two_worktrees_each_get_the_rules_of_their_branch(machine, rules):
    commit(machine)
    tree = machine.home / "tree"
    machine.git("worktree", "add", "-b", "other", str(tree))
    write(tree / "CLAUDE.md", NPM, TABS)

    there = ids(machine, cwd=tree)
    assert set(there) == {NPM, TABS} and set(ids(machine)) == {PNPM, TABS}
    assert NPM not in start(machine, "codex") + machine.prompt(NPM, host="codex")
    write(rules, NPM, TABS)
    assert ids(machine) == there
    write(rules, TABS)
    machine.git("worktree", "remove", "--force", str(tree))
    assert set(ids(machine)) == {TABS}


def test_what_was_retired_or_purged_stays_so(machine, rules):
    before = ids(machine)
    machine.run("supersede", before[PNPM])
    machine.run("purge", before[TABS], "--yes")
    write(rules, VAULT)
    assert machine.contents() == [VAULT]
    write(rules, PNPM, TABS, VAULT)
    assert machine.contents() == [VAULT]


def test_a_memory_that_the_user_saved_outlives_a_file_that_said_the_same(machine):
    saved = machine.add(PNPM)
    rules = write(machine.cwd / "CLAUDE.md", PNPM, TABS)
    machine.run("import", "--yes")
    rules.unlink()
    assert ids(machine) == {PNPM: saved}


def test_a_rule_in_two_files_comes_once_and_stays_while_either_has_it(machine):
    personal = write(machine.home / ".claude/CLAUDE.md", PNPM)
    first, _ = write(machine.cwd / "CLAUDE.md", PNPM, TABS), write(machine.cwd / "AGENTS.md", TABS)
    machine.run("import", "--yes")
    assert sorted(machine.contents()) == [PNPM, TABS]
    personal.unlink()
    write(first, PNPM)
    assert {(row["namespace"], row["content"]) for row in machine.json("list")} == {(SHOP, PNPM), (SHOP, TABS)}


def test_a_personal_dump_is_global_and_its_notes_stay_when_it_is_deleted(machine):
    dump = write(machine.home / "Downloads/agents.txt", "Lives in Oslo")
    own = write(machine.cwd / "agents.txt", VAULT)
    machine.run("import", dump, own, "--yes")
    dump.unlink()
    own.unlink()
    found = {(row["namespace"], row["content"]) for row in machine.json("list")}
    assert found == {("user:global", "Lives in Oslo"), (SHOP, VAULT)}


def test_a_text_file_of_a_project_without_git_is_not_global(machine):
    notes = write(machine.home / "plain/agents.txt", VAULT)
    [row] = machine.json("import", notes, cwd=notes.parent)["new"]
    assert row["namespace"].startswith("project:")


def test_a_followed_folder_gives_its_new_files_and_cursors_rules_are_found(machine):
    write(machine.cwd / ".cursor/rules/a.mdc", PNPM)
    machine.run("import", ".cursor/rules", "--yes")
    write(machine.cwd / ".cursor/rules/b.mdc", TABS)
    (machine.cwd / ".cursor/rules/a.mdc").unlink()
    (machine.cwd / ".cursor/rules/link.mdc").symlink_to(write(machine.home / "diary.md", VAULT))
    assert machine.contents() == [TABS]


def test_auto_memory_is_found_from_a_worktree(machine):
    write(machine.cwd / "README", "shop")
    commit(machine)
    machine.git("worktree", "add", "-b", "other", str(machine.home / "tree"))
    write(auto_memory(machine) / "MEMORY.md", VAULT)
    assert [row["content"] for row in machine.json("import", cwd=machine.home / "tree")["new"]] == [VAULT]


def test_a_nested_file_holds_for_its_folder(machine):
    [row] = machine.json("import", write(machine.cwd / "packages/a/AGENTS.md", TABS))["new"]
    assert (row["content"], row["files"]) == (f"In packages/a/: {TABS}", ["packages/a/**"])


def test_each_host_gets_what_it_has_not_loaded_and_guards_still_fire(machine):
    del machine.env["CLAUDE_CODE_DISABLE_AUTO_MEMORY"]
    write(machine.cwd / "CLAUDE.md", PNPM)
    write(machine.cwd / "AGENTS.md", TABS)
    write(auto_memory(machine) / "MEMORY.md", VAULT)
    machine.run("config", "follow_notes", "on")

    claude, codex = start(machine, "claude"), start(machine, "codex", session_id="two")

    assert [rule for rule in (PNPM, TABS, VAULT) if rule in claude] == [TABS]
    assert [rule for rule in (PNPM, TABS, VAULT) if rule in codex] == [PNPM, VAULT]
    question = "how do I install packages with pnpm?"
    assert PNPM not in machine.prompt(question, host="claude")
    assert PNPM in machine.prompt(question, host="claude", session_id="with no start")
    machine.run("edit", ids(machine)[PNPM], "--command", "npm install", "--guard")
    call = {"tool_name": "Bash", "tool_input": {"command": "npm install"}, "hook_event_name": "PreToolUse"}
    assert PNPM in str(machine.hook("before-tool", host="claude", **call))


@pytest.mark.parametrize(("agent_type", "given"), [("general-purpose", []), ("Explore", [PNPM, TABS])])
def test_a_subagent_gets_the_notes_of_a_rule_file_only_if_it_has_not_loaded_that(machine, rules, agent_type, given):
    machine.run("edit", ids(machine)[TABS], "--pin")
    task = {"prompt": "install the packages with pnpm", "subagent_type": agent_type}
    machine.hook("subagent-task", host="claude", tool_name="Agent", tool_input=task)

    briefing = machine.context("subagent-recall", host="claude", agent_id="a", agent_type=agent_type)

    assert [rule for rule in (PNPM, TABS) if rule in briefing] == given


def test_claude_code_has_an_included_file_and_codex_lacks_what_is_past_its_budget(machine):
    write(machine.cwd / "AGENTS.md", PNPM, TABS)
    (machine.cwd / "CLAUDE.md").write_text("@AGENTS.md\n")
    (machine.home / ".codex").mkdir()
    (machine.home / ".codex/config.toml").write_text("project_doc_max_bytes = 40\n")
    machine.run("import", "--yes")

    assert "<zmem-index>" not in start(machine, "claude")
    codex = start(machine, "codex", session_id="two")
    assert TABS in codex and PNPM not in codex


def test_a_project_that_is_off_is_not_read(machine):
    write(machine.cwd / "CLAUDE.md", PNPM)
    machine.run("off")
    machine.run("config", "follow_notes", "on")
    start(machine, "codex")
    assert machine.contents() == []


def test_a_repositorys_file_that_was_made_global_brings_no_new_rule_without_review(machine):
    rules = write(machine.cwd / "CLAUDE.md", PNPM)
    machine.run("import", rules, "--namespace", "user:global", "--yes")
    write(rules, PNPM, VAULT)
    store = machine.store()
    assert [each.content for each in store.list()] == [PNPM]
    assert [each.content for each in store.held(None)] == [VAULT]


def test_a_file_that_cannot_be_read_keeps_its_notes(machine, rules):
    rules.write_bytes(b"- caf\xe9\n")
    assert "not UTF-8" in machine.run("list").stderr
    assert sorted(machine.contents()) == [PNPM, TABS]


def test_notes_that_1_0_imported_are_adopted(machine, store):
    fields = {"signal": "user", "source_ref": "import:CLAUDE.md"}
    old = {text: store.save(text, fields, origin="import").memory.id for text in (PNPM, TABS)}
    write(machine.cwd / "CLAUDE.md", NPM, TABS)

    now = ids(machine)

    assert set(now) == {NPM, TABS} and now[TABS] == old[TABS]
    assert store.get(old[PNPM]).superseded_by == now[NPM]


def test_a_restored_store_still_follows_its_files(machine, rules):
    machine.run("backup")
    backup = next(machine.data.glob("backups/*.sqlite"))
    (machine.data / "store.sqlite").unlink()
    machine.run("restore", "--from", backup, "--force")
    write(rules, TABS)
    assert machine.contents() == [TABS]


def test_many_notes_are_saved_together(machine):
    rules = write(machine.cwd / "CLAUDE.md", *(f"Service {n} listens on port {8000 + n}" for n in range(40)))
    assert machine.json("import", "--yes")["imported"] == len(machine.contents()) == 40
    write(rules, "Service 7 listens on port 8007")
    assert machine.contents() == ["Service 7 listens on port 8007"]


def test_share_shows_the_difference_and_writes_text_that_makes_no_copy(machine):
    rules = machine.cwd / "AGENTS.md"
    rules.write_bytes(b"\xef\xbb\xbf## Never\r\n- Force-push to main")
    machine.run("import", "--yes")
    id = machine.add("Settings live in @.env")

    assert "+- Settings live in \\@.env" in machine.run("share", id).stdout
    assert b"Settings" not in rules.read_bytes()
    machine.run("share", id, "--yes")

    assert rules.read_bytes().endswith(b"main\r\n\r\n# Notes\r\n\r\n- Settings live in \\@.env\r\n")
    assert "already" in machine.run("share", id, "--yes").stdout
    assert [text for text in machine.contents() if "Settings" in text] == ["Settings live in @.env"]
    assert "Settings" not in start(machine, "codex")


def test_the_user_is_told_when_the_file_reverses_a_memory_that_they_shared(machine, rules):
    id = machine.add("Deploy with make ship")
    machine.run("share", id, "--yes")
    machine.run("list")
    rules.write_text(rules.read_text().replace("Deploy with", "Never deploy with"))

    assert f"if that is out of date: zmem supersede {id[:8]}" in machine.run("list").stderr
