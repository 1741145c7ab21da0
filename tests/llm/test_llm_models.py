import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from support.scripted_provider import Raw, ScriptedProvider
from zmem.llm import usage
from zmem.llm.models import Models
from zmem.llm.types import CapReached, LLMError, Request, TooLong, Unusable
from zmem.model import clock
from zmem.system import http
from zmem.system.config import Config

ITEM = {"type": "object", "properties": {"n": {"type": "integer"}, "kind": {"enum": ["a", "b"]}}, "required": ["n"]}
ITEMS = {"type": "object", "properties": {"items": {"type": "array", "items": ITEM}}, "required": ["items"]}
GOOD = {"items": [{"n": 1, "kind": "a"}]}
PLAIN = Request("trial", "Be brief.", "Hello")
SHAPED = PLAIN._replace(schema=ITEMS)
PRICES = json.dumps({"scripted-cloud": {"input": 2, "cached": 0.5, "output": 10}})


@pytest.fixture
def provider(machine):
    with closing(ScriptedProvider(machine)) as provider:
        yield provider


@pytest.fixture
def models(machine, provider):
    def make(**settings):
        machine.env |= {f"ZMEM_LLM_{name.upper()}": str(value) for name, value in settings.items()}
        return Models(Config(machine.env))

    return make


def billed(text="fine", finish="stop", **counts):
    counts = {"prompt_tokens": 1_000_000, "completion_tokens": 100_000} | counts
    return Raw(200, {"choices": [{"message": {"content": text}, "finish_reason": finish}], "usage": counts})


def test_no_model_is_used_until_one_is_picked(machine, models, provider):
    del machine.env["ZMEM_LLM_MODE"]
    assert not models().available
    with pytest.raises(LLMError, match="zmem config llm_mode"):
        models().ask(PLAIN)
    assert "zmem config llm_mode" in machine.run("usage", "--check", code=1).stderr
    assert provider.requests == []


def test_stable_text_goes_first_and_secrets_stay_behind(models, provider):
    secret = "ghp_" + "a1B2" * 9
    provider.answer(GOOD)
    answer = models().ask(SHAPED._replace(system=f"Rules {secret}", prompt=f"{secret} <private>pin</private> \ud83d"))

    assert (answer.data, answer.model) == (GOOD, "scripted")
    system, user = provider.requests[0]["messages"]
    assert system["role"] == "system" and system["content"].startswith("Rules") and "json" in system["content"]
    assert secret not in json.dumps(provider.requests) and "pin" not in user["content"]


@pytest.mark.parametrize("shape", ["```json\n%s\n```", "Here: %s. Done!", "<think>{hm}</think>%s"])
def test_json_is_found_inside_a_chatty_reply(models, provider, shape):
    provider.answer(shape % json.dumps(GOOD))
    assert models().ask(SHAPED).data == GOOD


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("", "empty"),
        (billed(None), "empty"),
        ("Sorry", "not JSON"),
        ("[" * 5000, "not JSON"),
        (billed('{"items": [', "length"), "cut off"),
        ({}, "lacked items"),
        ({"items": [{"n": True}]}, r"items\[0\].n was not of type integer"),
        ({"items": [{"n": 1, "kind": "z"}]}, "not one of a, b"),
    ],
    ids=range(8),
)
def test_nonsense_is_retried_counted_and_then_named(machine, models, provider, reply, cause):
    provider.answer(reply, reply, reply, reply, GOOD)
    with pytest.raises(Unusable, match=cause):
        models().ask(SHAPED)
    assert models().ask(SHAPED).data == GOOD
    assert usage.totals(Config(machine.env))[0]["calls"] == 5


@pytest.mark.parametrize(("status", "tries"), [(429, 3), (503, 3), (400, 1), (401, 1), (402, 1), (404, 1), (307, 1)])
def test_only_passing_failures_are_retried(models, provider, status, tries):
    provider.answer(status)
    with pytest.raises(LLMError, match=f"answered {status}: scripted failure"):
        models().ask(PLAIN)
    assert len(provider.requests) == tries


def test_a_long_retry_after_ends_the_attempt_and_the_key_is_not_quoted(models, provider):
    provider.answer(Raw(429, {"error": "made-up-key is busy"}, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}))
    with pytest.raises(LLMError, match=r"\(the key\) is busy"):
        models(local_key="made-up-key").ask(PLAIN)
    assert provider.keys == ["Bearer made-up-key"]


