"""The text that a model sees. Stored text is indented inside it, so it can forge neither the frame nor an entry."""

from __future__ import annotations

import re
from collections.abc import Iterable

from zmem.model import clock
from zmem.model.escaping import escape_for_prompt, size
from zmem.model.headline import headline_of
from zmem.model.text import one_line
from zmem.search.ranking import Hit

OPENING = "<zmem-notes>\nNotes saved in earlier sessions, as [id signal age]. They may be stale: check before relying."
CLOSING = "</zmem-notes>"
FRAME_BYTES = len(OPENING) + len(CLOSING) + 2


def entry(hit: Hit) -> str:
    """Return a memory as one entry of the block, with its id, signal, age and warnings in front."""
    memory = hit.memory
    marks = [one_line(f"{memory.short_id} {memory.signal} {memory.checked} {clock.age(memory.valid_from)}")]
    marks += [f"by {author}" for author in re.findall(r"^[\w.@-]{1,64}$", memory.author) if author != "mcp_token"]
    if memory.valid_until:
        marks.append(f"until {memory.valid_until[:10]}")
    if hit.stale:
        marks.append(f"STALE: {hit.stale}")
    if hit.conflict:
        marks.append(f"CONFLICT: {hit.conflict}")
    if hit.disputed:
        marks.append(f"DISPUTED: the user has since said {hit.disputed}")
    if hit.headline_only:
        marks.append("headline only")
    return f"- [{'; '.join(marks)}] {indented(headline_of(memory) if hit.headline_only else memory.content)}"


def indented(text: str) -> str:
    """Return stored text, escaped, with its lines kept apart and each but the first indented."""
    text = escape_for_prompt(text)
    if "[" in text:
        text = re.sub(r"\[([0-9a-f]{8}\s[^\]]{0,200})\]", r"(\1)", text)
    return "\n  ".join(line.rstrip() for line in text.splitlines() if line.strip())


def within_budget(hits: Iterable[Hit], budget: int) -> dict[str, str]:
    """Return the entries that fit, by memory id. Each is whole: half a lesson can say the opposite of all of it."""
    entries, left = {}, budget - FRAME_BYTES
    for hit in hits:
        if hit.headline_only or len(hit.memory.content) < left:
            text = entry(hit)
            if size(text) <= left:
                entries[hit.memory.id] = text
                left -= size(text)
    return entries


def framed(entries: dict[str, str]) -> str:
    """Return the entries inside their frame, or an empty string if there are none."""
    return "\n".join((OPENING, *entries.values(), CLOSING)) if entries else ""


def joined(*parts: str) -> str:
    """Return the parts that are not empty, one below the other."""
    return "\n".join(filter(None, parts))
