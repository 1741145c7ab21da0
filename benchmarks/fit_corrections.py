"""Fit the correction classifier on data/corrections, and score it on the coding set's rows, which it never sees.

python benchmarks/fit_corrections.py [--write]
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
from cases import DATA, SETS, read_jsonl, read_set
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from zmem.model import classifier
from zmem.resources import PACKAGE


def figures(said, truth):
    """Return precision and recall as a line of text."""
    right = sum(one and other for one, other in zip(said, truth))
    return f"precision {right / sum(said):.3f}, recall {right / sum(truth):.3f}"


def fit():
    """Print the cross-validated figures, and return each token's weight from a fit on all rows."""
    rows = [row for path in sorted(DATA.glob("corrections/*.jsonl")) for row in read_jsonl(path)]
    # Most of what people type is plain work. These sets were written as such, and teach the model to let it pass.
    rows += [case | {"correction": False} for name in SETS if name != "coding" for case in read_set(name)[1]]
    found, truth = [classifier.tokens(row["prompt"]) for row in rows], [row["correction"] for row in rows]
    counts, table = Counter(token for tokens in found for token in tokens), DictVectorizer()
    inputs = table.fit_transform({t: len(tokens) ** -0.25 for t in tokens if counts[t] > 1} for tokens in found)
    model = LogisticRegression(C=8, class_weight="balanced", max_iter=2000)
    print(
        "five-fold, model alone:",
        figures(cross_val_predict(model, inputs, np.array(truth), cv=KFold(5, shuffle=True, random_state=0)), truth),
    )
    model.fit(inputs, truth)
    weights = {name: round(w, 2) for name, w in zip(table.feature_names_, model.coef_[0].tolist()) if abs(w) >= 0.1}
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
