"""Converting the `core.md` that zmem 1.0 could read, in UTF-16 or Windows-1252, to the UTF-8 that format 2 reads."""

from __future__ import annotations

import json
import os
import shutil
from pathlib import Path

from zmem.system.files import replacing

# Decoding with `surrogateescape` leaves each byte that is not UTF-8 as one of these code points.
_AS_WINDOWS_1252 = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}


def convert_to_utf8(core: Path) -> None:
    """Rewrite the file as UTF-8 unless it is that already, and keep its bytes beside it in `core.md.preupgrade`."""
    target = Path(os.path.realpath(core))  # it may be a link into the user's dotfiles
    if not target.is_file():
        return
    raw = target.read_bytes()
    encoding = json.detect_encoding(raw)
    if encoding.startswith("utf-8"):
        text = raw.decode("utf-8", "surrogateescape").translate(_AS_WINDOWS_1252)
    else:
        text = raw.decode(encoding, "replace")
    if text.encode() == raw:
        return
    with replacing(core.with_name(f"{core.name}.preupgrade")) as copy:
        copy.write_bytes(raw)
    with replacing(target) as scratch:
        scratch.write_bytes(text.encode())
        shutil.copymode(target, scratch)
