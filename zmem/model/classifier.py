"""Deciding whether a prompt is a correction, by a few rules and a linear model over words and word pairs."""

from __future__ import annotations

import math
import re
from bisect import bisect_left
from functools import cache
from typing import NamedTuple

from zmem import resources

WEIGHTS = "model/corrections.txt"  # written by benchmarks/fit_corrections.py
READ_CHARS = 600  # a correction comes first; what follows in a long prompt is mostly pasted
SCANNED_CHARS, MOST_SENTENCES = 2_000, 12
QUEUE_MARGIN = 0.75  # about one real prompt in fifteen
ASK_MARGIN = 0.5  # about one real prompt in seven
_SENTENCE_END = r"(?<=[.!?])\s+|[\n\u3002]"
_RULES = (  # the type, the name, how a prompt must start for the pattern to be compiled at all, and the pattern
    (
        "explicit",
        "remember",
        ("please rem", "remember", "merk", "记住"),
        r"(?:please )?(?:remember(?: this| that)?\s*[:\uff1a]|remember (?:that|this)\b|merke? dir\b|记住)",
    ),
    (
        "auto",
        "use-other",
        ("no", "nein", "нет"),
        r"(?:no|nope|nein|non|нет)[,.!:-]+ *"
        r"(?:use|don'?t|do not|not|benutze|nimm|usa|utilise|используй)\b",
    ),
    ("auto", "use-other", ("不", "错"), r"(?:不对|不是|错了)[\uff0c,\u3002 ]*(?:用|不要|别|应该)"),
    ("auto", "standing-rule", ("from now on", "going forward", "ab jetzt", "ab sofort", "de ahora en adelante"), ""),
)
# A clause that gives a standing order or says how the team works. The model misses these when their other words are
# those of an ordinary task.
_STANDING = (
    r"(?:^|[,;:] *|\b(?:and|but|so|please) )(?:never(?! mind)|always) \w|\b(?:only|n'?t|not) ever\b"
    r"|\b(?:next time|in (?:the )?future|from now on)\b|\bwe(?:'ve| have)? (?:always|never|moved|switched) "
)
_REFUSAL = r"(?i)\s*(?:no+|nope|nah|wrong)\b"
# A code span, a word or identifier, or a punctuation mark.
_TOKEN = re.compile(r"`[^`]*`|\w+(?:[./_-]\w+)*|[?!,.:]")


class Verdict(NamedTuple):
    """What kind of correction a prompt is, which rule found it, and how sure that is."""

    type: str
    pattern: str
    confidence: float


def _prose(prompt: str) -> str:
    """Return the start of a prompt without its fenced blocks."""
    return " ".join(prompt[:SCANNED_CHARS].split("```")[::2])


def tokens(prompt: str) -> set[str]:
    """Return the features of a prompt that the model weighs: words, word pairs and the ending after "you".

    Length is left out. The training prompts are of more even length than real ones, and the model would learn that.
    """
    text = _prose(prompt)[:READ_CHARS].lower().replace("'", "").replace("\u2019", "")
    if not text.isascii():  # in Chinese and Japanese, each character counts as a word
        text = "".join(f" {char} " if "\u3040" <= char <= "\u9fff" else char for char in text)
    words = ["^", *map(_shape, _TOKEN.findall(text)), "$"]
    found = {*words, *(f"{one} {other}" for one, other in zip(words, words[1:]))}
    found.update(f"you -{word[-2:]}" for before, word in zip(words, words[1:]) if before == "you")
    return found


def _shape(word: str) -> str:
    """Return a word as the model sees it: any number is `0`, and any identifier `CODE`."""
    if word.isdigit():
        return "0"
    return "CODE" if len(word) > 1 and not word.isalnum() else word


@cache
def _lines() -> list[str]:
    return resources.data(WEIGHTS).splitlines()


def _weight(token: str) -> float:
    """Return a feature's weight, or 0 if the model does not know it.

    The file is sorted lines of a feature, a tab and its weight. Making a dictionary of it would cost a hook 3 ms.
    """
    at = bisect_left(_lines(), f"{token}\t")
    found, _, weight = "".join(_lines()[at : at + 1]).partition("\t")
    return float(weight) if found == token else 0.0


def margin(text: str) -> float:
    """Return the model's log of the odds that a text is a correction."""
    found = tokens(text)
    return _weight("BIAS") + sum(map(_weight, found)) / math.pow(len(found), 0.25)


def _first_sentences(prompt: str) -> list[str]:
    """Return the first sentences of a prompt. A rule is often one sentence of a long task."""
    return list(filter(str.strip, re.split(_SENTENCE_END, _prose(prompt))))[:MOST_SENTENCES]


def _is_standing_order(sentence: str) -> bool:
    return not sentence.endswith("?") and bool(re.search(_STANDING, sentence.lower().replace("\u2019", "'")))


def _by_rule(prompt: str) -> Verdict | None:
    """Return the verdict of the rule that a prompt's opening matches, if one does."""
    opening = prompt[:200].lstrip().lower()
    for kind, name, starts, pattern in _RULES:
        if opening.startswith(starts) and re.match(pattern, opening):
            if kind == "auto" or not prompt.rstrip().endswith("?"):
                return Verdict(kind, name, 0.9 if kind == "explicit" else 0.85)
            break
    return None


def classify(prompt: str) -> Verdict | None:
    """Return what kind of correction a prompt is, or None if it is not sure enough of one to queue it."""
    if verdict := _by_rule(prompt):
        return verdict
    if re.match(_REFUSAL, prompt) and any(map(_is_standing_order, _first_sentences(prompt))):
        return Verdict("auto", "standing-rule", 0.85)
    score = margin(prompt)
    if score <= QUEUE_MARGIN:
        return None
    return Verdict("auto", "model", round(min(0.85, 0.6 + 0.25 * math.tanh(score / 3)), 2))


def may_be_correction(prompt: str) -> bool:
    """Return whether the agent should be asked if a prompt is worth saving. It is true of all that `classify` finds.

    The bar is lower than the queue's, because the agent judges well and a needless question costs one sentence.
    """
    sentences = _first_sentences(prompt)
    if _by_rule(prompt) or any(map(_is_standing_order, sentences)):
        return True
    return any(margin(text) > ASK_MARGIN for text in {prompt, *sentences})
