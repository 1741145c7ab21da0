"""Two machines change one memory."""

from itertools import permutations

import pytest

from zmem.model.edits import CHANGING_FIELDS, merge, stamped
from zmem.model.fields import SETTABLE
from zmem.model.memory import MAX_CUES, Memory, split_tags

BASE = Memory("0" * 36, "project:shop", "fact", "The queue is NATS.", tags="a,b", cues=("one", "two"))


@pytest.fixture
def edit(monkeypatch):
    """Returns a memory changed at a given second."""

    def edited(memory, at, **fields):
        monkeypatch.setattr("time.time", lambda: at)
        return stamped(memory, memory._replace(**fields))._replace(revision=memory.revision + 1)

    return edited


def merged(*copies):
    """The one result of merging them in every order."""
    results = set()
    for first, *rest in permutations(copies):
        for each in rest:
            first = merge(first, each)
        assert all(merge(first, each) == first == merge(each, first) for each in copies)
        results.add(first)
    (result,) = results
    return result


def test_every_field_that_can_be_set_is_merged():
    assert set(SETTABLE) <= set(CHANGING_FIELDS)


@pytest.mark.parametrize("name", [name for name in CHANGING_FIELDS if name != "type"])
def test_a_change_to_any_field_survives_later_changes_to_another(edit, name):
    old = getattr(BASE, name)
    new = {bool: True, float: 0.7, tuple: ("new",)}.get(type(old), "new")
    result = merged(edit(BASE, 1, **{name: new}), edit(edit(BASE, 2, type="lesson"), 3, type="decision"))
    assert (getattr(result, name), result.type) == (new, "decision")


def test_lists_keep_both_sides_additions_and_removals(edit):
    one, other = edit(BASE, 1, cues=("two", "three"), tags="b,c"), edit(BASE, 2, cues=("one", "two", "four"), tags="a")
    result = merged(one, other, BASE)
    assert set(result.cues) == {"two", "three", "four"} and split_tags(result.tags) == ["c"]


def test_an_item_that_is_added_again_stays(edit):
    removed = edit(BASE, 1, cues=("two",))
    assert merged(removed, edit(removed, 2, cues=("two", "one")), BASE).cues == ("two", "one")


def test_the_later_of_two_changes_to_one_field_wins(edit):
    assert merged(edit(edit(BASE, 1, type="lesson"), 2, type="convention"), edit(BASE, 3, type="decision")).type == (
        "decision"
    )


def test_an_edit_beats_one_that_it_has_seen_from_a_clock_far_ahead(edit):
    ahead = edit(BASE, 10**9, pinned=True)
    assert not merged(ahead, edit(ahead, 1, pinned=False)).pinned


def test_evidence_stays_with_its_signal(edit):
    tested = edit(BASE, 1, signal="test", confidence=0.9, evidence="`make test` passed")
    result = merged(tested, edit(BASE, 2, signal="lint", confidence=0.85))
    assert (result.signal, result.confidence, result.evidence) == ("lint", 0.85, "")


def test_lists_that_together_pass_the_limit_keep_the_newest(edit):
    older, newer = (tuple(f"{side} {n}" for n in range(20)) for side in ("older", "newer"))
    result = merged(edit(BASE, 1, cues=older), edit(BASE, 2, cues=newer))
    assert len(result.cues) == MAX_CUES and set(newer) < set(result.cues)


def test_edits_made_by_the_first_release_count_by_number_and_below_later_ones(edit):
    result = merged(BASE._replace(revision=2, pinned=True, cues=("one",)), edit(BASE, 1, type="lesson"))
    assert (result.pinned, result.cues, result.type) == (True, ("one",), "lesson")
