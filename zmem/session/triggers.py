"""What an agent is given in the middle of its work: at a failure, and on touching a file."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase

from zmem.model.memory import Memory
from zmem.model.redaction import mask_start
from zmem.model.terms import terms
from zmem.search.idf import idf
from zmem.search.ranking import Hit, newer_first
from zmem.session.injection import CONSIDERED, Context, assemble, record, seen_in
from zmem.store.store import Store

QUOTED_TERMS = 3
QUOTED_IDF = 18.0  # "No such file or directory" falls far short of it


def at_failure(store: Store, command: str, errors: Sequence[str], session: str) -> Context:
    """Return the memories for an error, and record them for the session.

    The error lines are matched with their command and then, if nothing passes, alone: a long command can hide a short
    error.
    """
    where, hits, query = store.recall_filter(), [], ""
    for query in dict.fromkeys(("\n".join((mask_start(command, 300), *errors)).strip(), "\n".join(errors))):
        hits = [_passed_if_quoting(hit, errors) for hit in store.rank(query, where, CONSIDERED, gated=True)]
        if any(hit.margin >= 0 for hit in hits):
            break
    context = assemble(store, hits, seen_in(store, session))
    record(store, query, session, where, context)
    return context


def _passed_if_quoting(hit: Hit, errors: Sequence[str]) -> Hit:
    """Let a hit pass the gate if its memory has a distinctive stretch of the error, word for word."""
    if hit.margin >= 0 or hit.feedback < 0 or len(hit.matched) < QUOTED_TERMS:
        return hit
    own = " | ".join(f" {' '.join(terms(text[:4000]))} " for text in (hit.memory.content, *hit.memory.cues))
    for words in map(terms, errors):
        for start in range(len(words)):
            end = start
            while end < len(words) and f" {' '.join(words[start : end + 1])} " in own:
                end += 1
            if end - start >= QUOTED_TERMS and sum(map(idf, words[start:end])) >= QUOTED_IDF:
                return hit._replace(margin=0.0)
    return hit


def is_about(memory: Memory, path: str) -> bool:
    """Return whether one of a memory's globs matches a path from the repository's top.

    As in .gitignore, a folder covers what is in it, and a glob with no slash matches at any depth.
    """
    parts = path.split("/")
    for glob in (each.replace("\\", "/").removeprefix("./").rstrip("/") for each in memory.files):
        wanted = glob.lstrip("/").split("/")
        if _starts(parts, wanted if "/" in glob else ["**", *wanted]):
            return True
    return False


def _starts(parts: list[str], wanted: list[str]) -> bool:
    """Return whether the first parts of a path match the parts of a glob."""
    reached = {0}
    for glob in wanted:
        if glob == "**":
            reached = set(range(min(reached, default=len(parts) + 1), len(parts) + 1))
        else:  # a name such as [id].tsx stands for itself too
            reached = {
                at + 1 for at in reached if at < len(parts) and (parts[at] == glob or fnmatchcase(parts[at], glob))
            }
    return bool(reached)


def on_touching(store: Store, paths: Sequence[str], session: str) -> str:
    """Return the memories about these files that the session lacks, and record them for it."""
    where = store.recall_filter()
    tied = [memory for memory in store.file_scoped(where) if any(is_about(memory, path) for path in paths)]
    seen, query = seen_in(store, session) if tied else {}, f"the file {paths[0]}"
    wrong = {each.memory_id for each in store.feedback(tied) if each.prompt == query and not each.useful}
    hits = [Hit(m, margin=1.0, stale=store.scope.staleness(m)) for m in tied if m.id not in seen and m.id not in wrong]
    if not hits:
        return ""
    context = assemble(store, newer_first(hits[:CONSIDERED]), seen)
    record(store, query, session, where, context)
    return context.text
