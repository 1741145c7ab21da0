"""Two stores under any sequence of changes. They sync through a folder; test_sync.py adds git."""

import tempfile
from collections import Counter
from pathlib import Path

from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from zmem.config import Config
from zmem.exchange import jsonl
from zmem.exchange.sync import exchange
from zmem.model import Filter
from zmem.storage.database import Database
from zmem.store import Store
from zmem.upkeep import backup, consolidate

SIDES, PICKS = st.sampled_from([0, 1]), st.integers(0, 20)
SIGNALS = st.sampled_from(["user", "test"])
TEXTS = st.sampled_from(
    [
        "The dev database listens on port 5432.",
        "The dev database listens on port 5433.",
        "Always squash commits when merging.",
        "Always squash the commits when merging.",
        "Never squash commits when merging.",
        "发布之前请先清理redis缓存",
    ]
)


def rows(source):
    with source.read(5) as tables:
        every = jsonl.every(tables, Filter(superseded=True, held=True))
        return {memory.id: memory._replace(origin="", number=0) for memory in every}


def texts(source):
    return {(memory.id, memory.content) for memory in rows(source).values()}


class TwoStores(RuleBasedStateMachine):
    def __init__(self, parent):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        homes = [str(self.folder / name) for name in "ab"]
        self.stores = [Store.of(Config({"HOME": home, "USERPROFILE": home}), parent, embed=False) for home in homes]
        self.owed = [set(), set()]  # the ids and texts that each store must hold
        self.sent = set()
        self.backups = [[], []]

    def pick(self, side, pick, *, live=True):
        fitting = [memory for memory in rows(self.stores[side].database).values() if memory.live == live]
        return sorted(fitting, key=lambda memory: memory.content)[pick % len(fitting)] if fitting else None

    def acknowledge(self, side, memory, text):
        assert self.stores[side].get(memory.id).live
        self.owed[side].add((memory.id, text))

    @initialize(first=TEXTS, second=TEXTS)
    def start_with_something_shared(self, first, second):
        for side, text in enumerate((first, second)):
            self.add(side, text, "user")
            self.back_up(side)
        self.sync(0)
        self.sync(1)

    @rule(side=SIDES, text=TEXTS, signal=SIGNALS)
    def add(self, side, text, signal):
        self.acknowledge(side, self.stores[side].add(text, signal=signal), text)

    @rule(side=SIDES, pick=PICKS, text=TEXTS)
    def replace(self, side, pick, text):
        if old := self.pick(side, pick):
            self.acknowledge(side, self.stores[side].add(text, replaces=old.id), text)

    @rule(side=SIDES, pick=PICKS, signal=SIGNALS, cues=st.lists(st.sampled_from(["ship it", "it hangs", "merge"])))
    def edit(self, side, pick, signal, cues):
        if memory := self.pick(side, pick):
            self.stores[side].edit(memory.id, signal=signal, cues=cues[:3])

    @rule(side=SIDES, pick=PICKS)
    def supersede(self, side, pick):
        if memory := self.pick(side, pick):
            assert not self.stores[side].supersede(memory.id).live

    @rule(side=SIDES, pick=PICKS)
    def undo(self, side, pick):
        if memory := self.pick(side, pick, live=False):
            self.acknowledge(side, self.stores[side].undo(memory.id), memory.content)

    @rule(side=SIDES)
    def consolidate(self, side):
        store = self.stores[side]
        before = {memory.content.replace(" the ", " ") for memory in store.list()}
        consolidate.carry_out(store, consolidate.plan(store, Filter(), 0.6))
        assert {memory.content.replace(" the ", " ") for memory in store.list()} == before

    @rule(side=SIDES)
    def back_up(self, side):
        self.backups[side].append((backup.back_up(self.stores[side], retention=0)[0], set(self.owed[side])))

    @rule(side=SIDES, pick=PICKS)
    def restore(self, side, pick):
        source, owed_then = self.backups[side][pick % len(self.backups[side])]
        kept = Database(backup.restore(self.stores[side], source, force=True)[1], None)
        assert self.owed[side] <= texts(kept)
        kept.close()
        self.owed[side] = set(owed_then)

    @rule(side=SIDES)
    def sync(self, side):
        self.moved = Counter()
        exchange(self.stores[side], self.folder / "shared", self.moved, False)
        self.sent |= self.owed[side]
        self.owed[side] = set(self.sent)

    @rule(first=SIDES)
    def both_sides_converge(self, first):
        for side in (first, 1 - first, first, 1 - first, first):
            self.sync(side)
        assert not +self.moved
        assert rows(self.stores[0].database) == rows(self.stores[1].database)

    @invariant()
    def no_acknowledged_text_is_lost(self):
        for store, owed in zip(self.stores, self.owed):
            assert owed <= texts(store.database)

    def teardown(self):
        try:
            self.both_sides_converge(0)
        finally:
            for store in self.stores:
                store.close()


def test_no_acknowledged_text_is_lost_and_both_sides_converge(tmp_path):
    run_state_machine_as_test(
        seed(4)(lambda: TwoStores(tmp_path)),
        settings=settings(
            max_examples=25,
            stateful_step_count=30,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
