"""Hand-off notes through a real compaction, and through Hermes' own tools."""

import sys

import pytest

from support.claude import bash
from support.hermes import Hermes
from support.scripted_model import call, say

pytestmark = pytest.mark.real

CONSTRAINT = "Do not touch the public API."
GOAL = f"Add refunds to the billing service. {CONSTRAINT}"
OPEN_ITEM = "wire up the webhook handler"
REPLY = f"I added the refund model and its migration.\n\nStill to do:\n- {OPEN_ITEM}"


@pytest.fixture
def set_up(machine, network, clone):
    def set_up():
        setup = ("python3", clone / "store.py", "setup", "--yes", "--keywords-only")
        machine.execute(network.inside(*setup), env={"ZMEM_PYTHON": sys.executable})

    return set_up


def test_the_note_outlives_a_compaction_whose_summary_forgets_everything(claude, set_up):
    set_up()
    first = claude.turn(GOAL, bash("echo model > refund.py"), say(REPLY))
    claude.turn("thanks", say("You are welcome!"), resume=first)
    claude.turn("/compact", say("<summary>Some work was done.</summary>"), resume=first)

    seen = claude.turn("what colour is the sky?", say("Blue."), resume=first).seen

    before, _, rest = seen.partition("<zmem-handoff>")
    note, _, after = rest.partition("</zmem-handoff>")
    assert OPEN_ITEM in note and CONSTRAINT in note
    assert "Some work was done." in seen and OPEN_ITEM not in before + after


def test_hermes_writes_its_list_its_reply_and_its_own_line_to_a_note_that_it_can_read(machine, network, model, set_up):
    hermes = Hermes(machine, network, model)
    set_up()
    todos = [
        {"id": "1", "content": "add the model", "status": "completed"},
        {"id": "2", "content": OPEN_ITEM, "status": "pending"},
    ]
    line, reply = "The sandbox refuses partial refunds", "I added the refund model and its migration."
    hermes.turn(GOAL, call("todo", todos=todos), call("zmem_add_to_handoff", content=line), say(reply))

    [note] = hermes.turn("hello", call("zmem_handoff"), say("I have read it.")).results

    assert all(part in note for part in (CONSTRAINT, OPEN_ITEM, line, reply)), note
    assert "add the model" not in note
