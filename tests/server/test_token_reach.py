"""Every route and tool, with tokens that should not get through. One that has no case here fails the test."""

import asyncio
import json
import sqlite3
from contextlib import closing

import pytest

from support.server import call
from zmem.episodes.episode_store import EpisodeStore
from zmem.episodes.files import Turn

HIDDEN, MARK = "project:hidden", "zanzibar"
PROMPT = "rotate the vault ledger"
NEW = {"content": "planted", "namespace": HIDDEN}
KEYED = {"namespace": HIDDEN}
READ, WRITE = False, True
ROUTES = {  # whether it writes, its query, its body
    "GET /health": (READ, {}, None),
    "GET /ready": (READ, {}, None),
    "POST /recall": (READ, {}, {"query": PROMPT, "namespace": HIDDEN, "depth": "verbatim"}),
    "POST /search": (READ, {}, {"query": PROMPT, "namespaces": [HIDDEN], "held": True, "superseded": True}),
    "GET /store/memories": (READ, {"namespaces": HIDDEN}, None),
    "GET /store/count": (READ, {"namespaces": HIDDEN}, None),
    "POST /store/memories": (WRITE, {}, NEW),
    "GET /store/memories/{id}": (READ, {}, None),
    "PATCH /store/memories/{id}": (WRITE, {}, {"pinned": True}),
    "DELETE /store/memories/{id}": (WRITE, {}, None),
    "POST /store/memories/{id}/supersede": (WRITE, {}, None),
    "POST /store/memories/{id}/undo": (WRITE, {}, None),
    "POST /store/memories/{id}/feedback": (WRITE, {}, {"verdict": "wrong", "prompt": PROMPT}),
    "POST /store/memories/{id}/keep-both": (WRITE, {}, {"other": "{live}"}),
    "POST /store/feedback": (READ, {}, {"ids": ["{live}"]}),
    "POST /store/uses": (READ, {}, {"ids": ["{live}"]}),
    "GET /store/usefulness": (READ, {}, None),
    "POST /store/purged": (READ, {}, {"texts": [PROMPT]}),
    "GET /stats": (READ, {}, None),
    "POST /memories": (WRITE, KEYED, {"key": "vault", "content": "planted"}),
    "POST /memories/recall": (READ, KEYED, {"query": PROMPT}),
    "GET /memories": (READ, KEYED, None),
    "GET /memories/count": (READ, KEYED, None),
    "GET /memories/{key}": (READ, KEYED, None),
    "DELETE /memories/{key}": (WRITE, KEYED, None),
    "POST /context": (READ, {}, {"prompt": PROMPT, "namespace": HIDDEN}),
    "POST /opening": (READ, {}, {"namespace": HIDDEN}),
    "POST /tool-call": (READ, {}, {"when": "after", "session": "s", "error": PROMPT, "namespace": HIDDEN}),
    "GET /why": (READ, {}, None),
    "GET /episodes": (READ, {"namespace": HIDDEN}, None),
    "GET /episodes/{id}": (READ, {}, None),
    "GET /core": (READ, {}, None),
    "GET /review": (READ, {"namespaces": HIDDEN}, None),
    "POST /review": (WRITE, {}, {"candidates": [{"namespace": HIDDEN, "message": "planted"}]}),
    "POST /review/{id}/accept": (WRITE, {}, None),
    "DELETE /review/{id}": (WRITE, {}, None),
    "GET /review/cards": (READ, {"namespace": HIDDEN}, None),
    "POST /review/{id}/older-wins": (WRITE, {}, None),
    "POST /review/{id}/undo": (WRITE, {}, None),
    "POST /review/merges": (WRITE, {}, {"loser": "{live}", "keeper": "{live}", "accept": False}),
    "GET /store/memories/{id}/purge": (WRITE, {}, None),  # it only reads, but takes an admin token
    "POST /store/purge-copies": (WRITE, {}, {"ids": ["{live}"]}),
}


