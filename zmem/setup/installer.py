"""`zmem setup` and `zmem uninstall`."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Callable, NamedTuple

from zmem.hosts.catalog import DEFAULT, all_hosts, host_named
from zmem.hosts.common.host import Host
from zmem.model.errors import ZmemError
from zmem.model.progress import Progress, Warn
from zmem.resources import program
from zmem.search.embedders.download import download_model, remove_model
from zmem.search.embedders.embedder import model_file
from zmem.setup import (
    connections,
    environment,
    hook_files,
    host_settings,
    offers,
    ownership,
    permissions,
    registration,
    removal,
    staging,
    trial,
)
from zmem.storage.location import check_location
from zmem.store import core_rules
from zmem.store.store import open_store
from zmem.system import daemon_client
from zmem.system.config import Config
from zmem.system.files import locked, touch_private
from zmem.system.processes import run_program

NO_MCP = (
    "it cannot save from its sandbox: zmem's MCP server needs the packages. "
    "Run setup again online, without --keywords-only"
)


class Choices(NamedTuple):
    """What the user asked setup to do."""

    hosts: list[str] | None  # None is those that are found, if the user agrees
    choose: offers.Choose | None  # None with --yes
    embeddings: bool
    model_source: str


class Report(NamedTuple):
    ok: bool
    lines: list[str]


def _record(home: Config) -> Path:
    """Return the folder with an empty file for each host that setup registered with."""
    return home.data / "hosts"


def _is_registered(home: Config, host: Host) -> bool:
    return (_record(home) / host.name).exists()


def _asks_for_tools(host: Host) -> bool:
    """Return whether setup gives a host zmem's tools, and the host asks permission for them."""
    return bool(host.plugin.server and host.plugin.server.allow_list)


def _answered(home: Config) -> Path:
    """Return the folder with an empty file for each host and offer that the user has answered."""
    return home.data / "run" / "offers"


def set_up(
    config: Config, choices: Choices, tell: Callable[[str], None], progress: Callable[[str], Progress], warn: Warn
) -> Report:
    """Ask; install the plugin's copy, the packages, the model and the store; register; and try the hooks."""
    home = staging.installation(config)
    if not config.text("database"):
        check_location(config.store, config.env)  # before anything is written there
    with locked(home.lock("setup")):
        names = _hosts_to_consider(config, choices)
        situation = offers.Situation(config, _answered(home), (), choices.choose, progress, warn)
        answers = _ask(situation, home, choices, names)  # first, so that the user need not wait for the installation
        unstopped = _stop_daemon(config)
        plugin = staging.stage(home)
        obstacle = ""
        if choices.embeddings:
            obstacle = _add_embeddings(config, home, choices, tell, progress("downloading the model"))
        config = Config(config.env)
        upgraded = _create_store(config, warn)
        lines = [
            f"the store is {config.store}",
            *(f"the store was upgraded; a copy from before is {copy}" for copy in upgraded),
            f"your always-on rules go in {config.core}",
            _how_recall_works(config, choices, obstacle),
            staging.write_shim(home),
            *unstopped,
        ]
        python = config.text("python")
        hook_files.write_hook_files(plugin, python if os.path.isfile(python) else sys.executable)
        serves_mcp = trial.serves_mcp(config)
        if serves_mcp:
            staging.declare_servers(home, config.text("python"))
        hosts = _change_hosts(config, home, _wanted_hosts(home, choices, names, answers), tell, serves_mcp)
        if not (names or choices.hosts):
            lines.append("no host was found on the PATH; run setup again once an agent is installed")
        registered = [host for host in all_hosts() if _is_registered(home, host)]
        served = [host for host in registered if serves_mcp and _asks_for_tools(host)]
        carried_out, said = offers.carry_out(situation._replace(config=config, served=served), answers)
        lines += [*hosts.lines, *said]
        tell("trying the hooks in a temporary store")
        try:
            trial.try_plugin(config, plugin, host_named(DEFAULT))
        except ZmemError as error:
            return Report(False, [*lines, str(error)])
    ok = hosts.ok and carried_out
    lines.append("the hooks work: they recalled a trial memory")
    if ok and registered:
        lines.append("ready: start a new session of your agent. `zmem setup` changes your choices at any time")
    return Report(ok, lines)


def _hosts_to_consider(config: Config, choices: Choices) -> list[str]:
    """Return the hosts that the user named, or else those that are found on this machine."""
    if choices.hosts:
        return [name for name in dict.fromkeys(choices.hosts) if name != "none"]
    return [host.name for host in all_hosts() if registration.is_installed(host, config)]


def _ask(situation: offers.Situation, home: Config, choices: Choices, names: list[str]) -> offers.Answers | None:
    """Show setup's screen, and return the answers. Hosts that the user has named are not asked about."""
    if not choices.choose:
        return None
    hosts = {} if choices.hosts else {name: _is_registered(home, host_named(name)) for name in names}
    served = [
        host for host in all_hosts() if _asks_for_tools(host) and (host.name in names or _is_registered(home, host))
    ]
    if served and not (choices.embeddings or trial.serves_mcp(situation.config)):
        served = []
    return offers.ask(situation._replace(served=served), hosts)


def _wanted_hosts(home: Config, choices: Choices, names: list[str], answers: offers.Answers | None) -> dict[str, bool]:
    """Return for each host whether it should have zmem. If no one was there to answer, each stays as it is."""
    if choices.hosts or not choices.choose:
        return dict.fromkeys(names, True)
    if answers:
        return answers.hosts
    return {name: _is_registered(home, host_named(name)) for name in names}


