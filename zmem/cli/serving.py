"""Commands that open the store to other agents and machines."""

from __future__ import annotations

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from typing import Any

from zmem.cli.commands import Args, Argument, Reply, command, count, flag, option, path, status_reply
from zmem.cli.terminal import tell
from zmem.model.access import Grant
from zmem.model.errors import Refused
from zmem.model.memory import Filter
from zmem.store import tokens
from zmem.store.store import LocalStore, Store, open_store
from zmem.system.config import Config

DATABASE = option("--database", "a PostgreSQL address; ZMEM_DATABASE keeps its password off the command line")
SERVER_WAIT = 5.0
WARM_AFTER = 1.0  # seconds; loading the model would slow the handshake, for which Codex waits only briefly


def tool_options(*groups: str) -> tuple[Argument, Argument]:
    return (
        flag("--read-only", "refuse every write, and offer no tool that writes"),
        option("--tools", "offer this group of tools too", action="append", default=[], choices=groups),
    )


TOOL_OPTIONS = tool_options("admin", "code")  # on stdio


@contextmanager
def needing_packages() -> Iterator[None]:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        yield
    except ModuleNotFoundError as error:
        raise Refused(f"this Python lacks {error.name}; run `zmem setup`, with Python 3.11 or later") from error


def findings(store: Store) -> object:
    from zmem.setup.doctor.report import examine

    return examine(store.config, store.directory if not store.grant else store.config.data, slow=False)


def _with_database(config: Config, address: str | None) -> Config:
    return Config(config.env | {"ZMEM_DATABASE": address}) if address else config


def served(config: Config) -> LocalStore:
    """Return the store itself, even on a machine whose hooks use a server."""
    store = open_store(config.without("url"), resident=True, warn=tell).local()
    store = store.with_scope(store.scope._replace(timeout=SERVER_WAIT))
    store.database.take_turns()
    return store


@command("zmem mcp --read-only", *TOOL_OPTIONS)
def mcp(store: Store, args: Args) -> Reply:
    """Serve MCP on standard input and output, for an agent on this machine. `zmem connect` registers it."""
    with needing_packages():
        from zmem.server.mcp import build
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
    *tool_options("admin"),
    option(
        "--print-service", "print a definition that runs this command at login, and exit", nargs="?", const="auto",
        choices=("auto", "systemd", "launchd", "windows"),
    ),
)  # fmt: skip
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
    with needing_packages():
        from zmem.server import app, listening, metrics, workers
    store = served(_with_database(store.config, args.database))
    fixed = {secret: tokens.FIXED for secret in [store.config.fixed_token] if secret}
    if not fixed and all(token.revoked_at for token in tokens.listed(store)):
        raise Refused("the server needs a token: run `zmem token create NAME`, or set ZMEM_MCP_TOKEN")

    def authenticate(secret: str) -> Grant | None:
        grant = tokens.grant_of(store, secret, fixed) if secret else None
        return grant._replace(read_only=True, admin=False) if grant and args.read_only else grant

    def announce(url: str) -> None:
        from zmem.system.http import is_loopback

        if not (args.tls_keyfile or is_loopback(url)):
            tell("without TLS, tokens and memories cross the network in the clear")
        tell(f"serving MCP at {url}/mcp and REST at {url}/api/v1")

    host, machine = listening.lan_address() if args.lan else args.host, socket.gethostname()
    names = (host, machine, f"{machine.partition('.')[0]}.local", *args.allow_host)
    wanted = args.workers or workers.usual_count()
    processes = max(1, min(wanted, int(store.config.number("mcp_max_concurrent"))))
    for limit in ("mcp_max_concurrent", "mcp_max_waiting"):  # they are for the whole server
        store.config.env[f"ZMEM_{limit.upper()}"] = str(-(-store.config.number(limit) // processes))

    def build() -> Any:
        store.rank("warm the model and load the vectors", Filter(), 1)
        return app.build(store, authenticate, names, args.tools, read_only=args.read_only, examine=findings)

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
        store = served(_with_database(store.config, args.database)).warning_to(store.scope.warn)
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
    lines = [
        f"{row['name']}  {'admin' if row['admin'] else 'read-only' if row['read_only'] else 'read-write'}  "
        f"{' '.join(row['namespaces']) or '*'}" + f"  revoked {row['revoked_at']}" * bool(row["revoked_at"])
        for row in rows
    ]
    return Reply("\n".join(lines) or "[zmem] (no tokens)", rows)