@pytest.fixture(scope="module")
def ids(site):
    client, text = site.client(), f"Rotate the vault ledger in {MARK}"
    old = client.add(f"{text} weekly", namespace=HIDDEN, signal="user", cues=[PROMPT])["id"]
    live = client.add(text, replaces=old)["id"]
    site.http("POST", "/api/v1/memories", params=KEYED, json={"key": "vault", "content": text})
    site.http("POST", "/api/v1/review", json={"candidates": [{"namespace": HIDDEN, "message": text}]})
    core = site.machine.data / "core.md"
    core.write_text(f"- Always think of {MARK}\n")
    assert MARK in client.context(PROMPT, HIDDEN, "s") and MARK in site.http("GET", "/api/v1/core").text
    [item] = site.http("GET", "/api/v1/review", params={"namespaces": HIDDEN}).json()["items"]
    episode_store = EpisodeStore(site.machine.store())
    episode_store.append("e" * 12, [Turn("user", text)], {"namespace": HIDDEN})
    assert MARK in site.http("GET", "/api/v1/episodes/eeee").text
    yield {"episode": "e" * 12, "live": live, "old": old, "candidate": item["id"]}
    core.unlink()


def state(site):
    store = site.machine.store()
    with closing(sqlite3.connect(store.config.store)) as database:
        rows = database.execute("SELECT * FROM memory ORDER BY id").fetchall()
    return rows, store.candidates(None)


def send(site, route, ids, token, *, named=True):
    (method, path), (_, query, body) = route.split(), ROUTES[route]
    id = ids[
        "episode" if "episodes" in path else "candidate" if "review" in path else "old" if "undo" in path else "live"
    ]
    if not named:
        query, body = {}, body and {name: value for name, value in body.items() if "namespace" not in name}
    body = body and json.loads(json.dumps(body).replace("{live}", ids["live"]))
    if path not in ("/health", "/ready"):
        path = "/api/v1" + path.format(id=id, key="vault")
    return site.http(method, path, token, params=query, json=body)


def tool_calls(ids):
    return {
        "recall": {"query": PROMPT, "namespace": HIDDEN},
        "search": {"query": PROMPT, "namespace": HIDDEN},
        "recent": {"namespace": HIDDEN},
        "review": {"namespace": HIDDEN},
        "add": NEW,
        "get": {"id": ids["live"]},
        "supersede": {"id": ids["live"]},
        "feedback": {"id": ids["live"], "verdict": "wrong", "prompt": PROMPT},
        "decide": {"id": ids["candidate"], "accept": False},
        "episodes": {"id": ids["episode"]},
        "core": {},
        "namespaces": {},
    }


def test_every_route_has_a_case_and_needs_a_token(site, ids):
    paths = site.http("GET", "/openapi.json").json()["paths"]
    assert {f"{m.upper()} {path.removeprefix('/api/v1')}" for path in paths for m in paths[path]} == set(ROUTES)
    assert [route for route in ROUTES if send(site, route, ids, "wrong").status_code != 401] == [
        "GET /health",
        "GET /ready",
    ]
    assert site.http("POST", "/mcp", "wrong").status_code == 401


def test_no_route_leads_out_of_a_tokens_namespaces(site, ids):
    token, before = site.token_for("narrow", namespaces=("project:hid", "project:open/*")), state(site)
    for route, (writes, query, body) in ROUTES.items():
        reply = send(site, route, ids, token)
        if (HIDDEN in str((query, body)) or "{" in route) and route != "GET /review":
            assert reply.status_code in (403, 404), route
        assert MARK not in reply.text, route
        if not writes:
            text = send(site, route, ids, token, named=False).text
            assert MARK not in text and HIDDEN not in text, route
    assert state(site) == before


