import json
import sys

from support.machine import SHOP
from support.parts import ROOT
from zmem.storage.queue import LIVE_CAPTURE, new_candidate

LESSON, PROMPT = "src/billing/invoice_pdf.py needs libpango", "look at src/billing/invoice_pdf.py:42"


def messages(store):
    return [item["message"] for item in store.queue.items()]


def test_a_lesson_comes_once_a_session_and_again_after_compaction(claude, machine, store):
    store.add(LESSON, signal="user", namespace="project:shop")
    for word in ("one", "two", "three", "four", "five"):
        store.add(word, signal="user", type="preference")
    (machine.data / "core.md").write_text("Be brief.")

    assert "<zmem-notes>" not in claude.start()
    assert claude.prompt("thanks, go on") == ""
    assert LESSON in claude.prompt(PROMPT)
    assert claude.prompt(PROMPT) == ""
    assert "Be brief." in claude.start("SessionStart.compact")
    assert LESSON in claude.prompt(PROMPT)
    claude.start("SessionStart.resume", session_id="two")
    assert LESSON in claude.prompt(PROMPT, session_id="two")
    claude.start("SessionStart.resume", session_id="two")
    assert claude.prompt(PROMPT, session_id="two") == ""


def test_a_pinned_memory_is_not_repeated_with_a_prompt(claude, store):
    store.add(LESSON, signal="user", pinned=True)
    assert LESSON in claude.start()
    assert claude.prompt(PROMPT) == ""


def test_a_session_in_a_subdirectory_gets_a_lesson_once_it_has_a_signal(claude, machine, store):
    lesson, deep = store.add(LESSON), machine.cwd / "src" / "deep"
    deep.mkdir(parents=True)
    assert claude.prompt(PROMPT, cwd=deep) == ""
    store.edit(lesson.id, signal="user")
    assert LESSON in claude.prompt(PROMPT, cwd=deep)


def test_a_lesson_comes_whole_or_not_at_all(claude, machine, store):
    text = f"{LESSON}, {'and a font or two, ' * 18}but never on Fridays"
    store.add(text, signal="user")
    for setting in ("ZMEM_CTX_BUDGET", "ZMEM_SESSION_BUDGET"):
        machine.env[setting] = "400"
        assert claude.prompt(PROMPT) == ""
        del machine.env[setting]
    assert text in claude.prompt(PROMPT)


def test_corrections_are_queued_once_each_and_other_prompts_are_not(claude, store):
    corrections = ["from now on run ruff before committing", "nein, benutze uv statt pip", "不对，用 uv 不要用 pip"]
    others = ["stop the dev server", "No module named yaml", "no idea why it fails", "", " ", "?", "42", 5, None]
    for prompt in (*corrections, *others, *corrections):
        claude.prompt(prompt)
    assert messages(store) == corrections
    assert store.list() == []


def test_the_user_is_told_when_the_queue_drops_a_correction(machine, store):
    store.queue.add(*(new_candidate(SHOP, "auto", f"typed {n}", LIVE_CAPTURE) for n in range(100)))
    assert "dropped its oldest" in machine.hook("recall", prompt="no, use uv")["systemMessage"]


def test_what_the_host_or_an_agent_wrote_is_not_taken_for_the_user(claude, store):
    store.add("Agent task-notification output-file tasks are in tests/", signal="user")
    assert claude.send("recall", "UserPromptSubmit.task-notification") == ""
    claude.prompt("remember: never use mocks", agent_id="a333b707")
    claude.prompt("<private>remember: the client is Example Ltd</private>")
    assert messages(store) == []


def test_off_silences_one_project_until_on(claude, machine, store):
    other = machine.repo("other", "git@github.com:acme/other.git")
    store.add(LESSON, signal="user", namespace="user:global")
    machine.run("off")
    assert claude.start() == claude.prompt(PROMPT) == claude.prompt("remember: the client is Example Ltd") == ""
    assert messages(store) == []
    assert LESSON in claude.prompt(PROMPT, cwd=other, session_id="other")
    machine.run("on")
    assert LESSON in claude.prompt(PROMPT)


def test_a_session_keeps_its_text_intact_and_leaves_the_repository_clean(claude, machine, store):
    text = "Đà Nẵng ışık 🚀"
    machine.env["PYTHONIOENCODING"] = "cp1252"
    store.add(text, signal="user")
    assert text in machine.context("session-start")
    payload = json.dumps({"prompt": f"remember: {text}"}, ensure_ascii=False)
    machine.run("hook", "recall", stdin=payload)
    assert messages(store) == [f"remember: {text}"]
    assert machine.git("status", "--ignored", "--porcelain").stdout == ""


def test_by_keywords_the_prompt_hook_loads_no_optional_package(machine, store):
    store.add(LESSON, signal="user")
    script = """
import os, sys
from zmem.entry import main
os._exit = lambda code: sys.exit(print(*sys.modules, file=sys.stderr))
main()
"""
    env = {"PYTHONPATH": str(ROOT), "ZMEM_DAEMON": "1"}
    done = machine.execute(
        [sys.executable, "-c", script, "hook", "recall"], stdin=json.dumps({"prompt": PROMPT}), env=env
    )
    at_startup = machine.execute([sys.executable, "-c", "import sys; print(*sys.modules)"]).stdout.split()
    loaded = {name.partition(".")[0] for name in set(done.stderr.split()) - set(at_startup)}
    assert LESSON in done.stdout
    assert loaded - sys.stdlib_module_names == {"zmem"}
