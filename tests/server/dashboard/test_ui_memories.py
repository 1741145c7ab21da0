"""Finding and changing memories in the browser."""

import pytest
from playwright.sync_api import expect

from support.browsing import assert_sound, press, submit, visit

pytestmark = pytest.mark.real


def test_a_memory_is_added_edited_replaced_undone_and_purged(machine, page, dashboard):
    dashboard()
    lead, pane = page.locator(".lead"), page.locator(".pane")
    page.keyboard.press("n")
    submit(page, "Save", content="Deploy with make ship", cues="release this\n\ngo live", tags="deploy")
    expect(lead).to_have_text("Deploy with make ship")
    assert [(row["cues"], row["tags"]) for row in machine.json("list")] == [(["release this", "go live"], "deploy")]

    press(pane, "Edit")
    submit(page, "Save", cues="cut a release")
    expect(pane).to_contain_text("cut a release")
    expect(page.locator(".timeline li")).to_have_count(1)

    press(pane, "Edit")
    submit(page, "Save", content="Deploy with make release", reason="renamed")
    expect(page.locator(".timeline del")).to_have_text("ship")
    expect(page.locator(".timeline ins")).to_have_text("release")
    expect(page.locator(".timeline")).to_contain_text("renamed")

    press(pane, "Replace")
    submit(page, "Save", content="CI deploys every tag")
    expect(lead).to_have_text("CI deploys every tag")
    assert machine.contents() == ["CI deploys every tag"]
    press(page, "Undo")
    expect(lead).to_have_text("Deploy with make release")
    assert machine.contents() == ["Deploy with make release"]

    press(pane, "Retire")
    submit(page, "Retire")
    expect(page.locator(".row")).to_have_count(0)
    press(pane, "Restore")
    press(pane, "Pin")
    expect(page.locator(".row")).to_contain_text("pinned")

    press(pane, "Purge")
    submit(page, "Purge for good")
    expect(page.get_by_text("Nothing is remembered yet")).to_be_visible()
    assert machine.contents() == []


def test_a_refused_save_says_why_and_keeps_the_text(page, dashboard, errors):
    dashboard()
    press(page, "Add memory")
    page.locator("[name=content]").fill("Use pnpm")
    page.locator("[name=cues]").fill("\n".join(f"cue {n}" for n in range(40)))
    press(page, "Save")

    expect(page.get_by_role("alert")).to_contain_text("32")
    expect(page.locator("[name=content]")).to_have_value("Use pnpm")
    assert "status of 4" in errors.pop()


def test_search_filters_and_pages_live_in_the_address(machine, store, page, dashboard):
    for n in range(55):
        store.add(f"Shelf {n} holds crate {n * 7}", type="fact", signal="user")
    (source := machine.cwd / "Makefile").write_text("all:")
    machine.add("Build with make all", "--source-ref", "file:Makefile", "--type", "lesson")
    source.write_text("build:")
    store.add("Answer briefly", type="preference", namespace="user:global", signal="reviewer", tags="style")
    store.supersede(store.add("Walruses guard the cache", signal="user").id)
    dashboard()
    rows = page.locator(".row .text")

    expect(rows).to_have_count(50)
    press(page, "Older")
    expect(rows).to_have_count(7)
    page.keyboard.press("/")
    page.keyboard.type("walruses")
    expect(page.get_by_text("No memory matches")).to_be_visible()
    page.get_by_label("With superseded").check()
    expect(rows).to_have_text(["Walruses guard the cache"])
    page.reload()
    expect(rows).to_have_text(["Walruses guard the cache"])
    expect(page.get_by_label("Search memories")).to_have_value("walruses")

    for choose, expected in [
        (lambda: page.get_by_label("Project").select_option("user:global"), "Answer briefly"),
        (lambda: page.get_by_label("Type").select_option("lesson"), "Build with make all"),
        (lambda: page.get_by_label("Signal").select_option("reviewer"), "Answer briefly"),
        (lambda: page.get_by_label("Tag").fill("style"), "Answer briefly"),
        (lambda: page.get_by_label("Stale").check(), "Build with make all"),
    ]:
        visit(page, "memories")
        expect(rows).to_have_count(50)
        choose()
        expect(rows).to_have_text([expected])

    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.locator(".pane")).to_contain_text("file:Makefile has changed since")
    page.keyboard.press("Escape")
    expect(page.locator(".pane")).to_be_hidden()


def test_a_record_names_its_file_and_cannot_be_changed(machine, page, dashboard):
    machine.run("records", "init")
    machine.run("add", "Queues run on NATS", "--type", "decision", "--signal", "user", "--record")
    dashboard()
    page.locator(".row").first.click()

    expect(page.locator(".pane")).to_contain_text("edit docs/decisions/")
    expect(page.locator(".pane button")).to_have_text(["Close"])
    assert_sound(page)
