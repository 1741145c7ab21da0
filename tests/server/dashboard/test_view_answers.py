"""What the dashboard's views are told, where no browser is needed to see it."""

import json

from support.machine import SHOP
from zmem.episodes.episode_store import EpisodeStore, episode_id
from zmem.episodes.files import Turn
from zmem.model import clock
from zmem.model.access import Grant
from zmem.server.dashboard import past_sessions
from zmem.server.dashboard.view_routes import Trial, trial

RULE = "The walrus cache is flushed by make flush"


def tried(store, namespace):
    return json.loads(trial(store, Trial(kind="prompt", text=RULE, namespace=namespace)).body)


def test_a_hosts_match_by_meaning_is_found_behind_many_closer_ones(machine):
    store = machine.with_model().store()
    episodes = EpisodeStore(store)
    many = [Turn("user", f"My car is broken, {n}", clock.now()) for n in range(130)]
    episodes.append(episode_id("claude", "many"), many, {"namespace": SHOP, "host": "claude"})
    wanted = Turn("user", "The automobile needs a mechanic", clock.now())
    episodes.append(episode_id("codex", "one"), [wanted], {"namespace": SHOP, "host": "codex"})
    episodes.embed()

    found = past_sessions.find(store, "broken car", None, past_sessions.Limits(host="codex"), 0)

    assert [turn["text"] for turn in found["turns"]] == [wanted.text]


def test_a_trial_in_another_project_does_not_read_this_checkouts_files(machine):
    other = machine.repo("other", "git@github.com:acme/other.git")
    (other / "Makefile").write_text("flush:")
    (machine.cwd / "Makefile").write_text("ours:")
    memory = machine.store(other).add(RULE, signal="user", source_ref="file:Makefile", cues=[RULE])

    elsewhere, at_home = (tried(machine.store(folder), memory.namespace) for folder in (machine.cwd, other))

    assert RULE in at_home["text"]
    assert elsewhere["text"] == at_home["text"]


def test_a_token_with_only_a_pattern_can_try_a_prompt(store):
    store.add(RULE, signal="user", cues=[RULE])
    member = store.with_grant(Grant("member", namespaces=("project:github.com/acme/*",)))

    assert RULE in tried(member, SHOP)["text"]
