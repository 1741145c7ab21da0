"""The command that opens the dashboard."""

from __future__ import annotations

import os
import sys
import threading
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from zmem.cli.commands import Args, Reply, command, count, flag, option
from zmem.cli.serving import findings, needing_packages, served
from zmem.cli.terminal import tell
from zmem.model.errors import ZmemError
from zmem.model.memory import Filter
from zmem.store import tokens
from zmem.store.store import Store, open_store
from zmem.system.config import Config

USUAL_PORT = 8766  # the same each time, so that bookmarks keep working


@command(
    "zmem ui --demo",
    flag("--demo", "show a sample store, which is thrown away afterwards"),
    option("--port", f"the port (default: {USUAL_PORT}, or a free one if that is taken)", type=count),
    flag("--no-browser", "only print the link"),
)
def ui(store: Store, args: Args) -> Reply:
    """Open the dashboard, on this machine only. Its link works once; it runs until Ctrl-C."""
    with needing_packages():
        from zmem.server import app, listening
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
                _sample(store.config, Path(stack.enter_context(TemporaryDirectory(prefix="zmem-demo-"))))
            )
        else:
            store = stack.enter_context(served(store.config))
        store.rank("warm the model and load the vectors", Filter(), 1)
        try:
            listener = listening.bind("127.0.0.1", USUAL_PORT if args.port is None else args.port, wildcard=False)
        except ZmemError:
            if args.port is not None:
                raise
            listener = listening.bind("127.0.0.1", 0, wildcard=False)
        guarded = app.build(
            store, lambda secret: tokens.grant_of(store.local(), secret, link.fixed), link=link, examine=findings
        )
        listening.serve(lambda: guarded, stack.enter_context(listener), announce)
    return Reply("", None)


def _sample(config: Config, folder: Path) -> Store:
    """It takes nothing from the user's own set-up but the model."""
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
