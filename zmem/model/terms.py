"""Turning text into terms. Stores index these, so a change here needs a migration that rebuilds the index."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from unicodedata import category

from zmem.model.memory import Memory
from zmem.model.stemmer import stem

ENGLISH_STOP_WORDS = frozenset(
    """a about above after again against all also am an and any are aren arent as at be because been before being
    below between both but by can cannot cant could couldn couldnt d did didn didnt do does doesn doesnt doing don dont
    down during each else etc even ever every few for from further get gets got had has hasn have haven having he her
    here him his how i id if im in into is isn isnt it its itself ive just let lets like ll m may me might more most
    much must my no nor not now of off oh ok okay on once only or other our ours out over own please pls re really s
    same shall she should shouldn so some still such t than thank thanks that thats the their them then there theres
    these they this those though through to too u under until up us ve very via was wasn we were what whats when where
    whether which while who whom whose why will with won wont would yeah yes yet you your yours
    """.split()  # noqa: SIM905
)
STOP_WORDS = ENGLISH_STOP_WORDS.union(
    ["der", "das", "den", "dem", "und", "ist", "ein", "eine", "nicht", "mit", "von", "zu", "im", "bitte"],
    ["el", "la", "los", "las", "una", "que", "por", "para", "le", "les", "des", "une", "est", "du"],
)
MAX_TERM = 48

# A run of letters and digits, with the marks that join an identifier or a path. C++, C# and .NET keep theirs.
_WORD = re.compile(r"(?<![^\s(`'\"])\.(?i:net)\b|[^\W_]+(?:\+\+|#(?!\w))?(?:(?:[_./\\-]+|::)[^\W_]+)*")
_CASE_PART = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])\d*|[A-Z]?[a-z\d]+")
_UNACCENTED = str.maketrans({"ı": "i", "đ": "d", "ø": "o", "ł": "l", **dict.fromkeys(map(chr, range(0x300, 0x370)))})
# Scripts written without spaces, or with particles attached: Thai and Lao, Burmese, Khmer, kana, Han and Hangul.
_UNSPACED = (
    (0x0E00, 0x0EFF),
    (0x1000, 0x109F),
    (0x1780, 0x17FF),
    (0x3040, 0x30FF),
    (0x3400, 0x9FFF),
    (0xAC00, 0xD7AF),
    (0x20000, 0x323AF),
)
# Scripts whose vowels are combining marks, from Hebrew and Arabic to those of India and Khmer. A mark would end a word.
MARKED_SCRIPTS = "[\u0590-\u0dff\u0e80-\u109f\u1780-\u17ff]"


def terms(text: str) -> list[str]:
    """Return the stems of a text, in order. An identifier gives its parts, and then itself with a leading "="."""
    if not text.isascii():
        if len(text) > 500:  # normalising sorts each run of combining marks, in quadratic time, so break up long runs
            text = re.sub(r"(?:[^\w\0-\x7f]|[\uff9e\uff9f]){64}", r"\g<0> ", text)
        text = re.sub(MARKED_SCRIPTS, _unless_a_mark, unicodedata.normalize("NFKD", text).translate(_UNACCENTED))
        text = _pair_unspaced(unicodedata.normalize("NFC", text))
    return [term for word in _WORD.findall(text) for term in _word_terms(word[:400])]


def bare(term: str) -> str:
    """Return a term without its leading "=", as the index has it, so that `PostgreSQL` matches `postgresql`."""
    return term.lstrip("=")


def is_unspaced(char: str) -> bool:
    """Return whether a character is a letter of a script whose terms are pairs of letters, and not words."""
    return char >= "\u0e00" and char.isalpha() and any(low <= ord(char) <= high for low, high in _UNSPACED)


def _unless_a_mark(char: re.Match[str]) -> str:
    return "" if category(char[0]).startswith("M") else char[0]


def _pair_unspaced(text: str) -> str:
    """Write each run of an unspaced script as overlapping pairs, which match words of two characters or more."""
    pieces: list[str] = []
    run: list[str] = []
    for char in text + " ":
        if is_unspaced(char):
            run.append(char)
            continue
        if run:
            pieces += (f" {one}{other} " for one, other in zip(run, run[1:] or [""]))
            run = []
        pieces.append(char)
    return "".join(pieces)


@lru_cache(maxsize=30_000)
def _word_terms(word: str) -> tuple[str, ...]:
    """Return the terms of one word, identifier or path."""
    if word.lower() == ".net":
        return ("dotnet",)
    found: list[str] = []
    names = word.replace("++", "pp").replace("#", "sharp").replace("\\", "/").replace("::", "/").split("/")
    for name in names:
        pieces = [piece for piece in name.split(".") if piece]
        for piece in pieces:
            parts = [part for chunk in piece.replace("-", "_").split("_") for part in _case_parts(chunk)]
            found += [stem(part) for part in parts if part not in STOP_WORDS]
            if len(parts) > 1:
                found.append("=" + stem("".join(parts)))
        if len(pieces) > 1:
            found.append("=" + "".join(filter(str.isalnum, "".join(pieces).casefold())))
    return tuple(term[:MAX_TERM] for term in found)


def _case_parts(chunk: str) -> list[str]:
    """Return the parts of a camelCase name, in lower case."""
    if not chunk.isascii():
        return [chunk.casefold().translate(_UNACCENTED)]
    return [part.lower() for part in _CASE_PART.findall(chunk)]


def memory_terms(memory: Memory) -> str:
    """Return a memory's terms as they are stored: a line for its content, one for its labels and one for each cue."""
    labels = ",".join((memory.tags, *memory.entities))
    return "\n".join(" ".join(terms(text)) for text in (memory.content, labels, *memory.cues))
