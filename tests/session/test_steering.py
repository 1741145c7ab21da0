"""why, feedback, cues and eval."""

import json

import pytest

REDIS = "Redis evicts carts under allkeys-lru; keep the policy at noeviction."
PROMPT = "change the redis eviction policy"


@pytest.fixture
def redis(machine):
    machine.add("Redis runs on the shared host.")
    return machine.add(REDIS, cues=["redis eviction policy", "carts vanish under load"])


def test_why_shows_what_a_prompt_got_and_cost(machine, redis):
    context = machine.prompt(PROMPT)
    machine.prompt(PROMPT)

    again, first = machine.json("why")

    assert (first["prompt"], first["chars"]) == (PROMPT, len(context))
    assert (first["memories"][0]["id"], first["memories"][0]["injected"]) == (redis, True)
    assert "evict" in first["memories"][0]["matched"]
    assert again["memories"][0]["reason"] == "already in this session"
    assert f"{len(context)} characters" in machine.run("why").stdout


def test_explain_names_near_misses_and_records_nothing(machine, redis):
    rows = machine.json("recall", PROMPT, "--explain")["memories"]

    assert [row["reason"] for row in rows] == ["passed the gate", "too weak a match"]
    assert machine.json("why") == []


def test_wrong_silences_prompts_like_that_one_and_no_others(machine, redis):
    assert REDIS in machine.prompt(PROMPT)

    machine.run("feedback", redis[:8], "--wrong")

    assert REDIS not in machine.prompt("please change the eviction policy of redis", session_id="two")
    assert REDIS in machine.prompt("carts vanish under load", session_id="three")


def test_useful_opens_the_gate_for_a_near_miss(machine, redis):
    prompt = "plan a load test for the checkout page before the holiday sale"
    assert machine.prompt(prompt) == ""

    machine.run("feedback", redis, "--useful", "--prompt", prompt)

    assert REDIS in machine.prompt(prompt)


def test_a_missed_memory_takes_the_prompt_as_a_cue(machine, redis):
    prompt = "shoppers say their baskets are empty"
    assert machine.prompt(prompt) == ""

    machine.run("feedback", redis, "--missed")

    assert prompt in machine.json("get", redis)["cues"]
    assert REDIS in machine.prompt("baskets are empty again for shoppers")


def test_feedback_with_no_prompt_to_go_by_is_refused(machine, redis):
    assert "--prompt" in machine.run("feedback", redis, "--wrong", code=2).stderr


def test_cues_lists_a_memory_until_it_has_one(machine, redis):
    (lacking,) = machine.json("cues")["items"]

    machine.run("edit", lacking["id"], "--cue", "connect to the cache")

    assert machine.json("cues") == {"count": 0, "items": []}


def test_eval_scores_the_users_cases(machine, redis):
    cases = [(PROMPT, [redis[:8]]), ("baskets are empty", [redis]), ("thanks", []), ("carts vanish under load", [])]
    file = machine.home / "cases.jsonl"
    file.write_text("".join(json.dumps({"prompt": prompt, "relevant": ids}) + "\n" for prompt, ids in cases))

    figures = machine.json("eval", file)

    assert [figures[name] for name in ("hit", "precision", "quiet", "recall@5", "mrr", "ndcg@10")] == [0.5] * 6
    assert figures["p95_ms"] >= figures["p50_ms"] > 0


def test_eval_names_the_line_of_a_bad_case(machine):
    file = machine.home / "cases.jsonl"
    file.write_text('{"prompt": "a", "relevant": []}\n{"prompt": "b", "relevant": ["ffffffff"]}\n')

    assert "line 2" in machine.run("eval", file, code=1).stderr
