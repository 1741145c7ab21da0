"""Undoing review decisions, and the history that edits and restores leave: on SQLite, PostgreSQL and through `url`."""

import pytest

from zmem.maintenance import consolidate, purge
from zmem.model.errors import NotFound, Refused
from zmem.model.memory import GLOBAL, new_id
from zmem.model.redaction import REDACTED
from zmem.model.vouching import Agent
from zmem.storage.queue import new_candidate
from zmem.store import decisions, profile, review

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def queued(store, message, type="auto", **details):
    item = new_candidate(store.project.namespace, type, message, "hook", **details)
    store.propose(item)
    return review.find(store, item["id"])


def as_agent(store):
    return store.with_scope(store.scope._replace(agent=Agent(host="claude", session="s", prompts=("tidy up",))))


def state(store):
    """Return what is live, with the fields that a decision may change, and what waits."""
    names = store.namespace_aliases()
    live = {(m.id, m.type, m.signal, m.confidence, m.cues, m.pinned) for m in store.list(namespace=names[0])}
    return live, {item["id"] for item in review.waiting(store, names)}


def test_each_kind_of_decision_is_undone(anywhere):
    store = anywhere.store()
    lesson = store.add("Seed the database first", signal="test", cues=["tests fail"], pinned=True)
    twin, trusted = store.add("Deploy on Tuesdays"), store.add("Round per line", signal="user")
    as_agent(store).supersede(trusted.id)
    held = as_agent(store).add("Round per invoice", signal="user", replaces=trusted.id)
    plain, repeat = queued(store, "Use pnpm"), queued(store, twin.content)
    [retirement] = [item for item in store.candidates(None) if item["type"] == "retirement"]
    before = state(store)

    for decide in (
        lambda: decisions.drop(store, plain),
        lambda: decisions.accept(store, plain),
        lambda: decisions.accept(store, plain, "Migrate, then seed", lesson.id, cues=["empty tables"]),
        lambda: decisions.accept(store, repeat, cues=["ship it"]),
        lambda: decisions.accept(store, repeat, None, lesson.id),
        lambda: decisions.accept(store, retirement),
        lambda: decisions.accept(store, review.find(store, held.id)),
        lambda: decisions.accept(store, review.find(store, held.id), "Round per order"),
        lambda: decisions.drop(store, review.find(store, held.id)),
    ):
        decision = decide()
        assert state(store) != before, decision.message
        assert "waits for review again" in decisions.undo(store)[1], decision.message
        assert state(store) == before, decision.message
    with pytest.raises(NotFound, match="no recent decision"):
        decisions.undo(store)


def test_history_tells_each_event_in_order(anywhere):
    store = anywhere.store()
    first = store.add("Use npm")
    second = store.edit(first.id, "Use pnpm", reason="faster")
    store.supersede(second.id, reason="no packages")
    store.undo(first.id)
    store.undo(second.id)

    for version in (first, second):
        assert [each.id for each in store.history(version.id)] == [first.id, second.id]
        assert [event[1:] for event in store.events(version.id)] == [
            ("saved", first.id, "", ""),
            ("saved", second.id, first.id, "faster"),
            ("retired", second.id, "", "no packages"),
            ("restored", first.id, "", ""),
            ("restored", second.id, first.id, "undone"),
        ]


def test_the_command_line_lets_the_older_win_and_undoes_it(machine, store):
    older, newer = (
        store.add(f"The dev database of the shop listens for local connections on port {port}", signal="user")
        for port in (5432, 5433)
    )
    store.propose(item := consolidate.conflict_candidate(older, newer, "contradiction"))

    assert (
        f"kept {older.short_id}, and retired {newer.short_id}"
        in machine.run("review", "--older-wins", item["id"]).stdout
    )
    assert f"restored {newer.short_id}" in machine.run("review", "--undo").stdout
    assert state(store)[1] == {item["id"]} and len(store.list()) == 2
    assert f"[{newer.short_id}] restored" in machine.run("history", newer.id).stdout

    decisions.drop(store, item)
    decisions.undo(store, item["id"][:8])
    assert consolidate.plan(store, store.recall_filter(), 0.5).conflicts


def test_a_merge_and_a_fact_of_the_profile_are_undone(store):
    keeper = store.add("Redis holds the carts", signal="user")
    with store.writing() as tables:
        tables.memories.put(loser := keeper._replace(id=new_id(), cues=("empty basket",)))
    profile.change(store.config, "Works in Porto")
    fact = queued(store, "Works in Lisbon", "profile", replaces=profile.key("Works in Porto"))
    before = state(store)

    consolidate.merge(store, store.get(loser.id), keeper)
    decisions.accept_fact(store, fact)
    decisions.undo(store)
    decisions.undo(store)

    assert state(store) == before and profile.facts(store.config.core) == ["Works in Porto"]


def test_an_undo_is_refused_after_a_later_edit_and_to_an_agent(store):
    saved = decisions.accept(store, queued(store, "Use pnpm")).saved.memory
    with pytest.raises(Refused, match="only the user"):
        decisions.undo(as_agent(store))
    store.edit(saved.id, "Use bun")

    with pytest.raises(Refused, match="has been replaced since"):
        decisions.undo(store)
    assert [each.content for each in store.list()] == ["Use bun"] and not store.candidates(None)


def test_a_projects_correction_replaces_a_global_memory_only_when_asked_to(store):
    everywhere = store.add("Use npm", signal="user", namespace=GLOBAL)

    local = review.accept(store, queued(store, "Use pnpm"), None, everywhere.id).memory
    assert local.namespace == store.project.namespace and store.get(everywhere.id).live
    assert review.accept(store, queued(store, "Use bun"), None, everywhere.id, namespace=GLOBAL).action == "replaced"


def test_a_candidates_secret_is_not_replaced_by_its_mask(machine):
    machine.env["ZMEM_CAPTURE_MODE"] = "manual"
    store = machine.store()
    store.propose(item := new_candidate(store.project.namespace, "auto", f"Log in with {SECRET}", "live-capture"))

    with pytest.raises(Refused, match="would lose the secret"):
        review.accept(store, item, f"Sign in with {REDACTED}")
    assert review.accept(store, item, f"Log in with {REDACTED}").memory.content == item["message"]


def test_a_purge_reaches_an_undone_reason_and_the_notes_of_decisions(store):
    memory = store.add("Bill monthly")
    store.supersede(memory.id, reason="Example Ltd left")
    store.undo(memory.id)
    decisions.drop(store, queued(store, "Call Example Ltd"))

    purge.apply(store, purge.select(store, [], "example ltd"))

    assert [event.reason for event in store.events(memory.id)] == ["", "", ""]
    with pytest.raises(NotFound):
        decisions.undo(store)


def test_a_decision_whose_memory_a_restore_took_away_is_still_undone(machine, store):
    store.add("Deploy on Tuesdays", signal="user")
    machine.run("backup")
    item = queued(store, "Use pnpm")
    decisions.accept(store, item)
    machine.run("restore", "--force")

    assert "waits for review again" in machine.run("review", "--undo").stdout
