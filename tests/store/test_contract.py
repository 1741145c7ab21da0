"""What storage must do, on either backend."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from support.machine import SHOP
from zmem.model.access import Grant
from zmem.model.errors import Busy, Forbidden, NotFound, Refused
from zmem.model.memory import Filter
from zmem.session.feedback import give_feedback
from zmem.session.injection import inject
from zmem.storage.queue import LIVE_CAPTURE, new_candidate
from zmem.store import tokens
from zmem.store.corrections import capture
from zmem.store.keyed import Entries

LESSON, PROMPT = "Run make migrate before starting the API", "run the migrations and start the API"


@pytest.fixture
def store(backend):
    return backend.store()


def test_every_field_comes_back_and_history_is_kept(store):
    fields = {"type": "fact", "signal": "test", "tags": "a,b c", "cues": ("größe",), "files": ("*.py",), "pinned": True}
    old = store.add("It's 100% ? RabbitMQ 缓存 🚀", valid_from="2020-01-01", **fields)
    new = store.edit(old.id[:8], "The queue is NATS.", reason="moved")

    assert {name: getattr(new, name) for name in fields} == fields
    assert [(m.content, m.supersede_reason) for m in store.history(new.id)] == [
        (old.content, "moved"),
        (new.content, ""),
    ]
    assert store.recall("rabbitmq") == [] and store.recall("nat") == store.list() == [new]
    assert [hit.memory.id for hit in store.rank("缓存", Filter(as_of="2021-01-01T00:00:00Z"), 5)] == [old.id]
    assert (
        store.startup_memories(store.recall_filter(), 5)
        == store.file_scoped(store.recall_filter())
        == store.newest(Filter(tag="B c"), 5)
        == [new]
    )
    assert store.undo(old.id).live and not store.get(new.id).live


def test_a_search_over_many_namespaces_finds_each(store):
    for n in range(9):
        store.add(f"Redis is on port 70{n}", namespace=f"project:{n}", signal="user")

    assert len(store.rank("redis", Filter(), 20)) == store.count(Filter()) == 9
    assert store.rank("redis", Filter(()), 20) == store.newest(Filter(()), 5) == []


def test_meaning_finds_what_shares_no_word(backend):
    backend.add("The canteen closes at noon.")
    backend.add("Automobiles must be parked behind the warehouse.")

    assert backend.with_model().json("reembed") == {"embedded": 2}
    assert backend.contents("recall", "where do I leave my car") == ["Automobiles must be parked behind the warehouse."]


def test_dedup_and_replace_are_atomic_across_connections(backend):
    stores = [backend.store() for _ in range(6)]

    def replace(numbered):
        with suppress(Refused):
            return numbered[1].add(f"Version {numbered[0]}", replaces=first)

    with ThreadPoolExecutor(6) as pool:
        (first,) = {memory.id for memory in pool.map(lambda each: each.add("Indent with tabs."), stores)}
        winners = list(filter(None, pool.map(replace, enumerate(stores))))

    assert stores[0].list() == winners and len(winners) == 1


def test_session_state_is_shared_and_feedback_steers(backend, store):
    memory, other = store.add(LESSON, signal="user"), backend.store()

    assert [bool(inject(each, PROMPT, "one", each.recall_filter()).text) for each in (store, other)] == [True, False]
    other.state.forget_session("one")
    assert inject(store, PROMPT, "one", store.recall_filter()).text
    give_feedback(other, memory.id, "wrong")
    assert not inject(store, PROMPT, "two", store.recall_filter()).text
    assert store.state.usage(memory.id).surfaced_count == 2
    assert [(day["prompts"], day["answered"]) for day in store.state.by_day("")] == [(4, 2)]


def test_a_prompt_with_a_nul_is_recorded_like_any_other(store):
    store.add(LESSON, signal="user")

    assert [bool(inject(store, f"{PROMPT}\0", "one", store.recall_filter()).text) for _ in "12"] == [True, False]


def test_the_queue_keeps_the_newest_corrections_once_each_and_moves(backend, store):
    store.propose(new_candidate(SHOP, "harvest", "Not capped", "harvest"))
    assert store.propose(*(new_candidate(SHOP, "auto", f"rule {n}", LIVE_CAPTURE) for n in range(101))) == 1
    capture(store, "no, use uv instead of pip", SHOP, session="", host="claude")
    capture(store, "No,  use uv instead of pip", SHOP, session="", host="claude")
    backend.run("rekey-namespace", "--from", SHOP, "--to", "project:new", "--confirm")

    items = store.candidates(["project:new"])

    assert len(items) == 101 and store.candidates([SHOP]) == []
    backend.run("review", "--accept", items[-1]["id"])
    assert len(store.candidates(None)) == 100 and store.count(Filter(("project:new",))) == 1


def test_a_full_queue_never_drops_a_request_and_tells_of_all_that_it_drops(store):
    capture(store, "remember: deploy with make ship", SHOP, session="", host="claude")
    for n in range(110):
        capture(store, f"no, use port {n}", SHOP, session="", host="claude")
    store.propose(new_candidate("project:old", "auto", "no, use uv", LIVE_CAPTURE))
    store.queue.move("project:old", SHOP)

    messages = [item["message"] for item in store.candidates([SHOP])]
    assert len(messages) == 102 and messages[:2] == ["remember: deploy with make ship", "no, use port 10"]
    assert sum("dropped its oldest" in notice for notice in store.notices) == 10


def test_a_token_reaches_its_namespaces_and_signs_its_writes(store):
    hidden = store.add("Redis is secret", namespace="project:hidden", signal="user")
    secret = tokens.create(store, Grant("ci", namespaces=("project:open/*",)))
    caller = store.with_grant(tokens.grant_of(store, secret, {}))

    own = caller.add("Redis is open", namespace="project:open/a", signal="user")

    assert own.author == "ci" and [hit.memory for hit in caller.rank("redis", Filter(), 5)] == [own]
    assert "; by ci] Redis is open" in inject(caller, "is redis open", "", caller.recall_filter("project:open/a")).text
    with pytest.raises(NotFound):
        caller.get(hidden.id)
    with pytest.raises(Forbidden):
        caller.add("Planted", namespace="project:hidden")
    tokens.revoke(store, "ci")
    assert tokens.grant_of(store, secret, {}) is None


def test_a_secret_from_the_network_is_never_stored(store):
    secret = "ghp_" + "a1B2" * 9

    saved = store.with_grant(Grant("ci")).add(f"Publish with {secret}", cues=[f"is {secret} valid"])

    assert saved.content == "Publish with [REDACTED_SECRET]" and secret not in str(store.get(saved.id))


def test_keyed_entries_keep_to_their_session(store):
    one, two = (Entries(store, Grant("bot"), None, session) for session in "12")
    for entries, text in ((one, "likes Go"), (one, "likes Rust"), (two, "likes Zig")):
        entries.put("language", text, "core")

    assert [entry["content"] for entry in one.recall("likes", 5) + one.listed("core", None)] == ["likes Rust"] * 2
    assert one.forget("language") and (one.count(), two.count()) == (0, 1)


def test_upkeep_merges_purges_and_runs_one_at_a_time(backend, store):
    kept, doomed = store.add("Squash commits.", namespace="project:a"), store.add("The client is Zanzibar Ltd")
    store.add("Squash commits.", namespace="project:b")
    backend.run("namespaces", "merge", "project:b", "project:a")

    with store.database.lock("consolidate"), pytest.raises(Busy), backend.store().database.lock("consolidate"):
        pass
    assert backend.json("consolidate", "--force")["merged"] == 1
    backend.run("purge", doomed.id, "--yes")
    backend.run("rebuild-fts")

    assert backend.contents("search", "zanzibar squash") == [kept.content]
    assert "failed" not in backend.run("session-cadence").stdout
    assert backend.json("stats")["total"] == 2


def test_a_long_write_costs_no_request(backend, store):
    with store.writing():
        assert "Save it now" in backend.prompt("remember: deploy with make ship")
    assert len(store.candidates([SHOP])) == 1
