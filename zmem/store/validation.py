"""What every memory passes on its way in, by whatever route: limits, privacy, secrets and screening."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from zmem.model import clock
from zmem.model.errors import InvalidInput, Refused
from zmem.model.memory import (
    CONFIDENCE,
    LIST_FIELDS,
    MAX_CONTENT,
    MAX_CUES,
    MAX_FIELD,
    SETTABLE,
    SIGNALS,
    TYPES,
    Memory,
    join_tags,
)
from zmem.model.progress import Warn
from zmem.model.prompt_injection import overrides_instructions
from zmem.model.redaction import redact, secret_kinds, strip_private
from zmem.model.text import one_line
from zmem.system.files import parse_json
from zmem.system.project import check_namespace

HELD_AS_OVERRIDE = "it tries to override the model's instructions"


def checked_text(name: str, text: str, limit: int = MAX_FIELD) -> str:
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
    """Those that are None stay as they are."""
    given = {name: value for name, value in fields.items() if value is not None}
    if set(given) - set(SETTABLE):
        raise TypeError(f"a memory has no field {min(set(given) - set(SETTABLE))!r} that can be set")
    if "signal" in given:
        given.setdefault("confidence", CONFIDENCE.get(given["signal"], 0.0))
        if given["signal"] != memory.signal:
            given.setdefault("evidence", "")
    for name in set(LIST_FIELDS) & set(given):
        given[name] = (given[name],) if isinstance(given[name], str) else tuple(given[name])
    if not isinstance(given.get("tags", ""), str):
        given["tags"] = ",".join(given["tags"])
    if "valid_from" in given:
        given["valid_from"] = clock.parse(str(given["valid_from"]))
    return memory._replace(**given)


def validate(memory: Memory, *, redacting: bool, stored: Memory | None = None) -> tuple[Memory, list[str]]:
    """Return the memory as it may be stored, and warnings. One with an `origin` did not come from the local user.

    `stored` is the row that is being changed in place. Its texts stay as they are: no history would keep them.
    """
    memory = _within_limits(memory)
    warnings = []
    texts = _texts(memory)
    kept = set(_texts(stored)) if stored else set()
    kinds = ", ".join(dict.fromkeys(kind for text in texts if text not in kept for kind in secret_kinds(text)))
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


def _texts(memory: Memory) -> tuple[str, ...]:
    lists = (text for name in LIST_FIELDS for text in getattr(memory, name))
    return (memory.content, memory.tags, memory.supersede_reason, *lists, memory.source_ref)


def _redacted(memory: Memory, kept: set[str]) -> Memory:
    def clean(text: str) -> str:
        return text if text in kept else redact(text)

    if clean(memory.source_ref) != memory.source_ref:
        raise Refused("the source looks like it holds a secret; give one without it")
    lists: dict[str, Any] = {name: tuple(map(clean, getattr(memory, name))) for name in LIST_FIELDS}
    content = checked_text("content, with its secrets redacted,", clean(memory.content), MAX_CONTENT)
    tags, reason = join_tags(clean(memory.tags), "auto-redacted"), clean(memory.supersede_reason)
    return _within_limits(memory._replace(content=content, tags=tags, supersede_reason=reason, **lists))


def _within_limits(memory: Memory) -> Memory:
    for name, value, allowed in (("type", memory.type, TYPES), ("signal", memory.signal, SIGNALS)):
        if value not in allowed:
            raise InvalidInput(f"{value[:40]!r} is not a {name}; use one of {', '.join(allowed)}")
    if not 0 <= memory.confidence <= 1:  # NaN too
        raise InvalidInput(f"the confidence is {memory.confidence}; it must be from 0 to 1")
    lists: dict[str, Any] = {name: _checked_list(name, getattr(memory, name)) for name in LIST_FIELDS}
    content = checked_text("content", memory.content, MAX_CONTENT)
    if not content:
        raise InvalidInput(
            "the content is empty" + (" once its <private> parts are out" * bool(memory.content.strip()))
        )
    return memory._replace(
        namespace=check_namespace(memory.namespace),
        content=content,
        tags=checked_text("tag list", memory.tags),
        source_ref=checked_text("source", memory.source_ref),
        supersede_reason=checked_text("reason", memory.supersede_reason),
        evidence=redact(checked_text("evidence", memory.evidence)),
        provenance=memory.provenance and _checked_provenance(memory.provenance),
        **lists,
    )


def _checked_list(name: str, texts: Sequence[str]) -> tuple[str, ...]:
    if len(texts) > MAX_CUES:
        raise InvalidInput(f"there are {len(texts):,} {name}; the limit is {MAX_CUES}")
    one = {"cues": "cue", "files": "glob", "entities": "entity"}[name]
    return tuple(dict.fromkeys(filter(None, (one_line(checked_text(one, text)) for text in texts))))


def _checked_provenance(text: str) -> str:
    facts = parse_json(checked_text("provenance", text, 4 * MAX_FIELD))
    if not isinstance(facts, dict) or not all(isinstance(value, str) for value in facts.values()):
        raise InvalidInput("the provenance must be a JSON object of texts")
    return json.dumps(
        {checked_text("key", k): redact(checked_text(k, v)) for k, v in facts.items()}, ensure_ascii=False
    )
