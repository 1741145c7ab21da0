"""The index that opens a session."""

import re

import pytest

from zmem.model.headline import headline_of
from zmem.model.memory import Memory
from zmem.session.feedback import give_feedback


def index_of(context):
    return "".join(re.findall(r"<zmem-index>.*?</zmem-index>", context, re.S))


def lines_of(context):
    return dict(re.findall(r"(?m)^([0-9a-f]{8}) (.*)", index_of(context)))


def fill(store, count, **fields):
    texts = (f"Rule {n}: module {n * 7919} must be rebuilt before its dependants are packaged" for n in range(count))
    return [store.save(text, {"signal": "user"} | fields, origin=fields.get("tags", "")).memory for text in texts]


@pytest.mark.parametrize(
    ("content", "headline"),
    [
        ("Use pnpm. Never npm.", "Use pnpm. Never npm."),
        ("Pin Node, e.g. in `.nvmrc`. " + "It broke twice. " * 9, "Pin Node, e.g. in `.nvmrc`."),
        ("**Tests**: never run `rm -rf . build` here. " + "Why. " * 20, "Tests: never run `rm -rf . build` here."),
        ("先运行迁移。" + "然后重启服务" * 20, "先运行迁移。"),
        ("word " * 40, "word " * 18 + "word…"),
        ("# build it\nmake wheel", "# build it ⏎ make wheel"),
        ("Lint src/**/*.py and lib/**/*.py", "Lint src/**/*.py and lib/**/*.py"),
    ],
)
def test_a_headline_is_the_short_text_or_the_first_sentence_or_a_marked_opening(content, headline):
    assert headline_of(Memory("", "", "", content)) == headline


def test_the_core_and_the_pins_come_whole_and_then_a_line_for_every_other_live_memory(claude, machine, store):
    pinned = store.add("Never push to main. " + "It deploys at once. " * 9, signal="user", pinned=True)
    written = store.add("A long story of the queue. " * 9, signal="test", headline="Publish to NATS, never RabbitMQ")
    everywhere = store.add("Answer briefly", signal="user", namespace="user:global")
    store.add("ungrounded")
    store.add("elsewhere", signal="user", namespace="project:other")
    store.add("over", signal="user", valid_until="2020-01-01")
    store.supersede(store.add("retired", signal="user").id)
    (machine.data / "core.md").write_text("Be kind.")

    context = claude.start()

    assert lines_of(context) == {written.short_id: written.headline, everywhere.short_id: "Answer briefly"}
    assert context.index("Be kind.") < context.index(pinned.content) < context.index("<zmem-index>")
    assert "zmem get ID" in index_of(context) and "not listed" not in context
    assert index_of(claude.start("SessionStart.compact")) == index_of(context)
    assert claude.send("session-index", "SessionStart") == ""


def test_use_does_not_reorder_the_index(claude, store):
    memories = fill(store, 20)
    before = index_of(claude.start())

    store.count_uses(memories[5:9])
    give_feedback(store, memories[12].id, "useful", "package it")

    assert index_of(claude.start(session_id="two")) == before


def test_the_users_words_and_the_most_useful_are_listed_first_and_the_rest_are_counted(claude, store):
    own = store.add("Squash before merging", signal="user")
    verified = store.add("The cache key needs the lockfile", signal="test", evidence="`make test` passed")
    useful, *_ = fill(store, 320, tags="import")
    give_feedback(store, useful.id, "useful", "package it")

    context = claude.start()

    listed = lines_of(context)
    assert {own.short_id, verified.short_id, useful.short_id} <= set(listed)
    assert 5_500 < len(index_of(context).encode()) <= 6_000
    assert index_of(context).splitlines()[-2].startswith(f"{322 - len(listed)} more are not listed. Search")


def test_an_index_that_long_rules_leave_no_room_for_comes_whole_in_a_hook_of_its_own(claude, machine, store):
    memories = fill(store, 60)
    (machine.data / "core.md").write_text("".join(f"Rule {n} holds everywhere.\n" for n in range(250)))

    first, second = claude.start(), claude.send("session-index", "SessionStart")

    assert "Rule 249 holds" in first and not index_of(first)
    assert set(lines_of(second)) == {memory.short_id for memory in memories}
    assert max(len(first.encode()), len(second.encode())) <= 9_000


def test_a_memory_holds_through_its_last_day_and_a_repeat_renews_it(claude, store):
    from zmem.model import clock

    today = store.add("The freeze is on", signal="user", valid_until=clock.now()[:10])
    ended = store.add("Use the old registry", signal="user", valid_until="2020-01-01", commands=["npm"])
    assert set(lines_of(claude.start())) == {today.short_id}
    assert store.recall("old registry") == [] and claude.after(command="npm ci") == ""

    store.add("Use the old registry", signal="user")

    assert [memory.id for memory in store.recall("old registry")] == [ended.id]


def test_a_subagent_gets_the_core_and_the_pins_but_no_index(claude, machine, store):
    store.add("Never push to main", signal="user", pinned=True)
    store.add("Answer briefly", signal="user")
    (machine.data / "core.md").write_text("Be kind.")

    context = claude.send("subagent-recall", "SubagentStart")

    assert "Be kind." in context and "Never push to main" in context and "Answer briefly" not in context
