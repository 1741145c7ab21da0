"""Commands that read past sessions, learn from them, and turn lessons into skills."""

from __future__ import annotations

import json
import time
from contextlib import suppress
from typing import Any

from zmem.cli.commands import (
    ANY_NAMESPACE,
    DRY_RUN,
    Args,
    Column,
    Reply,
    Table,
    amount,
    command,
    count,
    flag,
    option,
    path,
    status_reply,
)
from zmem.cli.terminal import progress
from zmem.episodes import finding, mining
from zmem.episodes.episode_store import EpisodeStore
from zmem.episodes.importing import import_history
from zmem.episodes.search import episode_row
from zmem.hosts.catalog import NAMES as HOSTS
from zmem.maintenance import promotion
from zmem.model import clock
from zmem.model.errors import Busy, Refused
from zmem.model.redaction import mask
from zmem.model.text import one_line
from zmem.model.transcript import Session
from zmem.session.handoff.finding import note_to_go_on_with
from zmem.session.handoff.listing import session_shown, sessions_listed
from zmem.session.handoff.recording import add_to_own_note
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
SCOPE = (
    option("--host", "only this host; may be repeated (default: all)", choices=HOSTS, action="append"),
    flag("--all-projects", "every project's sessions, not just this one's"),
    option("--days", "only the last so many days", type=amount),
)
ONE_SESSION = (
    option("--session", "a session's id"),
    option("--transcript", "a transcript of Claude Code or Codex; it wins over --session", type=path),
    option("--db", "a session database of ZCode or Hermes", type=path),
)


def import_sessions(store: Store, args: Args) -> Reply:
    """Run `zmem history import`: read the hosts' new turns into episodes, and embed them."""
    counts = import_history(store, args.host or HOSTS, rebuild=args.rebuild, progress=progress("reading sessions"))
    episode_store = EpisodeStore(store)
    counts["embedded"] = 0
    if args.rebuild or episode_store.lacks_vectors():
        with suppress(Busy):  # another import is embedding them
            counts["embedded"] = episode_store.embed(progress("embedding turns"))
    if store.config.env.get("ZMEM_DETACHED") and store.config.flag("dream_auto"):
        spawn(store.config, "dream", "--if-due")
    line = "history import: {turns} new turns in {episodes} of {sessions} sessions; {skipped} records were skipped"
    if counts["turns"] and not store.config.flag("history_import"):
        store.warn("`zmem config history_import on` does this by itself after sessions")
    return status_reply(line.format(**counts), counts, 1 if counts["unreadable"] else 0)


def _heading(row: dict[str, Any]) -> str:
    kept = f"{row['turns']} turns" if row["turns"] else "a note only"
    return f"[{row['id']}] {clock.local_day(row['ended'])} {row['host']} {row['namespace']} ({kept})"


def _turn_line(turn: dict[str, Any], mark: str = " ") -> str:
    text = turn["text"].replace("\n", "\n        ")
    return f"  {mark} {turn['position']} {turn['role']}: {text}{' …' if turn.get('cut') else ''}"


def episode_result_lines(found: dict[str, Any]) -> list[str]:
    """Return the lines that show the episodes and turns found by `recall --depth`."""
    lines = [f"--- episode {_heading(row)}\n    {row['summary']}" for row in found["episodes"]]
    for turn in found.get("turns", ()):
        lines.append(f"--- turn in [{turn['episode']}] {turn['at']} {turn['host']}")
        lines += [
            _turn_line(each, ">" if each is turn else " ")
            for each in sorted([turn, *turn["neighbours"]], key=lambda t: t["position"])
        ]
    return lines or ["[zmem] no matching episodes; `zmem history import` reads past sessions."]


