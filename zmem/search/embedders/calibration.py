"""Bringing another model's cosines to the scale on which the gate was fitted."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from zmem.storage.packed_vectors import Floats

# Changing these changes every endpoint's vectors.
UNRELATED = (
    "The login form loses focus after a failed attempt.",
    "Rotate the TLS certificate before it expires in March.",
    "Why does this query scan the whole orders table?",
    "Rename the helper so that it says what it returns.",
    "The Android build runs out of heap while dexing.",
    "Add a dark theme to the settings page.",
    "Invoices are rounded to the nearest cent.",
    "Squash these three commits into one.",
    "The cron job fired twice when the clocks went back.",
    "Translate the onboarding emails into Spanish.",
    "The borrow checker rejects this closure.",
    "Thumbnails come out rotated by ninety degrees.",
    "Our Kafka consumer lags behind at night.",
    "Document the public methods of the parser.",
    "Training loss turns to NaN in the second epoch.",
    "Is this library's licence compatible with ours?",
    "The firmware resets when the motor starts.",
    "Terraform wants to replace the load balancer.",
    "A screen reader skips the navigation menu.",
    "Export the quarterly report as a spreadsheet.",
    "This regular expression backtracks on long lines.",
    "The player falls through the floor of level two.",
    "Shrink the container image by dropping the compiler.",
    "Mock the weather service in unit tests.",
    "Pagination repeats the last item of each page.",
    "Two threads take the same locks in opposite order.",
    "The linker cannot find a symbol from zlib.",
    "Who is on call this weekend?",
    "Audio crackles when the buffer is small.",
    "Map markers drift after zooming out.",
    "Set up tab completion for the fish shell.",
    "Delete customer records after seven years.",
)
MINILM_BACKGROUND = 0.074  # all-MiniLM-L6-v2's mean cosine between them, which a test measures


def unit(vectors: Floats) -> Floats:
    """Return the vectors scaled to length 1."""
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    return scaled


def background(vectors: Floats) -> float:
    """Return the mean cosine between two different ones of these unit vectors."""
    size = len(vectors)
    return float(((vectors @ vectors.T).sum() - size) / (size * (size - 1)))


def offset_of(vectors: Floats) -> Floats:
    """Return the vector to subtract from a model's vectors, so that unrelated texts are no more alike than MiniLM's.

    `vectors` are the model's for `UNRELATED`. The offset is the smallest part of their mean that does this.
    """
    mean: Floats = vectors.mean(axis=0)
    low, high = 0.0, 1.0 if background(vectors) > MINILM_BACKGROUND else 0.0
    for _ in range(20):
        middle = (low + high) / 2
        if background(unit(vectors - middle * mean)) > MINILM_BACKGROUND:
            low = middle
        else:
            high = middle
    return (high * mean).astype(np.float32)
