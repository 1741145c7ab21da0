"""Adding to a list in the user's settings, and taking the addition out again."""

import json

import pytest

from zmem.model.jsonc import as_json
from zmem.setup.merging import merge_list

LISTS = {
    "one line": '["ls Zoë", "cat"]',
    "comments": '[\n      "ls Zoë", // safe\n      // "rm",\n      "cat" // too\n    ]',
    "trailing comma": '[\n      "ls Zoë",\n      "cat",\n    ]',
}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("listed", LISTS.values(), ids=LISTS)
def test_the_users_elements_keep_their_layout_and_comments(listed, newline):
    own = f'{{\n  "tools": {{\n    "allowed": {listed}\n  }}\n}}\n'.replace("\n", newline)
    ours = ["add", {"command": "recall"}]

    merged = merge_list(own, "tools", "allowed", lambda old: old + ours)

    assert json.loads(as_json(merged)) == {"tools": {"allowed": ["ls Zoë", "cat", *ours]}}
    assert merge_list(merged, "tools", "allowed", lambda old: old[:2]) == own
    without_first = merge_list(merged, "tools", "allowed", lambda old: old[1:])
    assert json.loads(as_json(without_first)) == {"tools": {"allowed": ["cat", *ours]}}