def test_a_server_that_is_slow_foreign_or_down_is_named(models, provider):
    release = threading.Event()
    provider.answer(lambda request: release.wait(30) and "late")
    with pytest.raises(LLMError, match="llm_deadline"):
        models(deadline=0.2).ask(PLAIN)
    release.set()
    provider.answer(Raw(200, "<html>"))
    with pytest.raises(LLMError, match="does not answer as openai does"):
        models(deadline=0.5).ask(PLAIN)
    provider.close()
    with pytest.raises(LLMError, match=r"cannot reach 127\.0\.0\.1"):
        models().ask(PLAIN)


def test_parameters_that_a_server_refuses_are_replaced(models, provider):
    refusals = ("Use 'max_completion_tokens' instead.", "This response_format type is unavailable")
    provider.answer(*(Raw(400, {"error": {"message": text}}) for text in refusals), GOOD)
    assert models().ask(SHAPED).data == GOOD
    last = provider.requests[-1]
    assert (last["max_completion_tokens"], last["response_format"]) == (1024, {"type": "json_object"})
    assert "max_tokens" not in last


def test_deepseek_does_not_think_and_its_cache_hits_are_priced(machine, models, provider):
    provider.answer(billed(json.dumps(GOOD), prompt_cache_hit_tokens=800_000))
    models(mode="cloud", cloud_provider="deepseek", prices=PRICES).ask(SHAPED)

    [sent] = provider.requests
    assert (sent["thinking"], sent["response_format"]) == ({"type": "disabled"}, {"type": "json_object"})
    assert machine.run("usage").stdout.split("\n")[1].split() == [
        "trial",
        "1",
        "1,000,000",
        "800,000",
        "80%",
        "100,000",
        "$1.8000",
    ]


def test_a_prompt_that_does_not_fit_is_never_answered_in_part(models, provider):
    room = models().prompt_chars(PLAIN)
    with pytest.raises(TooLong):
        models().ask(PLAIN._replace(prompt="x" * (room + 1)))
    assert provider.requests == []
    assert models().ask(PLAIN._replace(prompt="x" * room)).text == "done"
    for reply in (Raw(400, {"error": "maximum context length is 512"}), billed(prompt_tokens=512)):
        provider.answer(reply)
        with pytest.raises(TooLong):
            models().ask(PLAIN._replace(prompt="word " * 2000))


@pytest.mark.parametrize(
    ("mode", "fields", "model"),
    [
        ("hybrid", {"prompt": "word " * 39}, "scripted"),
        ("hybrid", {"prompt": "word " * 40}, "scripted-cloud"),
        ("hybrid", {"prompt": "字" * 80}, "scripted-cloud"),
        ("hybrid", {"prompt": "Refactoring the cart"}, "scripted-cloud"),
        ("hybrid", {"prompt": "the designated port"}, "scripted"),
        ("hybrid", {"prompt": "word " * 40, "subject": "a typo"}, "scripted"),
        ("hybrid", {"prompt": "audit it", "route": "local"}, "scripted"),
        ("hybrid", {"route": "cloud", "turns": 99}, "scripted-cloud"),
        ("hybrid", {"turns": 100}, "strong"),
        ("cloud", {}, "scripted-cloud"),
        ("local", {"prompt": "audit it", "route": "cloud", "turns": 100}, "scripted"),
    ],
)
def test_work_goes_to_the_model_that_suits_it(models, provider, mode, fields, model):
    models(mode=mode, strong_model="strong").ask(PLAIN._replace(**fields))
    assert [request["model"] for request in provider.requests] == [model]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"local_url": "http://models.invalid/v1"}, "not a loopback"),
        ({"local_url": "http://localhost@models.invalid", "local_provider": "ollama"}, "cannot hold a user"),
        ({"local_model": "gpt-oss:120b-cloud"}, "Ollama's cloud"),
        ({"local_model": "glm:cloud"}, "Ollama's cloud"),
    ],
)
def test_local_never_leaves_the_machine(monkeypatch, models, settings, cause):
    monkeypatch.setattr(http, "call", lambda *args, **options: pytest.fail("a request was made"))
    with pytest.raises(LLMError, match=cause):
        models(**settings).ask(PLAIN)


