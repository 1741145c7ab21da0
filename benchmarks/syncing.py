"""What a sync costs as the store grows."""

import statistics
from contextlib import ExitStack

from harness import load, row, say, scratch, seconds, synthetic, table

from zmem.transfer.sync import sync as sync_store

SIZES = (2_000, 20_000)
ROUNDS = 9


def sync():
    """Print what a sync costs at each size of store.

    The sizes take turns, so that both meet the same load. Times leave out Python's start, which would flatter.
    """
    times = {case: {size: [] for size in SIZES} for case in ("nothing new", "one memory sent", "one memory received")}
    with ExitStack() as stack:
        pairs = {}
        for size in SIZES:
            say(f"filling two stores with {size:,} memories")
            sender, receiver = (stack.enter_context(scratch(model=False)) for _ in range(2))
            remote = str(sender.home / "memory.git")
            sender.git("init", "-q", "--bare", remote)
            load(sender, synthetic(size))
            sender.run("sync", remote)
            assert receiver.json("sync", remote)["received"] == size
            pairs[size] = sender.store(), receiver.store(), remote
        for turn in range(ROUNDS):
            for size, (sender, receiver, remote) in pairs.items():
                times["nothing new"][size].append(seconds(sync_store, receiver, remote))
                sender.add(f"Service {turn} listens on port {8000 + turn}.", signal="user")
                times["one memory sent"][size].append(seconds(sync_store, sender, remote))
                times["one memory received"][size].append(seconds(sync_store, receiver, remote))
    table("A sync with", *(f"{size:,} memories" for size in SIZES), "Ratio")
    for case, by_size in times.items():
        small, large = (statistics.median(by_size[size]) for size in SIZES)
        row(case, f"{small * 1000:.0f} ms", f"{large * 1000:.0f} ms", large / small)
