"""The one line that stands for a memory in the index and in notices."""

from __future__ import annotations

import re

from zmem.model.memory import MAX_HEADLINE, Memory
from zmem.model.redaction import mask_start
from zmem.model.text import one_line

HEADLINE_ADVICE = f"the rule itself, not its topic, in at most {MAX_HEADLINE} characters"
CUT_MARK = "…"
LINE_MARK = " ⏎ "
WRAPPED_FROM = 60  # a line of this many characters is taken to go on in the next
_SENTENCE_END = r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\betc)(?<!\b\d)[.!?](?= )|[。！？]"


def headline_of(memory: Memory, limit: int = MAX_HEADLINE) -> str:
    """Return a memory's headline.

    That is the one that its writer gave, or else its whole text, its first sentence, or its opening with a mark that it
    was cut, whichever first fits. `limit` shortens only that opening.
    """
    if memory.headline:
        return memory.headline
    text = _flattened(mask_start(memory.content, 8 * MAX_HEADLINE))
    if len(text) <= MAX_HEADLINE:
        return text
    for end in re.finditer(_SENTENCE_END, text[: MAX_HEADLINE + 1]):
        sentence = text[: end.end()]
        if len(sentence) <= MAX_HEADLINE and sentence.count("`") % 2 == 0:
            return sentence
    opening = text[: limit - len(CUT_MARK)]
    last_space = opening.rfind(" ")
    return (opening[:last_space] if last_space > limit // 2 else opening).rstrip(LINE_MARK) + CUT_MARK


def needs_headline(memory: Memory) -> bool:
    """Return whether a memory has no written headline, and is too long to be its own."""
    return not memory.headline and len(memory.content) > MAX_HEADLINE


def _flattened(content: str) -> str:
    """Return a text on one line, without Markdown's bold marks and fences, and with a mark where a line ended."""
    text = re.sub(r"(?<![\w/*])\*\*(?=[^\s/*])([^*\n]+)\*\*", r"\1", content)
    lines = [one_line(line) for line in text.splitlines() if line.strip() and not line.lstrip().startswith("```")]
    joints = (" " if len(line) >= WRAPPED_FROM or line.endswith(":") else LINE_MARK for line in lines[:-1])
    return "".join(line + joint for line, joint in zip(lines, (*joints, "")))
