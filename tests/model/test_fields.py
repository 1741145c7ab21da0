"""The table of fields agrees with `Memory`, and each of its fields passes through JSONL."""

import json

from zmem.model.fields import FIELDS, SETTABLE
from zmem.model.memory import LIST_FIELDS, SHARED_FIELDS, new_id
from zmem.store import serializers
from zmem.transfer import jsonl


def test_every_field_is_shared_and_every_list_is_known_as_one():
    assert set(SETTABLE) <= set(SHARED_FIELDS)
    assert {field.name for field in FIELDS if field.kind == "list"} == set(LIST_FIELDS)


def test_every_field_comes_back_from_json(store):
    by_kind = {"list": ("a b",), "fraction": 0.5, "switch": True, "date": "2020-01-01T00:00:00Z", "facts": '{"a": "b"}'}
    by_kind["namespace"] = f"project:{new_id()}"
    given = {each.name: each.choices[0] if each.choices else by_kind.get(each.kind, "a b") for each in FIELDS}

    memory = jsonl.memory_of(json.loads(json.dumps(serializers.whole(store.add("Text", **given)))), "")

    assert {name: getattr(memory, name) for name in SETTABLE} == given
