"""What every embedder offers, and the error that it raises."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from zmem.model.errors import ZmemError

if TYPE_CHECKING:
    from zmem.storage.packed_vectors import Floats


class EmbedderError(ZmemError):
    """The embedder cannot answer. Recall goes on by keywords."""


class Embedder(Protocol):
    @property
    def name(self) -> str:
        """The model's name. Vectors are compared only with those of the same name."""

    def embed(self, texts: Sequence[str]) -> Floats:
        """Return a unit vector for each text."""
