"""The daemon: the same hooks and commands, with the model and the vectors already in memory."""

from __future__ import annotations

import gc
import hmac
import json
import os
import select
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
from zmem.daemon.copies import RunningCode
from zmem.hooks import boundary
from zmem.maintenance.embedding import keep_embedding
from zmem.model.errors import Busy, ZmemError
from zmem.model.memory import Filter
from zmem.search.embedders.embedder import identity
from zmem.storage.queue import QUEUE_FULL
from zmem.store.store import open_store
from zmem.system import daemon_stop
from zmem.system.config import Config
from zmem.system.daemon_client import MAX_INPUT, address_file, record_file, spawn, wanted_file
from zmem.system.files import locked, write_text
from zmem.system.log import log_error

MAX_SOCKET_PATH = 100
WORKERS = 4
CONNECTIONS = 64  # more than there are workers, so that a busy daemon still answers `status`
TICK = 1.0
CONFIRM_SECONDS = 0.25


def _store_settings(config: Config) -> tuple[object, ...]:
    """Return the settings that are fixed once a store is open. A caller whose settings differ is not served."""
    return (*identity(config), bool(config.text("url")), config.text("database"))


class _Unconfirmed:
    """The hooks that have been answered, and whose session state is not written yet."""

    def __init__(self) -> None:
        self._waiting: set[threading.Event] = set()

    @contextmanager
    def one_more(self) -> Iterator[None]:
        done = threading.Event()
        self._waiting.add(done)
        try:
            yield
        finally:
            self._waiting.discard(done)
            done.set()

    def wait_for_earlier(self) -> None:
        """Wait until they are written, so that the next hook or command reads what they did. That takes a moment."""
        deadline = time.monotonic() + CONFIRM_SECONDS
        for done in list(self._waiting):
            done.wait(deadline - time.monotonic())


class Daemon:
    """Answers hooks and commands for one store over a local socket."""

    def __init__(self, config: Config, code: RunningCode) -> None:
        self.code = code
        self.store = open_store(config, resident=True)
        self.store_settings = _store_settings(config)
        self.token = os.urandom(24).hex()
        self.started = self.last_request = time.monotonic()
        self.requests = self._dreamed_after = 0
        self.stopping = threading.Event()
        self._working = threading.Semaphore(WORKERS)
        self._unconfirmed = _Unconfirmed()
        self._owes_notice = False  # of a full queue, from a reply that came too late

    def serve(self, process: dict[str, Any]) -> None:
        """Publish the socket's address beside the `process` record, and answer requests for as long as needed."""
        store, file, record = self.store, address_file(self.store.config), record_file(self.store.config)
        with ThreadPoolExecutor(CONNECTIONS) as workers, _listening(file) as (listener, address):
            self._warm_up()
            text = json.dumps(process | address | {"token": self.token})
            write_text(file, text)
            write_text(record, text)
            threading.Thread(target=keep_embedding, args=(store.local(), self.stopping), daemon=True).start()
            for _ in self._while_needed():
                with suppress(socket.timeout):
                    workers.submit(self._handle, listener.accept()[0])
                if not file.exists():  # a caller took this daemon for frozen
                    with suppress(OSError):
                        if record.exists():
                            write_text(file, text)
                self._dream_if_idle()
            file.unlink(missing_ok=True)
            file.with_suffix(".started").unlink(missing_ok=True)

    def _while_needed(self) -> Iterator[None]:
        """Yield until the daemon is stopped or idle, or its store, its record or its own code is gone."""
        store, record = self.store, record_file(self.store.config)
        idle = store.config.number("daemon_idle_seconds")
        had_store = store.local().database.exists()
        checked = time.monotonic()
        while not self.stopping.is_set() and time.monotonic() - self.last_request < idle:
            yield
            has_store = store.local().database.exists()
            if not record.exists() or (had_store and not has_store):
                return
            had_store = has_store
            if time.monotonic() - max(checked, self.last_request) > 5 * TICK:  # each request checks as well
                checked = time.monotonic()
                if not self.code.is_intact():
                    return

    def _dream_if_idle(self) -> None:
        """Start `zmem dream` in the background, once each time that requests have stopped for `dream_idle_minutes`."""
        quiet = time.monotonic() - self.last_request
        if self._dreamed_after != self.requests and quiet > 60 * self.store.config.number("dream_idle_minutes"):
            self._dreamed_after = self.requests
            with suppress(ZmemError):
                if self.store.config.fresh().flag("dream_auto"):
                    spawn(self.store.config, "dream", "--if-due", "--idle")

    def _warm_up(self) -> None:
        """Load the model and the vectors, so that the first request is quick."""
        with suppress(ZmemError):  # a request will meet the same error, and report it
            self.store.local().rank("warm the model and load the vectors", Filter(), 1, gated=True)
        gc.freeze()

    def _handle(self, connection: socket.socket) -> None:
        """Read one request, and answer it if it has the right token. Errors are logged, never raised."""
        try:
            with connection, connection.makefile("rb") as stream:
                connection.settimeout(5)
                header = json.loads(stream.readline(4 << 20))
                if hmac.compare_digest(header["token"], self.token) and header["size"] <= MAX_INPUT:
                    self._answer(connection, header, stream.read(header["size"]))
        except (ConnectionError, socket.timeout, json.JSONDecodeError):
            pass  # the host gave up on the hook, and killed it
        except Exception as error:
            log_error(self.store.config.log, "the daemon", error)

    def _answer(self, connection: socket.socket, header: dict[str, Any], body: bytes) -> None:
        """Run a request and send its reply. An empty reply tells the caller to do the work itself."""
        argv, cwd = header["argv"], Path(header["cwd"])
        if argv == ["stop"]:
            self.stopping.set()
            return _send(connection, self._status())
        if not self.code.serves(header["package"]):
            self.stopping.set()  # the caller does the work, and starts a daemon of its own code
            with suppress(OSError):
                address_file(self.store.config).with_suffix(".started").unlink()
            return _send(connection, {})
        if argv == ["status"]:
            return _send(connection, self._status())
        config = Config(header["env"], cwd)
        if (
            config.store != self.store.config.store
            or not config.flag("daemon")
            or _store_settings(config) != self.store_settings
        ):
            if _store_settings(Config(self.store.config.env)) != self.store_settings:
                self.stopping.set()  # the model has changed; the next hook starts a daemon that has it
            return _send(connection, {})
        self.last_request, self.requests = time.monotonic(), self.requests + 1
        with self._working:
            if argv[0] == "hook":
                return self._run_hook(connection, argv[1:], body, config, cwd)
            connection.sendall(b"\n")
            if connection.recv(1):
                self._unconfirmed.wait_for_earlier()
                _send(connection, cli.captured(argv, self.store.with_directory(cwd, config)))

    def _status(self) -> dict[str, Any]:
        return {
            "pid": os.getpid(),
            "version": __version__,
            "uptime": round(time.monotonic() - self.started),
            "requests": self.requests,
            "embeddings": bool(self.store.vector_search.embedder),
        }

    def _run_hook(self, connection: socket.socket, argv: list[str], body: bytes, config: Config, cwd: Path) -> None:
        """Run a hook and send its reply. What it does to its session is written once the caller confirms the reply."""
        if _has_hung_up(connection):
            return
        self._unconfirmed.wait_for_earlier()
        store = self.store.with_scope(self.store.scope._replace(config=config)).with_deferred_state()
        reply = boundary.run(argv, body, config.env, cwd, store)
        if self._owes_notice and argv[:1] == ["recall"]:
            self._owes_notice = False
            output = json.loads(reply)
            lines = dict.fromkeys((*output.get("systemMessage", "").splitlines(), f"zmem: {QUEUE_FULL}"))
            reply = json.dumps(output | {"systemMessage": "\n".join(lines)})
        with suppress(OSError), self._unconfirmed.one_more():
            _send(connection, {"out": reply + "\n"})
            if connection.recv(1):
                return store.write_deferred_state()
        if QUEUE_FULL in reply:  # the caller finds the correction queued and room made, so it has nothing to tell
            self._owes_notice = True


