"""The command that reports on language models, and tries them."""

from __future__ import annotations

import time
from typing import Any

from zmem.cli.commands import Args, Reply, command, flag, option, status_reply
from zmem.model.errors import Refused
from zmem.store.store import Store
from zmem.system.config import Config

COLUMNS = ("calls", "input_tokens", "cached_tokens", "output_tokens", "cost", "unpriced_calls")
TRIAL = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}


@command(
    "zmem usage --since 2026-03-01",
    option("--since", "only calls from this date on", default=""),
    flag("--check", "ask each configured model one short question"),
    flag("--clear", "forget all usage, and so what counts towards the cap"),
)
def usage(store: Store, args: Args) -> Reply:
    """Show the tokens, cache hits and cost of calls to language models."""
    from zmem.llm import usage as ledger

    config = store.config
    if args.check + args.clear + bool(args.since) > 1:
        raise Refused("--check and --clear each stand alone")
    if args.check:
        return _check(config)
    if args.clear:
        ledger.clear(config)
        return status_reply("usage is cleared", {"cleared": True})
    rows = ledger.totals(config, args.since)
    total = {name: sum(row[name] for row in rows) for name in COLUMNS}
    spent, cap = ledger.spent_this_month(config), config.number("llm_cap")
    lines = [f"{'operation':<20}{'calls':>8}{'input':>14}{'cached':>14}{'hits':>6}{'output':>12}{'cost':>12}"]
    lines = [*lines, *(_line(row["operation"], row) for row in rows), _line("total", total)] if rows else ["No calls."]
    if total["unpriced_calls"]:
        lines.append(f"The cost leaves out {total['unpriced_calls']:,} call(s) that had no price in llm_prices.")
    if cap:
        lines.append(f"This month: ${spent:.4f} of ${cap:g}." + " Paid calls have stopped." * (spent >= cap))
    return Reply("\n".join(lines), {"rows": rows, "total": total, "spent_this_month": spent, "cap": cap or None})


def _line(name: str, row: dict[str, Any]) -> str:
    hits = row["cached_tokens"] / max(row["input_tokens"], 1)
    cost = "unknown" if row["unpriced_calls"] == row["calls"] else f"${row['cost']:.4f}"
    counts = f"{row['calls']:>8,}{row['input_tokens']:>14,}{row['cached_tokens']:>14,}"
    return f"{name:<20}{counts}{hits:>6.0%}{row['output_tokens']:>12,}{cost:>12}"


def _check(config: Config) -> Reply:
    from zmem.llm.models import Models
    from zmem.llm.routing import HOW_TO_PICK, LONG_TURNS
    from zmem.llm.types import LLMError, Request

    mode, models = config.text("llm_mode"), Models(config)
    if not models.available:
        raise LLMError(HOW_TO_PICK)
    trial = Request("check", "This is a test of the connection.", 'Answer {"ok": true}.', TRIAL, max_tokens=256)
    trials = {side: trial._replace(route=side) for side in ("local", "cloud") if mode in (side, "hybrid")}
    if "cloud" in trials and config.text("llm_strong_model"):
        trials["strong"] = trial._replace(route="cloud", turns=LONG_TURNS)
    rows: list[dict[str, Any]] = []
    for name, request in trials.items():
        start = time.monotonic()
        try:
            ok, detail = True, f"{models.ask(request).model} answered in {time.monotonic() - start:.1f} s"
        except LLMError as error:
            ok, detail = False, str(error)
        rows.append({"route": name, "ok": ok, "detail": detail})
    text = "\n".join(f"{row['route']}: {'ok' if row['ok'] else 'FAILED'}: {row['detail']}" for row in rows)
    return status_reply(text, rows, 0 if all(row["ok"] for row in rows) else 1)
