"""Importing past sessions, finding their turns, and taking them out again."""

import json

import pytest

from support.machine import SHOP, wait_for
from zmem.episodes import importing
from zmem.episodes.episode_store import EpisodeStore
from zmem.model import clock

EXPORT = ["Why is the nightly export slow?", "It reads rows one by one. I tried batching them.", "Thanks"]


def write(machine, name, texts, days_ago=0, cwd=None):
    path = machine.home / ".claude" / "projects" / "shop" / f"{name}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    about = {"cwd": str(cwd or machine.cwd), "timestamp": clock.now(-days_ago * clock.DAY)}
    with open(path, "a") as file:
        for n, text in enumerate(texts):
            file.write(json.dumps({"type": ("user", "assistant")[n % 2], "message": {"content": text}, **about}) + "\n")
    return path


def imported(machine, *flags):
    return machine.json("history", "import", *flags)


def texts(machine):
    return [
        turn["text"] for row in machine.json("episodes") for turn in machine.json("episodes", row["id"])["verbatim"]
    ]


def on_disk(machine, text):
    return [path.name for path in machine.data.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def test_each_depth_adds_to_the_last(any_machine):
    write(any_machine, "export", EXPORT)
    write(any_machine, "css", ["Centre the logo", "Done with flexbox."])
    imported(any_machine)

    fast, deep, verbatim = (
        any_machine.json("recall", "batching rows", "--depth", d) for d in ("fast", "deep", "verbatim")
    )

    assert fast == [] and "turns" not in deep
    assert [(row["session"], row["namespace"]) for row in deep["episodes"]] == [("export", SHOP)]
    best = verbatim["turns"][0]
    assert [best["text"], *(turn["text"] for turn in best["neighbours"])] == [EXPORT[1], EXPORT[0], EXPORT[2]]
    assert (best["host"], best["at"][:10]) == ("claude", clock.now()[:10])
    assert any_machine.prompt("why is the nightly export slow") == ""


def test_a_time_in_the_question_lifts_that_time(machine):
    write(machine, "old", EXPORT, days_ago=200)
    write(machine, "recent", ["Centre the logo", "Done with flexbox."], days_ago=35)
    imported(machine)

    assert (
        machine.json("recall", "what did we try last month?", "--depth", "deep")["episodes"][0]["session"] == "recent"
    )


def test_an_import_reads_only_what_is_new_and_waits_for_a_torn_line(machine):
    path = write(machine, "export", EXPORT[:2])
    with open(path, "a") as file:
        file.write('not JSON\n{"type": "user", "message": {"con')
    assert [imported(machine)[key] for key in ("turns", "turns")] == [2, 0]

    with open(path, "a") as file:
        file.write('tent": "Thanks"}}\n')

    assert imported(machine)["turns"] == 1
    assert texts(machine) == EXPORT


def test_an_import_that_dies_mid_batch_loses_and_repeats_nothing(machine, store, monkeypatch):
    said = [f"turn {n}" for n in range(9)]
    write(machine, "long", said)
    monkeypatch.setattr(importing, "BATCH_CHARS", 500)
    append = EpisodeStore.append

    def dying(episode_store, id, turns, state):
        append(episode_store, id, turns, state)
        with open(episode_store.path(id), "a") as file:
            file.write('{"role": "user", "at": "", "text": "turn 3"}\n{"format": 1, "sta')
        raise KeyboardInterrupt

    monkeypatch.setattr(EpisodeStore, "append", dying)
    with pytest.raises(KeyboardInterrupt):
        importing.import_history(store)

    assert imported(machine)["turns"] == 6
    assert texts(machine) == said


def test_a_damaged_index_is_named_and_rebuilt_from_the_files(machine):
    transcript = write(machine, "export", EXPORT)
    imported(machine)
    transcript.unlink()
    (machine.data / "episodes" / "index.sqlite").write_bytes(b"ruined" * 1000)

    assert "--rebuild" in machine.run("episodes", code=1).stderr
    imported(machine, "--rebuild")
    assert texts(machine) == EXPORT


def test_secrets_private_text_and_injections_are_left_out(machine):
    secret = "ghp_" + "a1B2" * 9
    write(machine, "one", [f"Use {secret} <private>zebra</private>now", "<zmem-notes>okapi</zmem-notes>Fine."])

    imported(machine)

    assert texts(machine) == ["Use [REDACTED_SECRET] now", "Fine."]
    assert not on_disk(machine, secret) + on_disk(machine, "zebra") + on_disk(machine, "okapi")


@pytest.mark.parametrize("how", ["text", "episode", "retention"])
def test_erased_turns_leave_no_trace_and_do_not_come_back(machine, how):
    write(machine, "old", ["The client is Zanzibar Ltd", "Noted."], days_ago=100)
    write(machine, "export", EXPORT)
    imported(machine)
    assert on_disk(machine, "anzibar")

    if how == "retention":
        machine.run("config", "episode_retention_days", 30)
    else:
        machine.run(
            "purge", "--yes", f"--{how}", "zanzibar ltd" if how == "text" else machine.json("episodes")[1]["id"]
        )
    imported(machine)
    imported(machine, "--rebuild")

    assert not on_disk(machine, "anzibar")
    assert texts(machine)[:3] == EXPORT


def test_a_project_that_is_off_is_hidden_and_passed_over(machine):
    write(machine, "export", EXPORT)
    imported(machine)
    machine.run("off")
    write(machine, "export", ["Said while off"])

    assert imported(machine)["turns"] == 0
    assert machine.json("recall", "export", "--depth", "verbatim")["turns"] == []
    machine.run("on")
    imported(machine)
    assert texts(machine) == EXPORT


@pytest.mark.parametrize("switch", ["on", "off"])
def test_a_session_first_seen_before_it_names_its_folder_still_joins_its_project(machine, switch):
    write(machine, "export", []).write_text('{"type": "file-history-snapshot"}\n')
    machine.run(switch)
    imported(machine)
    write(machine, "export", EXPORT)

    imported(machine)

    assert [row["namespace"] for row in machine.json("episodes")] == ([SHOP] if switch == "on" else [])


def test_a_purge_reaches_what_a_killed_import_left_half_written(machine):
    write(machine, "export", EXPORT)
    imported(machine)
    (path,) = (machine.data / "episodes").glob("*.jsonl")
    with open(path, "a") as file:
        file.write('{"role": "user", "at": "", "text": "The client is Zanzibar Ltd"}\n')

    machine.run("purge", "--yes", "--text", "zanzibar ltd")

    assert not on_disk(machine, "anzibar") and texts(machine) == EXPORT


def test_episodes_move_with_their_namespace(machine):
    write(machine, "export", EXPORT)
    machine.add("Anything.")
    imported(machine)

    machine.run("namespaces", "merge", SHOP, "project:new")

    assert machine.json("recall", "export", "--namespace", "project:new", "--depth", "deep")["episodes"]


def test_once_turned_on_a_stop_imports_and_the_next_session_hears_where_it_ended(machine):
    path = write(machine, "export", EXPORT[:2])
    assert EXPORT[0] not in machine.context("session-start")
    machine.env |= {"ZMEM_HISTORY_IMPORT": "1"}

    machine.hook("reflect", session_id="export", transcript_path=str(path))

    assert wait_for(lambda: [row for row in machine.json("episodes") if row["turns"]])
    assert EXPORT[0] in machine.context("session-start", session_id="next")
    assert "I tried batching them." in machine.prompt("continue", session_id="next")


def test_yesterday_comes_before_today_when_it_is_asked_for(machine):
    for days in (0, 1, 2):
        write(machine, f"back-{days}", ["Centre the logo", "Done with flexbox."], days_ago=days)
    imported(machine)

    assert machine.json("recall", "what did we do yesterday", "--depth", "deep")["episodes"][0]["session"] == "back-1"


def test_an_episode_can_be_purged_while_its_project_is_off(machine):
    write(machine, "export", EXPORT)
    imported(machine)
    (id,) = (path.stem for path in machine.data.glob("episodes/*.jsonl"))
    machine.run("off")

    assert machine.json("purge", "--episode", id, "--yes")["episodes"] == [id]
