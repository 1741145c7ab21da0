"""Machines that make random changes and sync in random orders end up alike, and lose no change."""

import random
from typing import NamedTuple

import pytest

from support.made_up import files_holding, word
from zmem.maintenance import purge
from zmem.model.edits import merge, stamped
from zmem.model.memory import EVERYTHING, MAX_CUES, Memory, split_tags
from zmem.transfer.sync import sync

BASE = Memory("0" * 36, "project:shop", "fact", "The queue is NATS.", tags="a,b", cues=("a", "c"))
VALUES = {"type": ("fact", "lesson", "decision"), "pinned": (True, False), "headline": ("", "One", "Two")}
LISTS, ITEMS = ("tags", "cues", "commands"), "abcd"


class Edit(NamedTuple):
    number: int
    part: tuple  # a field, or a list and one item
    value: object
    earlier: frozenset  # the numbers of the edits that its machine had seen


def items_of(memory, name):
    return split_tags(memory.tags) if name == "tags" else list(getattr(memory, name))


def value_of(memory, part):
    name, item = part
    return item in items_of(memory, name) if item else getattr(memory, name)


def changed_at_random(memory, rng):
    """Return a memory with one part changed, and that part."""
    name = rng.choice([*VALUES, *LISTS])
    if name in VALUES:
        value = rng.choice([each for each in VALUES[name] if each != getattr(memory, name)])
        return memory._replace(**{name: value}), (name, "")
    item, items = rng.choice(ITEMS), items_of(memory, name)
    items = [each for each in items if each != item] if item in items else [*items, item]
    return memory._replace(**{name: ",".join(items) if name == "tags" else tuple(items)}), (name, item)


@pytest.fixture
def stamp(monkeypatch):
    """Stamps a change by a clock that may stand still or run backwards."""

    def stamp(old, new, rng):
        with monkeypatch.context() as patch:
            patch.setattr("time.time", lambda: rng.choice([1, 1, 2, 1_000]))
            return stamped(old, new)._replace(revision=old.revision + 1)

    return stamp


def settled(copies, rng):
    """Return the one memory that all machines have after each has synced twice, in a random order."""
    shared = rng.choice(copies)
    for at in rng.sample(range(len(copies)), len(copies)) * 2:
        copies[at] = shared = merge(copies[at], shared)
    assert set(copies) == {shared}
    return shared


def test_an_edit_gives_way_only_to_one_that_was_made_after_it_or_beside_it(stamp):
    for seed in range(300):
        rng = random.Random(seed)
        copies, seen, edits = [BASE] * 4, [frozenset()] * 4, []
        for number in range(rng.randrange(40)):
            at, other = rng.sample(range(4), 2)
            if rng.random() < 0.6:
                new, part = changed_at_random(copies[at], rng)
                edits.append(Edit(number, part, value_of(new, part), seen[at]))
                copies[at], seen[at] = stamp(copies[at], new, rng), seen[at] | {number}
            else:
                assert merge(copies[at], copies[other]) == merge(copies[other], copies[at]), seed
                copies[at], seen[at] = merge(copies[at], copies[other]), seen[at] | seen[other]

        result = settled(copies, rng)

        for part in [(name, "") for name in VALUES] + [(name, item) for name in LISTS for item in ITEMS]:
            own = [edit for edit in edits if edit.part == part]
            last = [edit.value for edit in own if not any(edit.number in later.earlier for later in own)]
            assert value_of(result, part) in (last or [value_of(BASE, part)]), (seed, part)


def test_lists_that_grow_past_the_limit_end_up_alike_and_full(stamp):
    for seed in range(20):
        rng = random.Random(seed)
        copies = [BASE] * 3
        for at, old in enumerate(copies):
            added = [word(rng) for _ in range(rng.randint(10, MAX_CUES - len(old.cues)))]
            copies[at] = stamp(old, old._replace(cues=(*old.cues, *added)), rng)

        assert len(settled(copies, rng).cues) == MAX_CUES, seed


class Team:
    """Three machines with one git repository, and what they should hold in the end."""

    def __init__(self, machines, remote, rng):
        self.stores, self.remote, self.rng = [machine.store() for machine in machines], remote, rng
        self.words = {}  # the made-up word in each memory's text, by id
        self.replaced = {}  # the id of each new version's predecessor
        self.cues, self.retired, self.purged = set(), set(), set()

    def add(self, store, replaces=None):
        name = word(self.rng)
        memory = store.add(f"{name} {word(self.rng)} {word(self.rng)}", signal="user", replaces=replaces)
        self.words[memory.id], self.replaced[memory.id] = name, replaces

    def replace(self, store, memory):
        self.add(store, memory.id)
        self.retired.add(memory.id)

    def add_cue(self, store, memory):
        cue = word(self.rng)
        store.edit(memory.id, cues=[*memory.cues, cue])
        self.cues.add((memory.id, cue))

    def retire(self, store, memory):
        store.supersede(memory.id)
        self.retired.add(memory.id)

    def purge(self, store, memory):
        purge.apply(store, purge.select(store, [], self.words[memory.id]))
        self.purged.add(memory.id)

    def act(self, change):
        """Make a change to a memory on some machine. That machine, or another, may sync afterwards."""
        store = self.rng.choice(self.stores)
        if live := sorted(store.list(), key=lambda memory: memory.content):
            change(store, self.rng.choice(live))
        if self.rng.random() < 0.4:
            sync(self.rng.choice(self.stores), self.remote)


def memories_in(store):
    with store.reading() as tables:
        return {memory.id: memory._replace(origin="", number=0) for memory in tables.every_memory(EVERYTHING)}


@pytest.mark.parametrize("seed", range(2))
def test_machines_that_sync_through_git_converge_and_a_purge_stays_purged(new_machine, tmp_path, seed):
    rng, machines = random.Random(seed), [new_machine(name) for name in ("one", "two", "three")]
    machines[0].git("init", "-q", "--bare", tmp_path / "memory.git")
    team = Team(machines, str(tmp_path / "memory.git"), rng)
    for _ in range(5):
        team.add(team.stores[0])
    for store in team.stores:
        sync(store, team.remote)
    changes = [team.add_cue] * 8 + [team.replace] * 4 + [team.retire, team.purge, team.purge]
    for change in rng.sample(changes, len(changes)):
        team.act(change)

    for store in rng.sample(team.stores, 3) * 2:
        sync(store, team.remote)

    first, second, third = map(memories_in, team.stores)
    assert first == second == third
    assert first.keys() == team.words.keys() - team.purged
    assert {id for id, memory in first.items() if not memory.live} == team.retired - team.purged
    assert [(id, cue) for id, cue in team.cues if id in first and cue not in first[id].cues] == []
    for machine in machines:
        assert files_holding(machine, [team.words[id] for id in team.purged]) == []
