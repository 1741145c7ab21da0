"""Commands for past sessions."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from zmem.cli.commands import ANY_NAMESPACE, Args, Column, Reply, Table, command, count, option, status_reply
from zmem.cli.terminal import progress
from zmem.episodes.episode_store import EpisodeStore
from zmem.episodes.importing import import_history
from zmem.episodes.search import episode_row, episode_shown
from zmem.hosts.history import READERS
from zmem.model.errors import Busy
from zmem.store import serializers
from zmem.store.store import Store
from zmem.system.daemon_client import spawn

LISTED = (
    Column("id", style="cyan"),
    Column("ended", style="dim"),
    Column("host", spare=1),
    Column("namespace", "tail", "dim", spare=3),
    Column("turns", "number", spare=2),
    Column("summary", "cut"),
)


def import_sessions(store: Store, args: Args) -> Reply:
    counts = import_history(store, args.host or READERS, rebuild=args.rebuild, progress=progress("reading sessions"))
    episode_store = EpisodeStore(store)
    with episode_store.reading() as passages:
        unembedded = bool(passages.vectors.waiting(None, 1))
    counts["embedded"] = 0
    with suppress(Busy):  # another import is at it
        counts["embedded"] = episode_store.embed(progress("embedding turns")) if unembedded or args.rebuild else 0
    if store.config.env.get("ZMEM_DETACHED") and store.config.flag("dream_auto"):
        spawn(store.config, "dream", "--if-due")
    line = "history import: {turns} new turns in {episodes} of {sessions} sessions; {skipped} records were skipped"
    if counts["turns"] and not store.config.flag("history_import"):
        store.warn("`zmem config history_import on` does this by itself after sessions")
    return status_reply(line.format(**counts), counts, int(bool(counts["unreadable"])))


def _heading(row: dict[str, Any]) -> str:
    return f"[{row['id']}] {row['ended'][:10]} {row['host']} {row['namespace']} ({row['turns']} turns)"


def _said(turn: dict[str, Any], mark: str = " ") -> str:
    text = turn["text"].replace("\n", "\n        ")
    return f"  {mark} {turn['position']} {turn['role']}: {text}{' …' if turn.get('cut') else ''}"


def deeper_lines(found: dict[str, Any]) -> list[str]:
    lines = [f"--- episode {_heading(row)}\n    {row['summary']}" for row in found["episodes"]]
    for turn in found.get("turns", ()):
        lines.append(f"--- turn in [{turn['episode']}] {turn['at']} {turn['host']}")
        lines += [
            _said(each, ">" if each is turn else " ")
            for each in sorted([turn, *turn["neighbours"]], key=lambda t: t["position"])
        ]
    return lines or ["[zmem] no matching episodes; `zmem history import` reads past sessions."]


@command(
    "zmem episodes 5d41402a --from 20",
    option("id", "an episode to show; without it, they are listed", nargs="?"),
    ANY_NAMESPACE,
    option("--host", "list only this host's", choices=READERS),
    option("--from", "show turns from this one on", type=count, default=1, dest="first"),
    option("--limit", "the most episodes, or turns", type=count, default=50),
)
def episodes(store: Store, args: Args) -> Reply:
    """List past sessions, newest first, or show one. `zmem recall --depth deep` searches them."""
    if args.id:
        row = episode_shown(store, args.id, args.first, args.limit)
        turns = row["verbatim"]
        if turns and turns[-1]["position"] < row["turns"]:
            store.warn(f"there is more: --from {turns[-1]['position'] + 1}")
        return Reply("\n".join([_heading(row), row["summary"], *map(_said, turns)]), row)
    found = EpisodeStore(store).listed(store.aliases_or_all(args.namespace), args.limit, args.host)
    rows = list(map(episode_row, found))
    lines = (f"{_heading(row)} {serializers.preview(row['summary'])}" for row in rows)
    cells = (
        (r["id"], r["ended"][:10], r["host"], r["namespace"].removeprefix("project:"), f"{r['turns']:,}", r["summary"])
        for r in rows
    )
    nothing = "[zmem] (no episodes); `zmem history import` reads past sessions"
    return Reply("\n".join(lines) or nothing, rows, tables=[Table(LISTED, cells)] if rows else None)
