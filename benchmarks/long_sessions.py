"""What the hooks cost as a session's transcript grows."""

import json
import random
import resource
import statistics

from cases import docstrings
from episodes import AT, write_session
from harness import row, say, scratch, table

SIZES = {"small": 2e6, "large": 200e6}
ROUNDS = 11


def long_sessions():
    """Print the median processor time of the Stop and start hooks on two transcripts that they follow, in turns."""
    rng, prose = random.Random(1), docstrings()

    def turns(count, sentences):
        return [(n % 2 == 0, " ".join(rng.sample(prose, sentences)), AT) for n in range(count)]

    with scratch(model=False) as small, scratch(model=False) as large:
        machines = {"small": small, "large": large}

        def path(name):
            return machines[name].home / ".claude" / "projects" / "shop" / f"{name}.jsonl"

        def hook(name, verb, **payload):
            return machines[name].hook(verb, **{"session_id": name, "transcript_path": str(path(name))} | payload)

        for name, size in SIZES.items():
            say(f"following a transcript to {size / 1e6:.0f} MB")
            while not path(name).exists() or path(name).stat().st_size < size:
                for _ in range(1 if name == "small" else 10):
                    write_session(machines[name], name, turns(40, 3))
                    _write_output(path(name), " ".join(rng.sample(prose, 400)), 1_000_000)
                hook(name, "reflect")
        hooks = {
            "Stop, after one more turn": lambda name, _: hook(name, "reflect"),
            "start, after a compaction": lambda name, _: hook(name, "session-start", source="compact"),
            "start, resumed": lambda name, _: hook(name, "session-start", source="resume"),
            "start of a new session": lambda name, n: hook(name, "session-start", session_id=n, transcript_path=""),
        }
        assert all("<zmem-handoff>" in str(hook(name, "session-start", source="compact")) for name in SIZES)
        table("Hook, without the daemon", "2 MB, ms", "200 MB, ms", "median ratio")
        for title, run in hooks.items():
            times = {name: [] for name in SIZES}
            for n in range(ROUNDS):
                turn = turns(2, 3)
                for name in rng.sample(list(SIZES), 2):
                    write_session(machines[name], name, turn)
                    times[name].append(_processor_seconds(run, name, f"new-{n}"))
            ratio = statistics.median(high / low for low, high in zip(*times.values()))
            row(title, *(round(statistics.median(each) * 1000) for each in times.values()), ratio)


def _processor_seconds(action, *args):
    """Return the processor time of the programs that a call runs. Other work on the machine hardly changes it."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    action(*args)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _write_output(path, text, size):
    """Append about `size` bytes of tool calls with their results, which are most of a real transcript."""
    call = {"type": "tool_use", "id": "call", "name": "Bash", "input": {"command": "cat notes.txt"}}
    result = {"type": "tool_result", "tool_use_id": "call", "content": text}
    records = (
        {"type": "assistant", "message": {"content": [call]}},
        {"type": "user", "message": {"content": [result]}},
    )
    lines = "".join(json.dumps(record) + "\n" for record in records)
    with open(path, "a") as file:
        file.write(lines * (size // len(lines) + 1))
