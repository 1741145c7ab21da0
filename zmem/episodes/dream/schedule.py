"""Which episodes wait to be dreamed, and whether a run is due."""

from __future__ import annotations

from zmem.episodes.dream import journal
from zmem.episodes.dream.marks import note
from zmem.episodes.episode_store import Episode, EpisodeStore
from zmem.model import clock
from zmem.store.store import Store

ATTEMPTS = 3  # unusable answers, after which an episode is set aside
RETRY_HOURS = 0.25  # after a run that failed


def unread(store: Store, namespaces: tuple[str, ...] | None = None) -> list[Episode]:
    """Return the episodes that have turns not yet dreamed.

    The oldest come first, so that a later decision updates an earlier one; those that gave trouble go last.
    """
    found = [each for each in EpisodeStore(store).listed(namespaces)[::-1] if note(each, "dreamed") < each.turns]
    return sorted(found, key=lambda each: note(each, "failures") + note(each, "stalls"))


def pending(store: Store, namespaces: tuple[str, ...] | None = None, *, unasked: bool = False) -> list[Episode]:
    """Return the unread episodes, without those that were set aside after failing.

    A run that is `unasked`, that is automatic, also leaves out those that ended before `dream_since`, and those whose
    dream was undone, until they grow.
    """
    found = [each for each in unread(store, namespaces) if note(each, "failures") < ATTEMPTS]
    if not unasked:
        return found
    since = store.config.text("dream_since")
    return [each for each in found if each.ended >= since and note(each, "undone_at") != each.turns]


def is_due(store: Store, *, idle: bool) -> bool:
    """Return whether an automatic run should start: the interval has passed, or enough episodes are pending."""
    config = store.config
    if not config.flag("dream_auto"):
        return False
    last = next((run for run in journal.runs(config) if run["command"] == "dream"), None)
    if not last or clock.is_due(last["started"], config.number("dream_interval_hours") / 24):
        return True
    if last["status"] == "failed" and not clock.is_due(last["started"], RETRY_HOURS / 24):
        return False
    return len(pending(store, unasked=True)) >= (1 if idle else max(1, config.number("dream_pending")))
