"""Runs every check, and gathers the results as plain values."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path
from typing import Any, Callable

from zmem.hosts.catalog import all_hosts
from zmem.model.findings import Finding, failed
from zmem.model.redaction import mask
from zmem.model.text import encodable, one_line
from zmem.resources import plugin_root
from zmem.setup.doctor import activity, hosts, runtime, secrets, server, settings, store, upkeep, workspace
from zmem.setup.doctor.case import Case
from zmem.system.config import Config

CHECKS: dict[str, Callable[[Case], Finding]] = {
    "settings": lambda case: settings.check(case.config),
    "store-resolution": store.resolution,
    "store-location-safety": store.location,
    "python": runtime.python,
    "sqlite-fts5": runtime.fts5,
    "node": runtime.node,
    "store-access": store.access,
    "schema-version": store.schema,
    "store-integrity": store.integrity,
    "embeddings": runtime.embeddings,
    "server": server.check,
    "database": server.database,
    "stored-secrets": secrets.check,
    "canonical-namespace": workspace.namespace,
    "ns-migration": workspace.stranded,
    "tier0-size": workspace.rules,
    "operational-health-backup": upkeep.backup,
    "operational-health-consolidation": upkeep.consolidation,
    "host-surfaces": hosts.surfaces,
    "version-drift": hosts.drift,
    **{f"{host.name}-hook": partial(hosts.hook, host=host) for host in all_hosts()},
    **{name: partial(hosts.own_check, host=host, name=name) for host in all_hosts() for name in host.plugin.checks},
    "host-formats": activity.host_formats,
    "last-injection": activity.last_injection,
    "last-error": activity.last_error,
}


def _run(name: str, case: Case) -> dict[str, Any]:
    """Run one check, and return its result. A check that raises an error fails, and the others go on."""
    try:
        finding = CHECKS[name](case)
    except Exception as error:  # a report is wanted most where the machine is in a state that nobody foresaw
        fix = "mend the file or permission that this names; if it names none, report it as a fault in zmem"
        finding = failed(f"the check could not finish: {type(error).__name__}: {error}", fix)
    return {"id": name, **finding._asdict()}


def _plain(value: Any) -> Any:
    """Return a value with each text in it masked and on one line. Much of it quotes other programs and their files."""
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_plain(each) for each in value]
    return one_line(mask(encodable(value))) if isinstance(value, str) else value


def examine(
    config: Config,
    project: Path,
    *,
    slow: bool = True,
    root: Path | None = None,
    starting: Callable[[str], object] = str,
) -> dict[str, Any]:
    """Return the report on this machine and the folder `project`. `starting` is told each check's id before it runs.

    Without `slow` it runs no hook, loads no model, asks no server and does not read the store's every page.
    """
    directory, root = Path(os.path.abspath(project)), Path(os.path.abspath(root or plugin_root()))
    case = Case(settings.Lenient(config.env), directory, root, slow=slow)
    checks = []
    for name in CHECKS:
        starting(name)
        checks.append(_plain(_run(name, case)))
    statuses = [check["status"] for check in checks]
    fixes = [check["fix"] for status in ("fail", "warn") for check in checks if check["status"] == status]
    return {
        "doctor_version": 1,
        "ok": "fail" not in statuses,
        "project": str(directory),
        "repo_root": str(root),
        "resolved_store": str(case.config.store),
        "namespace": workspace.namespace_of(case),
        "summary": {status: statuses.count(status) for status in ("pass", "warn", "fail", "skip")},
        "checks": checks,
        "recommendations": list(dict.fromkeys(fixes)),
    }
