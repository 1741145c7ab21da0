"""What benchmarks share: a scratch machine, loading it, and timing against a floor taken in the same run."""

import json
import random
import re
import shutil
import statistics
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

from cases import SETS, read_set

from support.machine import SHOP, Machine
from support.parts import CACHE, model_folder


@contextmanager
def scratch(*, model=True):
    """Yield a machine with an empty, temporary home."""
    with tempfile.TemporaryDirectory(prefix="zmem-") as folder:
        machine = Machine(Path(folder, "home"))
        try:
            yield machine.with_model() if model else machine
        finally:
            machine.close()


def load(machine, memories):
    """Ingest memories, and return their labels by the short ids that an injected entry shows."""
    rows = [{"type": "fact", "signal": "user", "namespace": SHOP} | m | {"id": str(uuid.uuid4())} for m in memories]
    path = machine.home / "rows.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    machine.run("ingest-jsonl", path)
    return {row["id"][:8]: memory.get("id") for row, memory in zip(rows, memories)}


def load_embedded(machine, size):
    """Load a synthetic store with its vectors, even on a machine that then runs without the model.

    Embedding 100,000 takes minutes, so the store is kept for the next run.
    """
    kept = CACHE / "benchmarks" / f"{size}.sqlite"
    if kept.exists():
        machine.run("import-store", "--source", kept, "--force")
    else:
        load(machine, synthetic(size))
        machine.run("reembed", env={"ZMEM_MODELS_DIR": str(model_folder())})
        kept.parent.mkdir(exist_ok=True)
        shutil.copy(machine.data / "store.sqlite", kept)
    assert not machine.json("stats")["without_embedding"], f"delete {kept}: a server would embed it while being timed"


def warm(machine):
    """Embed the memories and start the daemon, if the machine has the model."""
    if "ZMEM_MODELS_DIR" in machine.env:
        machine.run("reembed")
        machine.with_daemon()


def synthetic(size):
    """Return one project's memories: the coding set, then sentences of all sets in threes, so that terms are common."""
    rng, real = random.Random(1), [memory | {"namespace": SHOP} for memory in read_set("coding")[0]]
    texts = [memory["content"] for name in SETS for memory in read_set(name)[0]]
    pieces = [piece for text in texts for piece in re.split(r"[.,] ", text) if len(piece) > 25]
    return real + [{"content": f"Note {n}: " + ". ".join(rng.sample(pieces, 3))} for n in range(size - len(real))]


def seconds(action, *args, **options):
    """Return how long a call takes."""
    start = time.perf_counter()
    action(*args, **options)
    return time.perf_counter() - start


def percentiles(times):
    """Return the median and the 95th percentile."""
    return statistics.median(times), statistics.quantiles(times, n=20)[-1]


def against(floor, action, inputs):
    """Return p50 and p95 of `action` as multiples of the median of `floor`, run in turns; then that median in ms."""
    pairs = [(seconds(action, each), seconds(floor)) for each in inputs]
    base = statistics.median(low for _, low in pairs)
    return (*(value / base for value in percentiles([own for own, _ in pairs])), base * 1000)


def resident_mb(pid):
    """Return a process's resident memory in MB. Linux only."""
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def processor_ticks():
    """Return the processor ticks that a virtual machine's host gave to others, and all ticks. Linux only."""
    ticks = [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]
    return ticks[7], sum(ticks)


def table(*heads):
    print(f"\n| {' | '.join(heads)} |\n{'|---' * len(heads)}|")


def row(*cells):
    print("|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def say(doing):
    print(f"... {doing}", file=sys.stderr, flush=True)
