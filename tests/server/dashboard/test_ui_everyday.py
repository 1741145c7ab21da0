"""Learned, Memories, Why, Overview and Sessions, by mouse and by keyboard, in each way to run the dashboard.

Starting a server is the slow part, so each test walks through several views.
"""

import re

import httpx2
import pytest
from playwright.sync_api import expect

from support.browsing import activate, assert_sound, press, settled, submit, visit
from support.claude_payloads import Claude
from support.machine import SHOP
from zmem.episodes.episode_store import EpisodeStore, episode_id
from zmem.episodes.files import Turn
from zmem.model import clock
from zmem.session import saving
from zmem.session.agents import as_agent, note_typed
from zmem.storage.queue import new_candidate

pytestmark = pytest.mark.real
PROMPT = "the walrus cache is stale after a deploy"


def keys(page, *names):
    for name in names:
        page.keyboard.press(name)


def agent_saves(store, session, typed, content, **options):
    note_typed(store, session, typed)
    return saving.save(as_agent(store, "claude", session), content, {"signal": "user"}, **options).memory


def test_new_memories_are_decided_found_and_left(deployment, page):
    store = deployment.store
    for n in range(52):
        store.add(f"Shelf {n} holds crate {n * 7}", type="fact", signal="user")
    tagged = store.add("Answer briefly", type="preference", signal="user", tags="style")
    old = store.add("CI runs on Node 20", type="lesson", signal="user")
    new = agent_saves(store, "one", "no, CI runs on Node 22 now", "CI runs on Node 22", replaces=old.id)
    agent_saves(store, "one", "always sign commits", "Always sign commits")
    store.propose(new_candidate("project:example.com/queued", "auto", "Use pnpm", "hook"))
    deployment.open()

    check_learned(page, store, old, new)
    check_finding(page, tagged, is_admin=deployment.is_admin)
    check_focus(page)
    check_signing_out(page, deployment)


def check_learned(page, store, old, new):
    cards = page.locator("article")
    expect(cards.nth(1)).to_contain_text(re.compile("In place of: CI runs on Node 20.*You said: no, CI.*by claude"))
    expect(page.get_by_text("These are the newest 30")).to_be_visible()
    press(cards.first, "Keep")
    expect(cards.nth(1)).to_be_focused()
    keys(page, "z")  # the last decision, though the focus has moved on
    expect(cards.first).to_be_focused()
    keys(page, "a")
    expect(cards.nth(1)).to_be_focused()
    page.keyboard.down("u")
    expect(cards.nth(1)).to_contain_text("the earlier memory is back")
    page.keyboard.down("u")  # still held, and the next card has the focus by now
    page.keyboard.up("u")
    cards.nth(3).get_by_role("button", name="Undo").dblclick()
    expect(cards.nth(3)).to_contain_text("it is retired")
    expect(page.locator(".decided")).to_have_count(3)
    assert (store.get(old.id).live, store.get(new.id).live) == (True, False)
    assert_sound(page)

    press(cards.nth(3), "Revert")
    expect(cards.nth(3)).to_be_focused()
    keys(page, "k", "k", "z")
    expect(page.locator(".decided")).to_have_count(1)
    assert (store.get(old.id).live, store.get(new.id).live) == (False, True)
    keys(page, "e")
    submit(page, "Save", content="CI runs on Node 24")
    expect(cards.first).to_contain_text("Node 24")
    expect(cards.first).to_be_focused()
    expect(page.get_by_role("article", name="Always sign commits")).to_have_count(0)


def check_finding(page, tagged, *, is_admin):
    visit(page, "memories")
    rows, search = page.locator(".row"), page.get_by_label("Search memories")
    expect(page.get_by_label("Project").locator("option", has_text="queued")).to_have_count(int(is_admin))
    page.get_by_label("Signal").select_option("user")
    page.get_by_label("Type").select_option("preference")
    expect(rows).to_have_count(1)
    page.go_back()
    expect(rows).to_have_count(50)
    expect(page.get_by_label("Type")).to_have_value("")
    expect(page.get_by_label("Signal")).to_have_value("user")

    search.fill("#style")
    expect(rows).to_contain_text(["Answer briefly"])
    expect(rows).to_have_count(1)
    search.fill("shelf crate")
    expect(page.get_by_text("These are the best 50")).to_be_visible()
    search.fill(tagged.short_id)
    expect(rows.first).to_contain_text("Answer briefly")
    page.go_back()  # what was typed is one step
    expect(search).to_have_value("")
    expect(rows).to_have_count(50)


