"""Embeddings from an OpenAI-compatible endpoint, or from Ollama."""

from __future__ import annotations

import hashlib
import json
import threading
import time
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from zmem.model.errors import ZmemError
from zmem.model.redaction import mask
from zmem.model.text import encodable
from zmem.search.embedders.calibration import UNRELATED, offset_of, unit
from zmem.search.embedders.protocol import EmbedderError
from zmem.system import http
from zmem.system.config import Config
from zmem.system.files import read_json, write_text

if TYPE_CHECKING:
    from zmem.storage.packed_vectors import Floats

BATCH = 32
CACHED = 2048
MAX_CHARS = 1280  # as for the local model
MAX_DIMENSIONS = 8192
BACKOFF_SECONDS = 10.0  # for which an endpoint that failed is left alone
SHORT_TIMEOUT = 1.0  # a caller that waits no longer than this also backs off if another process found it slow
TIMEOUT = 60.0  # for one request
RATE_LIMIT_PAUSES = (1.0, 4.0, 15.0)  # seconds before each new try; a caller with a timeout does not wait for them
SHORTEST_TRY = 32  # characters; a refused text is halved until it is no longer than this
# What servers answer to a text that is too long or a batch that is too large. llama.cpp and Ollama use 500 too.
REFUSALS = (400, 413, 422, 500)


class _Refusal(EmbedderError):
    """An error that may be due to what was sent."""


def _as_sent(text: str) -> str:
    """Return a text as it goes to the endpoint: masked, cut to length and never empty."""
    return encodable(mask(text)).strip()[:MAX_CHARS] or "-"


def address_of(config: Config) -> str:
    """Return the URL to which embedding requests go."""
    if config.text("embedder") == "openai":
        return http.openai_url(config.text("embedder_url"), "/embeddings")
    return http.ollama_url(config.text("embedder_url"), config.env, "/api/embed")


