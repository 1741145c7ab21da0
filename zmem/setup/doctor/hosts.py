"""The hosts: whether each loads zmem, which version, and whether its hook works."""

from __future__ import annotations

import os
import re
import subprocess
import time

from zmem import __version__
from zmem.hosts.homes import claude_home
from zmem.hosts.native import how_to_switch_off
from zmem.model import clock
from zmem.model.errors import ZmemError
from zmem.setup import trial
from zmem.setup.doctor import hermes
from zmem.setup.doctor.case import Case
from zmem.setup.doctor.findings import LEFT_OUT, Finding, failed, passed, skipped, warned
from zmem.setup.doctor.installs import codex_tables, is_disabled, json_at, object_at, version_of
from zmem.setup.doctor.processes import caches_aside
from zmem.setup.doctor.settings import Lenient

ABSENT = skipped("zmem is not installed in this host")
SURFACES = ("store.py", "hooks/zmem-launch.js", "hooks/claude.json", "skills/memory/SKILL.md", "templates/core.md")
TRANSCRIPT_DAYS = 30  # Claude Code's default


def _set_up(host: str) -> str:
    return f"run `zmem setup --host {host}`"


def surfaces(case: Case) -> Finding:
    """A bundle has no plugin files, and needs none."""
    missing = [name for name in SURFACES if not (case.root / name).is_file() and not case.root.is_file()]
    if missing:
        return failed(f"{case.root} lacks {', '.join(missing)}", "install zmem again, or correct --repo-root")
    if not case.installs:
        return warned("zmem is installed in no host", "run `zmem setup`; `zmem connect` serves other agents")
    folders = {host: str(install.folder) for host, install in case.installs.items()}
    return passed(f"installed in {', '.join(folders)}", **folders)


def drift(case: Case) -> Finding:
    copies = {host: install.version for host, install in case.installs.items()}
    copies["setup's copy"] = version_of(case.config.machine_file.with_name("plugin"))
    other = [f"{name} has {version}" for name, version in copies.items() if version not in ("", __version__)]
    details = {"this": __version__, "copies": {name: version for name, version in copies.items() if version}}
    if other:
        return warned(f"this is {__version__}, but {', '.join(other)}", "run `zmem setup` from the newest", **details)
    return passed(f"every copy is {__version__}", **details)


def hook(case: Case, host: str) -> Finding:
    install, last = case.installs.get(host), case.last_hook(host)
    history = f"last successful run: {last or 'none on record'}"
    if not install:
        if any((data / "hosts" / host).exists() for data in (case.config.data, case.config.machine_file.parent)):
            return warned(f"setup registered zmem, but the host's files do not show it; {history}", _set_up(host))
        return ABSENT
    details = {"folder": str(install.folder), "last_success": last}
    if not install.folder.is_dir():
        return failed(f"{install.folder}, which the host runs, is gone; {history}", _set_up(host), **details)
    if install.switch_on:
        return failed(f"the host does not load {install.folder}; {history}", install.switch_on, **details)
    if not case.slow:
        return skipped(f"{LEFT_OUT.summary}; {history}", **details)
    try:
        with caches_aside(case.config.env) as env:
            if host == "hermes":
                hermes.try_provider(Lenient(env), install.folder)
            else:
                trial.try_hook(Lenient(env), install.folder, host)
    except (ZmemError, OSError, ValueError, LookupError, TypeError, subprocess.SubprocessError) as error:
        fix = f"mend the python check if it fails; else {_set_up(host)}"
        return failed(f"in {install.folder}, {error}; {history}", fix, **details)
    return passed(f"the hook in {install.folder} recalled a trial memory; {history}", **details)


def native_memory(case: Case, host: str) -> Finding:
    if host not in case.installs:
        return ABSENT
    how = how_to_switch_off(host, case.config, case.project.root)
    if how:
        return warned("the host's own memory is on too, so the two may disagree", f"to keep only zmem, {how}")
    return passed("the host's own memory is off")


def retention(case: Case) -> Finding:
    if "claude" not in case.installs:
        return ABSENT
    path = claude_home(case.config) / "settings.json"
    days = json_at(path, "cleanupPeriodDays")
    if isinstance(days, int) and days < TRANSCRIPT_DAYS:
        summary = f"Claude Code keeps transcripts for {days} days, which leaves `zmem mine-history` little"
        return warned(summary, f'raise "cleanupPeriodDays" in {path}', days=days)
    return passed("Claude Code's keeping of transcripts is not shortened", days=days)


def codex_trust(case: Case) -> Finding:
    """Codex's hashes cannot be checked without running it, but a hook that has run since the install proves them."""
    install = case.installs.get("codex")
    if not install:
        return ABSENT
    tables, fix = codex_tables(case.config), "start `codex` and approve zmem's hooks"
    events = object_at(install.folder / "hooks/codex.json", "hooks")
    untrusted = []
    for event, groups in events.items():
        key = f"hooks.state.zmem@{install.folder.parents[1].name}:hooks/codex.json:"
        key += re.sub(r"\B(?=[A-Z])", "_", event).lower()
        names = [f"{key}:{at}:{n}" for at, group in enumerate(groups) for n in range(len(group["hooks"]))]
        if any("trusted_hash" not in tables.get(name, "") or is_disabled(tables[name]) for name in names):
            untrusted.append(event)
    if not events:
        return failed(f"{install.folder} has no hooks for Codex", _set_up("codex"))
    if untrusted:
        return failed(f"Codex silently skips the untrusted hooks: {', '.join(untrusted)}", fix, untrusted=untrusted)
    last = case.last_hook("codex")
    installed = clock.now(os.path.getmtime(install.folder) - time.time())
    if not last or last < installed:
        return warned("trust is recorded, but no hook has run since the install, and an upgrade voids it", fix)
    return passed(f"trust is recorded, and a hook ran at {last}")
