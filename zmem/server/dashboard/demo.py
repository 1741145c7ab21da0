"""A sample store of an invented shop, made through the ordinary write path."""

from __future__ import annotations

import json
from typing import Any

from zmem import resources
from zmem.episodes.episode_store import EpisodeStore, episode_id
from zmem.episodes.files import Turn
from zmem.hosts.catalog import host_named
from zmem.maintenance import consolidate
from zmem.model import clock
from zmem.model.events import AfterTool, BeforeTool, Conversation, Prompt, Start, ToolCall
from zmem.model.memory import Filter
from zmem.model.shell import read_command
from zmem.session import saving
from zmem.session.agents import as_agent
from zmem.session.failures import note_failure, note_pass
from zmem.session.handling import handle
from zmem.store.store import LocalStore
from zmem.system.files import write_text
from zmem.system.project import Project

SHOP = "project:example.com/shop"


def fill(store: LocalStore) -> None:
    """Fill an empty store with the sample data of the demo."""
    sample = json.loads(resources.data("server/dashboard/demo.json"))
    store = store.with_scope(store.scope._replace(project=Project(SHOP, store.directory)))
    store = store.warning_to(lambda _: None)  # the sample sessions' notices are for nobody
    write_text(store.directory / "openapi.yaml", "version: 1\n")
    write_text(store.config.core, sample["core"])
    saved = []
    for n, (content, kind, signal, tags, *cues) in enumerate(sample["memories"]):
        namespace, at = "user:global" if kind == "preference" else SHOP, clock.now(-(n * 37 % 60 + 3) * clock.DAY)
        more: dict[str, Any] = next(
            (fields for start, fields in sample["fields"].items() if content.startswith(start)), {}
        )
        memory = store.add(
            content, type=kind, signal=signal, tags=tags, cues=cues, namespace=namespace, valid_from=at, **more
        )
        evidence = "`make test` passed" if signal == "test" and n % 3 > 0 else ""
        saved.append(memory._replace(ingestion_ts=at, evidence=evidence))
    with store.writing() as tables:
        for memory in saved:
            tables.memories.put(memory)
    for start, content, reason in sample["replacements"]:
        store.add(content, replaces=next(each.id for each in saved if each.content.startswith(start)), reason=reason)
    found = consolidate.plan(store, Filter(), consolidate.threshold_of(store))
    consolidate.apply(store, found._replace(merges=[], near_matches=[]))
    write_text(store.directory / "openapi.yaml", "version: 2\n")  # which makes the memory about it stale
    store.state.set_note("upkeep", clock.now())  # so that the sample sessions start no background work
    for n, (host, steps) in enumerate(sample["live_sessions"]):
        _play(
            store, Conversation(host_named(host).traits, f"live-{n}", "", str(store.directory), lambda _: None), steps
        )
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


def _play(store: LocalStore, conversation: Conversation, steps: list[Any]) -> None:
    """Run a sample session through the code that answers the hooks."""
    handle(store, Start(conversation, "startup"))
    for kind, step in steps:
        if kind == "prompt":
            handle(store, Prompt(conversation, step))
        elif kind == "save":
            _save(as_agent(store, conversation.host.name, conversation.id), **step)
        else:
            call = ToolCall("", command=step) if kind == "command" else ToolCall("", paths=(step,), edits=True)
            if not handle(store, BeforeTool(conversation, call)).denial:
                handle(store, AfterTool(conversation, call, True, ""))


def _save(store: LocalStore, content: str, replaces: str = "", days: int = 0, **fields: Any) -> None:
    """Save a memory as an agent does. `replaces` is the start of an older text, and `days` is how long it holds."""
    if days:
        fields["valid_until"] = clock.now(days * clock.DAY)
    old = next(
        (each.id for each in store.newest(Filter(), 100) if replaces and each.content.startswith(replaces)), None
    )
    saving.save(store, content, fields | {"signal": "user"}, replaces=old)
