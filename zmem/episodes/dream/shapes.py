"""JSON schemas, in the strict form that every provider takes."""

from __future__ import annotations

from zmem.llm.types import Schema

TEXT: Schema = {"type": "string"}
TEXTS: Schema = {"type": "array", "items": TEXT}


def record(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def records(**properties: Schema) -> Schema:
    return {"type": "array", "items": record(**properties)}
