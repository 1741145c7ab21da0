"""The chance that a memory belongs with a prompt: a small logistic model for each kind of evidence at hand."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from functools import cache

from zmem import resources
from zmem.search.candidates import Candidate

WEIGHTS = "search/gate.json"  # written by benchmarks/fit_gate.py
MOST_INJECTED = 3
STRONG_MARGIN = 0.7  # from here up a match is very strong
# The first memory is worth most. Asking more of the others gains more precision than it costs hits.
FOLLOWER_BAR = 1.0


@cache
def models() -> dict[str, dict[str, float]]:
    """Return the fitted weights of each model, by `kind_of`."""
    loaded: dict[str, dict[str, float]] = json.loads(resources.data(WEIGHTS))
    return loaded


def kind_of(candidate: Candidate) -> str:
    """Return the name of the model that judges a candidate.

    It is chosen for each memory, so one store can mix those with and without cues or vectors.
    """
    return ("meaning" if candidate.similarities else "keywords") + ("+cues" if candidate.memory.cues else "")


def margin(weights: Mapping[str, float], features: Mapping[str, float]) -> float:
    """Return a model's log odds for these features, shifted so that a memory passes from zero up."""
    return sum(weight * features[name] for name, weight in weights.items() if name != "bias") + weights["bias"]


def bars(margins: Sequence[float]) -> list[float]:
    """Return the margin that each of these memories needs: zero up to the first that passes, and more after it."""
    leader = next((at for at, each in enumerate(margins) if each >= 0), len(margins))
    return [0.0 if at <= leader else FOLLOWER_BAR for at in range(len(margins))]
