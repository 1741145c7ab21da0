"""Signing in; and every view, empty and full of markup, in both colour schemes and widths."""

import json

import pytest
from playwright.sync_api import expect

from support.browsing import MARKUP, assert_sound, press, visit
from support.machine import SHOP
from zmem.episodes.episode_store import EpisodeStore, episode_id
from zmem.episodes.files import Turn
from zmem.model import clock
from zmem.session.recall import inject
from zmem.storage.queue import new_candidate

pytestmark = pytest.mark.real


def test_the_link_works_once_and_a_plain_token_gets_a_calm_note(machine, page, dashboard, errors):
    secret = machine.json("token", "create", "reader", "--namespace", SHOP)["token"]
    link = dashboard()
    assert "code=" not in page.url
    page.reload()
    press(page, "Sign out")
    expect(page.get_by_text("the token has ended")).to_be_visible()
    page.goto(link)
    expect(page.get_by_role("alert")).to_contain_text("has been used")
    assert_sound(page)

    page.get_by_label("Token").fill("mistyped")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("does not know this token")
    page.get_by_label("Token").fill(secret)
    press(page, "Sign in")
    expect(page.get_by_text("Nothing new")).to_be_visible()
    visit(page, "map")
    expect(page.locator("main")).to_contain_text("This needs a token made with zmem token create NAME --admin")
    visit(page, "learned?project=project:other")
    expect(page.locator("main")).to_contain_text("does not reach the namespace project:other")
    errors[:] = [each for each in errors if "status of 401" not in each and "status of 403" not in each]


def test_an_empty_store_says_what_to_do_next(page, dashboard):
    dashboard()
    advice = {"memories": "zmem setup", "review": "Correct an agent", "why": "Try one above"}
    advice |= {"sessions": "zmem history import", "map": "Add some memories", "overview": "Nothing in this period"}
    advice |= {"learned": "zmem setup"}
    for view, words in advice.items():
        visit(page, view)
        expect(page.locator("main")).to_contain_text(words)
        assert_sound(page)


def test_markup_in_every_stored_field_stays_text(store, page, dashboard):
    def marked(*names):
        return {name: f"{name}{MARKUP}" for name in names}

    episode, origin = episode_id("claude", "one"), marked("host", "session", "directory", "quote")
    fields = marked("tags", "source_ref", "evidence") | {"provenance": json.dumps(origin | {"episode": episode})}
    fields |= {name: [text] for name, text in marked("cues", "files", "entities").items()}
    old = store.add(f"Walruses like old{MARKUP}", signal="user")
    new = store.add(f"Walruses like content{MARKUP}", signal="user", replaces=old.id, **marked("reason"), **fields)
    with store.writing() as tables:
        tables.memories.put(new._replace(**marked("author", "origin")))
    store.add(f"Elsewhere {MARKUP}", signal="user", namespace="project:<b>x</b>")
    store.propose(new_candidate(SHOP, **marked("type", "message", "source", "host", "evidence")))
    inject(store, f"walruses like content prompt{MARKUP}", "one", store.recall_filter())
    turns = [Turn(role, f"walruses {role}{MARKUP}", clock.now()) for role in ("user", "tool", "assistant")]
    EpisodeStore(store).append(episode, turns, {"namespace": SHOP} | marked("host", "session", "directory"))
    store.config.core.write_text(f"</textarea>{MARKUP}")
    dashboard()
    shown = {
        f"memories?superseded=true&id={new.id}": [
            *origin,
            "content",
            "old",
            "reason",
            "tags",
            "source_ref",
            "evidence",
            "cues",
            "files",
            "entities",
            "author",
            "origin",
        ],
        "review": ["type", "message", "source", "host", "evidence"],
        "why?prompt=walruses+like+content": ["prompt", "content"],
        f"sessions?q=walruses&id={episode}": ["user", "tool", "assistant", "host", "directory"],
        "map?topic=0": ["content", "old"],
        "learned": ["content", "old", "quote", "files"],
        "overview": ["content"],
    }

    for scheme, width in (("light", 1280), ("dark", 360)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        for route, names in shown.items():
            visit(page, route)
            for text in marked(*names).values():
                expect(page.locator("main")).to_contain_text(text)
            assert_sound(page)
        expect(page.get_by_role("textbox", name="core.md")).to_have_value(f"</textarea>{MARKUP}")
        visit(page, f"memories?id={new.id}")
        press(page, "Replace")
        expect(page.locator("[name=cues]")).to_have_value(f"cues{MARKUP}")
        assert_sound(page)
        page.keyboard.press("Escape")