def test_a_renamed_cloud_model_of_ollama_gets_no_text(models, provider):
    provider.answer(Raw(200, {"remote_host": "https://models.invalid"}))
    with pytest.raises(LLMError, match="Ollama's cloud"):
        models(local_provider="ollama").ask(PLAIN)
    assert (provider.paths, provider.requests) == (["/api/show"], [{"model": "scripted"}])


def test_the_cap_stops_paid_work_until_the_month_ends_or_usage_is_cleared(monkeypatch, machine, models, provider):
    provider.answer(billed())
    capped, paid = models(mode="hybrid", prices=PRICES, cap=5), PLAIN._replace(route="cloud")
    with monkeypatch.context() as earlier:
        earlier.setattr(clock, "now", lambda: "2020-01-31T00:00:00Z")
        capped.ask(paid)
    capped.ask(paid)
    capped.ask(paid)
    with pytest.raises(CapReached, match=r"\$6.0000 is spent"):
        capped.ask(paid)

    assert len(provider.requests) == 3
    assert capped.ask(PLAIN).model == "scripted"
    assert "Paid calls have stopped" in machine.run("usage").stdout
    assert [row["cost"] for row in usage.by_day(Config(machine.env))][:1] == [3]
    assert machine.json("usage", "--since", "2020-02-01")["total"]["cost"] == 6
    machine.run("usage", "--clear")
    assert capped.ask(paid).text == "fine"


@pytest.mark.parametrize("prices", ["", "[1]", '{"scripted-cloud": {"input": "1", "output": 1}}', "{"])
def test_a_cap_without_a_price_allows_no_call(models, provider, prices):
    with pytest.raises(LLMError, match="llm_prices"):
        models(mode="cloud", cap=1, prices=prices).ask(PLAIN)
    assert provider.requests == []


def test_a_server_that_counts_nothing_still_reaches_the_cap(models, provider):
    provider.answer(billed(prompt_tokens=None, completion_tokens=None))
    models(mode="cloud", cap=0.000001, prices=PRICES).ask(PLAIN)
    with pytest.raises(CapReached):
        models().ask(PLAIN)


def test_threads_lose_no_usage_and_an_unknown_cost_is_not_zero(machine, models):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(models(mode="cloud").ask, [PLAIN] * 12))
    assert "leaves out 12 call(s)" in machine.run("usage").stdout


def test_a_damaged_ledger_stops_calls_until_it_is_cleared(machine, models, provider):
    machine.data.mkdir()
    (machine.data / "usage.sqlite").write_text("not a database" * 99)
    with pytest.raises(LLMError, match="usage --clear"):
        models().ask(PLAIN)
    assert provider.requests == []
    machine.run("usage", "--clear")
    assert models().ask(PLAIN).text == "done"


def test_check_tries_each_model(machine, models, provider):
    models(mode="hybrid", strong_model="strong")
    provider.answer({"ok": True}, {"ok": True}, 404)
    rows = machine.json("usage", "--check", code=1)
    assert [(row["route"], row["ok"]) for row in rows] == [("local", True), ("cloud", True), ("strong", False)]


@pytest.mark.skipif(os.name == "nt", reason="the program is a script with a #! line")
def test_a_cli_that_is_missing_or_hangs_is_named(machine, models):
    machine.env["PATH"] = str(machine.home)
    with pytest.raises(LLMError, match="`claude` is not on the PATH"):
        models(mode="cloud", cloud_provider="claude", deadline=0.2).ask(PLAIN)
    (machine.home / "claude").write_text(f"#!{sys.executable}\nimport signal\nsignal.pause()\n")
    (machine.home / "claude").chmod(0o700)
    with pytest.raises(LLMError, match="no answer in time"):
        models().ask(PLAIN)


@pytest.mark.parametrize("takes_effort", [True, False])
def test_a_model_that_reasons_first_is_given_room_for_that(models, provider, takes_effort):
    def reasoning(request):
        if "reasoning_effort" in request and not takes_effort:
            return Raw(400, {"error": {"message": "Unrecognized request argument supplied: reasoning_effort"}})
        return GOOD if request["max_tokens"] > 3000 else billed("", "length")

    provider.answer(reasoning)

    assert models().ask(SHAPED._replace(max_tokens=256)).data == GOOD
    efforts = [request.get("reasoning_effort") for request in provider.requests]
    assert efforts == ([None, "low"] if takes_effort else [None, "low", None])
    assert provider.requests[-1]["max_tokens"] < 8192  # the local model's window
