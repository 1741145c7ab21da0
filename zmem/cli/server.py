"""Commands that open the store to other agents, other machines and a browser."""

from __future__ import annotations

import gc
import json
import math
import os
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from zmem.cli.commands import Args, Argument, Reply, command, count, flag, option, path, status_reply
from zmem.cli.terminal import tell
from zmem.model.access import Grant
from zmem.model.errors import Refused, ZmemError
from zmem.model.memory import Filter
from zmem.setup import clients, connections
from zmem.setup.merging import as_yaml
from zmem.store import tokens
from zmem.store.store import LocalStore, Store, open_store
from zmem.system.config import Config

DATABASE = option("--database", "a PostgreSQL address; ZMEM_DATABASE keeps its password off the command line")
SERVER_WAIT = 5.0
WARM_AFTER = 1.0  # seconds; loading the model would slow the handshake, for which Codex waits only briefly
USUAL_PORT = 8766  # the same each time, so that bookmarks keep working


def _tool_options(*groups: str) -> tuple[Argument, Argument]:
    """Return the options that choose which MCP tools are offered, from these optional groups."""
    return (
        flag("--read-only", "refuse every write, and offer no tool that writes"),
        option("--tools", "offer this group of tools too", action="append", default=[], choices=groups),
    )


TOOL_OPTIONS = _tool_options("admin", "code")  # on stdio


@contextmanager
def _needing_packages() -> Iterator[None]:
    """Turn the failed import of an optional package into advice to run `zmem setup`."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        yield
    except ModuleNotFoundError as error:
        raise Refused(f"this Python lacks {error.name}; run `zmem setup`, with Python 3.11 or later") from error


def _doctor_report(store: Store) -> object:
    """Return the results of doctor's quick checks, for the dashboard."""
    from zmem.setup.doctor.report import examine

    return examine(store.config, store.directory if not store.grant else store.config.data, slow=False)


def _with_database(config: Config, address: str | None) -> Config:
    return config.with_settings(database=address) if address else config


def _open_for_serving(config: Config) -> LocalStore:
    """Open this machine's own store for a long-running server, even if its hooks use another server."""
    store = open_store(config.without("url"), resident=True, warn=tell).local()
    store = store.with_scope(store.scope._replace(timeout=SERVER_WAIT))
    store.database.take_turns()
    return store


def _share_of_limits(config: Config, processes: int) -> Config:
    """Return the configuration with one process's share of the request limits, which are for the whole server."""
    limits = ("mcp_max_concurrent", "mcp_max_waiting")
    return config.with_settings(**{name: math.ceil(config.number(name) / processes) for name in limits})


@command("zmem mcp --read-only", *TOOL_OPTIONS)
def mcp(store: Store, args: Args) -> Reply:
    """Serve MCP on standard input and output, for an agent on this machine. `zmem connect` registers it."""
    gc.disable()  # a host's first request may wait for this import, and collecting slows it by a sixth
    try:
        with _needing_packages():
            from zmem.server.mcp import build
    finally:
        gc.enable()
    store = open_store(store.config, resident=True)
    warming = threading.Timer(WARM_AFTER, lambda: store.vector_search.embedder)
    warming.daemon = True
    warming.start()
    build(store, args.tools, read_only=args.read_only, local=True).run()
    return Reply("", None)


