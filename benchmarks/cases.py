"""The labelled sets, and the stores that are built from them."""

import ast
import json
import random
import sysconfig
import warnings
from functools import cache
from pathlib import Path

DATA = Path(__file__).with_name("data")
SETS = ("coding", "apps", "analytics", "systems", "services")


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines() if line.strip()]


def read_set(name):
    """Return a set's memories, each with its cues, and its prompts."""
    cues = {row["id"]: row["cues"] for row in read_jsonl(DATA / name / "cues.jsonl")}
    memories = [memory | {"cues": cues[memory["id"]]} for memory in read_jsonl(DATA / name / "memories.jsonl")]
    return memories, read_jsonl(DATA / name / "prompts.jsonl")


def without_cues(memories, every=1):
    """Return the memories with the cues taken from each, or from one in `every`."""
    return [memory | {"cues": []} if at % every == 0 else memory for at, memory in enumerate(memories)]


def young_stores(memories, prompts, count, seed):
    """Yield stores of 1 to 10 memories, each with the prompts that need one of them and five that need nothing."""
    rng, projects = random.Random(seed), sorted({case["namespace"] for case in prompts})
    for n in range(count):
        project = projects[n % len(projects)]
        few = rng.sample([memory for memory in memories if memory["namespace"] == project], rng.randint(1, 10))
        own = [case for case in prompts if case["namespace"] == project]
        needed = [case for case in own if {memory["id"] for memory in few} & set(case["relevant"])]
        yield few, needed + rng.sample([case for case in own if not case["relevant"]], 5)


@cache
def docstrings():
    """Return the starts of the standard library's docstrings: technical prose that no one here wrote."""
    texts = set()
    for path in sorted(Path(sysconfig.get_path("stdlib")).rglob("*.py")):
        if not {"test", "tests", "site-packages", "idle_test", "lib2to3"} & set(path.parts[-5:]):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                tree = ast.parse(path.read_bytes())
            nodes = (n for n in ast.walk(tree) if isinstance(n, (ast.Module, ast.ClassDef, ast.FunctionDef)))
            texts.update(" ".join((ast.get_docstring(node) or "").split())[:240] for node in nodes)
    return sorted(text for text in texts if len(text) > 30)


def padded(memories, size):
    """Return `memories`, with docstrings added to the global namespace until there are `size`."""
    filler = random.Random(1).sample(docstrings(), size - len(memories))
    blank = {"namespace": "user:global", "type": "fact", "signal": "user", "tags": "", "cues": []}
    return memories + [blank | {"id": f"filler{n}", "content": text} for n, text in enumerate(filler)]


def judge(answers):
    """Return hit, precision and quiet, from pairs of a case and the ids that were injected for it."""
    hit, belongs, quiet = [], [], []
    for case, got in answers:
        fine = {*case["relevant"], *case["acceptable"]}
        belongs += [each in fine for each in got]
        if case["relevant"]:
            hit.append(bool(set(got) & set(case["relevant"])))
        else:
            quiet.append(set(got) <= fine)
    return tuple(sum(flags) / max(1, len(flags)) for flags in (hit, belongs, quiet))


class Remembering:
    """The real embedder, asked only once for each text."""

    def __init__(self, embedder):
        self.name, self.embedder, self.known = embedder.name, embedder, {}

    def embed(self, texts):
        import numpy as np

        new = [text for text in dict.fromkeys(texts) if text not in self.known]
        self.known.update(zip(new, self.embedder.embed(new) if new else ()))
        return np.array([self.known[text] for text in texts])