@command(
    "zmem episodes 5d41402a --from 20",
    option("id", "a session, or `last` for the note to go on with (default: list them)", nargs="?"),
    option("--add", "for an agent: add this line to its own session's note", metavar="TEXT"),
    ANY_NAMESPACE,
    option("--host", "list only this host's", choices=HOSTS),
    option("--from", "show turns from this one on", type=count, default=1, dest="first"),
    option("--limit", "the most episodes, or turns", type=count, default=50),
)
def episodes(store: Store, args: Args) -> Reply:
    """List past sessions, newest first, or show one with its hand-off note.

    `zmem recall --depth deep` searches them.
    """
    if args.add is not None:
        add_to_own_note(store, args.add)
        return status_reply("added to this session's note", {"result": "added"})
    if args.id == "last":
        note = note_to_go_on_with(store)
        return Reply(note, {"note": note})
    if args.id:
        row = session_shown(store, args.id, args.first, args.limit)
        if "summary" not in row:
            return Reply(row["note"], row)
        turns = row["verbatim"]
        if turns and turns[-1]["position"] < row["turns"]:
            store.warn(f"there is more: --from {turns[-1]['position'] + 1}")
        return Reply("\n".join([_heading(row), row.get("note") or row["summary"], *map(_turn_line, turns)]), row)
    found = sessions_listed(store, store.aliases_or_all(args.namespace), args.limit, args.host)
    rows = list(map(episode_row, found))
    lines = (f"{_heading(row)} {serializers.preview(row['summary'])}" for row in rows)
    cells = (
        (
            r["id"],
            clock.local_day(r["ended"]),
            r["host"],
            r["namespace"].removeprefix("project:"),
            f"{r['turns']:,}",
            r["summary"],
        )
        for r in rows
    )
    nothing = "[zmem] (no episodes); `zmem history import` reads past sessions"
    return Reply("\n".join(lines) or nothing, rows, tables=[Table(LISTED, cells)] if rows else None)


def _scan(store: Store, args: Args, sessions: list[Session], *, named: bool) -> mining.Scan:
    """Return a scan of the sessions that --host and --days allow. `named` ones are read whatever their project."""
    age = None if args.days is None else min(args.days * clock.DAY, time.time())
    sessions = [
        session
        for session in sessions
        if session.host in (args.host or HOSTS) and (age is None or session.modified >= time.time() - age)
    ]
    since, everywhere = "" if age is None else clock.now(-age), named or args.all_projects
    return mining.Scan(store, sessions, everywhere=everywhere, since=since, progress=progress("reading history"))


def _scan_chosen(store: Store, args: Args) -> mining.Scan:
    """Return a scan of the session or file that the options name, or else of all the hosts' sessions."""
    file = args.transcript or args.db
    if file and not file.exists():
        store.warn(f"{file} does not exist")
        sessions = []
    else:
        sessions = finding.in_file(file) if file else _host_sessions(store, args)
    if args.session and not args.transcript:
        sessions = [session for session in sessions if session.id == args.session]
        if not sessions:
            store.warn(f"no session has the id {args.session[:80]}")
    return _scan(store, args, sessions, named=bool(file or args.session))


def _host_sessions(store: Store, args: Args) -> list[Session]:
    return finding.everywhere(store.config, list(dict.fromkeys(args.host or HOSTS)), store.warn)


def _warn_of_skipped(store: Store, scan: mining.Scan) -> None:
    if scan.switched_off:
        store.warn(f"left out {scan.switched_off} session(s) of projects where zmem is off")
    if scan.bad_records:
        store.warn(f"skipped {scan.bad_records} torn or unknown record(s)")


def _as_json(data: dict[str, Any]) -> Reply:
    return Reply([json.dumps(data, indent=2), "\n"], data)


@command("zmem failures --host codex --days 7", *ONE_SESSION, *SCOPE)
def failures(store: Store, args: Args) -> Reply:
    """List failed and rejected tool calls, as JSON: of one session, or by default of this project in every host."""
    scan, details, rejections = _scan_chosen(store, args), [], []
    for found in scan:
        if found.item.kind == "failure":
            details.append(mining.failure(found))
        elif found.item.kind == "rejection":
            rejections.append(mining.rejection(found))
    _warn_of_skipped(store, scan)
    return _as_json({"count": len(details), "details": details, "rejections": rejections})


@command("zmem corrections --days 30", *ONE_SESSION, *SCOPE)
def corrections(store: Store, args: Args) -> Reply:
    """List the corrections that you typed, as JSON: in one session, or by default in this project in every host."""
    scan = _scan_chosen(store, args)
    items = list(filter(None, map(mining.correction, scan)))
    _warn_of_skipped(store, scan)
    return _as_json({"count": len(items), "items": items})


