"""Fetching the embedding model, from its hub or from a folder, against pinned checksums."""

from __future__ import annotations

import hashlib
import http.client
import os
import ssl
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from zmem.model.errors import ZmemError
from zmem.model.progress import Progress
from zmem.system.config import Config
from zmem.system.files import replacing
from zmem.system.http import refuse_password, system_trust

HUB = "https://huggingface.co"
MODEL = "Xenova/all-MiniLM-L6-v2"
REVISIONS = ("751bff37182d3f1213fa05d7196b954e230abad9", "main")  # some mirrors serve only main
FILES = {
    "onnx/model_quantized.onnx": "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    "tokenizer.json": "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
}
TOTAL_BYTES = 23_684_031


class NotThere(ZmemError):
    """A source answered, but not with the pinned file."""


def download_model(config: Config, folder: Path, progress: Progress, source: str = "") -> list[Path]:
    """Fetch the model's files that are missing or wrong, and return those. `source` overrides the settings."""
    *preferred, last = _sources(config, source)
    for each in preferred:
        with suppress(NotThere):
            return _download(config, folder, progress, each)
    return _download(config, folder, progress, last)


def _sources(config: Config, source: str) -> list[str]:
    """Return the places to try in turn: the one that the user named, or else the hub's revisions."""
    if named := source or config.text("model_url"):
        return [named]
    hub = (config.env.get("HF_ENDPOINT") or HUB).rstrip("/")
    return [f"{hub}/{MODEL}/resolve/{revision}" for revision in REVISIONS]


def _download(config: Config, folder: Path, progress: Progress, source: str) -> list[Path]:
    refuse_password(source)
    fetched, done = [], 0
    for name, checksum in FILES.items():
        target = folder / Path(name).name
        if _matches(target, checksum):
            done += target.stat().st_size
            continue
        digest = hashlib.sha256()
        with replacing(target) as scratch, open(scratch, "wb") as file:
            for chunk in _chunks(config, source, name):
                digest.update(chunk)
                done += file.write(chunk)
                progress(min(done, TOTAL_BYTES), TOTAL_BYTES)
                if done > TOTAL_BYTES:
                    break
            if digest.hexdigest() != checksum:
                raise NotThere(f"{name} from {source} does not match its pinned checksum; it was not kept")
        fetched.append(target)
    return fetched


def remove_model(folder: Path) -> None:
    """Delete the model's files. One with another checksum belongs to someone else, and stays."""
    for name, checksum in FILES.items():
        if _matches(folder / Path(name).name, checksum):
            (folder / Path(name).name).unlink()


def _matches(path: Path, checksum: str) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == checksum


def _chunks(config: Config, source: str, name: str) -> Iterator[bytes]:
    try:
        with _open(config, source, name) as stream:
            yield from iter(lambda: stream.read(1 << 18), b"")
    except (OSError, ValueError, http.client.HTTPException) as error:
        reason = getattr(error, "reason", error)
        advice = "with no network, use `zmem model download --from FOLDER`"
        if isinstance(reason, ssl.SSLCertVerificationError):
            advice = "if your network has a certificate of its own, name it with `zmem config ca_file FILE`"
        kind = NotThere if isinstance(error, urllib.error.HTTPError) else ZmemError
        raise kind(f"cannot fetch {name} from {source} ({reason}); {advice}") from error


def _open(config: Config, source: str, name: str) -> IO[bytes]:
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
    stream: IO[bytes] = urllib.request.urlopen(url, timeout=60, context=_trust(config))
    return stream


def _trust(config: Config) -> ssl.SSLContext:
    """Return a TLS context that trusts `ca_file` as well as the system, since that file may be for a server alone."""
    context = system_trust()
    if ca_file := config.text("ca_file"):
        try:
            context.load_verify_locations(config.expand(ca_file))
        except OSError as error:
            raise ZmemError(f"ca_file, {ca_file}, is not a readable certificate ({error.strerror})") from error
    return context
