"""What the transcript itself shows in support of an item. The model only points at it."""

from __future__ import annotations

from zmem.episodes.dream.chunks import Chunk
from zmem.episodes.dream.extraction import Item
from zmem.model.memory import CHECKED_SIGNALS
from zmem.model.prompt_injection import overrides_instructions
from zmem.model.shell import read_command


def backing(item: Item, chunk: Chunk) -> dict[str, str]:
    """The signal and evidence of a verified item; nothing for any other."""
    line = f"$ {item.check.removeprefix('$').strip(' `')}"
    runs = [turn for turn in chunk.turns if turn.role == "tool" and turn.text.partition("\n")[0] == line]
    if runs and runs[-1].text == line and runs[-1].position >= item.quoted.turn.position:
        command = read_command(line[2:])
        signals = [signal for signal in CHECKED_SIGNALS if signal in command.checks]
        if signals and command.believable:
            return {"signal": signals[0], "evidence": f"`{line[2:]}` passed at {runs[-1].at}"}
    return {"signal": "user"} if item.quoted.turn.role == "user" else {}


def is_suspect(item: Item, chunk: Chunk) -> bool:
    """An override anywhere in the prompt may have steered the whole answer."""
    texts = (item.text, *item.cues, *item.entities, *(turn.text for turn in chunk.turns))
    return any(map(overrides_instructions, texts))
