"""Checks of the hosts: whether each loads zmem, which version, and whether its hook works."""

from __future__ import annotations

import re
from pathlib import Path

from zmem import __version__
from zmem.hosts.catalog import DEFAULT, all_hosts
from zmem.hosts.common.host import Host
from zmem.hosts.common.settings import json_setting, text_or_empty
from zmem.model.errors import ZmemError
from zmem.model.findings import LEFT_OUT, Finding, failed, passed, skipped, warned
from zmem.model.json_values import text_of
from zmem.setup import trial
from zmem.setup.doctor.case import Case
from zmem.setup.doctor.processes import caches_aside
from zmem.setup.doctor.settings import Lenient

ABSENT = skipped("zmem is not installed in this host")
SURFACES = ("store.py", "hooks/zmem-launch.js", f"hooks/{DEFAULT}.json", "skills/memory/SKILL.md", "templates/core.md")


def _version_of(folder: Path) -> str:
    """Return the version that a copy of the plugin states in any of its manifests, or an empty string."""
    if stated := re.search(r"(?m)^version:\s*['\"]?([\w.+-]+)", text_or_empty(folder / "plugin.yaml")):
        return stated[1]
    folders = [folder, *(folder / name for host in all_hosts() for name in host.plugin.files)]
    versions = (text_of(json_setting(each / "plugin.json", "version")) for each in folders)
    return next(filter(None, versions), "")


def surfaces(case: Case) -> Finding:
    """Check that the plugin's files are all there, and that some host has it. A bundle needs no such files."""
    missing = [name for name in SURFACES if not (case.root / name).is_file() and not case.root.is_file()]
    if missing:
        return failed(f"{case.root} lacks {', '.join(missing)}", "install zmem again, or correct --repo-root")
    if not case.installs:
        return warned("zmem is installed in no host", "run `zmem setup`; `zmem connect` serves other agents")
    folders = {host: str(install.folder) for host, install in case.installs.items()}
    return passed(f"installed in {', '.join(folders)}", **folders)


def drift(case: Case) -> Finding:
    """Check that every copy of zmem on this machine has this version."""
    copies = {host: _version_of(install.folder) for host, install in case.installs.items()}
    copies["setup's copy"] = _version_of(case.config.machine_file.with_name("plugin"))
    other = [f"{name} has {version}" for name, version in copies.items() if version not in ("", __version__)]
    details = {"this": __version__, "copies": {name: version for name, version in copies.items() if version}}
    if other:
        return warned(f"this is {__version__}, but {', '.join(other)}", "run `zmem setup` from the newest", **details)
    return passed(f"every copy is {__version__}", **details)


def hook(case: Case, host: Host) -> Finding:
    """Check that a host loads zmem, and that the copy which it runs recalls a trial memory."""
    install, last = case.installs.get(host.name), case.last_hook(host.name)
    history, set_up = f"last successful run: {last or 'none on record'}", f"run `zmem setup --host {host.name}`"
    if not install:
        if any((data / "hosts" / host.name).exists() for data in (case.config.data, case.config.machine_file.parent)):
            return warned(f"setup registered zmem, but the host's files do not show it; {history}", set_up)
        return ABSENT
    details = {"folder": str(install.folder), "last_success": last}
    if not install.folder.is_dir():
        return failed(f"{install.folder}, which the host runs, is gone; {history}", set_up, **details)
    if install.switch_on:
        return failed(f"the host does not load {install.folder}; {history}", install.switch_on, **details)
    if not case.slow:
        return skipped(f"{LEFT_OUT.summary}; {history}", **details)
    try:
        with caches_aside(case.config.env) as env:
            trial.try_plugin(Lenient(env), install.folder, host)
    except (ZmemError, OSError, ValueError, LookupError, TypeError) as error:
        fix = f"mend the python check if it fails; else {set_up}"
        return failed(f"in {install.folder}, {error}; {history}", fix, **details)
    return passed(f"the hook in {install.folder} recalled a trial memory; {history}", **details)


def own_check(case: Case, host: Host, name: str) -> Finding:
    """Run one of the checks that a host's module brings, if zmem is installed in that host."""
    install = case.installs.get(host.name)
    return host.plugin.checks[name](case.config, install, case.last_hook(host.name)) if install else ABSENT
