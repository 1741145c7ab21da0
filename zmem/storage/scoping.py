"""A grant as SQL. Every read of memories and partitions passes through it, so no route can forget it."""

from __future__ import annotations

from zmem.model.access import Grant
from zmem.model.memory import KEYED, RECORDS


def reach(grant: Grant | None) -> tuple[str, list[object]]:
    """Return the SQL condition on `namespace` that limits a query to a grant, with its values."""
    if not grant:
        return "1 = 1", []
    test, values = _granted(grant)
    return f"substr(namespace, 1, {len(RECORDS)}) != ? AND {test}", [RECORDS, *values]


def _granted(grant: Grant) -> tuple[str, list[object]]:
    if grant.admin and not grant.namespaces:
        return "1 = 1", []
    if not grant.namespaces:
        return f"substr(namespace, 1, {len(KEYED)}) != ?", [KEYED]
    tests = (
        f"substr(namespace, 1, {len(p) - 1}) = ?" if p.endswith("*") else "namespace = ?" for p in grant.namespaces
    )
    return f"({' OR '.join(tests)})", [pattern.removesuffix("*") for pattern in grant.namespaces]
