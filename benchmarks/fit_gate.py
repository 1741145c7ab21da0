"""Fit the gate's weights through the shipped code, and report its figures with each project left out in turn.

ZMEM_MODELS_DIR=... python benchmarks/fit_gate.py [--write]
"""

import json
import math
import os
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from cases import DATA, SETS, Remembering, docstrings, judge, padded, read_jsonl, read_set, without_cues, young_stores
from sklearn.linear_model import LogisticRegression

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from zmem.model.memory import CONFIDENCE, Filter, Memory
from zmem.model.terms import bare, terms
from zmem.resources import PACKAGE
from zmem.search import features, gate, idf
from zmem.search.candidates import by_keywords, with_meaning
from zmem.search.pipeline import GATED
from zmem.search.query import read_query
from zmem.store.store import open_store
from zmem.system.config import Config

SHARED = ["keywords", "phrases", "identifiers", "global", "size", "passages", "behind", "ahead"]
FEATURES = {
    "keywords": [*SHARED, "passage", "crowd", "noise", "brevity"],
    "keywords+cues": [*SHARED, "passage", "crowd", "noise", "cue_coverage"],
    "meaning": [*SHARED, "passage", "crowd", "noise", "brevity", "passage_meaning"],
    "meaning+cues": [*SHARED, "crowd", "brevity", "meaning", "passage_meaning", "content_meaning", "cue_meaning"],
}
# The fitted chance from which a memory is injected.
THRESHOLDS = {"keywords": 0.74, "keywords+cues": 0.65, "meaning": 0.67, "meaning+cues": 0.66}


class Asked(NamedTuple):
    run: str
    case: dict
    candidates: list  # (id, kind, features)


def write_common_terms():
    """Write the background shares of terms, from prompts and prose that are no part of any recall set."""
    prompts = [row["prompt"] for path in sorted(DATA.glob("corrections/*.jsonl")) for row in read_jsonl(path)]
    shares = Counter()
    for texts, weight in ((prompts, 1.2), (docstrings(), 0.4)):
        for term, count in Counter(t for text in texts for t in set(map(bare, terms(text)))).items():
            shares[term] += weight * count / len(texts) if count > 1 and term.isascii() else 0
    levels = defaultdict(list)
    for term, share in sorted(shares.items()):
        if share > 2 * idf.UNLISTED_SHARE:
            levels[round(math.log2(share) * 2)].append(term)
    lines = (f"{2 ** (level / 2):.5f} {' '.join(levels[level])}\n" for level in sorted(levels, reverse=True))
    (PACKAGE / idf.COMMON_TERMS).write_text("".join(lines))


def scratch_store(folder):
    """Return an empty store in a folder, which none of the user's settings reach but the model's place."""
    models = Config(os.environ).models
    return open_store(Config({"HOME": folder, "ZMEM_MODELS_DIR": str(models)}), folder, resident=True).local()


def ask(embedder, run, memories, cases):
    """Store the memories, and yield each prompt's candidates with their features, with and without embeddings."""
    with tempfile.TemporaryDirectory() as folder, scratch_store(folder) as store:
        store.vector_search._embedder, store.vector_search._tried = embedder, True
        rows = [Memory(**m | {"cues": tuple(m["cues"])}, confidence=CONFIDENCE[m["signal"]]) for m in memories]
        with store.writing() as tables:
            for memory in rows:
                tables.memories.put(memory)
        store.embed(rows)
        for case in cases:
            query, where = read_query(case["prompt"]), Filter((case["namespace"], "user:global"))
            for mode, probe in (("embeddings", store.vector_search.probe(query.texts_to_embed())), ("keywords", None)):
                with store.reading() as tables:
                    found = by_keywords(tables, query, where, GATED)
                    found = with_meaning(tables, found, where, GATED, store.vector_search, probe) if probe else found
                pairs = zip(found.candidates, features.gather(query, found)) if query.terms else ()
                yield Asked(f"{run}, {mode}", case, [(c.memory.id, gate.kind_of(c), e.features) for c, e in pairs])


def collect():
    """Yield the candidates of every set's prompts, in stores of several sizes, with and without cues."""
    with tempfile.TemporaryDirectory() as folder:
        store = scratch_store(folder)
        embedder = Remembering(store.vector_search.embedder or sys.exit(store.vector_search.problem))
    for name in SETS:
        print(f"asking the {name} set", file=sys.stderr)
        memories, cases = read_set(name)
        yield from ask(embedder, "cues", memories, cases)
        yield from ask(embedder, "no cues", without_cues(memories), cases)
        yield from ask(embedder, "half with cues", without_cues(memories, 2), cases)
        yield from ask(embedder, "5,000 memories", padded(memories, 5000), cases)
        for few, own in young_stores(memories, cases, 40, seed=1):
            yield from ask(embedder, "young", few, own)
            yield from ask(embedder, "young, no cues", without_cues(few), own)


def fit(asked):
    """Return the weights of a logistic model for each kind of candidate."""
    examples = defaultdict(list)
    for _, case, candidates in asked:
        for key, kind, values in candidates:
            # Those far behind teach nothing about the border, and those that are merely acceptable blur it.
            if values["behind"] < 1.5 and key not in case["acceptable"]:
                examples[kind].append(([values[name] for name in FEATURES[kind]], key in case["relevant"]))
    models = {}
    for kind, rows in sorted(examples.items()):
        inputs, labels = map(np.array, zip(*rows))
        model = LogisticRegression(C=10, solver="newton-cholesky").fit(inputs, labels)
        bias = model.intercept_[0] - math.log(THRESHOLDS[kind] / (1 - THRESHOLDS[kind]))
        models[kind] = {name: round(float(w), 3) for name, w in zip([*FEATURES[kind], "bias"], [*model.coef_[0], bias])}
    return models


def injected(models, candidates):
    """Return the ids of the candidates that these models would inject."""
    margins = sorted(((gate.margin(models[kind], values), key) for key, kind, values in candidates), reverse=True)
    bars = gate.bars([margin for margin, _ in margins])
    return [key for (margin, key), bar in zip(margins, bars) if margin >= bar][: gate.MOST_INJECTED]


def report(asked):
    """Print the figures that each project gets from models that were fitted on the others."""
    answers = defaultdict(list)
    for project in sorted({each.case["namespace"] for each in asked}):
        models = fit(each for each in asked if each.case["namespace"] != project)
        for run, case, candidates in asked:
            if case["namespace"] == project:
                answers[run].append((case, injected(models, candidates)))
    print("| Store, with each project left out of the fit in turn | hit | precision | quiet |\n|---|---|---|---|")
    for run, pairs in answers.items():
        print(f"| {run} |", " | ".join(f"{figure:.2f}" for figure in judge(pairs)), "|")


if __name__ == "__main__":
    if "--write" in sys.argv:
        write_common_terms()
    everything = list(collect())
    report(everything)
    if "--write" in sys.argv:
        (PACKAGE / gate.WEIGHTS).write_text(json.dumps(fit(everything), indent=1) + "\n")
