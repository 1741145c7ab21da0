"""What an agent gets when it reads one memory, as it does for a line of the index."""

from __future__ import annotations

from typing import Any

from zmem.model.memory import Memory
from zmem.session.disputes import disputes_about
from zmem.store import serializers
from zmem.store.store import Store


def read_by_agent(store: Store, memory: Memory) -> dict[str, Any]:
    """Return a memory's fields that are not empty, with any sign that it is out of date, and count it as used."""
    store.count_uses([memory])
    warnings = {
        "stale": store.scope.staleness(memory),
        "ended": memory.has_ended,
        "disputed": disputes_about(store, [memory]).get(memory.id),
    }
    return {name: value for name, value in (serializers.whole(memory) | warnings).items() if value}
