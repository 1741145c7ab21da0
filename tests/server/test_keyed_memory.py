"""Keyed memory and the Python clients."""

import asyncio

import pytest

from zmem import AsyncMemoryClient, MemoryClient
from zmem.model.errors import Forbidden, InvalidInput, Refused

ODD = ["a/b", "..", "count", "recall", "50% ?#&+", " spaced ", "a,B", "two\nlines", "end\n", "記" * 160]
ODD += ["3f2b8c1e-9d4a-4b6f-8e21-7c5d0a9b1f34", "password:reset-flow", "api_key_rotation_2024"]


@pytest.fixture
def token(site, request):
    name = f"runtime{abs(hash(request.node.name))}"
    return site.token_for(name, namespaces=(f"project:{name}",))


def test_the_wire_format_is_zeromems(site, token):
    def http(method, path="", **options):
        return site.http(method, f"/api/v1/memories{path}", token, **options)

    for content in ("likes Go", "likes Rust"):
        reply = http("POST", json={"key": "language", "content": content, "category": "daily"})
        assert (reply.status_code, reply.content) == (204, b"")
    [entry] = http("POST", "/recall", json={"query": "likes", "limit": 5}).json()
    assert set(entry) == {"id", "key", "content", "category", "timestamp", "session_id", "score"}
    assert (entry["content"], entry["session_id"]) == ("likes Rust", None) and 0 <= entry["score"] <= 1
    assert http("GET", "?category=daily&session_id=").json() == [http("GET", "/language").json()]
    assert http("GET", "?category=core").json() == []
    assert http("GET", "/count").json() == {"count": 1}
    assert [http("DELETE", "/language").json() for _ in range(2)] == [{"removed": True}, {"removed": False}]
    assert http("GET", "/language").status_code == 404
    assert http("GET", "/count").json() == {"count": 0}
    assert site.http("GET", "/health", "wrong").json().items() >= {"ok": True, "backend": "sqlite"}.items()


@pytest.mark.parametrize("name", ODD, ids=range(len(ODD)))
def test_any_name_serves_as_key_category_and_session(site, token, name):
    client = site.client(token)
    client.store(name, "likes tea", name, name)
    entry = client.get(name, name)
    assert entry and (entry["key"], entry["category"], entry["session_id"]) == (name, name, name)
    assert client.list(name, name) == [entry]
    assert client.forget(name, name)


def test_a_session_never_sees_anothers_entries(site, token):
    client = site.client(token)
    for session in ("ann", "Ann", "an*"):
        client.store("drink", f"orders quince juice for {session}", session_id=session)
    for session in ("ann", "Ann", "an*"):
        seen = [*client.recall("quince", 5, session), *client.list(None, session), client.get("drink", session)]
        assert [entry["session_id"] for entry in seen] == [session] * 3
    assert client.get("drink", "bob") is None and not client.forget("drink", "bob")
    assert client.count() == 3
    assert site.client().recall("quince") == site.client().search("quince") == []


@pytest.mark.parametrize("key", ["drink", "count"])
def test_a_key_that_two_sessions_hold_needs_a_session(site, token, key):
    client = site.client(token)
    for session in ("ann", "bob"):
        client.store(key, f"tea for {session}", session_id=session)
    for call in (client.get, client.forget):
        with pytest.raises(Refused, match=r"ambiguous.*session_id"):
            call(key)
    client.store(key, "water")
    assert client.get(key)["content"] == "water"
    assert client.forget(key) and client.count() == 2
    assert client.forget(key, "ann")
    assert client.get(key)["content"] == "tea for bob"
    assert client.forget(key) and client.count() == 0


def test_equal_texts_under_two_keys_stay_two(site, token):
    client = site.client(token)
    client.store("one", "yes")
    client.store("two", "yes")
    client.store("two", "yes", "daily")
    assert sorted((each["key"], each["category"]) for each in client.list()) == [("one", "core"), ("two", "daily")]


def test_a_key_that_looks_like_a_secret_is_refused_rather_than_lost(site, token):
    with pytest.raises(InvalidInput, match="key looks like a secret"):
        site.client(token).store("ghp_" + "a1B2" * 9, "text")


def test_failures_name_their_cause(site):
    with pytest.raises(Forbidden, match="token"):
        site.client("wrong").count()
    with pytest.raises(InvalidInput, match="the limit is 160"):
        site.client().store("k" * 161, "text")
    with pytest.raises(InvalidInput, match="cuez"):
        site.client().add("text", cuez=["a"])


def test_the_async_client_has_every_call_and_gets_passive_recall(site, token):
    async def session():
        async with AsyncMemoryClient(site.url, token) as client:
            await asyncio.gather(*(client.store("same", f"version {number}") for number in range(8)))
            assert await client.count() == 1
            saved = await client.add("Use pnpm, never npm", signal="user", cues=["add a dependency"])
            assert await client.context("what is the weather like", session="s") == ""
            assert "Use pnpm" in await client.context("add a dependency with pnpm", session="s")
            assert await client.context("add a dependency with pnpm", session="s") == ""
            assert "Use pnpm" in await client.opening(session="s")
            assert (await client.memory(saved["id"]))["author"].startswith("runtime")

    asyncio.run(session())
    assert {name for name in vars(MemoryClient) if name[0] != "_"} <= set(vars(AsyncMemoryClient))


@pytest.mark.parametrize("kind", ["standing", "tied"])
def test_history_is_listed_only_by_date(site, token, kind):
    client = site.client(token)
    client.add("Keep it short", signal="user", files=["*.md"])
    assert len(client.recent(kind=kind, as_of="", held=True)) == len(client.recent(as_of="2999-01-01")) == 1
    for history in ({"superseded": True}, {"as_of": "2999-01-01"}):
        with pytest.raises(InvalidInput, match="kind newest"):
            client.recent(kind=kind, **history)