@command(
    "zmem serve --lan --tls-keyfile key.pem --tls-certfile cert.pem",
    option("--host", "the address to listen on", default="127.0.0.1"),
    flag("--lan", "listen on this machine's network address"),
    option("--port", "the port; 0 takes a free one", type=count, default=8765),
    option("--allow-host", "another name by which clients reach it", action="append", default=[], metavar="NAME"),
    option("--workers", "processes, on Linux (default: 2)", type=count),
    option("--tls-keyfile", "the private key, for https", type=path),
    option("--tls-certfile", "its certificate", type=path),
    DATABASE,
    *_tool_options("admin"),
    option(
        "--print-service",
        "print a definition that runs this command at login, and exit",
        nargs="?",
        const="auto",
        choices=("auto", "systemd", "launchd", "windows"),
    ),
)
def serve(store: Store, args: Args) -> Reply:
    """Serve MCP at /mcp and REST under /api/v1. Every caller needs a token."""
    if bool(args.tls_keyfile) != bool(args.tls_certfile):
        raise Refused("give both --tls-keyfile and --tls-certfile, or neither")
    if args.print_service and args.database:
        raise Refused("a service's definition holds no password; record it with `zmem config database ADDRESS`")
    if args.print_service:
        from zmem.setup.service import definition

        text = definition(store, args)
        return Reply([text], {"definition": text})
    with _needing_packages():
        from zmem.server import app, authentication, listening, metrics, workers
    store = _open_for_serving(_with_database(store.config, args.database))
    authenticate = authentication.for_server(store, read_only=args.read_only)

    def announce(url: str) -> None:
        from zmem.system.http import is_loopback

        if not (args.tls_keyfile or is_loopback(url)):
            tell("without TLS, tokens and memories cross the network in the clear")
        tell(f"serving MCP at {url}/mcp and REST at {url}/api/v1")

    host, machine = listening.lan_address() if args.lan else args.host, socket.gethostname()
    names = (host, machine, f"{machine.partition('.')[0]}.local", *args.allow_host)
    wanted = args.workers or workers.usual_count()
    processes = max(1, min(wanted, int(store.config.number("mcp_max_concurrent"))))
    store = store.with_scope(store.scope._replace(config=_share_of_limits(store.config, processes)))

    def build() -> Any:
        store.rank("warm the model and load the vectors", Filter(), 1)
        return app.build(store, authenticate, names, args.tools, read_only=args.read_only, examine=_doctor_report)

    with listening.bind(host, args.port, wildcard=store.config.flag("mcp_allow_insecure_bind")) as listener:
        with closing(store):
            store.create()
        tls = (args.tls_keyfile, args.tls_certfile) if args.tls_keyfile else None
        with metrics.shared_between_processes() if processes > 1 else nullcontext():
            listening.serve(build, listener, announce, tls=tls, processes=processes)
    return Reply("", None)


@command(
    'zmem token create laptop --namespace "project:github.com/acme/*"',
    option("action", "what to do", choices=("create", "list", "revoke")),
    option("name", "who or what will use it; recorded with each write", nargs="?", default="default"),
    flag("--read-only", "it cannot write"),
    flag("--admin", "it can also purge, and release what is held for review"),
    option("--namespace", "it reaches only this namespace, or `prefix*`; repeatable", action="append", default=[]),
    DATABASE,
)
def token(store: Store, args: Args) -> Reply:
    """Manage the tokens of `zmem serve`. A new one is shown once: only its hash is kept."""
    if args.database:
        store = _open_for_serving(_with_database(store.config, args.database)).warning_to(store.scope.warn)
    if args.action == "create":
        secret = tokens.create(store.local(), Grant(args.name, args.read_only, args.admin, tuple(args.namespace)))
        store.warn(f"this is the token {args.name}; it cannot be shown again")
        return Reply([secret, "\n"], {"name": args.name, "token": secret})
    if args.action == "revoke":
        tokens.revoke(store.local(), args.name)
        return status_reply(f"revoked {args.name}", {"revoked": args.name})
    rows: list[dict[str, Any]] = [
        t.grant._asdict() | {"created_at": t.created_at, "revoked_at": t.revoked_at}
        for t in tokens.listed(store.local())
    ]
    return Reply("\n".join(map(_token_line, rows)) or "[zmem] (no tokens)", rows)


def _token_line(row: dict[str, Any]) -> str:
    rights = "read-only" if row["read_only"] else "read-write"
    line = f"{row['name']}  {'admin' if row['admin'] else rights}  {' '.join(row['namespaces']) or '*'}"
    return f"{line}  revoked {row['revoked_at']}" if row["revoked_at"] else line


