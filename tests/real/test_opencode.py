"""What only real OpenCode's plugin module does."""

import pytest

from support import actions
from support.machine import SHOP
from support.opencode import OpenCode
from support.scripted_model import call, say, text_in

pytestmark = pytest.mark.real

LESSON = "Run the integration tests with TZ=UTC, or the invoice date assertions fail"
TASK = "No, always run the integration tests: the invoice tests fail on my machine"


def test_a_subagent_gets_its_memories_and_its_task_is_no_correction(machine, network, model, clone):
    host = OpenCode(machine, network, model)
    machine.execute(network.inside("python3", clone / "store.py", "setup", "--keywords-only", "--host", "opencode"))
    actions.prepare(machine, machine.store(), SHOP)
    cues = ("invoice tests fail on my machine", "run the integration tests")
    machine.add(LESSON, "--headline", "Mind the time zone", "--type", "lesson", cues=cues)
    delegate = call("task", description="look", prompt=TASK, subagent_type="general")

    turn = host.turn("go on", delegate, host.shell("uname -s"), say("Looked"), say("Finished"))

    first, subagent, reminded, last = (text_in(request) for request in turn.requests if request.get("tools"))
    assert "The command `zmem` is: zmem" in first  # with no packages it has no tools
    assert subagent.count(LESSON) == 1 and actions.REMINDER in reminded
    assert LESSON not in first + last
    assert machine.store().candidates(None) == []