def check_focus(page):
    pane, row = page.locator(".pane"), page.locator(".row", has_text="Answer briefly")
    activate(row)
    expect(pane).to_be_focused()
    press(pane, "Edit")
    page.locator("dialog [name=tags]").fill("style,tone")
    keys(page, "Escape", "Escape")
    expect(page.locator("dialog [name=tags]")).to_have_value("style,tone")
    keys(page, "Control+Enter")
    expect(row).to_contain_text("#tone")
    expect(pane).to_be_focused()
    press(pane, "Close")
    expect(row).to_be_focused()


def check_signing_out(page, deployment):
    headers = {"Authorization": "Bearer " + page.evaluate("localStorage['zmem-token']")}
    press(page, "Sign out")
    expect(page.locator("main")).to_contain_text("the token has ended" if deployment.is_admin else "zmem token revoke")
    expect(page.get_by_label("Token")).to_be_focused()
    reply = httpx2.get(page.url.partition("/ui/")[0] + "/api/v1/stats", headers=headers, trust_env=False)
    assert reply.status_code == (401 if deployment.is_admin else 200)  # a member's agents use the same token


def test_what_sessions_were_given_is_shown_tried_and_fixed(deployment, page):
    store = deployment.store
    lesson = store.add("The walrus cache is stale after a deploy: flush it", signal="test", cues=[PROMPT])
    store.add("Use pnpm, never npm", signal="user", commands=["npm install"], guard=True)
    store.add("Never edit a merged migration", signal="user", files=["migrations/**"])
    unused = store.add("Staging is rebuilt every night", signal="user")
    store.state.count_activity(SHOP, [lesson.id], "repeated")
    store.state.set_note("upkeep", clock.now())
    claude = Claude(deployment.machine)
    given = [claude.start(session_id="one"), claude.prompt(PROMPT, session_id="one")]
    given.append(claude.before(changes={"session_id": "one"}, command="npm install"))
    edited = str(deployment.machine.cwd / "migrations" / "1.sql")
    given.append(claude.after("Edit", {"session_id": "one"}, file_path=edited))
    agent_saves(store, "one", "always sign commits", "Always sign commits")
    deployment.open()

    check_timeline(page, deployment)
    check_trials(page, deployment.machine)
    check_overview(page, deployment, lesson, unused, spent=sum(map(len, given)))
    check_sessions(page, deployment)


def test_a_button_keeps_the_focus_when_its_list_is_loaded_again(store, dashboard, page):
    kept = store.add("Staging is rebuilt every night", signal="user")
    store.add("Squash commits when merging", signal="user")
    dashboard()
    visit(page, "overview")
    findings, held = page.get_by_role("region", name="Never used").locator("li"), []
    page.route("**/dashboard/report?*", lambda route: held.append(route), times=1)
    with page.expect_request("**/dashboard/report?*"):
        press(findings.filter(has_text="Squash"), "Retire")

    findings.filter(has_text="Staging").get_by_role("button", name="Retire").focus()
    held.pop().continue_()
    expect(findings).to_have_count(1)
    keys(page, "Enter")

    expect(findings).to_have_count(0)
    assert not store.get(kept.id).live


def check_timeline(page, deployment):
    kinds = ["opening", "prompt", "stop", "reminder", "save"]
    if deployment.is_admin:
        activate(page.get_by_role("link", name="See the session"))
    else:
        visit(page, "why")
        expect(page.get_by_text("No prompts yet")).to_be_visible()  # another user's sessions are not shown
        client = deployment.server.client(deployment.token)
        client.opening(namespace=SHOP, session="mine")
        client.context(PROMPT, namespace=SHOP, session="mine")
        kinds = ["opening", "prompt"]
        page.reload()
        settled(page)
        keys(page, "j", "Enter")
    expect(page.get_by_role("region", name="Timeline")).to_be_focused()
    expect(page.locator(".events .bar > .badge")).to_have_text(kinds)


