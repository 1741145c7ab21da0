"""A sample store of an invented shop, made through the ordinary write path."""

from __future__ import annotations

import json

from zmem import resources
from zmem.episodes.episode_store import EpisodeStore, episode_id
from zmem.episodes.files import Turn
from zmem.maintenance import consolidate
from zmem.model import clock
from zmem.model.memory import Filter
from zmem.model.shell import read_command
from zmem.session.failures import note_failure, note_pass
from zmem.session.recall import inject
from zmem.store.corrections import capture
from zmem.store.store import LocalStore
from zmem.system.files import write_text
from zmem.system.project import Project

SHOP = "project:example.com/shop"


def fill(store: LocalStore) -> None:
    """Fill an empty store with the sample data of the demo."""
    sample = json.loads(resources.data("server/dashboard/demo.json"))
    store = store.with_scope(store.scope._replace(project=Project(SHOP, store.directory)))
    write_text(store.config.core, sample["core"])
    saved = []
    for n, (content, kind, signal, tags, *cues) in enumerate(sample["memories"]):
        namespace, at = "user:global" if kind == "preference" else SHOP, clock.now(-(n * 37 % 60 + 3) * clock.DAY)
        memory = store.add(content, type=kind, signal=signal, tags=tags, cues=cues, namespace=namespace, valid_from=at)
        evidence = "`make test` passed" if signal == "test" and n % 3 > 0 else ""
        saved.append(memory._replace(ingestion_ts=at, evidence=evidence))
    with store.writing() as tables:
        for memory in saved:
            tables.memories.put(memory)
    for start, content, reason in sample["replacements"]:
        store.add(content, replaces=next(each.id for each in saved if each.content.startswith(start)), reason=reason)
    found = consolidate.plan(store, Filter(), consolidate.threshold_of(store))
    consolidate.apply(store, found._replace(merges=[], near_matches=[]))
    for n, prompt in enumerate(sample["prompts"]):
        capture(store, prompt, SHOP, session=str(n), host="claude")
        inject(store, prompt, str(n), store.recall_filter())
    note_failure(
        store, "demo", "", "pnpm build", str(store.directory), ["Error: Cannot find module '@shop/api-client'"]
    )
    note_pass(store, "demo", "codex", "pnpm build", read_command("pnpm build"), str(store.directory))
    episode_store = EpisodeStore(store)
    for n, (host, *said) in enumerate(sample["sessions"]):
        at = clock.now(-(3 * n + 1) * clock.DAY)
        turns = [
            Turn("tool" if text[0] == "$" else ("user", "assistant")[k > 0], text, at) for k, text in enumerate(said)
        ]
        episode_store.append(episode_id(host, str(n)), turns, {"namespace": SHOP, "host": host, "session": f"demo-{n}"})
    episode_store.embed()
