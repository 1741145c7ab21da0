"""Changing another program's settings file safely: a copy is kept, and so are its link, mode and owner."""

from __future__ import annotations

import codecs
import itertools
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from zmem.model.errors import InvalidInput, Refused
from zmem.model.json_values import decoded
from zmem.system.files import MAX_TEXT_FILE, not_utf8, read_text, replacing

NO_HOOKS = '{\n  "version": 1\n}\n'  # a file of hooks that has none


def rewrite(path: Path, change: Callable[[str], str], copies: Path | None) -> tuple[bool, Path | None]:
    """Change a file's text. Return whether it changed, and the path of the copy of its earlier text, if it had any.

    The copy goes into the folder `copies`, or else beside the file.
    """
    target = Path(os.path.realpath(path))
    existed = target.exists()
    if existed and (not target.is_file() or target.stat().st_size > MAX_TEXT_FILE):
        raise InvalidInput(f"{path} is not a file of at most {MAX_TEXT_FILE:,} bytes")
    raw = target.read_bytes() if existed else b""
    mark = codecs.BOM_UTF8 if raw.startswith(codecs.BOM_UTF8) else b""
    try:
        merged = mark + change(raw.decode("utf-8-sig")).encode()
    except UnicodeDecodeError as error:
        raise not_utf8(path, error) from None
    except (InvalidInput, RecursionError, ValueError) as error:
        raise InvalidInput(f"{path}: {error}; it was left alone") from None
    if merged == raw:
        return False, None
    if existed and not os.access(target, os.W_OK):
        raise Refused(f"{path} is read-only")
    copy = None
    if existed:
        copy = _unused_name((copies or path.parent) / f"{path.name}.before-zmem")
        with replacing(copy) as scratch:
            scratch.write_bytes(raw)
    with replacing(target) as scratch:
        scratch.write_bytes(merged)
        if existed:
            shutil.copymode(target, scratch)
            with suppress(OSError, LookupError, AttributeError):
                shutil.chown(scratch, target.stat().st_uid, target.stat().st_gid)
    return True, copy


def take_out(path: Path, change: Callable[[str], str], copies: Path) -> bool:
    """Change a file, and delete it if that leaves no setting and no comment in it. Return whether it changed."""
    changed, _ = rewrite(path, change, copies)
    if changed and decoded(read_text(path)) in ({}, decoded(NO_HOOKS)) and not path.is_symlink():
        path.unlink()
    return changed


def _unused_name(path: Path) -> Path:
    """Return the path, or if it is taken, the first free one of `path-2`, `path-3` and so on."""
    numbered = (path.with_name(f"{path.name}-{number}") for number in itertools.count(2))
    return next(name for name in itertools.chain([path], numbered) if not os.path.lexists(name))