def test_feedback_and_use_counts_stay_within_a_tokens_namespaces(site, ids):
    narrow, store = site.token_for("counter", namespaces=("project:hid",)), site.machine.store()
    site.client().feedback(ids["live"], "useful", PROMPT)
    before = store.usefulness()[ids["live"]]
    routes = ("POST /store/feedback", "POST /store/uses", "GET /store/usefulness")

    assert [send(site, route, ids, narrow).json() for route in routes] == [
        {"feedback": []},
        {"counted": 0},
        {"usefulness": {}},
    ]
    assert store.usefulness()[ids["live"]] == before
    feedback, uses, usefulness = (send(site, route, ids, None).json() for route in routes)
    assert PROMPT in str(feedback) and uses == {"counted": 1}
    assert usefulness["usefulness"][ids["live"]]["retrieved"] == before.retrieved + 1


def test_a_memory_cannot_be_moved_or_replaced_across_the_limit(site, ids):
    token = site.token_for("mover", namespaces=("project:mover",))
    own, before = site.client(token).add("Mine")["id"], state(site)
    for method, path, body in (
        ("PATCH", f"/{own}", {"namespace": HIDDEN}),
        ("PATCH", f"/{own}", NEW),
        ("POST", "", {"content": "x", "replaces": ids["live"], "namespace": "project:mover"}),
    ):
        assert site.http(method, f"/api/v1/store/memories{path}", token, json=body).status_code in (403, 404)
    assert state(site) == before


def test_a_read_only_token_reads_on_every_route_and_writes_on_none(site, ids):
    token, before = site.token_for("reader", read_only=True), state(site)
    for route, (writes, *_) in ROUTES.items():
        assert send(site, route, ids, token).status_code == (403 if writes else 200), route
    site.http("POST", "/api/v1/context", token, json={"prompt": "no, never use npm, use pnpm", "capture": True})
    assert state(site) == before


def test_every_tool_keeps_to_the_token(site, ids):
    narrow, reader = site.token_for("t1", namespaces=("project:hid",)), site.token_for("t2", read_only=True)
    before, calls = state(site), tool_calls(ids)

    async def session():
        async with site.mcp(narrow) as limited, site.mcp(reader) as reading:
            tools = (await limited.list_tools()).tools
            assert {tool.name for tool in tools} == set(calls)
            for tool in tools:
                name, arguments = tool.name, calls[tool.name]
                assert not arguments or "error" in await call(limited, name, **arguments), name
                read = await call(reading, name, **arguments)
                if tool.annotations.read_only_hint:
                    assert MARK in json.dumps(read) or HIDDEN in json.dumps(read), name
                    everywhere = arguments | ({"namespace": "*"} if "namespace" in arguments else {})
                    text = json.dumps(await call(limited, name, **everywhere))
                    assert MARK not in text and HIDDEN not in text, name
                else:
                    assert "read-only" in read["error"], name

    asyncio.run(session())
    assert state(site) == before


def test_the_dashboards_views_stay_within_a_tokens_namespaces(site, ids):
    token = site.token_for("viewer", namespaces=("project:hid",))
    views = ["learned", "timelines", "report", "projects?episodes=true", "sessions", "sessions?q=vault"]
    views += [f"sessions/{ids['episode']}", f"memories?id={ids['live']}"]
    trial = {"kind": "prompt", "text": PROMPT, "namespace": HIDDEN}
    calls = [*(("GET", view, None) for view in views), ("POST", "trial", trial)]
    for method, view, body in calls:
        assert HIDDEN in (wide := site.http(method, f"/api/v1/dashboard/{view}", json=body).text) or MARK in wide, view
        narrow = site.http(method, f"/api/v1/dashboard/{view}", token, json=body)
        assert narrow.status_code == 403 or (MARK not in narrow.text and HIDDEN not in narrow.text), view
    assert site.http("POST", f"/api/v1/dashboard/learned/{ids['live']}/undo", token).status_code == 404
    reader = site.token_for("onlooker", read_only=True)
    assert site.http("POST", f"/api/v1/dashboard/learned/{ids['live']}/undo", reader).status_code == 403