@command(
    "zmem mine-history --days 90 --queue",
    *SCOPE,
    option("--transcript-dir", "read the transcripts in this folder, not the hosts' own", type=path),
    option("--min-count", "how often an error must have occurred", type=count, default=2),
    option("--limit", "at most so many of each kind", type=count),
    flag("--queue", "add corrections and recurring errors to their projects' review queues"),
)
def mine_history(store: Store, args: Args) -> Reply:
    """Find corrections, rejections and recurring errors in past sessions. Only --queue writes anything."""
    folder = args.transcript_dir
    if folder and not folder.is_dir():
        return _no_history(store, f"{folder} is not a folder")
    sessions, unreadable = finding.in_folder(folder, store.warn) if folder else (_host_sessions(store, args), 0)
    if not (sessions or folder):
        return _no_history(store, f"found no history of {', '.join(args.host or HOSTS)}; see --transcript-dir")
    scan = _scan(store, args, sessions, named=False)
    report = {kind: rows[: args.limit] for kind, rows in mining.mine(scan, args.min_count).items()}
    _warn_of_skipped(store, scan)
    data: dict[str, Any] = {**report, "scanned": {"files": scan.files, "skipped": scan.skipped + unreadable}}
    lines = [f"read {scan.files} session(s)" + ("" if args.all_projects else " of this project; see --all-projects")]
    for kind, rows in report.items():
        lines += [f"{kind.replace('_', ' ')}: {len(rows)}", *map(_finding_line, rows)]
    if args.queue:
        data["queued"] = mining.queue(store, report)
        where = " in each project" if args.all_projects else ""
        lines.append(f"queued {data['queued']} new candidate(s); see `zmem review`{where}")
    elif report["corrections"] or report["error_patterns"]:
        lines.append("add --queue to put the corrections and errors up for review")
    return status_reply("\n".join(lines), data)


def _no_history(store: Store, error: str) -> Reply:
    """Return the failing reply of `mine-history` when there is nothing to read."""
    store.warn(f"error: {error}")
    empty = {"corrections": [], "rejections": [], "error_patterns": [], "scanned": {"files": 0, "skipped": 0}}
    return Reply("", {**empty, "error": error}, 1)


def _finding_line(row: mining.Row) -> str:
    if "reason" in row:
        text = f"{row['command'] or row['tool']}: {row['reason'] or '(no reason given)'}"
    else:
        text = row.get("message") or "".join(row.get("sample_errors", ())[:1])
    return f"  {row.get('occurrences') or row.get('count', 1):>3}x {row['host']:<6} {one_line(text)[:160]}"


@command(
    "zmem promote --id 3f2a9c1e --confirm",
    option("--id", "the memory to promote"),
    ANY_NAMESPACE,
    option("--description", "the skill's description, by which a host decides when to load it"),
    flag("--confirm", "write the draft for review"),
    flag("--install-approved", "with --confirm: install the draft that you reviewed, exactly as it stands"),
    DRY_RUN,
)
def promote(store: Store, args: Args) -> Reply:
    """Turn a lesson into a skill. With no --id, list the lessons that proved useful.

    --confirm writes a draft SKILL.md. Read and edit it, then repeat the command with --install-approved.
    """
    if args.id is None:
        if args.confirm or args.install_approved:
            raise Refused("name the lesson with --id; `zmem promote` lists the candidates")
        return _promotable_reply(store, args)
    if not (args.confirm or args.dry_run):
        raise Refused("--id needs --confirm, or --dry-run to see what would be written")
    config, memory = store.config, promotion.promotable(store, args.id)
    draft = promotion.draft_path(config, memory)
    data = {"id": memory.id, "draft": str(draft), "installed": [], "dry_run": args.dry_run}
    if args.install_approved:
        if args.description:
            store.warn("--description is not used: the draft is installed as it stands")
        paths = [*map(str, (promotion.targets if args.dry_run else promotion.install)(config, memory))]
        verb = "would install" if args.dry_run else "installed"
        return status_reply("\n".join(f"{verb} {each}" for each in paths), data | {"installed": paths})
    if args.dry_run:
        skill = promotion.render(memory, args.description)
        return Reply(f"[zmem] would write {draft}\n{skill}", data | {"skill": skill})
    promotion.write_draft(config, memory, args.description)
    again = f"zmem promote --id {memory.short_id} --confirm --install-approved"
    return status_reply(f"wrote {draft}\nread and edit it, then run `{again}`", data)


def _promotable_reply(store: Store, args: Args) -> Reply:
    """Return a reply that lists the lessons that proved useful."""
    rows, lines = [], []
    for memory, useful, helped, retrieved in promotion.candidates(store, args.namespace):
        content, evidence = mask(memory.content), {"useful": useful, "helped": helped, "retrieved": retrieved}
        rows.append({"id": memory.id, "namespace": memory.namespace, "content": content, **evidence})
        why = ", ".join(f"{name} {times}x" for name, times in evidence.items() if times)
        lines.append(f"  {memory.short_id}  {one_line(content)[:100]}  ({why})")
    if not rows:
        return status_reply("no lesson has proved useful yet; `zmem feedback` marks one that has", rows)
    return status_reply(
        "\n".join(["lessons that proved useful; draft one with `zmem promote --id ID --confirm`", *lines]), rows
    )