class Endpoint:
    """An embedder behind HTTP. It caches vectors, calibrates them to MiniLM's scale, and backs off after a failure."""

    def __init__(self, config: Config) -> None:
        self._kind, self._model = config.text("embedder"), config.text("embedder_model")
        self._url, self._key = address_of(config), config.text("embedder_key")
        digest = hashlib.sha256(f"{self._url} {self._model}".encode()).hexdigest()[:16]
        self._file = config.data / "run" / f"embedder-{digest}.json"
        self._cache: OrderedDict[str, Floats] = OrderedDict()
        self._refusals: dict[str, str] = {}  # what became of each refused text in the cache
        self._lock, self._calibrating = threading.Lock(), threading.Lock()
        self._backoff_until, self._failure = 0.0, ""
        self._offset: Floats = np.zeros(0, np.float32)
        with suppress(OSError, ZmemError, ValueError, TypeError):
            self._offset = _checked([read_json(self._file)], 1, zero=True)[0]

    @property
    def name(self) -> str:
        return f"{self._kind}:{self._model}:{len(self._offset)}"

    def prepare(self, timeout: float) -> None:
        """Make sure that `name` is known, which takes one answer from the endpoint. Raises `EmbedderError`."""
        if not len(self._offset):
            self.embed([], timeout)

    def for_query(self, texts: Sequence[str]) -> Sequence[str]:
        """Return the texts of a query that may be sent: only the whole prompt, if it has anything to mask.

        A passage may be the inside of a private span or of a key, with nothing left to show that.
        """
        return texts if mask(texts[0]) == texts[0] else texts[:1]

    def embed(self, texts: Sequence[str], timeout: float | None = None) -> Floats:
        """Return a unit vector for each text, or raise `EmbedderError`, at the latest after `timeout` seconds.

        The request itself then goes on, since Ollama stops loading a model when its client leaves.
        """
        sent = [_as_sent(text) for text in texts]
        with self._lock:
            if sent and all(text in self._cache for text in sent):
                return self._remember({text: self._cache[text] for text in sent}, sent)
        if time.monotonic() < self._backoff_until:
            raise EmbedderError(self._failure)
        slow = self._file.with_suffix(".slow")  # without the daemon, each prompt is a new process
        with suppress(OSError):
            if timeout and timeout <= SHORT_TIMEOUT and abs(time.time() - slow.stat().st_mtime) < BACKOFF_SECONDS:
                raise EmbedderError(f"{http.host_of(self._url)} was too slow a moment ago")
        outcome: Future[Floats] = Future()
        threading.Thread(target=self._work, args=(sent, outcome), daemon=True).start()
        if not wait([outcome], timeout).done:
            with suppress(OSError):
                write_text(slow, "")
            raise self._failed(f"{http.host_of(self._url)} gave no embedding in {timeout:g} s")
        return outcome.result()

    def refusal_of(self, text: str) -> str:
        """Return what became of a text that was just embedded, if the endpoint refused it, or else ""."""
        return self._refusals.get(_as_sent(text), "") if self._refusals else ""

    def _without_secrets(self, message: str) -> str:
        return mask(message.replace(self._key, "(the key)") if self._key else message)

    def _failed(self, cause: str) -> EmbedderError:
        """Start the backoff, and return the error to raise."""
        self._failure = self._without_secrets(cause)
        self._backoff_until = time.monotonic() + BACKOFF_SECONDS
        return EmbedderError(self._failure)

    def _work(self, texts: list[str], outcome: Future[Floats]) -> None:
        try:
            outcome.set_result(self._fetch(texts))
        except Exception as error:  # whatever it is, the caller waits for an answer
            outcome.set_exception(self._failed(str(error)))

    def _fetch(self, texts: list[str]) -> Floats:
        """Return calibrated vectors, asking the endpoint for those that are not cached."""
        with self._calibrating:
            if not len(self._offset):
                self._offset = offset_of(self._vectors_of(UNRELATED))
                with suppress(OSError):
                    write_text(self._file, json.dumps(self._offset.tolist()))
            offset = self._offset
        with self._lock:
            found = {text: self._cache[text] for text in texts if text in self._cache}
        missing = [text for text in dict.fromkeys(texts) if text not in found]
        for start in range(0, len(missing), BATCH):
            vectors = self._vectors_of(missing[start : start + BATCH])
            if vectors.shape[1] != len(offset):
                with self._lock:
                    self._offset, self._cache = offset[:0], OrderedDict()
                self._file.unlink(missing_ok=True)
                raise EmbedderError(f"{self._model} now has {vectors.shape[1]} dimensions; run `zmem reembed`")
            corrected = np.where(vectors.any(axis=1, keepdims=True), unit(vectors - offset), vectors)
            found.update(zip(missing[start:], map(np.copy, corrected)))
        with self._lock:
            return self._remember(found, texts)

    def _remember(self, found: dict[str, Floats], texts: list[str]) -> Floats:
        """Put `found` in the cache, and return the vectors of `texts` in their order."""
        for text, vector in found.items():
            self._cache[text] = vector
            self._cache.move_to_end(text)
        while len(self._cache) > CACHED:
            self._refusals.pop(self._cache.popitem(last=False)[0], None)
        return np.array([found[text] for text in texts], np.float32)

    def _vectors_of(self, texts: Sequence[str]) -> Floats:
        """Return a vector for each text. A refused batch is split, so that one text cannot stop the others."""
        try:
            return self._request(texts)
        except _Refusal as refusal:
            if len(texts) == 1:
                return self._vector_of_refused(texts[0], self._without_secrets(str(refusal)))
        half = len(texts) // 2
        return np.concatenate([self._vectors_of(texts[:half]), self._vectors_of(texts[half:])])

    def _vector_of_refused(self, text: str, cause: str) -> Floats:
        """Return the vector of as much of the text as is taken. If none is, return zeros, which match nothing."""
        start = text
        while True:
            with suppress(_Refusal):  # the whole text first: the error may have been a passing one
                vector = self._request([start])
                if start != text:
                    self._refusals[text] = f"only its first {len(start)} characters are embedded ({cause})"
                return vector
            if len(start) <= SHORTEST_TRY:
                break
            start = start[: len(start) // 2]
        harmless = self._request(UNRELATED[:1])  # if this fails too, the fault is the endpoint's and not the text's
        self._refusals[text] = f"it is not embedded, and is found by keywords only ({cause})"
        return np.zeros_like(harmless)

    def _request(self, texts: Sequence[str]) -> Floats:
        body, host = {"model": self._model, "input": list(texts)}, http.host_of(self._url)
        reply = http.call("POST", self._url, body, token=self._key, timeout=TIMEOUT)
        for pause in RATE_LIMIT_PAUSES:
            if reply.status != 429:
                break
            time.sleep(pause)
            reply = http.call("POST", self._url, body, token=self._key, timeout=TIMEOUT)
        if reply.status in REFUSALS:
            raise _Refusal(f"{host}: {reply.problem}")
        if reply.status != 200:
            raise EmbedderError(f"{host}: {reply.problem}")
        try:
            if self._kind == "ollama":
                return unit(_checked(reply.body["embeddings"], len(texts)))
            rows = {row.get("index", at): row["embedding"] for at, row in enumerate(reply.body["data"])}
            return unit(_checked([rows[at] for at in range(len(rows))], len(texts)))
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
            raise EmbedderError(f"{host} does not answer with one vector for each text") from None


def _checked(rows: Any, count: int, *, zero: bool = False) -> Floats:
    """Return the rows as a matrix, or raise `ValueError` unless they are `count` usable vectors."""
    vectors = np.array(rows, np.float64)
    if vectors.ndim != 2 or len(vectors) != count or not 2 <= vectors.shape[1] <= MAX_DIMENSIONS:
        raise ValueError("the wrong shape")
    if not (np.abs(vectors) < 1e15).all() or not (zero or vectors.any(axis=1).all()):
        raise ValueError("no direction")
    return vectors.astype(np.float32)
