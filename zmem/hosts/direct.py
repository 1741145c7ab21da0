"""A hook that runs in a process of its own: `store.py hook VERB [HOST]`."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path

from zmem.config import Config
from zmem.errors import ZmemError


def hook(argv: list[str]) -> None:
    try:
        os.getcwd()
    except OSError:  # a worktree that was removed under the session; the payload still names the project
        os.chdir(os.path.abspath(os.sep))
    with suppress(ZmemError):  # `run` meets the same error, and reports it
        config = Config()
        if not config.flag("daemon") and "ZMEM_LAUNCHED" not in os.environ:
            from zmem.interpreter import switch_to_recorded

            switch_to_recorded(config, ["hook", *argv])
    raw = sys.stdin.buffer.read()
    with suppress(ZmemError):
        if Config().flag("daemon") and os.environ.pop("ZMEM_LAUNCHED", None) != "asked":
            from zmem.daemon.client import ask

            reply = ask(Config(), ["hook", *argv], raw, timeout=1.5)
            if "out" in reply:
                print(reply["out"], end="", flush=True)
                return
    from zmem.hosts.hooks import run

    print(run(argv, raw, os.environ, Path.cwd()), flush=True)
