"""core.md and the brief, for an editor that must not overwrite what someone else has just saved."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path
from typing import Any

from zmem.code import brief_file
from zmem.model.errors import Changed, InvalidInput
from zmem.session.opening import PINNED_SHARE
from zmem.store import core_rules
from zmem.store.store import Store
from zmem.system.files import locked, read_text, write_text

USAGE_BYTES = 700  # of the note on how to call zmem


def _path(store: Store, name: str) -> Path:
    return store.config.core if name == "core" else brief_file.brief_path(store)


def document(store: Store, name: str) -> dict[str, Any]:
    """Return `core.md` or the brief for the editor. `bytes` is what would be injected, and `budget` is what always
    fits.
    """
    path = _path(store, name)
    text = read_text(path, core_rules.READ_BYTES) if path.is_file() else ""
    sure = max(0, int((store.config.number("ctx_budget") - USAGE_BYTES) * (1 - PINNED_SHARE)))
    return {
        "text": text,
        "version": hashlib.sha256(text.encode()).hexdigest()[:16],
        "bytes": len((core_rules.cleaned(text) if name == "core" else text).encode()),
        "budget": sure if name == "core" else brief_file.brief_budget(store),
        "path": str(path),
    }


def save_document(store: Store, name: str, text: str, version: str) -> dict[str, Any]:
    """Write the document and return it. Raises `Changed` if the file is no longer the `version` that was loaded."""
    if len(text.encode()) > core_rules.READ_BYTES:
        raise InvalidInput(f"the text is larger than the limit of {core_rules.READ_BYTES:,} bytes")
    with locked(store.config.lock("profile"), wait=10):
        if document(store, name)["version"] != version:
            raise Changed("the file has changed since it was loaded; nothing was saved")
        write_text(Path(os.path.realpath(_path(store, name))), text)
    return document(store, name)
