"""The daemon: the same hooks and commands, with the model and the vectors already in memory."""

from __future__ import annotations

import gc
import hmac
import json
import os
import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from zmem import __version__
from zmem.cli import main as cli
from zmem.config import Config
from zmem.daemon.client import address_file, spawn
from zmem.errors import Busy, ZmemError
from zmem.files import locked, write_text
from zmem.hosts import hooks
from zmem.log import log_error
from zmem.model import Filter
from zmem.providers.embedder import identity
from zmem.store import Store
from zmem.upkeep.embedding import keep_embedding

MAX_REQUEST = 64 << 20
MAX_SOCKET_PATH = 100
WORKERS = 4
TICK = 1.0


def _identity(config: Config) -> tuple[object, ...]:
    """Equal for two configurations that one open store can serve."""
    return (*identity(config), bool(config.text("url")), config.text("database"))


class Daemon:
    def __init__(self, config: Config) -> None:
        self.store = Store.of(config, resident=True)
        self.identity = _identity(config)
        self.token = os.urandom(24).hex()
        self.started = self.last_request = time.monotonic()
        self.requests = self._dreamed_after = 0
        self.stopping = threading.Event()

    def serve(self) -> None:
        store, file = self.store, address_file(self.store.config)
        with _listening(file) as (listener, address), ThreadPoolExecutor(WORKERS) as workers:
            self._warm_up()
            idle, had_store = store.config.number("daemon_idle_seconds"), store.database.exists()
            write_text(file, json.dumps(address | {"token": self.token}))
            threading.Thread(target=keep_embedding, args=(store, self.stopping), daemon=True).start()
            while not self.stopping.is_set() and time.monotonic() - self.last_request < idle:
                with suppress(socket.timeout):
                    workers.submit(self._converse, listener.accept()[0])
                has_store = store.database.exists()
                if not file.exists() or (had_store and not has_store):
                    break
                had_store = has_store
                self._dream_if_idle()
            file.unlink(missing_ok=True)
            file.with_suffix(".started").unlink(missing_ok=True)

    def _dream_if_idle(self) -> None:
        """Once in each quiet spell."""
        quiet = time.monotonic() - self.last_request
        if self._dreamed_after != self.requests and quiet > 60 * self.store.config.number("dream_idle_minutes"):
            self._dreamed_after = self.requests
            with suppress(ZmemError):
                if self.store.config.fresh().flag("dream_auto"):
                    spawn(self.store.config, "dream", "--if-due", "--idle")

    def _warm_up(self) -> None:
        with suppress(ZmemError):  # a request will meet the same error, and report it
            Store.rank(self.store, "warm the model and load the vectors", Filter(), 1, gated=True)
        gc.freeze()

    def _converse(self, connection: socket.socket) -> None:
        try:
            with connection, connection.makefile("rb") as stream:
                connection.settimeout(5)
                header = json.loads(stream.readline(4 << 20))
                if hmac.compare_digest(header["token"], self.token) and header["size"] <= MAX_REQUEST:
                    body = stream.read(header["size"])
                    connection.sendall(json.dumps(self._answer(header, body)).encode() + b"\n")
        except (ConnectionError, socket.timeout, json.JSONDecodeError):
            pass  # the host gave up on the hook, and killed it
        except Exception as error:
            log_error(self.store.config.log, "the daemon", error)

    def _answer(self, header: dict[str, Any], body: bytes) -> dict[str, Any]:
        argv, cwd = header["argv"], Path(header["cwd"])
        if argv == ["stop"]:
            self.stopping.set()
        if argv in (["status"], ["stop"]):
            uptime, embeddings = round(time.monotonic() - self.started), bool(self.store.meaning.embedder)
            return {
                "pid": os.getpid(),
                "version": __version__,
                "uptime": uptime,
                "requests": self.requests,
                "embeddings": embeddings,
            }
        config = Config(header["env"], cwd)
        if config.store != self.store.config.store or not config.flag("daemon") or _identity(config) != self.identity:
            if _identity(Config(self.store.config.env)) != self.identity:
                self.stopping.set()  # the model has changed; the next hook starts a daemon that has it
            return {}
        self.last_request, self.requests = time.monotonic(), self.requests + 1
        if argv[0] == "hook":
            return {"out": hooks.run(argv[1:], body, config.env, cwd, self.store) + "\n"}
        return cli.captured(argv, self.store.seen_from(cwd, config))


@contextmanager
def _listening(file: Path) -> Iterator[tuple[socket.socket, dict[str, Any]]]:
    """A socket in a private folder; where there are none, a loopback port, which the token guards."""
    with ExitStack() as stack:
        if hasattr(socket, "AF_UNIX"):
            path = file.with_suffix(".sock")
            if len(os.fsencode(path)) > MAX_SOCKET_PATH:
                folder = tempfile.TemporaryDirectory(
                    prefix="zmem-", dir="/tmp" if len(tempfile.gettempdir()) > 60 else None
                )
                path = Path(stack.enter_context(folder), "sock")
            path.unlink(missing_ok=True)
            stack.callback(path.unlink, missing_ok=True)
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(str(path))
            path.chmod(0o600)
            address: dict[str, Any] = {"path": str(path)}
        else:
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            address = {"port": listener.getsockname()[1]}
        listener.listen(128)
        listener.settimeout(TICK / 4)
        yield listener, address


def run() -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, on the cores that the hook needs
    config = Config()
    try:
        with locked(address_file(config).with_suffix(".lock")):
            Daemon(config).serve()
    except Busy:
        pass  # one is running already
    except Exception as error:
        log_error(config.log, "the daemon", error)
        return 1
    return 0
