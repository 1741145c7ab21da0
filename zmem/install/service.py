"""Definitions that run `zmem serve` at login."""

from __future__ import annotations

from argparse import Namespace

from zmem.store import Store


def definition(store: Store, args: Namespace) -> str:
    raise NotImplementedError
