"""Purged text in what zmem has made from memories and code: briefs, drafts of skills and code indexes."""

from __future__ import annotations

import mmap
import shutil
from collections.abc import Sequence
from pathlib import Path

from zmem.capture import promotion
from zmem.config import Config
from zmem.files import read_text, write_text
from zmem.model import Memory, folded
from zmem.storage.passages import PassageFile

_KEY = "[0-9a-f]" * 16  # how zmem names a project's files; the user may have folders of these names too


def erase(config: Config, memories: Sequence[Memory], texts: Sequence[str]) -> list[str]:
    """Returns what to tell the user."""
    signs = [*map(folded, texts), *(form.format(m.short_id) for m in memories for form in ("[{}]", "zmem memory {},"))]

    def holds(text: str) -> bool:
        return any(map(folded(text).__contains__, signs))

    notices = []
    for brief in (config.data / "briefs").glob(f"{_KEY}*.md"):
        lines = read_text(brief).split("\n")
        if any(map(holds, lines)):
            write_text(brief, "\n".join(line for line in lines if not holds(line)))
    for skill in promotion.written(config):
        if holds(read_text(skill)):
            if skill.parent.parent == promotion.drafts(config):
                shutil.rmtree(skill.parent)
            else:
                notices.append(f"the installed skill {skill.parent} still has the text; delete it")
    for index in (config.data / "code").glob(f"{_KEY}.sqlite"):
        if has_bytes(index, texts):
            PassageFile(index, "").erase()
            notices.append("a code index had the text, and is dropped; take it out of the code, then run `zmem scan`")
    return notices


def has_bytes(path: Path, texts: Sequence[str]) -> bool:
    if not texts or not path.stat().st_size:
        return False
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as raw:
        return any(raw.find(form.encode()[:200]) >= 0 for text in texts for form in {text, text.lower()})
