"""Time and memory of hooks, commands and bulk work."""

import json
import random
import sys

from cases import read_set
from harness import against, load, load_embedded, resident_mb, row, say, scratch, seconds, synthetic, table, warm

from support.machine import SHOP
from support.parts import ROOT
from zmem.system import daemon_client
from zmem.system.config import Config

PROMPTS = [case["prompt"] for case in read_set("coding")[1] if case["relevant"]]


def hook_against_node(machine, verb, payloads):
    """Return a hook's times as multiples of an empty Node process's."""

    def hook(payload):
        text = json.dumps({"session_id": str(random.random()), "cwd": str(machine.cwd)} | payload)
        machine.execute(["node", str(ROOT / "hooks" / "zmem-launch.js"), verb], stdin=text)

    hook(payloads[0])
    return against(lambda: machine.execute(["node", "-e", "0"]), hook, payloads)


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
    prompts, ratios, bulk = [{"prompt": prompt} for prompt in PROMPTS], [], []
    for size in (10_000, 100_000):
        with scratch() as machine:
            say(f"loading and embedding {size:,} memories")
            memories = synthetic(size)
            ingest, rate = seconds(load, machine, memories), ""
            if size > 10_000:
                load_embedded(machine, size)
            else:
                rate = round(sum(1 + len(each.get("cues", ())) for each in memories) / seconds(machine.run, "reembed"))
                machine.env["ZMEM_EMBEDDINGS"] = "0"
                ratios.append(
                    ("prompt hook, keywords, no daemon", size, *hook_against_node(machine, "recall", prompts))
                )
                del machine.env["ZMEM_EMBEDDINGS"]
            warm(machine)
            ratios.append(("prompt hook", size, *hook_against_node(machine, "recall", prompts)))
            calls = [{"tool_name": "Bash", "tool_input": {"command": f"git show HEAD~{n}"}} for n in range(100)]
            ratios.append(("tool hook with nothing to say", size, *hook_against_node(machine, "after-tool", calls)))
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
