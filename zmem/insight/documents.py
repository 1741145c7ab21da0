"""core.md and the brief, for an editor that must not overwrite what someone else has just saved."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path
from typing import Any

from zmem.context import brief, core
from zmem.context.opening import STANDING_SHARE
from zmem.errors import Changed, InvalidInput
from zmem.files import locked, read_text, write_text
from zmem.store import Store

USAGE_BYTES = 700  # of the note on how to call zmem


def _path(store: Store, name: str) -> Path:
    return store.config.core if name == "core" else brief.brief_path(store)


def document(store: Store, name: str) -> dict[str, Any]:
    """`bytes` is what would be injected, and `budget` is what always fits."""
    path = _path(store, name)
    text = read_text(path, core.READ_BYTES) if path.is_file() else ""
    sure = max(0, int((store.config.number("ctx_budget") - USAGE_BYTES) * (1 - STANDING_SHARE)))
    return {
        "text": text,
        "version": hashlib.sha256(text.encode()).hexdigest()[:16],
        "bytes": len((core.cleaned(text) if name == "core" else text).encode()),
        "budget": sure if name == "core" else brief.brief_budget(store),
        "path": str(path),
    }


def save_document(store: Store, name: str, text: str, version: str) -> dict[str, Any]:
    if len(text.encode()) > core.READ_BYTES:
        raise InvalidInput(f"the text is larger than the limit of {core.READ_BYTES:,} bytes")
    with locked(store.config.lock("profile"), wait=10):
        if document(store, name)["version"] != version:
            raise Changed("the file has changed since it was loaded; nothing was saved")
        write_text(Path(os.path.realpath(_path(store, name))), text)
    return document(store, name)
