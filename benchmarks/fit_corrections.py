"""Fit the correction classifier on data/corrections, and score it on the coding set's rows, which it never sees.

python benchmarks/fit_corrections.py [--write]
"""

import math
import sys
from collections import Counter
from pathlib import Path

from cases import DATA, SETS, read_jsonl, read_set
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from zmem.model import classifier
from zmem.resources import PACKAGE


def figures(said, truth):
    """Return precision and recall as a line of text."""
    right = sum(one and other for one, other in zip(said, truth))
    return f"precision {right / sum(said):.3f}, recall {right / sum(truth):.3f}"


def scales(found, truth):
    """Return, for each token seen twice, how unevenly it falls between corrections and other prompts.

    Scaled by this, words that both kinds use get little weight, so they do not add up in a long prompt.
    """
    inside, outside = Counter(), Counter()
    for tokens, is_correction in zip(found, truth):
        (inside if is_correction else outside).update(tokens)
    prior = sum(outside.values()) / sum(inside.values())
    return {
        token: abs(math.log(prior * (inside[token] + 1) / (outside[token] + 1))) ** 0.5
        for token, count in (inside + outside).items()
        if count > 1
    }


def fit():
    """Return each token's weight."""
    rows = [row for path in sorted(DATA.glob("corrections/*.jsonl")) for row in read_jsonl(path)]
    # Most of what people type is plain work. These sets were written as such, and teach the model to let it pass.
    rows += [case | {"correction": False} for name in SETS if name != "coding" for case in read_set(name)[1]]
    found, truth = [classifier.tokens(row["prompt"]) for row in rows], [row["correction"] for row in rows]
    scale, table = scales(found, truth), DictVectorizer()
    inputs = table.fit_transform({t: scale[t] * len(tokens) ** -0.25 for t in tokens if t in scale} for tokens in found)
    model = LogisticRegression(C=8, class_weight="balanced", max_iter=2000)
    model.fit(inputs, truth)
    scaled = {name: weight * scale[name] for name, weight in zip(table.feature_names_, model.coef_[0].tolist())}
    weights = {name: round(weight, 2) for name, weight in scaled.items() if abs(weight) >= 0.1}
    return weights | {"BIAS": round(float(model.intercept_[0]), 2)}


if __name__ == "__main__":
    fitted = fit()
    if "--write" in sys.argv:
        lines = sorted(f"{token}\t{weight}\n" for token, weight in fitted.items())
        (PACKAGE / classifier.WEIGHTS).write_bytes("".join(lines).encode())
    held_out = read_jsonl(DATA / "coding" / "corrections.jsonl")
    said = [bool(classifier.classify(row["prompt"])) for row in held_out]
    print("coding set, as shipped:", figures(said, [row["correction"] for row in held_out]))
    plain = [bool(classifier.classify(case["prompt"])) for case in read_set("coding")[1]]
    print(f"coding set, ordinary prompts that are queued: {sum(plain) / len(plain):.3f}")
