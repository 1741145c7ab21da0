"""Validation of every memory on its way in, by whatever route: limits, privacy, secrets and prompt injection."""

from __future__ import annotations

import json
from typing import Any

from zmem.model import clock
from zmem.model.errors import InvalidInput, Refused
from zmem.model.fields import FIELDS, SETTABLE, Field
from zmem.model.memory import CONFIDENCE, MAX_CONTENT, MAX_CUES, MAX_FIELD, Memory, join_tags
from zmem.model.progress import Warn
from zmem.model.prompt_injection import overrides_instructions
from zmem.model.redaction import redact, secret_kinds, strip_private
from zmem.model.text import one_line
from zmem.system.files import parse_json
from zmem.system.project import check_namespace

HELD_AS_OVERRIDE = "it tries to override the model's instructions"
HEADLINE_DROPPED = "the headline was written for the earlier text, so it is dropped; give the new text one of its own"
NOTHING_TO_GUARD = "a guard needs something to stop; give a command or a file with it"


def checked_text(name: str, text: str, limit: int = MAX_FIELD) -> str:
    """Return a text without private spans and outer spaces. Raises `InvalidInput` if it is too long or not UTF-8."""
    if len(text) > limit:
        raise InvalidInput(f"the {name} has {len(text):,} characters; the limit is {limit:,}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InvalidInput(f"the {name} is not valid UTF-8 at character {error.start + 1}") from None
    return strip_private(text.replace("\0", " ")).strip()


def redacted_text(name: str, text: str, warn: Warn, limit: int = MAX_FIELD) -> str:
    """Return the checked text without secrets. If it had any, `warn` is told."""
    text = checked_text(name, text, limit)
    if kinds := secret_kinds(text):
        warn(f"a secret was redacted from the {name} ({', '.join(kinds)})")
    return redact(text)


def with_fields(memory: Memory, fields: dict[str, Any]) -> Memory:
    """Return the memory with these fields set, not yet validated. A field that is None stays as it is.

    A signal brings its usual confidence, and a new signal drops the evidence of the old one.
    """
    given = {name: value for name, value in fields.items() if value is not None}
    if unknown := set(given) - set(SETTABLE):
        raise TypeError(f"a memory has no field {min(unknown)!r} that can be set")
    if "signal" in given:
        given.setdefault("confidence", CONFIDENCE.get(given["signal"], 0.0))
        if given["signal"] != memory.signal:
            given.setdefault("evidence", "")
    return memory._replace(
        **{field.name: _as_stored(field, given[field.name]) for field in FIELDS if field.name in given}
    )


def _as_stored(field: Field, value: Any) -> Any:
    """Return a writer's value in the form that `Memory` holds."""
    if field.kind == "list":
        return (value,) if isinstance(value, str) else tuple(value)
    if field.kind == "tags" and not isinstance(value, str):
        return ",".join(value)
    if field.name == "valid_until":
        return end_date(str(value))
    if field.kind == "date":
        return clock.parse(str(value))
    return value


def end_date(text: str) -> str:
    """Return the last moment of a `valid_until`, or an empty text for none. Raises `InvalidInput` if it is no date."""
    try:
        return clock.parse(text, end_of_day=True) if text.strip() else ""
    except InvalidInput as error:
        raise InvalidInput(f"valid_until: {error}") from None


def validate(memory: Memory, *, redacting: bool, stored: Memory | None = None) -> tuple[Memory, list[str]]:
    """Return the memory as it may be stored, and warnings. One with an `origin` did not come from the local user.

    `stored` is the row that is being changed in place. Its texts stay as they are: no history would keep them.
    """
    memory = _within_limits(memory)
    warnings = []
    texts = _texts(memory)
    kept = set(_texts(stored)) if stored else set()
    kinds = ", ".join(dict.fromkeys(kind for text in texts if text and text not in kept for kind in secret_kinds(text)))
    if kinds and redacting:
        memory = _redacted(memory, kept)
        warnings.append(f"a secret was redacted ({kinds})")
    elif kinds:
        warnings.append(
            f"this looks like it holds a secret ({kinds}). It is stored as typed, and masked when shown or injected; "
            "`zmem purge ID` erases it"
        )
    if memory.origin and overrides_instructions("\n".join(text for text in texts if text not in kept)):
        memory = memory._replace(held=HELD_AS_OVERRIDE, tags=join_tags(memory.tags, "prompt-injection-risk"))
        warnings.append(f"held for review: {HELD_AS_OVERRIDE}")
    return memory, warnings


def _texts(memory: Memory) -> list[str]:
    """Return every text of a memory that its writer chose."""
    texts = [memory.content, memory.supersede_reason]
    for field in FIELDS:
        if field.is_free_text:
            value = getattr(memory, field.name)
            texts += value if field.kind == "list" else [value]
    return texts


def _redacted(memory: Memory, kept: set[str]) -> Memory:
    """Return the memory without the secrets in its texts, except in those that are `kept`."""

    def clean(text: str) -> str:
        return text if text in kept else redact(text)

    if clean(memory.source_ref) != memory.source_ref:
        raise Refused("the source looks like it holds a secret; give one without it")
    values: dict[str, Any] = {}
    for field in FIELDS:
        if field.is_free_text:
            value = getattr(memory, field.name)
            values[field.name] = tuple(map(clean, value)) if field.kind == "list" else clean(value)
    values["tags"] = join_tags(values["tags"], "auto-redacted")
    content = checked_text("content, with its secrets redacted,", clean(memory.content), MAX_CONTENT)
    return _within_limits(memory._replace(content=content, supersede_reason=clean(memory.supersede_reason), **values))


def _within_limits(memory: Memory) -> Memory:
    """Return the memory with each value in its stored form. Raises `InvalidInput` for one that cannot be stored."""
    values = {field.name: _checked_value(field, getattr(memory, field.name)) for field in FIELDS}
    content = checked_text("content", memory.content, MAX_CONTENT)
    if not content and memory.content.strip():
        raise InvalidInput("the content is empty once its <private> parts are out")
    if not content:
        raise InvalidInput("the content is empty")
    return memory._replace(content=content, supersede_reason=checked_text("reason", memory.supersede_reason), **values)


def _checked_value(field: Field, value: Any) -> Any:
    if field.kind == "choice" and value not in field.choices:
        raise InvalidInput(f"{value[:40]!r} is not a {field.label}; use one of {', '.join(field.choices)}")
    if field.kind == "fraction" and not 0 <= value <= 1:  # NaN too
        raise InvalidInput(f"the {field.label} is {value}; it must be from 0 to 1")
    if field.kind == "namespace":
        return check_namespace(value)
    if field.kind == "list":
        return _checked_list(field, value)
    if field.kind == "facts" and value:
        return _checked_facts(field, value)
    if field.kind == "line":
        return one_line(checked_text(field.label, value, field.limit))
    if field.kind in ("text", "tags"):
        text = checked_text(field.label, value, field.limit)
        return redact(text) if field.finding else text
    return value


def _checked_list(field: Field, texts: tuple[str, ...]) -> tuple[str, ...]:
    if len(texts) > MAX_CUES:
        raise InvalidInput(f"there are {len(texts):,} {field.name}; the limit is {MAX_CUES}")
    lines = (one_line(checked_text(field.label, text, field.limit)) for text in texts)
    return tuple(dict.fromkeys(line for line in lines if line))


def _checked_facts(field: Field, text: str) -> str:
    facts = parse_json(checked_text(field.label, text, field.limit))
    if not isinstance(facts, dict) or not all(isinstance(value, str) for value in facts.values()):
        raise InvalidInput(f"the {field.label} must be a JSON object of texts")
    checked = {checked_text("key", key): redact(checked_text(key, value)) for key, value in facts.items()}
    return json.dumps(checked, ensure_ascii=False)
