"""Time and memory of hooks, commands and bulk work."""

import json
import random
import sys

from cases import read_set
from harness import against, load, load_embedded, resident_mb, row, say, scratch, seconds, synthetic, table, warm

from support.machine import SHOP
from support.parts import ROOT
from zmem.hosts.catalog import host_named
from zmem.setup.hook_files import hook_commands
from zmem.system import daemon_client
from zmem.system.config import Config

PROMPTS = [case["prompt"] for case in read_set("coding")[1] if case["relevant"]]
BARE = hook_commands(ROOT, host_named("claude"), {})


def hooks_of_setup(machine):
    """Make the copy of the plugin that setup makes, and return its hooks' commands by verb."""
    machine.run("setup", "--host", "none", "--yes", env={"ZMEM_PYTHON": sys.executable})
    return hook_commands(machine.data / "plugin", host_named("claude"), machine.env)


def hooks_against_node(machine, commands, payloads):
    """Return the times of these hooks together, as multiples of an empty Node process's."""

    def hooks(payload):
        text = json.dumps({"session_id": str(random.random()), "cwd": str(machine.cwd)} | payload)
        for command in commands:
            machine.execute(command, stdin=text, env={"CLAUDE_PLUGIN_ROOT": str(ROOT)})

    hooks(payloads[0])
    return against(lambda: machine.execute(["node", "-e", "0"]), hooks, payloads)


def hook_ratios(machine):
    """Yield the name and the figures of each way in which hooks run."""
    prompts = [{"prompt": prompt} for prompt in PROMPTS]
    call = {"session_id": "one", "tool_name": "Bash", "tool_response": {"stdout": ""}}
    calls = [call | {"tool_input": {"command": f"ls -l folder{n}"}} for n in range(100)]
    hooks = hooks_of_setup(machine)
    warm(machine)
    yield "prompt hook", hooks_against_node(machine, [hooks["recall"]], prompts)
    around = [hooks["before-tool"], hooks["after-tool"]]
    yield "both hooks around a command that nothing is about", hooks_against_node(machine, around, calls)
    yield "prompt hook of a bare plugin", hooks_against_node(machine, [BARE["recall"]], prompts)


def commands_against_python(machine):
    """Yield the times of `recall` and `add` as multiples of an empty Python process's."""

    def floor():
        machine.execute([sys.executable, "-c", "0"])

    short = [prompt for prompt in PROMPTS if len(prompt) < 200][:60]
    yield "recall", against(floor, lambda text: machine.run("recall", "--", text), short)
    yield "add", against(floor, lambda text: machine.add(f"Asked: {text}", cues=["one cue", "and another"]), short)


def memory_over_requests(machine, requests):
    """Return the daemon's resident MB after a tenth of the requests, and after all."""
    config, pid, sizes = Config(machine.env), machine.json("daemon", "status")["pid"], []
    for n in range(1, requests + 1):
        payload = {"session_id": str(n), "cwd": str(machine.cwd), "prompt": f"{PROMPTS[n % len(PROMPTS)]} ticket{n}"}
        assert "out" in daemon_client.ask(config, ["hook", "recall"], json.dumps(payload).encode())
        if n in (requests // 10, requests):
            sizes.append(round(resident_mb(pid)))
    return sizes


def speed():
    ratios, bulk = [], []
    for size in (500, 10_000, 100_000):
        with scratch() as machine:
            say(f"loading and embedding {size:,} memories")
            memories = synthetic(size)
            ingest, rate = seconds(load, machine, memories), ""
            if size > 10_000:
                load_embedded(machine, size)
            else:
                rate = round(sum(1 + len(each.get("cues", ())) for each in memories) / seconds(machine.run, "reembed"))
            ratios += [(name, size, *figures) for name, figures in hook_ratios(machine)]
            if size == 500:
                continue
            say("10,000 requests to the daemon")
            resident = memory_over_requests(machine, 10_000)
            ratios += [(f"`zmem {name}`", size, *figures) for name, figures in commands_against_python(machine)]
            consolidate = seconds(machine.run, "consolidate", "--force", "--namespace", SHOP)
            bulk.append((size, ingest, rate, consolidate, *resident))
    table("Over an empty Node (hooks) or Python (commands)", "memories", "p50", "p95", "the empty process, ms")
    for cells in ratios:
        row(*cells)
    table("Memories", "ingest, s", "texts embedded a second", "consolidate, s", "daemon MB: request 1,000", "10,000")
    for cells in bulk:
        row(*cells)