def _send(connection: socket.socket, reply: dict[str, Any]) -> None:
    connection.sendall(json.dumps(reply).encode() + b"\n")


def _has_hung_up(connection: socket.socket) -> bool:
    """Return whether the caller has given up. One that still waits sends nothing after its request."""
    return bool(select.select([connection], [], [], 0)[0])


@contextmanager
def _listening(file: Path) -> Iterator[tuple[socket.socket, dict[str, Any]]]:
    """Yield a listening socket and its address: a private Unix socket, or on Windows a loopback port."""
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


@contextmanager
def _as_the_daemon(config: Config) -> Iterator[dict[str, Any]]:
    """Hold the daemon's lock and keep a record of this process, which is yielded. Raises `Busy` if another has it."""
    file, record = address_file(config), record_file(config)
    process = {"pid": os.getpid(), "started": daemon_stop.start_time(os.getpid()), "since": time.time()}
    with locked(file.with_suffix(".lock"), wait=TICK / 4):  # `status` tries the lock too
        file.unlink(missing_ok=True)
        write_text(record, json.dumps(process))
        try:
            yield process
        finally:
            record.unlink(missing_ok=True)


def run() -> int:
    """Run the daemon in this process, unless one runs already or it was called off, and return the exit code."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, on the cores that the hook needs
    config = Config()
    try:
        code = RunningCode()
        try:
            daemon_stop.end_older(config)
        except ZmemError as error:  # it has a lock and an address of its own, so it is not in the way
            log_error(config.log, "the daemon", error)
        if "pid" in daemon_stop.check(config):
            return 0
        with _as_the_daemon(config) as process:
            if wanted_file(config).exists():  # a stop that comes after this check finds the lock and the record
                Daemon(config, code).serve(process)
    except Busy:
        pass  # one is running already
    except Exception as error:
        log_error(config.log, "the daemon", error)
        return 1
    return 0