@command(
    "zmem connect cursor --write",
    option("client", "the MCP client", choices=tuple(clients.CLIENTS), type=str.lower),
    flag("--write", "merge the entry into the client's file, and keep a copy of that"),
    option("--url", "a `zmem serve` to use in place of this machine's store", default=""),
    flag("--project", "this repository's file, not the user's"),
    option("--file", "this file, not the client's usual one", type=path),
    *TOOL_OPTIONS,
)
def connect(store: Store, args: Args) -> Reply:
    """Print the entry that gives an MCP client zmem's tools. It never holds a token."""
    client = clients.CLIENTS[args.client]
    if args.project and (args.file or not client.project_file):
        raise Refused("give --project or --file, not both" if args.file else f"{args.client} has no file for a project")
    usual = store.project.root / client.project_file if args.project else clients.file_of(client, store.config)
    file = (args.file or usual).absolute()
    flags = ["--read-only"] if args.read_only else []
    flags += [f"--tools={group}" for group in args.tools]
    entry = clients.entry_for(client, store.config, args.url.strip(), flags, store.warn)
    settings = {client.key: {clients.NAME: entry}}
    data = {"file": str(file), "settings": settings, "changed": False, "copy": None}
    with _needing_packages():
        if not args.write:
            store.warn(f"this belongs in {file}; --write puts it there")
            text = as_yaml(settings) if client.is_yaml else json.dumps(settings, indent=2) + "\n"
            return Reply([text], data)
        # In a repository, the copy of an ignored file that holds a token would not be ignored.
        changed, copy = clients.write(client, file, entry, store.config.data / "copies" if args.project else None)
    connections.remember(store.config, args.client, file)
    line = f"wrote {file}; restart {args.client}" if changed else f"{file} already has this entry"
    if copy:
        line += f"\nthe earlier file is kept as {copy}"
    return status_reply(line, data | {"changed": changed, "copy": copy and str(copy)})


@command(
    "zmem ui --demo",
    flag("--demo", "show a sample store, which is thrown away afterwards"),
    option("--port", f"the port (default: {USUAL_PORT}, or a free one if that is taken)", type=count),
    flag("--no-browser", "only print the link"),
)
def ui(store: Store, args: Args) -> Reply:
    """Open the dashboard, on this machine only. Its link works once; it runs until Ctrl-C."""
    with _needing_packages():
        from zmem.server import app, authentication, listening
        from zmem.server.dashboard import routes
    link = routes.Link()

    def announce(url: str) -> None:
        address = f"{url}/ui/#code={link.code}"
        print(address, flush=True)
        tell("the link works once, within ten minutes; Ctrl-C stops the dashboard")
        if not args.no_browser and (sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}):
            import webbrowser

            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    with ExitStack() as stack:
        if args.demo:
            store = stack.enter_context(
                _demo_store(store.config, Path(stack.enter_context(TemporaryDirectory(prefix="zmem-demo-"))))
            )
        else:
            store = stack.enter_context(_open_for_serving(store.config))
        store.rank("warm the model and load the vectors", Filter(), 1)
        try:
            listener = listening.bind("127.0.0.1", USUAL_PORT if args.port is None else args.port, wildcard=False)
        except ZmemError:
            if args.port is not None:
                raise
            listener = listening.bind("127.0.0.1", 0, wildcard=False)
        guarded = app.build(
            store, authentication.for_dashboard(store.local(), link.fixed), link=link, examine=_doctor_report
        )
        listening.serve(lambda: guarded, stack.enter_context(listener), announce)
    return Reply("", None)


def _demo_store(config: Config, folder: Path) -> Store:
    """Create a store of sample memories in a folder. It takes nothing from the user's own set-up but the model."""
    from zmem.server.dashboard.demo import fill

    env = {name: value for name, value in config.env.items() if name in ("PATH", "SYSTEMROOT")}
    env |= {"HOME": str(folder), "USERPROFILE": str(folder), "ZMEM_MODELS_DIR": str(config.models)}
    store = open_store(Config(env), folder / "shop", resident=True)
    store.directory.mkdir()
    store.directory.joinpath(".git").mkdir()
    store.directory.joinpath(".git/HEAD").write_text("ref: refs/heads/main\n")
    store.directory.joinpath(".git/config").write_text('[remote "origin"]\nurl = https://example.com/shop\n')
    fill(store.local())
    return store
