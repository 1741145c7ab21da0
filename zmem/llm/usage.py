"""Counts the tokens and cost of calls to models, and enforces the monthly cap."""

from __future__ import annotations

import json
from typing import Any

from zmem.llm.ledger import Ledger
from zmem.llm.routing import Target
from zmem.llm.types import CapReached, Completion, LLMError
from zmem.model import clock
from zmem.model.errors import StoreError
from zmem.system.config import Config

EXAMPLE = '{"MODEL": {"input": 0.15, "cached": 0.003, "output": 0.6}}'


def _ledger(config: Config) -> Ledger:
    return Ledger(config.data / "usage.sqlite")


def totals(config: Config, since: str = "") -> list[dict[str, Any]]:
    """Return for each operation its calls, input_tokens, cached_tokens, output_tokens, cost and unpriced_calls."""
    return _ledger(config).totals("operation", since and clock.parse(since))


def by_day(config: Config, since: str = "") -> list[dict[str, Any]]:
    """Return the same sums as `totals` for each day (UTC), oldest first."""
    return _ledger(config).totals("day", since and clock.parse(since))


def clear(config: Config) -> None:
    """Forget all recorded calls."""
    _ledger(config).clear()


def spent_this_month(config: Config) -> float:
    """Return the dollars spent in this calendar month (UTC)."""
    return float(sum(row["cost"] for row in totals(config, f"{clock.now()[:7]}-01")))


def price_of(config: Config, name: str) -> dict[str, float] | None:
    """Return a model's dollars for a million input, cached and output tokens, or None if `llm_prices` lacks it."""
    try:
        prices = json.loads(config.text("llm_prices") or "{}")
        for price in prices.values():
            known = {"input", "output"} <= price.keys() <= {"input", "cached", "output"}
            if not (known and all(0 <= value < 1e6 for value in price.values())):
                raise ValueError(price)
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise LLMError(f"llm_prices must look like {EXAMPLE}, in dollars for a million tokens") from None
    return {"cached": prices[name]["input"]} | prices[name] if name in prices else None


def require_budget(config: Config, target: Target) -> None:
    """Raise an `LLMError` unless another call to `target` is within the cap and can be recorded."""
    price, cap = price_of(config, target.name), config.number("llm_cap")
    try:
        _ledger(config).prepare()
    except StoreError as error:
        raise LLMError(str(error)) from None
    free = not any(price.values()) if price else target.side == "local"
    if not cap or free:
        return
    if not price:
        example = EXAMPLE.replace("MODEL", target.name)
        raise LLMError(f"llm_cap cannot be kept without a price for {target.name}; set llm_prices, as in {example}")
    if (spent := spent_this_month(config)) >= cap:
        raise CapReached(
            f"${spent:.4f} is spent this month and the cap is ${cap:g}; raise llm_cap, or run `zmem usage --clear`"
        )


def record(config: Config, operation: str, target: Target, reply: Completion) -> None:
    """Add one call to the ledger, at the price that the user set, or else at the cost that the provider states."""
    cached, cost = min(reply.cached, reply.input), 0.0 if target.side == "local" else reply.cost
    if price := price_of(config, target.name):
        counts = {"input": reply.input - cached, "cached": cached, "output": reply.output}
        cost = sum(price[kind] * count for kind, count in counts.items()) / 1e6
    _ledger(config).add(clock.now(), operation, target.name, (reply.input, cached, reply.output), cost)
