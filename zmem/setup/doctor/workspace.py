"""Checks of the project's namespace, and of the rules that every session starts with."""

from __future__ import annotations

import shlex
from contextlib import suppress

from zmem.maintenance.former_namespaces import left_behind, merge_command
from zmem.model.errors import ZmemError
from zmem.model.findings import Finding, failed, passed, skipped, warned
from zmem.model.memory import GLOBAL
from zmem.session import opening
from zmem.setup.doctor.case import Case
from zmem.store import core_rules
from zmem.system.project import is_misspelt_global
from zmem.system.switches import Switches


def _aliases(case: Case) -> dict[str, str]:
    """Return the aliases that hold for this project, from the store and from the settings."""
    aliases = dict(case.contents.aliases) if case.contents else {}
    with suppress(ZmemError):  # the check of the settings reports it
        aliases |= case.config.migration_aliases()
    return case.project.with_former_aliases(aliases)


def namespace_of(case: Case) -> str:
    """Return the namespace that this project's memories are saved in."""
    return _aliases(case).get(case.project.namespace, case.project.namespace)


def namespace(case: Case) -> Finding:
    """Check that memory is on here, and that none of the project's memories are left under an earlier name."""
    if not case.directory.is_dir():
        return failed(f"{case.directory} is not a folder", "give --project the project's folder")
    name, root = namespace_of(case), str(case.project.root)
    project, switches = case.project, Switches(case.config, _aliases(case), case.activity.notes.get)
    if off := switches.why_off(project.namespace, case.directory.absolute()):
        where = off.folder if off.folder and off.folder in project.root.parents else name
        return warned(f"memory is switched off in {where}", "run `zmem on` there, if you want it", root=root)
    names = (*switches.aliased(project.namespace), *project.other_names)
    if left := left_behind(project, names, case.contents.sizes if case.contents else {}, switches.note):
        summary = f"{sum(left.values())} memories that may be this project's are under {', '.join(left)}, not {name}"
        fix = "; ".join(f"run `{merge_command(each, name)}`" for each in left)
        return warned(summary, fix, root=root, left_behind=left)
    return passed(name if project.in_git else f"{name} (by its path: this is no git repository)", root=root)


def stranded(case: Case) -> Finding:
    """Check that no memory is under a misspelling of `user:global`, where it would never be recalled."""
    if not case.contents:
        return skipped("there is no readable store")
    aliases = _aliases(case)
    lost = {name: size for name, size in case.contents.sizes.items() if is_misspelt_global(aliases.get(name, name))}
    if lost:
        fix = "; ".join(f"run `zmem namespaces merge {shlex.quote(name)} {GLOBAL}`" for name in lost)
        return warned(f"{sum(lost.values())} memories under {', '.join(lost)} are never recalled", fix, stranded=lost)
    return passed("no memory is under a misspelt global namespace")


def rules(case: Case) -> Finding:
    """Check that core.md can be read, and fits at the start of a session."""
    path = case.config.core
    try:
        size = len(core_rules.rules(path).encode())
    except (OSError, ZmemError) as error:
        return failed(f"the rules cannot be read: {error}", f"make {path} a readable text file")
    room = int(case.config.number("ctx_budget") * (1 - opening.PINNED_SHARE))
    if size > room:
        summary = f"{path} has {size:,} bytes of rules; beyond about {room:,} a session may lose the end"
        return warned(summary, "shorten it, and save the rest with `zmem add`", bytes=size)
    return passed(f"{size:,} bytes of rules in {path}", bytes=size)