def _create_store(config: Config, warn: Warn) -> set[Path]:
    """Create or upgrade the store, and return the copies that an upgrade made."""
    copies = set(config.backups.glob("preupgrade-*"))
    if config.text("database"):  # psycopg may be only in the Python that setup has just recorded
        done = run_program([*program(), "init"], timeout=600, env=config.env)
        if done.returncode:
            raise ZmemError(done.stderr.strip().rpartition("\n")[2].removeprefix("[zmem] error: "))
    else:
        with open_store(config, warn=warn) as store:
            store.local().create()
    core_rules.seed(config.core)
    return set(config.backups.glob("preupgrade-*")) - copies


def _stop_daemon(config: Config) -> list[str]:
    """Stop the daemon, and return what to tell the user if it could not be ended."""
    try:
        daemon_client.stop(config)
    except ZmemError as error:
        return [str(error)]
    return []


def _add_embeddings(
    config: Config, home: Config, choices: Choices, tell: Callable[[str], None], progress: Progress
) -> str:
    """Install the packages and the model. Return the reason if that fails, and else nothing."""
    chosen = config.text("models_dir")
    models = config.models if chosen or model_file(config.models) else home.models
    try:
        installed = environment.ensure(home, tell)
        home.save("python", installed.python)
        if not model_file(models):
            tell("fetching the model (23 MB)")
        download_model(config, models, progress, choices.model_source)
    except ZmemError as error:
        return str(error)
    if not chosen:  # by default it is looked for beside the store, which may move
        home.save("models_dir", str(models))
    return installed.obstacle


def _how_recall_works(config: Config, choices: Choices, obstacle: str) -> str:
    """Return the line that says whether recall is by meaning too, and if not, why."""
    reason = trial.why_no_embeddings(config)
    if not reason:
        remark = f", with what is installed: {obstacle}" if obstacle else ""
        return f"recall is by keywords and meaning{remark}"
    if not choices.embeddings:
        return "recall is by keywords only, as asked"
    if obstacle:
        return f"recall is by keywords only: {obstacle}. Run setup again to add recall by meaning"
    return f"recall is by keywords only: {reason}"


def _change_hosts(
    config: Config, home: Config, wanted: dict[str, bool], tell: Callable[[str], None], serves_mcp: bool
) -> Report:
    """Register the plugin with each host that should have it, and unregister it from the others."""
    reports = []
    for name, is_wanted in wanted.items():
        host = host_named(name)
        if is_wanted:
            tell(f"registering with {host.title}")
            reports.append(_register(config, home, host, serves_mcp))
        elif _is_registered(home, host):
            reports.append(_unregister(config, home, host))
        else:
            reports.append(Report(True, [f"{name}: not registered; `zmem setup --host {name}` does it"]))
    return Report(all(report.ok for report in reports), [line for report in reports for line in report.lines])


def _register(config: Config, home: Config, host: Host, serves_mcp: bool) -> Report:
    """Register the plugin with a host, and give the host zmem's tools if they can be served."""
    lines = []
    try:
        advice = registration.register(host, staging.folder_of(home), config)
        lines.append(f"{host.name}: registered. {advice.strip()}" if advice else f"{host.name}: registered")
        touch_private(_record(home) / host.name)
        if serves_mcp:
            host_settings.add_tools(host, config)
    except (ZmemError, OSError) as error:
        return Report(False, [*lines, f"{host.name}: {error}"])
    if host.plugin.mcp_file and not serves_mcp:
        lines.append(f"{host.name}: {NO_MCP}")
    elif (_asks_for_tools(host) or host.plugin.tools_file) and not serves_mcp:
        lines.append(
            f"{host.name}: it saves by a command, for which it asks permission: zmem's tools need the packages"
        )
    return Report(True, lines)


def _unregister(config: Config, home: Config, host: Host) -> Report:
    """Take the plugin and the permission for its tools out of a host."""
    failures = _revoke(host, config)
    left = registration.unregister(host, staging.folder_of(home), config)
    failures += [f"{host.name}: {failure}; run it yourself" for failure in left]
    (_record(home) / host.name).unlink()
    return Report(not failures, failures if left else [f"{host.name}: unregistered", *failures])


def _revoke(host: Host, config: Config) -> list[str]:
    """Take back the permission for zmem's tools in a host, and return what to tell the user if that fails."""
    if (server := host.plugin.server) and server.allow_list:
        try:
            permissions.revoke(server, config)
        except (ZmemError, OSError) as error:
            return [f"{host.name}: {error}; remove the rules that start with {server.prefix} yourself"]
    return []


def tear_down(config: Config) -> Report:
    """Remove all that setup installed and `connect` wrote. The memories stay."""
    home = staging.installation(config)
    lines, failures = [], []
    with locked(home.lock("setup")):
        failures += _stop_daemon(config)
        hosts = [_unregister(config, home, host) for host in all_hosts() if _is_registered(home, host)]
        lines += [line for report in hosts for line in report.lines]
        disconnected, left = connections.remove_all(config)
        lines += disconnected
        failures += left
        if staging.is_our_shim(staging.shim_of(home)):
            removal.remove_script(staging.shim_of(home))
        if home.saved.get("python"):
            home.save("python", None)
        if home.saved.get("models_dir") == str(home.data / "models"):
            home.save("models_dir", None)
        for data in (home.data, config.data):
            remove_model(data / "models")  # only from zmem's own folder: another may be shared
        with suppress(OSError):  # it is not there, or holds files of the user's
            _record(home).rmdir()
        own = filter(ownership.is_ours, (environment.folder_of(home), staging.folder_of(home)))
        for folder in (*own, home.data / "run/bytecode", _answered(home)):
            removal.remove_folder(folder)
            if folder.exists():
                failures.append(f"{folder} could not be removed; delete it yourself")
    ok = not failures and all(report.ok for report in hosts)
    return Report(ok, [*lines, *failures, f"uninstalled; your memories are still in {config.data}"])
