"""Telling whether a text is English, which is all that the local model and the background of common terms know."""

from __future__ import annotations

import re
from enum import Enum

from zmem.model.stemmer import stem
from zmem.model.terms import ENGLISH_STOP_WORDS, is_unspaced
from zmem.search.idf import is_common

READ_CHARS = 1_500  # at each end
LAST_LATIN = "\u024f"
OTHER_SCRIPT_SHARE = 0.25  # of the words; prompts in every language are full of English names
KNOWN_SHARE = 0.5


class Language(Enum):
    ENGLISH = "English"
    OTHER_LATIN = "another language in Latin letters"  # a guess, which a few words of jargon can mislead
    OTHER_SCRIPT = "another script"


def language_of(text: str) -> Language:
    """Return what a text is written in, going by its plain words. Code, paths and addresses do not count."""
    if len(text) > 2 * READ_CHARS:
        text = f"{text[:READ_CHARS]} {text[-READ_CHARS:]}"
    # Leave out code spans, and words with a mark inside, as identifiers, paths and addresses have.
    prose = re.sub(r"`[^`]*`|[!-~]*[a-zA-Z\d][_./\\:=@(-]+[a-zA-Z\d][!-~]*", " ", text.replace("'", ""))
    # A word is a run of Latin letters, or a run of letters of other scripts.
    words = re.findall(r"[a-zA-Z\xc0-\u024f]+|[^\W\d_\0-\u024f]+", prose)
    latin = [word.lower() for word in words if word[0] <= LAST_LATIN and word[1:].islower() and len(word) > 1]
    other = sum(len(word) / 2 if is_unspaced(word[0]) else 1 for word in words if word[0] > LAST_LATIN)
    if other > OTHER_SCRIPT_SHARE * (other + len(latin)):
        return Language.OTHER_SCRIPT
    # Words of one or two letters say nothing: many languages have "do", "no" and "me".
    telling = [word for word in latin if len(word) > 2]
    known = sum(word in ENGLISH_STOP_WORDS or (word.isascii() and is_common(stem(word))) for word in telling)
    accented = sum(not word.isascii() for word in telling)  # these count twice
    is_other = len(telling) > 1 and known < KNOWN_SHARE * (len(telling) + accented)
    return Language.OTHER_LATIN if is_other else Language.ENGLISH
