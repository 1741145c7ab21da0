"""Three stores under any sequence of changes. They sync through a folder; test_sync.py adds git."""

import tempfile
import zlib
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from zmem.maintenance import backup, consolidate
from zmem.model.memory import Filter
from zmem.storage.database import Database
from zmem.store.store import open_store
from zmem.system.config import Config
from zmem.transfer.sync import exchange

pytestmark = pytest.mark.slow

SIDES, PICKS = st.sampled_from([0, 1, 2]), st.integers(0, 20)
SIGNALS = st.sampled_from(["user", "test"])
FIELDS = st.fixed_dictionaries(
    {},
    optional={
        "signal": SIGNALS,
        "pinned": st.booleans(),
        "type": st.sampled_from(["fact", "decision"]),
        "tags": st.sampled_from(["", "a", "a,b", "c,b"]),
    },
)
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
        every = tables.every_memory(Filter(superseded=True, held=True))
        return {memory.id: memory._replace(origin="", number=0) for memory in every}


def texts(source):
    return {(memory.id, memory.content) for memory in rows(source).values()}


class ThreeStores(RuleBasedStateMachine):
    def __init__(self, parent):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        homes = [str(self.folder / name) for name in "abc"]
        self.stores = [open_store(Config({"HOME": home, "USERPROFILE": home}), parent, embed=False) for home in homes]
        self.owed = [set(), set(), set()]  # the ids and texts that each store must hold
        self.sent = set()
        self.backups = [[], [], []]
        self.cues_made = 0
        # Each cue is made once. It must be on every store in the end, unless it was removed or lost to a restore.
        self.unsent_changes = [[], [], []]
        self.added_cues, self.removed_cues = set(), set()

    def pick(self, side, pick, *, live=True):
        fitting = [memory for memory in rows(self.stores[side].database).values() if memory.live == live]
        return sorted(fitting, key=lambda memory: memory.content)[pick % len(fitting)] if fitting else None

    def acknowledge(self, side, memory, text):
        assert self.stores[side].get(memory.id).live
        self.owed[side].add((memory.id, text))

    @initialize(first=TEXTS, second=TEXTS)
    def start_with_something_shared(self, first, second):
        for side, text in enumerate((first, second, first)):
            self.add(side, text, "user")
            self.back_up(side)
        for side in (0, 1, 2, 0, 1):
            self.sync(side)

    @rule(side=SIDES, text=TEXTS, signal=SIGNALS)
    def add(self, side, text, signal):
        self.acknowledge(side, self.stores[side].add(text, signal=signal), text)

    @rule(side=SIDES, pick=PICKS, text=TEXTS)
    def replace(self, side, pick, text):
        if old := self.pick(side, pick):
            self.acknowledge(side, self.stores[side].add(text, replaces=old.id), text)

    @rule(side=SIDES, pick=PICKS, fields=FIELDS)
    def edit(self, side, pick, fields):
        if memory := self.pick(side, pick):
            self.stores[side].edit(memory.id, **fields)

    @rule(side=SIDES, pick=PICKS)
    def add_cue(self, side, pick):
        if memory := self.pick(side, pick):
            self.cues_made += 1
            cue = f"cue {self.cues_made}"
            self.stores[side].edit(memory.id, cues=[*memory.cues, cue])
            self.unsent_changes[side].append((self.added_cues, (memory.id, cue)))

    @rule(side=SIDES, pick=PICKS)
    def remove_cue(self, side, pick):
        if (memory := self.pick(side, pick)) and memory.cues:
            self.stores[side].edit(memory.id, cues=memory.cues[1:])
            self.added_cues.discard((memory.id, memory.cues[0]))
            self.unsent_changes[side].append((self.removed_cues, (memory.id, memory.cues[0])))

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
        consolidate.apply(store, consolidate.plan(store, Filter(), 0.6))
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
        self.unsent_changes[side] = []

    def versions(self):
        shared = self.folder / "shared"
        return {path.relative_to(shared).as_posix(): zlib.crc32(path.read_bytes()) for path in shared.glob("*/*")}

    @rule(side=SIDES)
    def sync(self, side):
        self.moved = Counter()
        exchange(self.stores[side], self.folder / "shared", self.versions, self.moved, False)
        for sent, change in self.unsent_changes[side]:
            sent.add(change)
        self.unsent_changes[side] = []
        self.sent |= self.owed[side]
        self.owed[side] = set(self.sent)

    @rule(order=st.permutations([0, 1, 2]))
    def all_converge(self, order):
        for side in order * 3:
            self.sync(side)
        assert not +self.moved
        first, second, third = (rows(store.database) for store in self.stores)
        assert first == second == third
        cues = {(memory.id, cue) for memory in first.values() for cue in memory.cues}
        assert self.added_cues - self.removed_cues <= cues

    @invariant()
    def no_acknowledged_text_is_lost(self):
        for store, owed in zip(self.stores, self.owed):
            assert owed <= texts(store.database)

    def teardown(self):
        try:
            self.all_converge([0, 1, 2])
        finally:
            for store in self.stores:
                store.close()


def test_no_acknowledged_text_is_lost_and_all_sides_converge(tmp_path):
    run_state_machine_as_test(
        seed(4)(lambda: ThreeStores(tmp_path)),
        settings=settings(
            max_examples=25,
            stateful_step_count=30,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
