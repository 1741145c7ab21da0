"""The memories that a tool call brings, because they name its command or its files, or a command that comes next."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from zmem.model.events import ToolCall
from zmem.model.memory import Filter, Memory
from zmem.model.triggers import Invocation, invocations, matches_path, read_trigger, runs_any
from zmem.search.ranking import Hit, newer_first
from zmem.session.injection import Context, assemble, record, seen_in
from zmem.session.relevance import UNMATCHED, relevance_in
from zmem.store.store import Store

MOST_PATHS = 50
MOST_FOR_A_FILE = 3
TRIGGER_MARGIN = 5.0  # an exact match needs no gate
# With this margin for a recent prompt, a memory comes as soon as the agent runs the same program as its command does.
RELATED_MARGIN = -5.5
# What comes with a call reaches the model only after the call. So each step in git brings the next steps' rules.
NEXT_STEPS = {
    ("git status", "git diff", "git add"): ("git commit", "git push", "gh pr create"),
    ("git commit",): ("git push", "gh pr create"),
    ("git push",): ("gh pr create",),
}


def running_in(call: ToolCall) -> list[Invocation]:
    """Return what a tool call runs."""
    return invocations(call.command, powershell=call.is_powershell) if call.command else []


def project_paths(store: Store, folder: str, names: Iterable[str]) -> list[str]:
    """Return files as globs are matched against them: from the repository's top, where they lie under it.

    A caller with a grant may learn nothing of this machine's files, so its names are taken as they are written.
    """
    usable = [name for name in names if "\0" not in name][:MOST_PATHS]
    if store.grant:
        return [Path(os.path.normpath(name.strip())).as_posix() for name in usable]
    root = store.project.root
    paths = []
    for name in usable:
        path = Path(os.path.realpath(os.path.join(folder, name.strip())))
        paths.append((path.relative_to(root) if path.is_relative_to(root) else path).as_posix())
    return paths


def matching(
    store: Store, memories: Iterable[Memory], running: Sequence[Invocation], paths: Sequence[str]
) -> list[Hit]:
    """Return the memories whose commands or files match, each with the reason."""
    hits = []
    for memory in memories:
        command = next((each for each in memory.commands if runs_any(running, [each])), None)
        path = next((each for each in paths if matches_path(memory.files, each)), None)
        if command or path:
            hits.append(
                _hit(store, memory, f"it names the command {command}" if command else f"it names the file {path}")
            )
    return hits


def for_command(store: Store, where: Filter, call: ToolCall, session: str) -> list[Hit]:
    """Return the memories for a command: its own, then those for the steps that it announces, best first in each."""
    memories = store.triggered(where, "commands")
    if not memories:
        return []
    running, relevance = running_in(call), relevance_in(store, session)
    upcoming = [step for now, steps in NEXT_STEPS.items() if runs_any(running, now) for step in steps]
    programs = {each.program for each in running} - {"git"}  # every session runs git, whatever its task
    related = [
        _hit(store, memory, "it matched a recent prompt, and names another command of this program")
        for memory in memories
        if relevance.get(memory.short_id, UNMATCHED) >= RELATED_MARGIN
        and any(read_trigger(command).program in programs for command in memory.commands)
    ]
    groups = (matching(store, memories, running, ()), _ahead(store, memories, upcoming), related)
    unique: dict[str, Hit] = {}
    for hit in (hit for group in groups for hit in _best_first(group, relevance)):
        unique.setdefault(hit.memory.id, hit)
    return list(unique.values())


def ahead_of(store: Store, where: Filter, commands: Sequence[str], session: str) -> list[Hit]:
    """Return the memories for commands that the agent is about to run, best first."""
    return _best_first(_ahead(store, store.triggered(where, "commands"), commands), relevance_in(store, session))


def for_files(store: Store, where: Filter, paths: Sequence[str], session: str) -> list[Hit]:
    """Return the few memories about these files that best match the session's last prompts."""
    hits = matching(store, store.triggered(where, "files"), (), paths)
    return _best_first(hits, relevance_in(store, session))[:MOST_FOR_A_FILE] if hits else []


def remind(store: Store, kind: str, subject: str, hits: Sequence[Hit], session: str, room: float) -> Context:
    """Return the block for the triggered memories that the session lacks, and record it.

    One that the session was given only at its start comes again: being in the context does not make an agent follow it.
    """
    if not hits:
        return Context()
    seen = {memory_id: size for memory_id, size in seen_in(store, session).items() if size}
    new = without_wrong(store, subject, [hit for hit in hits if hit.memory.id not in seen])
    if not new:
        return Context()
    context = assemble(store, newer_first(new), seen, room)
    record(store, kind, subject, session, store.recall_filter(), context)
    return context


def subject_of(running: Sequence[Invocation], paths: Sequence[str]) -> str:
    """Return how `zmem why` and feedback name a tool call: by its file, or its programs with their subcommands."""
    if not running:
        return f"the file {paths[0]}"
    steps = (" ".join((each.program, *each.subcommand)) for each in running if each.program != "cd")
    return f"the command {'; '.join(list(dict.fromkeys(steps))[:5])}"


def without_wrong(store: Store, subject: str, hits: Sequence[Hit]) -> list[Hit]:
    """Return the hits without those that the user has marked wrong for this command or file."""
    verdicts = store.feedback([hit.memory for hit in hits])
    wrong = {each.memory_id for each in verdicts if each.prompt == subject and not each.useful}
    return [hit for hit in hits if hit.memory.id not in wrong]


def _ahead(store: Store, memories: Sequence[Memory], commands: Sequence[str]) -> list[Hit]:
    hits = matching(store, memories, [read_trigger(command) for command in commands], ())
    return [hit._replace(trigger=f"{hit.trigger}, which is likely to come next") for hit in hits]


def _best_first(hits: Sequence[Hit], relevance: dict[str, float]) -> list[Hit]:
    """Order hits by their match with recent prompts. Guards come first, and among equals, those with fewer globs."""
    return sorted(
        hits,
        key=lambda hit: (not hit.memory.guard, -relevance.get(hit.memory.short_id, UNMATCHED), len(hit.memory.files)),
    )


def _hit(store: Store, memory: Memory, trigger: str) -> Hit:
    return Hit(memory, margin=TRIGGER_MARGIN, stale=store.scope.staleness(memory), trigger=trigger)
