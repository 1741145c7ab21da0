"""Turning a lesson that proved useful into a skill: a draft for review first, installed only by a second step."""

from __future__ import annotations

import hashlib
import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from zmem.hosts.catalog import all_hosts
from zmem.model.errors import NotFound, Refused
from zmem.model.escaping import escape_for_prompt
from zmem.model.includes import without_includes
from zmem.model.memory import Memory
from zmem.model.text import one_line
from zmem.store.backend import Usefulness
from zmem.store.store import Store
from zmem.system.config import Config
from zmem.system.files import locked, replacing, write_text

RETRIEVALS = 3  # more than this many are evidence
MAX_DESCRIPTION = 1_024
SKILL, RECEIPT = "SKILL.md", ".zmem-receipt"  # the receipt holds the hash of the file as zmem wrote it


class Proven(NamedTuple):
    """A lesson, with how often it was called useful, helped with a failure, and was found by a search."""

    memory: Memory
    useful: int
    helped: int
    retrieved: int


def candidates(store: Store, namespace: str | None) -> list[Proven]:
    """Return the lessons that have proved useful, best first.

    Being injected is no evidence, and a lesson that was called wrong as often as useful is left out.
    """
    names, helped, usefulness = store.aliases_or_all(namespace), store.state.helped(), store.usefulness()
    found = []
    for id in sorted({*usefulness, *helped}):
        useful, wrong, retrieved = usefulness.get(id, Usefulness())
        times_helped = helped.get(id, 0)
        proved_useful = useful or times_helped or retrieved > RETRIEVALS
        if not proved_useful or (wrong and wrong >= useful + times_helped):
            continue
        memory = store.find(id)
        if not memory or not memory.live or memory.held or memory.type != "lesson":
            continue
        if names is None or memory.namespace in names:
            found.append(Proven(memory, useful, times_helped, retrieved))
    return sorted(found, key=lambda each: (-each.useful - each.helped, -each.retrieved))


def promotable(store: Store, id: str) -> Memory:
    """Return the memory with this id, or refuse it if it is unknown, superseded or held."""
    try:
        memory = store.get(id)
    except NotFound as error:
        raise Refused(str(error)) from None
    if not memory.live or memory.held:
        state = "held for review" if memory.live else "superseded"
        raise Refused(f"{memory.short_id} is {state}; promote a live memory")
    return memory


def skill_name(memory: Memory) -> str:
    """Return the name of a memory's skill, made of its first words and its short id."""
    slug = "-".join(re.findall(r"[a-z0-9]+", escape_for_prompt(memory.content).lower())[:6])[:40].strip("-")
    return f"zmem-{slug or 'lesson'}-{re.sub(r'[^a-z0-9]', '0', memory.short_id.lower())}"


def _inert(text: str) -> str:
    """Return the text changed so that a host runs no command in it and includes no file.

    Claude Code runs what a skill marks with an exclamation mark and backticks, and reads an `@path`.
    """
    return without_includes(re.sub(r"(?<=!)(?=`)|(?<=```)(?=!)", " ", escape_for_prompt(text)))


def render(memory: Memory, description: str | None = None) -> str:
    """Return the text of a memory's SKILL.md."""
    content, cues = _inert(memory.content).strip(), [one_line(_inert(cue)) for cue in memory.cues]
    usual = one_line(content)[:300] + (f" Use when: {'; '.join(cues)}" if cues else "")
    summary = "".join(filter(str.isprintable, one_line(_inert(description or "")) or usual))
    summary = re.sub(r"-{3,}", "--", without_includes(re.sub(r"[<>]", "", summary)))[:MAX_DESCRIPTION]
    quoted = json.dumps(summary or "A saved lesson", ensure_ascii=False)  # a JSON string is a YAML one
    parts = [f"---\nname: {skill_name(memory)}\ndescription: {quoted}\n---", "# Lesson", content]
    if cues:
        parts += ["## Use when", "\n".join(f"- {cue}" for cue in cues)]
    origin = one_line(_inert(f"Learned in {memory.namespace} (zmem memory {memory.short_id}, signal {memory.signal})."))
    return "\n\n".join([*parts, origin]) + "\n"


def drafts(config: Config) -> Path:
    """Return the folder in which drafts of skills wait for review."""
    chosen = config.text("promotion_review_dir")
    return config.expand(chosen) if chosen else config.data / "promotion-candidates"


def draft_path(config: Config, memory: Memory) -> Path:
    return drafts(config) / skill_name(memory) / SKILL


def written(config: Config) -> list[Path]:
    """Return the path of every draft and installed skill that zmem has written."""
    found = (path for folder in (drafts(config), *_skill_folders(config)) for path in folder.glob(f"zmem-*/{SKILL}"))
    return [path for path in dict.fromkeys(found) if path.with_name(RECEIPT).exists()]


def write_draft(config: Config, memory: Memory, description: str | None) -> Path:
    """Write the draft of a memory's skill, and return its path. A draft that the user has edited is never replaced."""
    path, content = draft_path(config, memory), render(memory, description).encode()
    if path.parent.parent.resolve() in [folder.resolve() for folder in _skill_folders(config)]:
        raise Refused("promotion_review_dir is a skills folder, where a draft would be live unreviewed; choose another")
    if path.exists() and not _replaceable(path, content):
        raise Refused(f"{path} has been edited; install it with --install-approved, or delete it to start again")
    _write(path, content)
    return path


def targets(config: Config, memory: Memory) -> list[Path]:
    """Return the paths to which a draft would be installed. If one of them cannot be written, all are refused."""
    draft = draft_path(config, memory)
    if not draft.is_file():
        raise Refused(f"there is no draft to install; write it with `zmem promote --id {memory.short_id} --confirm`")
    folders = [folder for folder in _skill_folders(config) if config.text("skills_dirs") or folder.parent.is_dir()]
    if not folders:
        raise Refused("no host was found to install it for; name a skills folder in the setting skills_dirs")
    paths = [folder / skill_name(memory) / SKILL for folder in dict.fromkeys(folders)]
    for path in paths:
        if not _replaceable(path, draft.read_bytes()):
            raise Refused(f"{path.parent} is not as zmem left it, so nothing was installed; move it away first")
    return paths


def install(config: Config, memory: Memory) -> list[Path]:
    """Copy a reviewed draft into each host's skills folder, and return the paths."""
    with locked(config.lock("promote"), wait=10):
        paths = targets(config, memory)
        content = draft_path(config, memory).read_bytes()
        for path in paths:
            _write(path, content)
    return paths


def _skill_folders(config: Config) -> list[Path]:
    """Return the folders that the setting `skills_dirs` names, or else each host's folder of skills."""
    chosen = [config.expand(part.strip()) for part in config.text("skills_dirs").split(os.pathsep) if part.strip()]
    return chosen or [host.home(config) / "skills" for host in all_hosts()]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _replaceable(path: Path, content: bytes) -> bool:
    """Return whether writing `content` at this path would lose nothing of the user's."""
    receipt = path.with_name(RECEIPT)
    if path.is_symlink() or path.parent.is_symlink() or path.parent.is_file():
        return False
    if not path.exists():
        return receipt.exists() or not any(path.parent.glob("*"))
    present = path.read_bytes()
    return present == content or (receipt.is_file() and receipt.read_bytes() == _digest(present).encode())


def _write(path: Path, content: bytes) -> None:
    """Write a skill, and beside it the hash by which a later edit is noticed."""
    with replacing(path) as scratch:
        scratch.write_bytes(content)
    write_text(path.with_name(RECEIPT), _digest(content))
