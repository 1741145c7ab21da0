"""Importing files of notes: choosing a namespace for each, and starting or ceasing to follow it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from zmem.model.errors import InvalidInput, NotFound, Refused, ZmemError
from zmem.model.memory import GLOBAL
from zmem.model.progress import Progress
from zmem.sources.following import adoption, applying, planning, updating
from zmem.sources.following.ledger import SHARED, Following, Source, checkout_of, following_of, followings, read_ledger
from zmem.sources.following.listing import has_files, listing
from zmem.sources.following.places import personal_places, project_places, source_path
from zmem.sources.following.planning import Plan
from zmem.sources.following.reading import NESTING_FILES
from zmem.sources.records.branches import Git
from zmem.store.destination import known_project
from zmem.store.store import Store

MOST_NAMED = 10
LOCK_WAIT = 30.0
# Hermes' profile of the user, and what a chat remembers of them under the names that people give it.
PERSONAL_FILE = re.compile(r"USER\.md|(?i:(?:chatgpt|(?:chatgpt|claude|gemini)[-_ ]memor(?:y|ies))\.\w+)")
PERSONAL_FOLDERS = ("Desktop", "Documents", "Downloads")
PROJECT_MARKS = ("README.md", "AGENTS.md", "CLAUDE.md", "package.json", "pyproject.toml")


class Destination(NamedTuple):
    """A namespace, with a folder of the checkout that the files are read in."""

    namespace: str
    folder: Path


class Proposal(NamedTuple):
    """The sources that one namespace would follow, and what that would change."""

    store: Store  # as seen from their checkout
    sources: list[Source]
    following: Following  # as it was before
    plan: Plan


def propose(store: Store, paths: Sequence[Path], namespace: str | None, signal: str) -> list[Proposal]:
    """Return what importing these files and folders would do. Without paths, the usual places are read."""
    usual = dict.fromkeys(project_places(store), store.project.namespace) | dict.fromkeys(
        personal_places(store), GLOBAL
    )
    placed: dict[Destination, list[Path]] = {}
    for given in [Path(os.path.abspath(path)) for path in paths] or filter(has_files, usual):
        for path, destination in _placed(store, given, usual, namespace):
            placed.setdefault(destination, []).append(path)
    if not any(has_files(path) for each in placed.values() for path in each):
        store.warn("no Markdown or text file was found; name one: zmem import FILE")
    proposals = []
    covered = None
    for destination in sorted(placed, key=lambda each: each.namespace != GLOBAL):  # a global note covers a project's
        there = store.with_directory(destination.folder)
        following = following_of(there, destination.namespace)
        checkout = checkout_of(there, following)
        sources = [_source(there, path, checkout, usual, signal) for path in placed[destination]]
        proposals.append(_proposal(there, sources, following, covered))
        if following.namespace == GLOBAL:
            covered = planning.keys_in(proposals[-1].plan.files)
    return proposals


def _placed(
    store: Store, given: Path, usual: dict[Path, str], namespace: str | None
) -> Iterator[tuple[Path, Destination]]:
    """Yield a file or folder with its destination. A folder whose files have several is followed file by file."""
    if not given.exists():
        raise NotFound(f"{given} does not exist")
    if not (given.is_dir() or given.is_file()):
        raise InvalidInput(f"{given} is not a file or a folder; save the notes to a file first")
    if namespace or (namespace := _usual_namespace(given, usual)):
        yield given, Destination(store.namespace_aliases(namespace)[0], store.project.root)
    elif given.is_file():
        yield given, _destination(store, given, usual)
    else:
        files = listing(store.config, Following("", (Source(str(given)),)), SHARED).files
        each = {Path(file): _destination(store, Path(file), usual) for file in files}
        if len(set(each.values())) > 1:
            yield from each.items()
        elif each:
            yield given, next(iter(each.values()))


def _usual_namespace(path: Path, usual: dict[Path, str]) -> str | None:
    return next((usual[place] for place in (path, *path.parents) if place in usual), None)


def _destination(store: Store, file: Path, usual: dict[Path, str]) -> Destination:
    """Return where a file's notes go: to its repository, or else to this project, unless it is personal."""
    if known := _usual_namespace(file, usual):
        return Destination(known, store.project.root)
    there = store.with_directory(file.parent)
    if there.project.in_git and (repository := known_project(there)):
        return Destination(repository, there.project.root)
    if PERSONAL_FILE.fullmatch(file.name) or (file.suffix.lower() == ".txt" and _is_loose(store, there)):
        return Destination(GLOBAL, store.project.root)
    if project := known_project(store):
        return Destination(project, store.project.root)
    raise Refused(
        f"no project is known for {file}; run this in the project's folder, or give --namespace: "
        f"a project's, or {GLOBAL} if the notes hold in every project"
    )


