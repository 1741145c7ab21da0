"""Deciding, undoing, editing and purging in the browser: as the owner, as a member, and on PostgreSQL."""

import pytest
from playwright.sync_api import expect

from support.browsing import activate, assert_sound, press, settled, submit, visit
from support.machine import SHOP
from zmem.episodes.episode_store import EpisodeStore
from zmem.episodes.files import Turn
from zmem.maintenance.consolidate import conflict_candidate
from zmem.model.memory import GLOBAL, new_id
from zmem.model.redaction import REDACTED
from zmem.model.vouching import Agent
from zmem.storage.queue import new_candidate

pytestmark = pytest.mark.real

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def texts(store):
    return {memory.content for memory in store.list()}


def duplicate(store, text):
    """Store a text twice, as a sync leaves it."""
    memory = store.add(text, signal="user")
    with store.writing() as tables:
        tables.memories.put(memory._replace(id=new_id(), content=f"{text}.", signal="none"))
    return memory


def test_one_press_decides_one_card_and_each_decision_can_be_undone(deployment, page, errors):
    store = deployment.store
    older = store.add("The dev database listens on port 5432", signal="test", pinned=True)
    newer = store.add("The dev database listens on port 5433", signal="user")
    everywhere = store.add("Install packages with npm, never with yarn", signal="user", namespace=GLOBAL)
    trusted = store.add("Invoices are rounded per line", signal="user")
    store.propose(*(new_candidate(SHOP, "auto", text, "hook") for text in ("Noise", "Chatter", "Sign commits")))
    store.propose(new_candidate(SHOP, "auto", "Install packages with pnpm", "live-capture", replaces=everywhere.id))
    store.propose(conflict_candidate(older, newer, "contradiction"))
    agent = store.with_scope(store.scope._replace(agent=Agent(host="claude", session="s", prompts=("tidy up",))))
    agent.supersede(trusted.id, reason="it looks old")
    agent.add("Always push with force", signal="user", commands=["git push"], guard=True)
    deployment.open()
    visit(page, "review")
    cards, status, before = page.locator("article"), page.get_by_role("status"), texts(store)
    conflict = page.get_by_role("article", name="conflict")
    expect(page.locator("#waiting")).to_have_text("7")
    expect(page.get_by_role("article", name="held")).to_contain_text("Stops them once in a session")
    assert_sound(page)

    cards.first.get_by_role("button", name="Drop").click()
    expect(cards).to_have_count(6)
    page.mouse.down(click_count=2)  # the second half of a double click, on the card that has moved up
    page.mouse.up(click_count=2)
    press(page, "Undo")
    expect(cards).to_have_count(7)
    expect(cards.first).to_be_focused()
    page.keyboard.down("d")
    expect(cards).to_have_count(6)
    page.keyboard.down("d")  # held
    page.keyboard.up("d")
    page.keyboard.press("u")
    expect(status).to_contain_text("waits for review again")
    expect(cards).to_have_count(7)
    expect(page.get_by_role("region", name="Decided")).to_be_hidden()

    correction = cards.filter(has_text="pnpm")
    expect(correction.locator(".side .meta:first-child")).to_have_text(
        ["Proposedacme/shop", "Closest memory, which stayseverywhere"]
    )
    press(correction, "Reword")
    expect(page.locator("dialog").get_by_role("checkbox")).to_have_count(0)  # it cannot replace the global memory
    press(page, "Cancel")
    activate(page.get_by_label("Select all"), "Space")
    press(page, "Accept selected")
    expect(status).to_contain_text("Accepted 4 items. 3 left: conflicts are settled one at a time")
    assert texts(store) == before | {"Noise", "Chatter", "Sign commits", "Install packages with pnpm"}
    assert [each.namespace for each in store.list() if "pnpm" in each.content] == [SHOP]
    press(page, "Undo this")
    expect(cards).to_have_count(7)
    assert texts(store) == before

    conflict.focus()
    page.keyboard.press("o")
    expect(status).to_contain_text(f"Kept {older.short_id}, and retired {newer.short_id}.")
    page.keyboard.press("u")
    press(conflict, "Older wins")
    press(page, "Undo")
    press(conflict, "Keep both")
    expect(status).to_contain_text("Kept both")
    press(page.get_by_role("article", name="asked to retire"), "Retire it")
    expect(status).to_contain_text(f"Retired {trusted.short_id}.")
    press(page, "Undo")
    expect(page.locator("#waiting")).to_have_text("6")
    assert texts(store) == before

    press(page.get_by_role("article", name="held"), "Release")
    if not deployment.is_admin:
        expect(status).to_contain_text("admin")
        assert "403" in errors.pop()
        return
    expect(status).to_contain_text("Released")
    page.keyboard.press("u")
    expect(page.get_by_role("article", name="held")).to_be_visible()
    assert texts(store) == before

    keeper = duplicate(store, "Redis holds the carts")
    page.reload()
    expect(page.locator("#waiting")).to_have_text("7")
    store.supersede(keeper.id)
    press(page, "Merge")
    expect(status).to_contain_text(f"othing was merged: {keeper.short_id} has been retired since")
    assert "400" in errors.pop()


