"""all-MiniLM-L6-v2 on onnxruntime."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

# Or onnxruntime writes a device id and an event log in the home folder, whatever its API is told.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from zmem.system import cores

if TYPE_CHECKING:
    from zmem.storage.packed_vectors import Floats

MAX_TOKENS = 128  # the length that the model was trained on
BATCH_TOKENS = 320  # larger batches are no faster, and the runtime never gives their memory back


class MiniLM:
    name = "all-MiniLM-L6-v2"

    def __init__(self, model: Path, tokenizer: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # batches run side by side instead, which wastes no time in spinning
        options.log_severity_level = 4
        onnxruntime.disable_telemetry_events()
        self._session = onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        loaded = Tokenizer.from_file(str(tokenizer))
        loaded.padding = None
        self._tokenizer = loaded.compile()
        self._workers = ThreadPoolExecutor(min(cores.usable(), 8)) if cores.usable() > 1 else None

    def embed(self, texts: Sequence[str]) -> Floats:
        """Return a unit vector for each text. Texts of like length are batched, so that little is padding."""
        tokens = [self._tokenizer.encode(text[: MAX_TOKENS * 10]).ids[:MAX_TOKENS] for text in texts]
        batches: list[list[int]] = []
        for position in sorted(range(len(tokens)), key=lambda at: -len(tokens[at])):
            longest = len(tokens[batches[-1][0]]) if batches else BATCH_TOKENS
            if not batches or longest * (len(batches[-1]) + 1) > BATCH_TOKENS or len(tokens[position]) < longest * 0.7:
                batches.append([])
            batches[-1].append(position)
        each = self._workers.map if self._workers and len(batches) > 1 else map
        vectors = np.empty((len(tokens), 384), np.float32)
        for batch, result in zip(batches, each(lambda batch: self._run([tokens[at] for at in batch]), batches)):
            vectors[batch] = result
        return vectors

    def _run(self, batch: list[list[int]]) -> Floats:
        """Run the model on a batch of token lists, the longest first, and return their mean-pooled unit vectors."""
        ids = np.zeros((len(batch), len(batch[0])), np.int64)
        mask = np.zeros_like(ids)
        for row, tokens in enumerate(batch):
            ids[row, : len(tokens)], mask[row, : len(tokens)] = tokens, 1
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        pooled = (states * mask[:, :, None].astype(np.float32)).sum(axis=1)
        unit: Floats = pooled / np.linalg.norm(pooled, axis=1, keepdims=True)
        return unit
