"""Vectors as they are stored: one signed byte for each dimension. This needs NumPy, so it is imported only for use."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


def pack(vectors: Floats) -> bytes:
    """Return one vector or several as signed bytes. The rounding moves a cosine by about 0.001."""
    scale = 127 / np.maximum(np.abs(vectors).max(axis=-1, keepdims=True), 1e-9)
    return bytes(np.rint(vectors * scale).astype(np.int8).tobytes())


def unpack(raw: bytes, dimensions: int) -> Floats:
    """Return packed vectors as the rows of a matrix, each of length 1."""
    vectors = np.frombuffer(raw, np.int8).reshape(-1, dimensions).astype(np.float32)
    unit: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    return unit
