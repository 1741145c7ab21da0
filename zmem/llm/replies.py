"""Parses a model's JSON and checks it against a schema. No provider always returns a valid reply."""

from __future__ import annotations

import json
import re
from typing import Any

from zmem.llm.types import Completion, OnlyThought, Schema, Unusable
from zmem.model.text import encodable

_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "null": (type(None),),
}
_FENCE = re.compile(r"```(?:json)?(.*?)```", re.DOTALL | re.IGNORECASE)


def read(completion: Completion, schema: Schema | None) -> tuple[str, Any]:
    """Return a reply's text and, with a schema, its checked value. Raises `Unusable` if it has neither."""
    text = encodable(completion.text).strip()
    if text.startswith("<think>"):
        text = text.partition("</think>")[2].strip()
    if completion.cut and not text:
        raise OnlyThought("the model used up the limit on output before it began to answer")
    try:
        if not text:
            raise Unusable("the reply was empty")
        return text, None if schema is None else _checked(_parsed(text), schema, "reply")
    except Unusable:
        if completion.cut:
            raise Unusable("the reply was cut off at the limit on its length") from None
        raise


def _parsed(text: str) -> Any:
    """Return the JSON in a reply, which may stand in a code fence or among other words."""
    fenced = _FENCE.search(text)
    for candidate in (text, fenced[1] if fenced else "", text[text.find("{") : text.rfind("}") + 1]):
        try:
            return json.loads(candidate, strict=False)
        except (ValueError, RecursionError):
            continue
    raise Unusable("the reply was not JSON")


def _checked(value: Any, schema: Schema, where: str) -> Any:
    """Return a value without its optional fields that are null, or raise `Unusable` if it breaks the schema."""
    kinds = [schema["type"]] if isinstance(schema.get("type"), str) else schema.get("type", [])
    if kinds and not any(type(value) in _TYPES[kind] for kind in kinds):
        raise Unusable(f"{where} was not of type {' or '.join(kinds)}")
    if "enum" in schema and value not in schema["enum"]:
        raise Unusable(f"{where} was not one of {', '.join(map(str, schema['enum']))}")
    if isinstance(value, list):
        return [_checked(item, schema.get("items", {}), f"{where}[{at}]") for at, item in enumerate(value)]
    if isinstance(value, dict):
        required, fields = schema.get("required", ()), schema.get("properties", {})
        if missing := [name for name in required if name not in value]:
            raise Unusable(f"{where} lacked {', '.join(missing)}")
        return {
            name: _checked(item, fields[name], f"{where}.{name}") if name in fields else item
            for name, item in value.items()
            if item is not None or name in required
        }
    return encodable(value) if isinstance(value, str) else value


def strict(schema: Schema) -> Schema:
    """Return a schema in OpenAI's strict form: objects are closed, and an optional field is required but nullable."""
    if "items" in schema:
        return schema | {"items": strict(schema["items"])}
    if "properties" not in schema:
        return schema
    fields = {
        name: strict(field) if name in schema.get("required", ()) else {"anyOf": [strict(field), {"type": "null"}]}
        for name, field in schema["properties"].items()
    }
    return schema | {"properties": fields, "required": list(fields), "additionalProperties": False}
