"""Commands that install, configure and check zmem on this machine."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

from zmem.cli.commands import Args, Reply, command, command_without_store, flag, option, path, status_reply
from zmem.cli.terminal import displayed, progress, tell, toggled
from zmem.hosts.catalog import NAMES
from zmem.model.errors import Refused
from zmem.model.progress import Warn
from zmem.search.embedders.embedder import why_unavailable
from zmem.setup import changing_settings
from zmem.store import core_rules
from zmem.store.store import Store
from zmem.system import daemon_client
from zmem.system.config import Config, meant_key
from zmem.system.settings import SETTINGS


@command_without_store(
    "zmem setup --host claude --yes",
    option("--host", "register with this host, not with all that are found", action="append", choices=(*NAMES, "none")),
    flag("--yes", "ask nothing: register, and let agents save and recall without asking"),
    flag("--keywords-only", "install no packages and no model"),
    option("--model-from", "take the model from this folder, not from the network", default="", metavar="FOLDER"),
)
def setup(config: Config, args: Args, warn: Warn) -> Reply:
    """Install the packages and the model, register with the hosts, and try the result. It is safe to run again."""
    from zmem.setup.installer import Choices, set_up

    choices = Choices(
        hosts=args.host,
        choose=None if args.yes else toggled,
        embeddings=not args.keywords_only,
        model_source=args.model_from,
    )
    report = set_up(config, choices, tell, progress, warn)
    return status_reply("\n".join(report.lines), report._asdict(), 0 if report.ok else 1)


@command_without_store("zmem uninstall")
def uninstall(config: Config, args: Args, warn: Warn) -> Reply:
    """Undo `setup`. Memories, core.md, the queue and backups are kept."""
    from zmem.setup.installer import tear_down

    report = tear_down(config)
    return status_reply("\n".join(report.lines), report._asdict(), 0 if report.ok else 1)


@command("zmem init")
def init(store: Store, args: Args) -> Reply:
    """Create the store, or bring it up to date. Any command that writes does this too."""
    store.local().create()
    core_rules.seed(store.config.core)
    return status_reply(f"store ready at {store.config.store}", {"store": str(store.config.store)})


@command("zmem path")
def store_path(store: Store, args: Args) -> Reply:
    """Print where the store is."""
    place, enabled = str(store.config.store), not store.config.faults() and store.is_on()
    return Reply(place, {"store": place, "namespace": store.project.namespace, "enabled": enabled})


@command_without_store(
    "zmem config ctx_budget 6000",
    option("name", "a setting", nargs="?"),
    option("value", "its new value", nargs="?"),
    flag("--unset", "go back to the default"),
    flag("--all", "show every setting, not only the usual ones and those that you have set"),
)
def configure(config: Config, args: Args, warn: Warn) -> Reply:
    """Show the settings, or record one in config.json, where it holds for every host.

    With no name, it shows the usual settings and those that you have set; --all and --json show every one.
    Setting `data` or `store` moves the memories, and all that is beside them, to the new place.
    """
    name = meant_key(args.name or "")
    if args.unset and name not in SETTINGS and name in config.saved:  # such as a misspelt one
        config.save(name, None)
        return status_reply(f"removed {name[:40]} from {config.file}", {"removed": name})
    if name or args.unset:
        changing_settings.check_name(name)
    if args.unset or args.value is not None:
        changing_settings.change(config, name, None if args.unset else args.value, warn, progress("moving"))
    values = changing_settings.displayed_values(config, warn)
    if name:
        return Reply(f"{name} = {values[name]}", {name: values[name]})
    shown = [each for each in values if args.all or changing_settings.is_usual_or_set(config, each)]
    lines = [f"{each} = {values[each]}" for each in shown]
    if len(shown) < len(values):
        lines.append(f"[zmem] `zmem config --all` shows {len(values) - len(shown)} more")
    return Reply("\n".join(lines), values)


@command_without_store(
    "zmem model download",
    option("action", "what to do", choices=("download",)),
    option("--from", "a folder that holds the model's two files, or a mirror's URL", dest="source", default=""),
)
def model(config: Config, args: Args, warn: Warn) -> Reply:
    """Fetch the embedding model (23 MB), and check it against its pinned checksums."""
    from zmem.search.embedders.download import download_model

    fetched = download_model(config, config.models, progress("downloading"), args.source)
    if problem := why_unavailable(config):
        warn(problem)
    line = f"the model is {'now' if fetched else 'already'} in {config.models}"
    return status_reply(line, {"models_dir": str(config.models), "fetched": [file.name for file in fetched]})


@command_without_store(
    "zmem daemon status", option("action", "`start` returns once it is ready", choices=("start", "status", "stop"))
)
def daemon(config: Config, args: Args, warn: Warn) -> Reply:
    """Control the process that keeps the model warm. Hooks start it when they need it."""
    if args.action == "stop":
        return status_reply(
            "daemon stopped" if daemon_client.stop(config) else "daemon is not running", {"running": False}
        )
    if args.action == "start" and not config.flag("daemon"):
        raise Refused("the daemon is switched off (ZMEM_DAEMON=0, or the daemon setting)")
    found = daemon_client.start(config) if args.action == "start" else daemon_client.status(config)
    if "ended" in found:
        return status_reply(
            "daemon was frozen or ran another version of zmem, and has been ended", {"running": False}, 1
        )
    if not found:
        return status_reply("daemon is not running", {"running": False}, 1)
    facts = ", ".join(f"{name}={value}" for name, value in found.items())
    return status_reply(f"daemon is running ({facts})", {"running": True, **found})


@command_without_store(
    "zmem doctor --format json",
    option("--project", "the project's folder (default: the current one)", type=path),
    option("--repo-root", "the copy of zmem whose plugin files are checked (default: this one)", type=path),
    option("--format", "`both` is the text, then the JSON", choices=("human", "json", "both"), default="human"),
    flag("--quick", "leave out the hooks' trial, the model, the server and the store's integrity"),
)
def doctor(config: Config, args: Args, warn: Warn) -> Reply:
    """Check the store, the interpreters and each host's hooks, and say how to fix what fails. It changes nothing."""
    from zmem.setup.doctor.report import examine

    project = args.project or Path()
    report = examine(config, project, slow=not args.quick, root=args.repo_root, starting=_show_running_check)
    _show_running_check("")
    parts = []
    if args.format != "json":
        parts.append(_report_text(report, with_skipped=not sys.stdout.isatty()) + "\n")
    if args.format != "human":
        parts.append(json.dumps(report, indent=2) + "\n")
    return Reply(parts, report, 0 if report["ok"] else 1)


def _report_text(report: dict[str, Any], *, with_skipped: bool) -> str:
    """Return the report as text: the counts, and a line for each check, with its fix."""
    counts = " ".join(f"{status}={count}" for status, count in report["summary"].items())
    lines = [f"zmem doctor: {'OK' if report['ok'] else 'BLOCKED'} ({counts})"]
    for check in report["checks"]:
        if check["status"] == "skip" and not with_skipped:
            continue
        lines.append(f"[{check['status'].upper()}] {check['id']}: {check['summary']}")
        if check["fix"]:
            lines.append(f"       fix: {check['fix']}")
    return displayed("\n".join(lines))


def _show_running_check(name: str) -> None:
    """Show the name of the check that is running on a terminal's last line. An empty name clears that line."""
    if sys.stderr.isatty():
        line = f"checking {name}" if name else ""
        print(f"\r{line:<50}\r", end="", file=sys.stderr, flush=True)