def _is_loose(store: Store, there: Store) -> bool:
    """Return whether a folder outside git, which `there` is seen from, belongs to no project."""
    folder = there.directory
    if not known_project(there) or folder in (store.config.home / name for name in PERSONAL_FOLDERS):
        return True
    if known_project(store) and Path(os.path.realpath(folder)).is_relative_to(store.project.root):
        return False
    folders = [folder, *(each for each in folder.parents if store.config.home in each.parents)]
    return not any((each / mark).exists() for each in folders for mark in PROJECT_MARKS)


def _source(store: Store, path: Path, checkout: str, usual: dict[Path, str], signal: str) -> Source:
    """Return how a file or folder is followed. Unless it is a rule file, a host's, or in git, it is a one-off dump."""
    name = source_path(path, checkout)
    is_lasting = bool(_usual_namespace(path, usual)) or path.name in NESTING_FILES or path.suffix == ".mdc"
    if not (is_lasting or os.path.isabs(name)) and store.project.in_git:
        with suppress(ZmemError):
            is_lasting = bool(Git(store.project.root, store.config.env).tracked(name))
    if not (is_lasting and Path(os.path.realpath(path)).is_relative_to(checkout or path.anchor)):
        name = str(path)
    return Source(name, signal, one_off=not is_lasting, reviewed=bool(store.scope.agent))


def _proposal(store: Store, sources: list[Source], following: Following, covered: set[str] | None = None) -> Proposal:
    """Plan for a namespace to follow these sources too."""
    named = {source.path: source for source in sources}
    others = [source for source in following.sources if source.path not in named]
    plan = planning.plan(store, following._replace(sources=(*named.values(), *others)), covered, sources)
    later = [source._replace(reviewed=_needs_review(store, source)) for source in named.values()]
    plan = plan._replace(following=plan.following._replace(sources=(*later, *others)))
    return Proposal(store, sources, following, plan)


def _needs_review(store: Store, source: Source) -> bool:
    """Return whether what a source says later must be reviewed before it holds in every project.

    So it is with a repository's file, which a pull can change, and with one that an agent chose.
    """
    path = Path(source.path)
    if not path.is_absolute() or any(path.is_relative_to(place) for place in personal_places(store)):
        return False
    there = store.with_directory(path if path.is_dir() else path.parent)
    return source.reviewed or bool(there.project.in_git and known_project(there))


def apply(proposals: Sequence[Proposal], progress: Progress) -> int:
    """Save the notes, and name the stored memories that some are near to. Returns how many are held for review."""
    held = 0
    for store, sources, before, plan in proposals:
        with updating.lock(store, LOCK_WAIT):
            following = following_of(store, before.namespace)
            if following != before:  # a session has started since the preview
                plan = _proposal(store, sources, following).plan
            outcome = applying.apply(store, plan, progress, adoption.earlier_imports(store, plan))
        held += outcome.held
        near = [(note.place, saved.similar[0].memory.short_id) for note, saved in outcome.saved if saved.similar]
        for place, other in near[:MOST_NAMED]:
            store.warn(f"{place} is near {other}; if that is out of date: zmem supersede {other}")
        if len(near) > MOST_NAMED:
            store.warn(f"{len(near) - MOST_NAMED:,} more are near another memory; see `zmem consolidate`")
        if outcome.retired:
            store.warn(f"{outcome.retired:,} earlier notes are retired, since their files no longer say that")
    return held


def stop(store: Store, paths: Sequence[Path]) -> int:
    """Stop following these files and folders, and return how many notes that retires. An import brings them back."""
    if store.scope.agent:
        raise Refused("only the user can stop following a file: `zmem import --stop`, in their own terminal")
    retired = 0
    with updating.lock(store, LOCK_WAIT):
        namespaces = dict.fromkeys(following.namespace for following in followings(store))
        followed = {name: list(read_ledger(store, name).files) for name in namespaces}
        every_file = [file for files in followed.values() for file in files]
        if not paths or not all(_any_under(path, every_file) for path in paths):
            raise NotFound(
                f"name a file that is followed here, or its folder: {', '.join(every_file[:20]) or 'none is'}"
            )
        for namespace, files in followed.items():
            if stopped := [path for path in paths if _any_under(path, files)]:
                following = _with_stopped(store, following_of(store, namespace), stopped)
                retired += applying.apply(store, planning.plan(store, following)).retired
    return retired


def _any_under(path: Path, files: Sequence[str]) -> bool:
    """Return whether any of these real paths is this file, or lies in this folder."""
    top = os.path.realpath(path)
    return any(Path(file).is_relative_to(top) for file in files)


def _with_stopped(store: Store, following: Following, paths: Sequence[Path]) -> Following:
    """Return what a namespace follows once these paths are ruled out, with every source that lies in them."""
    checkout = checkout_of(store, following)
    names = [source_path(Path(os.path.abspath(path)), checkout) for path in paths]
    for source in following.sources:
        if any(_any_under(path, [os.path.realpath(os.path.join(checkout, source.path))]) for path in paths):
            names.append(source.path)
    stopped = [Source(name, stopped=True) for name in dict.fromkeys(names)]
    return following._replace(sources=(*stopped, *(each for each in following.sources if each.path not in names)))