def check_trials(page, machine):
    tried, kind = page.locator(".trial"), page.get_by_label("What to try")
    keys(page, "/")
    page.keyboard.insert_text(PROMPT)
    expect(tried.locator(".judged").first).to_contain_text(re.compile("injected.*flush it"))
    press(page.locator(".events .judged", has_text="flush it"), "Wrong")
    expect(tried).to_contain_text("marked wrong for a prompt like this")
    assert_sound(page)

    kind.select_option("command")
    page.get_by_label("Text to try").fill("npm install left-pad")
    expect(tried).to_contain_text(re.compile("stopped.*Use pnpm"))
    kind.select_option("file")
    page.get_by_label("Text to try").fill("migrations/2.sql")
    expect(tried).to_contain_text("Never edit a merged migration")
    machine.run("off")
    page.get_by_label("Project", exact=True).select_option(SHOP)
    expect(tried).to_contain_text("Memory is off in this project")
    machine.run("on")


def check_overview(page, deployment, lesson, unused, spent):
    store = deployment.store
    (store.config.data / "usage.sqlite").write_text("not a database, but long enough to be read as one" * 9)
    visit(page, "overview")
    press(page.get_by_role("region", name="You said it again"), "Pin")
    expect(page.locator("#toast")).to_contain_text("Pinned")
    assert store.get(lesson.id).pinned
    finding = page.get_by_role("region", name="Never used").locator("li", has_text="Staging")
    press(finding, "Retire")
    expect(finding).to_have_count(0)
    assert not store.get(unused.id).live
    press(page.locator("#toast"), "Undo")
    expect(finding).to_have_count(1)
    store.supersede(unused.id)
    press(finding, "Retire")
    expect(page.locator("#toast")).to_have_text("It was retired already.")
    assert_sound(page)
    if not deployment.is_admin:
        expect(page.locator(".chart, .editor")).to_have_count(0)
        return

    expect(page.locator(".chart", has_text="Context spent").locator("strong")).to_have_text(f"{spent:,}")
    expect(page.locator(".chart", has_text="LLM cost")).to_contain_text("is damaged")
    core = page.get_by_role("region", name="Editor of core.md")
    before = store.config.core.read_text()
    core.get_by_role("textbox").fill(f"{before}- Mine\n")
    store.config.core.write_text(f"- Theirs\n{before}")
    core.get_by_role("textbox").blur()
    core.get_by_role("textbox").focus()
    press(core, "Keep both")
    press(core, "Save")
    expect(page.locator("#toast")).to_have_text("Saved core.md.")
    assert store.config.core.read_text() == f"- Theirs\n{before}- Mine\n"


def check_sessions(page, deployment):
    rows, pane, search = page.locator(".row"), page.locator(".pane"), page.get_by_label("Search sessions")
    visit(page, "sessions")
    if deployment.is_admin:
        expect(rows).to_contain_text(["unfinished"])
        search.fill("walrus caches")  # its turns were not kept, so this finds its note
        expect(rows.locator("mark")).to_have_text(["walrus", "cache"])
        activate(rows)
        expect(pane).to_contain_text(re.compile("Hand-off note.*migrations/1.sql", re.DOTALL))
        keys(page, "Escape")
        expect(rows).to_be_focused()
    else:
        expect(page.get_by_text("Sessions stay on the machine where the agent ran")).to_be_visible()
        path = f"/api/v1/dashboard/sessions/{episode_id('claude', 'one')}"
        assert deployment.server.http("GET", path, deployment.token).status_code == 404

    episodes, long_ago = EpisodeStore(deployment.store), clock.now(-90 * clock.DAY)
    many = [Turn("user", f"webhook retries {n}", clock.now(-3 * clock.DAY)) for n in range(300)]
    episodes.append(episode_id("claude", "many"), many, {"namespace": SHOP, "host": "claude"})
    turns = [Turn("user", f"Something else, {n}", long_ago) for n in range(60)]
    turns.append(Turn("assistant", "Filler words. " * 150 + "The webhooks arrive twice.", long_ago))
    episodes.append(episode_id("codex", "few"), turns, {"namespace": SHOP, "host": "codex"})
    search.fill("webhook retries")
    expect(page.get_by_text("These are the best 50")).to_be_visible()
    page.get_by_label("Host").select_option("codex")
    expect(rows.locator("mark")).to_have_text(["webhooks"])
    activate(rows.first)
    expect(pane.locator("mark")).to_be_in_viewport()
    expect(pane).to_be_focused()
    assert_sound(page)

    visit(page, "sessions?q=last+week")
    expect(rows.last).to_contain_text("webhook retries 0")
    search.fill("")
    page.get_by_label("To", exact=True).fill(clock.now(-30 * clock.DAY)[:10])
    expect(rows).to_contain_text(["Something else, 0"])
    expect(rows).to_have_count(1)
