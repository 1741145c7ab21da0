"""Review, Why, Sessions, Map and Overview in the browser."""

import pytest
from playwright.sync_api import expect

from support.browsing import assert_sound, press, submit, visit
from support.machine import SHOP
from zmem.storage.queue import new_candidate

pytestmark = pytest.mark.real


def test_candidates_are_decided_by_keyboard_and_in_bulk(machine, store, page, dashboard):
    kinds = {"Use pnpm": "auto", "tabs bad": "auto", "Noise": "auto", "Sign commits": "explicit"}
    kinds |= {"Works in Lisbon": "profile", "make failed": "failure", "Chatter": "auto"}
    store.propose(*(new_candidate(SHOP, kind, text, "hook") for text, kind in kinds.items()))
    dashboard()
    visit(page, "review")
    cards = page.locator("article")

    page.keyboard.press("j")
    page.keyboard.press("a")
    expect(cards).to_have_count(6)
    page.keyboard.press("e")
    submit(page, "Save and accept", text="Indent with spaces")
    expect(cards.first).to_be_focused()
    page.keyboard.press("d")
    expect(cards).to_have_count(4)
    for key in "xjxjxa":
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_contain_text("Accepted 2 items. 1 left: a failure needs its lesson")
    press(page, "Write the lesson")
    submit(page, "Save and accept", text="Generate the parser before building")
    expect(page.locator("#waiting")).to_have_text("1")
    page.get_by_label("Select all").check()
    press(page, "Drop selected")

    expect(page.get_by_text("Nothing to review")).to_be_visible()
    assert set(machine.contents()) == {
        "Use pnpm",
        "Indent with spaces",
        "Sign commits",
        "Generate the parser before building",
    }
    assert "Works in Lisbon" in store.config.core.read_text()


def test_merges_are_made_or_declined_for_good(machine, store, page, dashboard):
    for text in ("Redis holds the carts", "Invoices are rounded per line"):
        memory = store.add(text, signal="user")
        other = store.add(f"Placeholder for {memory.short_id}", signal="user")
        with store.writing() as tables:  # as a sync leaves them: a save would have noticed the duplicate
            tables.memories.put(memory._replace(id=other.id[::-1], content=f"{text}.", number=0))
        store.supersede(other.id)
    dashboard()
    visit(page, "review")

    press(page.locator("article", has_text="Redis"), "Merge")
    press(page.locator("article", has_text="Invoices"), "Keep both")

    expect(page.get_by_text("Nothing to review")).to_be_visible()
    assert sorted(text.split()[0] for text in machine.contents()) == ["Invoices", "Invoices", "Redis"]


def test_the_demo_can_be_explored_and_corrected(machine, page, dashboard):
    machine.with_model()
    dashboard("--demo")

    visit(page, "learned")
    page.locator("article", has_text="CI runs on Node 22").get_by_role("link", name="See the session").click()
    past = page.locator(".past article", has_text="the e2e tests are flaky in CI").locator(".judged").first
    expect(past).to_contain_text("injected")
    press(past, "Wrong")
    expect(past).to_contain_text("marked wrong")
    page.get_by_label("Text to try").fill("the e2e tests are flaky in CI")
    tried = page.locator(".trial .judged", has_text="one worker")
    expect(tried).to_contain_text("marked wrong for a prompt like this")
    press(tried, "Useful")
    expect(tried).to_contain_text("passed the gate")

    visit(page, "sessions")
    page.get_by_label("Host").select_option("codex")
    expect(page.locator(".row")).to_have_count(2)
    page.get_by_label("Host").select_option("")
    page.get_by_label("Search sessions").fill("provider retried a webhook")
    page.locator(".row", has_text="The provider retried").click()
    expect(page.locator(".turns [aria-current]")).to_contain_text("The provider retried")

    visit(page, "map")
    expect(page.locator("line.supersedes")).to_have_count(3)
    expect(page.locator("line.contradicts")).to_have_count(1)
    page.locator("summary").first.press("Enter")
    expect(page.locator(".topics a").first).to_be_visible()
    page.locator(".node", has_text="port 5433").click()
    expect(page.locator(".lead")).to_contain_text("port 5433")

    visit(page, "review")
    conflict = page.get_by_role("article", name="conflict")
    expect(conflict.locator("del, ins")).to_have_text(["5432.", "5433."])
    press(conflict, "Newer wins")
    expect(conflict).to_have_count(0)
    visit(page, "memories?q=dev+Postgres+port")
    expect(page.locator(".row", has_text="listens on port")).to_contain_text(["5433"])
    expect(page.locator(".row", has_text="5432")).to_have_count(0)

    visit(page, "overview")
    expect(page.locator(".chart", has_text="Injections")).to_contain_text("in 12 prompts")
    for section in ("You said it again", "Stale", "Stopped a call"):
        expect(page.get_by_role("region", name=section)).to_contain_text("1 memory")
    expect(page.locator(".finding", has_text="there is no backup")).to_be_visible()
    assert machine.contents() == []


def test_the_editor_shows_the_budget_and_never_saves_over_an_unseen_change(store, page, dashboard, errors):
    dashboard()
    visit(page, "overview")
    core, brief = (page.get_by_role("region", name=f"Editor of {name}") for name in ("core.md", "Project brief"))
    brief.get_by_role("textbox").fill("é" * 4000)
    expect(brief.locator(".error")).to_contain_text("8,000 of")
    brief.get_by_role("textbox").fill("A shop.")
    press(brief, "Save")
    expect(page.get_by_role("status")).to_have_text("Saved Project brief.")

    core.get_by_role("textbox").fill("Mine")
    visit(page, "why")
    visit(page, "overview")
    expect(brief.get_by_role("textbox")).to_have_value("A shop.")
    store.config.core.write_text("Theirs")
    press(core, "Save")
    expect(core.get_by_role("alert").locator("ins")).to_have_text("Theirs")
    assert "409" in errors.pop()
    assert store.config.core.read_text() == "Theirs"
    assert_sound(page)

    press(core, "Overwrite with mine")
    expect(page.get_by_role("status")).to_have_text("Saved core.md.")
    assert store.config.core.read_text() == "Mine"


def test_dropping_several_asks_first(machine, store, page, dashboard):
    for rule in ("use pnpm", "sign commits"):
        machine.prompt(f"remember: {rule}")
    dashboard()
    visit(page, "review")
    expect(page.locator("article")).to_have_count(2)

    page.get_by_label("Select all").check()
    press(page, "Drop selected")
    assert len(store.queue.items()) == 2
    press(page, "Drop them")

    expect(page.get_by_text("Nothing to review")).to_be_visible()


def test_review_says_how_many_cards_it_has_left_out(store, page, dashboard):
    store.propose(*(new_candidate(SHOP, "explicit", f"Rule {n}", "hook") for n in range(203)))
    dashboard()
    visit(page, "review")
    expect(page.get_by_text("These are the first 200 of 203.")).to_be_visible()

    page.keyboard.press("j")
    page.keyboard.press("d")

    expect(page.get_by_text("These are the first 199 of 202.")).to_be_visible()
    expect(page.locator("#waiting")).to_have_text("202")
