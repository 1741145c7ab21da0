"""The shapes in which services report an error."""

import pytest

from zmem.system.http import Reply


@pytest.mark.parametrize("body", [[{"error": {"message": "No such model"}}], {"message": "No such model"}])
def test_the_message_is_found_in_a_list_and_at_the_top(body):
    assert Reply(400, body, {}).problem == "No such model"
