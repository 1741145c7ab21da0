"""Past sessions: finding their turns, and importing them."""

import json
import random
import re
import subprocess
import time
from datetime import datetime
from pathlib import Path

from cases import Remembering, docstrings
from harness import percentiles, row, say, scratch, seconds, table
from quality import conversations

from zmem.episodes.episode_store import EpisodeStore
from zmem.episodes.search import search

AT = "2026-01-01T00:00:00Z"


def write_session(machine, name, turns):
    """Append to a transcript in Claude Code's format. `turns` are (typed by the user, text, time)."""
    path = machine.home / ".claude" / "projects" / "shop" / f"{name}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "a") as file:
        for typed, text, at in turns:
            record = {"type": "user" if typed else "assistant", "message": {"content": text}, "timestamp": at}
            file.write(json.dumps(record | {"cwd": str(machine.cwd)}) + "\n")


def locomo_episodes(folder):
    """Print how much of LoCoMo's evidence is found when its sessions are imported as episodes."""
    table("LoCoMo as episodes", "questions", "evidence turns in the top 10", "evidence sessions in the top 10")
    every = []
    for name, sessions, questions in conversations(folder):
        with scratch() as machine:
            places = {}
            for number, (when, turns) in enumerate(sessions):
                at, first = datetime.strptime(when, "%I:%M %p on %d %B, %Y").isoformat(), turns[0]["speaker"]
                write_session(
                    machine, number, [(t["speaker"] == first, f"{t['speaker']}: {t['text']}", at) for t in turns]
                )
                places |= {turn["dia_id"]: (str(number), position) for position, turn in enumerate(turns, 1)}
            machine.run("history", "import")
            episode_store, shares = EpisodeStore(machine.store()), []
            for question, evidence in questions:
                found, wanted = search(episode_store, question, None, 10), {places[key] for key in evidence}
                homes = {session for session, _ in wanted}
                turns = wanted & {(episode.session, turn.position) for episode, turn, _ in found.turns}
                shares.append((len(turns) / len(wanted), len(homes & {e.session for e in found.episodes}) / len(homes)))
        every += shares
        row(name, len(shares), *(f"{sum(each) / len(each):.3f}" for each in zip(*shares)))
    row("all", len(every), *(f"{sum(each) / len(each):.3f}" for each in zip(*every)))


def transcript_memory():
    """Print the peak memory of importing a large transcript. Linux only.

    It is read from the process: `ru_maxrss` would count what it had from its parent.
    """
    rng, prose, peak = random.Random(1), docstrings(), 0
    with scratch(model=False) as machine:
        say("a transcript of 200 MB")
        while sum(path.stat().st_size for path in machine.home.glob(".claude/projects/shop/*")) < 200e6:
            write_session(machine, "big", [(n % 2, " ".join(rng.sample(prose, 20)), AT) for n in range(1000)])
        process = subprocess.Popen(machine.command("history", "import"), env=machine.env, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            time.sleep(0.2)
            peak = max(
                [peak, *map(int, re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()))]
            )
        assert not process.returncode
    table("Importing a transcript of 200 MB, all prose", "peak memory, MB")
    row("keywords", peak // 1024)


def episodes():
    """Print the times to import and to search many sessions."""
    rng, prose = random.Random(1), docstrings()
    table("200,000 turns in 1,000 sessions", "figure")
    with scratch() as machine:
        say("200,000 turns in 1,000 sessions")
        for name in range(1000):
            write_session(machine, name, [(n % 2, rng.choice(prose)[:100], AT) for n in range(200)])
        row("import, before embedding, s", seconds(machine.run, "history", "import", env={"ZMEM_EMBEDDINGS": "0"}))
        episode_store = EpisodeStore(machine.store())
        embedder = episode_store.store.vector_search.embedder  # the turns repeat, so each text is embedded once
        episode_store.store.vector_search._embedder = Remembering(embedder)
        episode_store.embed()
        episode_store.store.vector_search._embedder = embedder
        row("an import with nothing new, s", seconds(machine.run, "history", "import"))
        questions = [" ".join(text.split()[:10]) for text in rng.sample(prose, 101)]
        times = [seconds(search, episode_store, question, None, 10) for question in questions][1:]
        row(
            "search with embeddings, warm, p50 and p95, ms", " and ".join(f"{t * 1000:.0f}" for t in percentiles(times))
        )
