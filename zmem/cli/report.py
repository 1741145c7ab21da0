"""The command that says whether memory helps."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from zmem.cli.commands import ANY_NAMESPACE, Args, Reply, command, count, counted, option
from zmem.model.text import one_line
from zmem.session import report as reporting
from zmem.store.store import Store

SHOWN = 5  # memories under each heading
MOST_DAYS = 36_500


@command("zmem report --days 7", option("--days", "the length of the period", type=count, default=30), ANY_NAMESPACE)
def report(store: Store, args: Args) -> Reply:
    """Show what was learned, given and stopped, what you had to say again, and which memories are stale or unused."""
    data = reporting.report(store, args.namespace, min(args.days, MOST_DAYS))
    sections = (
        ("Learned", "learned", "zmem list"),
        ("Given to an agent", "given", "zmem report --json"),
        ("Stopped a call", "stopped", "zmem report --json"),
        ("You said it again", "repeated", "zmem report --json"),
        ("Stale", "stale", "zmem report --json"),
        ("Never used", "unused", "zmem list --unused"),
    )
    lines = [f"Since {data['since']} ({counted(data['days'], 'day')})"]
    for heading, name, listing in sections:
        lines += ["", *_section(heading, data[name], listing)]
    return Reply("\n".join(lines), data)


def _section(heading: str, rows: list[dict[str, Any]], listing: str) -> Iterator[str]:
    """Yield a heading with its totals, its first memories, and the command that lists the rest."""
    total = counted(len(rows), "memory", "memories") if rows else "none"
    times = sum(row.get("times", 0) for row in rows)
    yield f"{heading}: {total}, {counted(times, 'time')}" if times else f"{heading}: {total}"
    for row in rows[:SHOWN]:
        notes = "; ".join(_notes(row))
        line = f"  {row['id'][:8]}  {one_line(row['headline'])}"
        yield f"{line} ({notes})" if notes else line
        if row.get("offer"):
            yield f"            to make it stick: {row['offer']}"
    if len(rows) > SHOWN:
        yield f"  and {len(rows) - SHOWN:,} more: {listing}"


def _notes(row: dict[str, Any]) -> Iterator[str]:
    if row.get("times"):
        yield counted(row["times"], "time")
    if row.get("reason"):
        yield row["reason"]
    if row.get("host"):
        yield f"in {one_line(row['host'])}"
    if row.get("held"):
        yield "waits for `zmem review`"
