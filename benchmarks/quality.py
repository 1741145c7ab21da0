"""What is injected and what is merged, through the real hook and command line."""

import json
import re
from collections import defaultdict

from cases import DATA, judge, read_jsonl, read_set, without_cues, young_stores
from harness import load, row, scratch, table, warm


def answers(memories, cases, *, model=True, env=()):
    """Yield each case with the labels of the memories that the real prompt hook injects for it."""
    with scratch(model=model) as machine:
        machine.env.update(env)
        labels = load(machine, memories)
        warm(machine)
        names = {case["namespace"] for case in cases}
        repos = {name: machine.repo(f"r{n}", f"https://{name.partition(':')[2]}") for n, name in enumerate(names)}
        for n, case in enumerate(cases):
            context = machine.prompt(case["prompt"], cwd=repos[case["namespace"]], session_id=str(n))
            yield case, [labels[short] for short in re.findall(r"(?m)^- \[(\w{8}) ", context)]


def injection():
    """Print the gate's figures on the coding set."""
    memories, cases = read_set("coding")
    table("Coding set, through the hook", "hit", "precision", "quiet")
    row("cues, embeddings", *judge(answers(memories, cases)))
    row("cues, keywords only", *judge(answers(memories, cases, model=False)))
    row("no cues, embeddings", *judge(answers(without_cues(memories), cases)))
    young = (pair for few, own in young_stores(memories, cases, 20, seed=2) for pair in answers(few, own))
    row("1 to 10 memories, embeddings", *judge(young))


def pairs():
    """Print how often a second text is rightly merged with a first, or kept beside it."""
    table("Second text of a pair", "update is live", "distinct are both live", "duplicate is merged")
    for name in ("coding", "pairs"):
        right = defaultdict(list)
        with scratch() as machine:
            store = machine.store()
            for case in read_jsonl(DATA / name / "pairs.jsonl"):
                for text in (case["old"], case["new"]):
                    store.add(text, namespace=f"project:{case['id']}", signal="user")
                live = [memory.content for memory in store.list(namespace=f"project:{case['id']}")]
                outcomes = {"update": case["new"] in live, "distinct": len(live) == 2, "duplicate": len(live) == 1}
                right[case["relation"]].append(outcomes[case["relation"]])
        row(f"`{name}` set", *(sum(right[kind]) / len(right[kind]) for kind in ("update", "distinct", "duplicate")))


def conversations(folder):
    """Yield each LoCoMo conversation: its name, its sessions as (date, turns), and its questions with evidence ids."""
    for path in sorted(folder.glob("*.json")):
        found = json.loads(path.read_text("utf-8"))
        for number, sample in enumerate(found if isinstance(found, list) else [found]):
            talk = sample.get("conversation", sample)
            sessions = [(talk[f"{key}_date_time"], talk[key]) for key in talk if re.fullmatch(r"session_\d+", key)]
            ids = {turn["dia_id"] for _, turns in sessions for turn in turns}
            asked = [(qa["question"], ids & set(re.findall(r"D\d+:\d+", str(qa["evidence"])))) for qa in sample["qa"]]
            yield f"{path.stem}-{number}", sessions, [pair for pair in asked if pair[1]]


def locomo(folder):
    """Print how much of LoCoMo's evidence `recall` finds when each turn is a memory."""
    shares = []
    for _, sessions, questions in conversations(folder):
        texts = {
            turn["dia_id"]: f"{turn['speaker']}: {turn['text']}".strip() for _, turns in sessions for turn in turns
        }
        with scratch() as machine:
            load(machine, [{"content": text} for text in texts.values()])
            machine.run("reembed")
            store = machine.store()
            for question, evidence in questions:
                found = {memory.content for memory in store.recall(question, limit=10)}
                shares.append(sum(texts[key] in found for key in evidence) / len(evidence))
    table("LoCoMo", "questions", "evidence turns in the top 10")
    row("each turn a memory, `recall`", len(shares), sum(shares) / len(shares))
