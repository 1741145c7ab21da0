"""After random use, a purged text is in no byte of the data, and all else is still there."""

import random

import pytest

from support import histories
from support.made_up import files_holding, word
from zmem.episodes.episode_store import EpisodeStore
from zmem.episodes.files import PURGED
from zmem.episodes.importing import import_history
from zmem.maintenance import backup
from zmem.model.memory import EVERYTHING
from zmem.storage.database import Database
from zmem.store import profile


class User:
    """Someone who uses zmem at random. Each of their texts names one of a few clients, and has a word of its own."""

    def __init__(self, machine, store, claude, rng):
        self.machine, self.store, self.claude, self.rng = machine, store, claude, rng
        self.clients = [word(rng) for _ in range(4)]

    def text(self):
        spelled = self.rng.choice([str.lower, str.upper, str.title])
        return f"{word(self.rng)} is the account of {spelled(self.rng.choice(self.clients))} at {word(self.rng)}"

    def some_memory(self):
        return self.rng.choice(sorted(self.store.list(), key=lambda memory: memory.content))

    def add(self):
        padding = "and so on " * self.rng.choice([0, 0, 500])  # a long text lies on several pages of the file
        self.store.add(padding + self.text(), signal="user", pinned=not padding and self.rng.random() < 0.3)

    def reword(self):
        self.store.edit(self.some_memory().id, self.text())

    def set_headline(self):
        self.store.edit(self.some_memory().id, headline=self.text())

    def change_cues(self):
        memory = self.some_memory()
        self.store.edit(memory.id, cues=[*memory.cues[self.rng.randrange(2) :], self.text()])

    def retire(self):
        self.add()
        self.store.supersede(self.some_memory().id, reason=self.text())

    def state_a_fact(self):
        profile.change(self.store.config, self.text())

    def correct(self):
        self.claude.prompt(f"remember: {self.text()}", session_id=word(self.rng))

    def work(self):
        session, prompt = word(self.rng), f"find out why {self.text()}"
        transcript = histories.typed(self.machine, prompt, f"and see if {self.text()}", name=session)
        own = {"session_id": session, "transcript_path": str(transcript)}
        self.claude.start(**own)
        self.claude.prompt(prompt, **own)
        self.claude.send("capture-failure", "PostToolUseFailure", tool_input={"command": f"make {self.text()}"}, **own)
        self.claude.send("reflect", "Stop", last_assistant_message=f"Next, check that {self.text()}.", **own)
        import_history(self.store, ["claude"])

    def back_up(self):
        backup.back_up(self.store, retention=0)

    def act(self):
        """Do each thing once or twice, in a random order."""
        actions = [self.add, self.reword, self.set_headline, self.change_cues, self.retire, self.state_a_fact]
        actions += [self.correct, self.work, self.back_up]
        actions += self.rng.sample(actions, 5)
        self.add()
        for action in self.rng.sample(actions, len(actions)):
            action()


def memories_in(database):
    with database.read(5) as tables:
        return {
            (each.id, each.content[-100:], each.headline, each.supersede_reason, each.live): each.cues
            for each in tables.every_memory(EVERYTHING)
        }


def contents(store):
    """Return all that a store and its backups keep of the user's, by place. A cue counts apart from its memory."""
    episodes = EpisodeStore(store)
    kept = {("candidate", item["message"]) for item in store.queue.items()}
    kept |= {("fact", fact) for fact in profile.facts(store.config.core)}
    kept |= {("turn", turn.text) for source in episodes.listed() for turn in episodes.turns(source.id)}
    for path in (store.config.store, *store.config.backups.rglob("*.sqlite")):
        database = Database(path, None)
        for memory, cues in memories_in(database).items():
            kept |= {(path.name, *memory), *((path.name, *memory, cue) for cue in cues)}
        database.close()
    return kept - {("turn", PURGED)}


def without(client, kept):
    """Return what a purge should leave. A memory that leaves the store also leaves a backup from before its edits."""
    holding = {each for each in kept if client in str(each).lower()}
    erased = {each[1] for each in holding if each[0] == "store.sqlite" and client in str(each[:6]).lower()}
    return {each for each in kept - holding if each[1] not in erased}


@pytest.mark.parametrize("seed", range(4))
def test_a_purged_text_is_in_no_file_and_all_else_is_kept(machine, store, claude, cli, seed):
    user = User(machine, store, claude, random.Random(seed))
    user.act()
    before = contents(store)
    assert {"candidate", "fact", "turn", "store.sqlite"} < {place for place, *_ in before}

    for client in user.clients[:2]:
        assert files_holding(machine, [client])
        cli.run("purge", "--text", client, "--yes")

        before = without(client, before)
        assert files_holding(machine, [client]) == []
        after = contents(store)
        assert (before - after, after - before) == (set(), set())
