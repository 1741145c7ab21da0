"""The project's namespace, and the rules that every session starts with."""

from __future__ import annotations

import shlex
from contextlib import suppress

from zmem.context import core, opening
from zmem.doctor.case import Case
from zmem.doctor.findings import Finding, failed, passed, skipped, warned
from zmem.errors import ZmemError
from zmem.model import GLOBAL
from zmem.namespace import is_misspelt_global, migration_map


def _aliases(case: Case) -> dict[str, str]:
    aliases = dict(case.contents.aliases) if case.contents else {}
    with suppress(ZmemError):  # the check of the settings reports it
        aliases |= migration_map(case.config.text("ns_migration_map"))
    return aliases


def namespace_of(case: Case) -> str:
    return _aliases(case).get(case.project.namespace, case.project.namespace)


def namespace(case: Case) -> Finding:
    if not case.directory.is_dir():
        return failed(f"{case.directory} is not a folder", "give --project the project's folder")
    name, root = namespace_of(case), str(case.project.root)
    if not case.config.enabled(case.project.namespace):
        return warned(f"memory is switched off in {name}", "run `zmem on` there, if you want it", root=root)
    return passed(name + " (by its path: this is no git repository)" * (not case.project.in_git), root=root)


def stranded(case: Case) -> Finding:
    if not case.contents:
        return skipped("there is no readable store")
    aliases = _aliases(case)
    lost = {name: size for name, size in case.contents.sizes.items() if is_misspelt_global(aliases.get(name, name))}
    if lost:
        fix = "; ".join(f"run `zmem namespaces merge {shlex.quote(name)} {GLOBAL}`" for name in lost)
        return warned(f"{sum(lost.values())} memories under {', '.join(lost)} are never recalled", fix, stranded=lost)
    return passed("no memory is under a misspelt global namespace")


def rules(case: Case) -> Finding:
    path = case.config.core
    try:
        size = len(core.rules(path).encode())
    except (OSError, ZmemError) as error:
        return failed(f"the rules cannot be read: {error}", f"make {path} a readable text file")
    room = int(case.config.number("ctx_budget") * (1 - opening.STANDING_SHARE))
    if size > room:
        summary = f"{path} has {size:,} bytes of rules; beyond about {room:,} a session may lose the end"
        return warned(summary, "shorten it, and save the rest with `zmem add`", bytes=size)
    return passed(f"{size:,} bytes of rules in {path}", bytes=size)
