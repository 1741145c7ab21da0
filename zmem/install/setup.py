"""`zmem setup` and `zmem uninstall`."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Callable, NamedTuple

from zmem.context import core
from zmem.daemon import client
from zmem.errors import ZmemError
from zmem.install import environment, registration, staging, trial
from zmem.model import Progress
from zmem.providers.download import FILES, download_model
from zmem.store import Store


class Choices(NamedTuple):
    hosts: list[str] | None  # None is those that are found, each if the user agrees
    agree: Callable[[str], bool]
    embeddings: bool
    model_source: str


class Report(NamedTuple):
    ok: bool
    lines: list[str]


def _record(store: Store) -> Path:
    """The folder with an empty file for each host that setup registered with."""
    return store.config.data / "hosts"


def set_up(store: Store, choices: Choices, tell: Callable[[str], None], progress: Progress) -> Report:
    config, ok = store.config, True
    with store.writing():
        core.seed(config.core)
    client.stop(config)
    lines = [f"the store is {config.store}", f"your always-on rules go in {config.core}"]
    lines.append(
        _embeddings(store, choices, tell, progress) if choices.embeddings else "recall is by keywords, as asked"
    )
    plugin = staging.stage(config)
    lines.append(staging.write_shim(config))
    found = [host for host in registration.REGISTRATIONS if registration.program_of(host, config)]
    for host in [host for host in choices.hosts or found if host != "none"]:
        if not (choices.hosts or (_record(store) / host).exists() or choices.agree(f"Register zmem with {host}?")):
            lines.append(f"{host}: not registered; `zmem setup --host {host}` does it")
            continue
        tell(f"registering with {host}")
        try:
            lines.append(f"{host}: registered. {registration.register(host, plugin, config)}".strip())
            _record(store).mkdir(0o700, exist_ok=True)
            (_record(store) / host).touch(0o600)
        except ZmemError as error:
            ok = False
            lines.append(f"{host}: {error}")
    if not (found or choices.hosts):
        lines.append("no host was found on the PATH; run setup again once one is installed")
    tell("trying the hook in a throw-away store")
    try:
        lines += [
            f'saved:    "{trial.MEMORY}"',
            f'prompted: "{trial.PROMPT}"',
            f"recalled: {trial.try_hook(config, plugin)}",
        ]
    except ZmemError as error:
        return Report(False, [*lines, str(error)])
    return Report(ok, lines)


def _embeddings(store: Store, choices: Choices, tell: Callable[[str], None], progress: Progress) -> str:
    config = store.config
    try:
        config.save("python", environment.ensure(config, tell))
        tell("fetching the model")
        download_model(config.models, choices.model_source or config.text("model_url"), progress)
    except ZmemError as error:
        return f"recall is by keywords only, since {error}; run setup again to add recall by meaning"
    return "recall is by keywords and meaning"


def tear_down(store: Store) -> Report:
    config, lines = store.config, []
    client.stop(config)
    for mark in sorted(_record(store).glob("*")):
        lines += registration.unregister(mark.name, staging.folder_of(config), config) or [f"{mark.name}: unregistered"]
        mark.unlink()
    if staging.is_our_shim(staging.shim_of(config)):
        staging.shim_of(config).unlink()
    if config.saved.get("python"):
        config.save("python", None)
    for name in FILES:  # only from zmem's own folder: another may be shared
        (config.data / "models" / Path(name).name).unlink(missing_ok=True)
    for folder in (environment.folder_of(config), staging.folder_of(config), config.data / "run" / "bytecode"):
        shutil.rmtree(folder, ignore_errors=True)
    return Report(True, [*lines, f"uninstalled; your memories are still in {config.data}"])
