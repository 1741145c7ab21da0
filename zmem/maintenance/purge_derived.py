"""Purged text in what zmem has made from memories and code: briefs, drafts of skills and code indexes."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from zmem.maintenance import promotion
from zmem.maintenance.backup_extras import core_from_backup
from zmem.model.memory import Memory
from zmem.model.text import folded
from zmem.sources.records.places import cache_folder
from zmem.storage import snapshots
from zmem.storage.passages import PassageFile
from zmem.storage.purged import PurgedTexts
from zmem.system.config import Config
from zmem.system.files import read_text, write_text

_KEY = "[0-9a-f]" * 16  # how zmem names a project's files; the user may have folders of these names too
_CHUNK = 4 << 20


class TextMatcher:
    """Finds purged text, in any letter case and spacing: by the texts, or by digests where the texts are not known."""

    def __init__(self, texts: Iterable[str] = (), digests: Iterable[str] = ()) -> None:
        self._texts, self._digests = [folded(text) for text in texts], PurgedTexts(digests)

    def __bool__(self) -> bool:
        return bool(self._texts or self._digests)

    def is_in(self, text: str) -> bool:
        if not self:
            return False
        plain = folded(text)
        return any(each in plain for each in self._texts) or self._digests.is_quoted_in(plain)

    def is_in_file(self, path: Path) -> bool:
        """Return whether a file holds the text. A database's rows are searched too, since pages split a long text."""
        return bool(self) and (self._is_in_bytes(path) or any(map(self.is_in, snapshots.texts_in(path))))

    def _is_in_bytes(self, path: Path) -> bool:
        """Return whether the start of any of the texts is in a file's raw bytes."""
        starts, tail = [text[:200] for text in self._texts], b""
        with open(path, "rb") as file:
            while starts and (chunk := file.read(_CHUNK)):
                plain = folded((tail + chunk).decode(errors="replace"))
                if any(start in plain for start in starts):
                    return True
                tail = chunk[-4096:]
        return False


def erase(config: Config, memories: Sequence[Memory], matcher: TextMatcher) -> list[str]:
    """Erase these memories and texts from briefs, drafts of skills and code indexes. Return what to tell the user."""
    signs = [form.format(memory.short_id) for memory in memories for form in ("[{}]", "zmem memory {},")]

    def holds(text: str) -> bool:
        return matcher.is_in(text) or any(map(folded(text).__contains__, signs))

    notices = []
    for brief in (config.data / "briefs").glob(f"{_KEY}*.md"):
        lines = read_text(brief, errors="replace").split("\n")
        if any(map(holds, lines)):
            write_text(brief, "\n".join(line for line in lines if not holds(line)))
    for skill in promotion.written(config):
        if holds(read_text(skill, errors="replace")):
            if skill.parent.parent == promotion.drafts(config):
                shutil.rmtree(skill.parent)
            else:
                notices.append(f"the installed skill {skill.parent} still has the text; delete it")
    for rules in (config.core, core_from_backup(config)):
        if rules.is_file() and matcher.is_in(read_text(rules, cut=True, errors="replace")):
            notices.append(f"{rules} still has the text; take it out there, or the next backup has it too")
    original = config.core.with_name(f"{config.core.name}.preupgrade")  # kept for its encoding, which is not UTF-8
    raw = original.read_bytes() if original.is_file() else b""
    if matcher.is_in(raw.decode(json.detect_encoding(raw), "replace")):
        notices.append(f"{original} still has the text; delete it")
    for cache in cache_folder(config).glob("*.json"):  # the records' own files are read again
        cache.unlink(missing_ok=True)
    for index in (config.data / "code").glob(f"{_KEY}.sqlite"):
        if matcher.is_in_file(index):
            PassageFile(index, "").erase()
            notices.append("a code index had the text, and is dropped; take it out of the code, then run `zmem scan`")
    return notices