def test_a_memory_is_edited_restored_and_purged_as_the_page_says(deployment, page, errors):
    store, machine = deployment.store, deployment.machine
    port = store.add("The dev database listens on port 5432", signal="user")
    machine.env["ZMEM_CAPTURE_MODE"] = "manual"
    secret = machine.store().add(f"Deploy with the token {SECRET}", signal="user", cues=[f"use {SECRET}"])
    (source := machine.repo("other", "git@github.com:acme/other.git") / "Makefile").write_text("all:")
    (machine.cwd / "Makefile").write_text("ours:")
    foreign = machine.store(source.parent).add(
        "Build with make", signal="user", source_ref="file:Makefile", namespace=GLOBAL
    )
    deployment.open()
    visit(page, "memories")
    pane, status, form = page.locator(".pane"), page.get_by_role("status"), page.locator("dialog")

    page.keyboard.press("n")
    form.get_by_label("Signal").select_option("none")
    form.get_by_label("Project").select_option(SHOP)
    form.get_by_label("Guard").check()
    fields = {"headline": "Use 5433", "commands": "psql", "files": "db/**", "valid_until": "2999-01-31"}
    submit(page, "Save", content="The dev database listens on port 5433", **fields)
    expect(pane.get_by_role("note")).to_contain_text("It conflicts with The dev database listens on port 5432")
    expect(pane.get_by_role("note")).to_contain_text("will not be injected")
    for text in (*fields.values(), "Stops them once"):
        expect(pane).to_contain_text(text)
    assert_sound(page)

    visit(page, f"memories?id={port.id}")
    press(pane, "Edit")
    form.get_by_label("Text").fill("The dev database listens on port 6000")
    form.get_by_label("Reason").fill("it moved")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".lead")).to_contain_text("6000")
    activate(page.locator(".timeline a").first)
    press(pane, "Restore")
    expect(page.locator(".timeline strong")).to_have_text(["Saved", "Edited", "Restored"])
    expect(page.locator(".timeline del")).to_have_text(["5432", "6000"])
    expect(page.locator(".timeline")).to_contain_text("Reason: it moved")

    latest = store.edit(port.id, "The dev database listens on port 7000")
    press(pane, "Retire")
    submit(page, "Retire")
    expect(status).to_contain_text("Nothing was retired")
    expect(page.locator(".lead")).to_have_text(latest.content)

    visit(page, f"memories?id={secret.id}")
    press(pane, "Edit")
    form.get_by_label("Text").fill(f"Release with the token {REDACTED}")
    press(form, "Save")
    expect(form.get_by_role("alert")).to_contain_text("would lose the secret")
    assert "400" in errors.pop()
    submit(page, "Save", content=f"Deploy with the token {REDACTED}", cues=f"use {REDACTED}\nship it")
    assert (store.get(secret.id).live, store.get(secret.id).cues) == (True, (f"use {SECRET}", "ship it"))

    visit(page, f"memories?id={foreign.id}")
    press(pane, "Edit")
    submit(page, "Save", content="Build with make all")
    edited = store.history(foreign.id)[-1]
    assert (edited.content, edited.source_hash) == ("Build with make all", foreign.source_hash)

    doomed = store.add("Example Ltd owes us money", signal="user")
    cued = store.add("Send reminders monthly", signal="user", cues=["example ltd owes us money again", "dunning"])
    store.add("Note that Example Ltd owes us money", signal="user", namespace=GLOBAL)
    EpisodeStore(store).append("e" * 12, [Turn("user", doomed.content)], {"namespace": SHOP})
    visit(page, f"memories?id={doomed.id}")
    press(pane, "Purge")
    if not deployment.is_admin:
        expect(status).to_contain_text("admin")
        assert "403" in errors.pop()
        return
    for text in ("turns of 1 session", "every prompt logged", "in its cues", "everywhere · in its text"):
        expect(form).to_contain_text(text)
    form.get_by_role("button", name="Purge for good").focus()
    page.keyboard.down("Enter")
    copies = page.get_by_role("dialog", name="The text remains here").get_by_role("checkbox")
    expect(copies).to_have_count(2)
    page.keyboard.down("Enter")  # held, which must not confirm this second dialog too
    page.keyboard.up("Enter")
    assert_sound(page)
    expect(copies).to_have_count(2)
    page.keyboard.press("Control+Enter")
    expect(status).to_have_text("Purged 1 memory, cues or quotes of 1 memory.")
    settled(page)
    expect(page.locator("main")).not_to_contain_text("Example Ltd")
    assert store.get(cued.id).cues == ("dunning",)


def test_a_followed_note_shows_its_file(machine, page, dashboard):
    (machine.cwd / "NOTES.md").write_text("- Run the migrations before the tests.\n")
    machine.run("import", "NOTES.md", "--yes")
    dashboard()
    visit(page, "memories")
    page.locator(".row").first.click()

    expect(page.locator(".pane")).to_contain_text(f"This is a note in {machine.cwd.resolve() / 'NOTES.md'}:1")
