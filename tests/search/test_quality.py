"""The gate on the model-labelled coding set. It is deterministic, so a drop here is a change in the code."""

import pytest

from benchmarks.cases import judge, padded, read_set, without_cues, young_stores
from support.quality import answers

pytestmark = pytest.mark.slow

MEMORIES, CASES = read_set("coding")


def assert_at_least(figures, floors):
    assert all(figure >= floor for figure, floor in zip(figures, floors)), f"hit, precision, quiet: {figures}"


@pytest.mark.parametrize(
    ("model", "memories", "floors"),
    [
        (True, MEMORIES, (0.65, 0.93, 0.96)),  # processors round the model's arithmetic differently: 0.01 of slack
        (False, MEMORIES, (0.58, 0.91, 0.95)),
        (True, without_cues(MEMORIES), (0.26, 0.85, 0.96)),
        (True, without_cues(MEMORIES, every=2), (0.44, 0.87, 0.95)),
    ],
    ids=["embeddings", "keywords", "no cues", "half with cues"],
)
def test_the_gate_holds_its_floors(machine, model, memories, floors):
    store = (machine.with_model() if model else machine).store()

    assert_at_least(judge(answers(store, memories, CASES)), floors)


def test_the_gate_holds_among_5000_memories(store):
    assert_at_least(judge(answers(store, padded(MEMORIES, 5000), CASES)), (0.48, 0.87, 0.94))


def test_the_gate_holds_in_young_stores(new_machine):
    pairs = []
    for n, (few, cases) in enumerate(young_stores(MEMORIES, CASES, 12, seed=3)):
        pairs += answers(new_machine(f"home{n}").with_model().store(), few, cases)

    assert_at_least(judge(pairs), (0.75, 0.93, 0.95))
