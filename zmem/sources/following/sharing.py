"""Writing a text into the project's rule file, for teammates who have no zmem."""

from __future__ import annotations

import difflib
import os
import re
from pathlib import Path
from typing import NamedTuple

from zmem.model.errors import Refused
from zmem.model.escaping import printable
from zmem.model.memory import Memory
from zmem.model.redaction import redact
from zmem.sources.following import ledger, updating
from zmem.sources.following.reading import MAX_FILE, key_of, without_emphasis
from zmem.sources.notes import notes_in
from zmem.sources.records.authoring import write_in_repository
from zmem.store.destination import known_project
from zmem.store.store import Store
from zmem.system.files import read_text

RULE_FILES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
HEADING = "# Notes"  # at the top level, so that no heading or lead above it can change what a note means
INCLUDE = r"(?s)(```.*?```|`[^`\n]*`)|(?<![\w\\])@"  # code, which stays, or an `@` that starts a word


class Addition(NamedTuple):
    """A rule file's text, before and after something is added to its end."""

    path: Path
    old: str
    new: str

    @property
    def difference(self) -> str:
        name = str(self.path)
        return "\n".join(difflib.unified_diff(self.old.splitlines(), self.new.splitlines(), name, name, lineterm=""))


def rule_file(store: Store) -> Path:
    """Return the first rule file that the project has, or else its AGENTS.md."""
    if not known_project(store):
        raise Refused("this folder is no project; run this in the project's folder")
    paths = [store.project.root / name for name in RULE_FILES]
    path = next((each for each in paths if each.is_file()), paths[0])
    if not Path(os.path.realpath(path)).is_relative_to(store.project.root):
        raise Refused(f"{path} is a link that leads out of the project")
    return path


def addition(path: Path, text: str) -> Addition:
    """Return a rule file with a text as its last list item. It is unchanged if it has the text already."""
    old = read_text(path, MAX_FILE) if path.exists() else ""
    # A host would read the file that `@path` names into the session.
    text = re.sub(INCLUDE, lambda found: found[1] or "\\@", printable(redact(text)))
    if " ".join(without_emphasis(text).split()) in " ".join(without_emphasis(old).split()):
        return Addition(path, old, old)
    item = "- " + re.sub(r"\n(?=.)", "\n  ", text)
    headings = re.findall(r"(?m)^#+ .*", old)
    if headings[-1:] == [HEADING]:
        lead = "" if old.endswith("\n") else "\n"
    else:
        gap = "\n" if old.endswith("\n") else "\n\n"
        lead = f"{gap if old else ''}{HEADING}\n\n"
    return Addition(path, old, f"{old}{lead}{item}\n")


def for_memory(store: Store, memory: Memory, path: Path | None = None) -> Addition:
    """Return the addition of a memory to a rule file, by default the project's."""
    if not memory.live or memory.held:
        raise Refused(f"{memory.short_id} is {'held for review' if memory.live else 'superseded'}, so it is not shared")
    scope = f" (for {', '.join(f'`{glob}`' for glob in memory.files)})" if memory.files else ""
    return addition(path or rule_file(store), memory.content + scope)


def write(store: Store, added: Addition, memory: Memory | None = None) -> None:
    """Append to the file, keeping its bytes and line endings. The new note stands for `memory`, and makes no copy."""
    raw = added.path.read_bytes() if added.path.exists() else b""
    tail = added.new[len(added.old) :].replace("\n", "\r\n" if b"\r\n" in raw else "\n")
    with updating.lock(store):
        write_in_repository(Path(os.path.realpath(added.path)), raw + tail.encode())
        if memory:
            old, new = (
                {key_of(note.text) for note in notes_in(text, added.path.name)} for text in (added.old, added.new)
            )
            following = ledger.following_of(store, store.project.namespace)
            files, ids, borrowed = ledger.read_ledger(store, following.namespace)
            ids |= dict.fromkeys(new - old, memory.id)
            ledger.write(store, following, ledger.Ledger(files, ids, sorted({*borrowed, memory.id})))
