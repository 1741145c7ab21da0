"""Fetching the embedding model, from its hub or from a folder, against pinned checksums."""

from __future__ import annotations

import hashlib
import http.client
import os
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from zmem.model.errors import ZmemError
from zmem.model.progress import Progress
from zmem.system.files import replacing
from zmem.system.http import refuse_password

HUB = "https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main"
FILES = {
    "onnx/model_quantized.onnx": "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    "tokenizer.json": "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
}
TOTAL_BYTES = 23_684_031


def download_model(folder: Path, source: str, progress: Progress) -> list[Path]:
    """Fetch the model's files that are missing or wrong, and return those. An empty `source` means the hub."""
    refuse_password(source)
    fetched, done = [], 0
    for name, checksum in FILES.items():
        target = folder / Path(name).name
        if _matches(target, checksum):
            done += target.stat().st_size
            continue
        digest = hashlib.sha256()
        with replacing(target) as scratch, open(scratch, "wb") as file:
            for chunk in _chunks(source or HUB, name):
                digest.update(chunk)
                done += file.write(chunk)
                progress(min(done, TOTAL_BYTES), TOTAL_BYTES)
                if done > TOTAL_BYTES:
                    break
            if digest.hexdigest() != checksum:
                raise ZmemError(f"{name} from {source or HUB} does not match its pinned checksum; it was not kept")
        fetched.append(target)
    return fetched


def remove_model(folder: Path) -> None:
    """Delete the model's files. One with another checksum belongs to someone else, and stays."""
    for name, checksum in FILES.items():
        if _matches(folder / Path(name).name, checksum):
            (folder / Path(name).name).unlink()


def _matches(path: Path, checksum: str) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == checksum


def _chunks(source: str, name: str) -> Iterator[bytes]:
    try:
        with _open(source, name) as stream:
            yield from iter(lambda: stream.read(1 << 18), b"")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise ZmemError(
            f"cannot fetch {name} from {source} ({getattr(error, 'reason', error)}); "
            "with no network, use `zmem model download --from FOLDER`"
        ) from error


def _open(source: str, name: str) -> IO[bytes]:
    """Open one of the model's files in a folder or under a URL."""
    if "://" not in source:
        folder = Path(os.path.expanduser(source))
        for path in (folder / name, folder / Path(name).name):
            if path.is_file():
                return open(path, "rb")
        raise ZmemError(f"{folder} has no {Path(name).name}" if folder.is_dir() else f"{folder} is not a folder")
    if source.endswith(".onnx"):  # ZMem 0.8's ZMEM_MODEL_URL names the model's file
        source = source.rpartition("/")[0].removesuffix("/onnx") if name == "tokenizer.json" else source
    url = source if source.endswith(".onnx") else f"{source.rstrip('/')}/{name}"
    stream: IO[bytes] = urllib.request.urlopen(url, timeout=60)
    return stream
