"""The rotating log of background work and of errors that hooks keep from the model."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from zmem.model import clock
from zmem.model.redaction import mask_start
from zmem.model.text import one_line
from zmem.system.files import touch_private

MAX_BYTES = 256 << 10


def log(path: Path, message: str) -> None:
    """Append one masked line to the log, which is rotated when it is full. Never raises for a disk fault."""
    with suppress(OSError):  # a full or read-only disk leaves nowhere to say so
        if path.exists() and path.stat().st_size > MAX_BYTES:
            os.replace(path, rotated(path))
        touch_private(path)
        with open(path, "a", encoding="utf-8", errors="replace") as file:
            file.write(f"{clock.now()} {one_line(mask_start(message, 4000))}\n")


def log_error(path: Path, doing: str, error: BaseException) -> None:
    """Log an error with what was being done and the line that raised it."""
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    place = f" [{Path(trace.tb_frame.f_code.co_filename).name}:{trace.tb_lineno}]" if trace else ""
    log(path, f"error in {doing}: {type(error).__name__}: {error}{place}")


def rotated(path: Path) -> Path:
    """Return the path of the log's previous file."""
    return path.with_name(path.name + ".1")
