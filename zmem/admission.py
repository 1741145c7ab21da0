"""What every memory passes on its way in, by whatever route: limits, privacy, secrets and screening."""

from __future__ import annotations

import math

from zmem.errors import InvalidInput, Refused
from zmem.model import MAX_CONTENT, MAX_CUES, MAX_FIELD, SIGNALS, TYPES, Memory, join_tags, one_line
from zmem.namespace import check_namespace
from zmem.redaction import redact, secret_kinds, strip_private
from zmem.screening import overrides_instructions

HELD_AS_OVERRIDE = "it tries to override the model's instructions"


def checked_text(name: str, text: str, limit: int = MAX_FIELD) -> str:
    if len(text) > limit:
        raise InvalidInput(f"the {name} has {len(text):,} characters; the limit is {limit:,}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InvalidInput(f"the {name} is not valid UTF-8 at character {error.start + 1}") from None
    return strip_private(text.replace("\0", " ")).strip()


def admit(memory: Memory, *, redacting: bool) -> tuple[Memory, list[str]]:
    """The memory as it may be stored, and warnings. One with an `origin` did not come from the local user."""
    memory = _within_limits(memory)
    warnings = []
    texts = (memory.content, memory.tags, memory.supersede_reason, *memory.cues)
    kinds = ", ".join(secret_kinds("\n".join((*texts, memory.source_ref))))
    if kinds and redacting:
        if secret_kinds(memory.source_ref):
            raise Refused("the source looks like it holds a secret; give one without it")
        content, tags, reason, *cues = map(redact, texts)
        checked_text("content, with its secrets redacted,", content, MAX_CONTENT)
        tags = join_tags(tags, "auto-redacted")
        memory = memory._replace(content=content, tags=tags, supersede_reason=reason, cues=tuple(cues))
        warnings.append(f"a secret was redacted ({kinds})")
    elif kinds:
        warnings.append(
            f"this looks like it holds a secret ({kinds}). It is stored as typed, and masked when injected; "
            "`zmem purge ID` erases it"
        )
    if memory.origin and overrides_instructions("\n".join(texts)):
        memory = memory._replace(held=HELD_AS_OVERRIDE, tags=join_tags(memory.tags, "prompt-injection-risk"))
        warnings.append(f"held for review: {HELD_AS_OVERRIDE}")
    return memory, warnings


def _within_limits(memory: Memory) -> Memory:
    for name, value, allowed in (("type", memory.type, TYPES), ("signal", memory.signal, SIGNALS)):
        if value not in allowed:
            raise InvalidInput(f"{value[:40]!r} is not a {name}; use one of {', '.join(allowed)}")
    if math.isnan(memory.confidence) or not 0 <= memory.confidence <= 1:
        raise InvalidInput(f"the confidence is {memory.confidence}; it must be from 0 to 1")
    if len(memory.cues) > MAX_CUES:
        raise InvalidInput(f"there are {len(memory.cues):,} cues; the limit is {MAX_CUES}")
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
        cues=tuple(dict.fromkeys(filter(None, (one_line(checked_text("cue", cue)) for cue in memory.cues)))),
    )
