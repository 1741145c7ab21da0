"""Reading a prompt of any length at a bounded cost."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from zmem.model.terms import bare, terms
from zmem.model.text import storable
from zmem.search.language import Language, language_of

READ_WHOLE = 12_000  # characters
SCANNED = 2_000_000  # of a longer prompt, half of this at each end is searched for lines that say something new
MAX_TERMS = 600
MAX_PASSAGES = 300
LONG_CHARS = 200
EMBEDDED_CHARS = 400  # of passages, beside the whole prompt: about as long as that takes, on another core
PASSAGE_CHARS = 200
_DIGITS = str.maketrans("", "", "0123456789")


class Passage(NamedTuple):
    text: str
    terms: frozenset[str]


class Query(NamedTuple):
    """A prompt, as search reads it."""

    text: str
    terms: frozenset[str]
    identifiers: frozenset[str]
    phrases: frozenset[tuple[str, str]]
    passages: tuple[Passage, ...]  # sentences and lines; one, for a short prompt
    language: Language

    def with_forms(self, forms: Mapping[str, Sequence[str]]) -> Query:
        """Return the query with other forms of its words added, wherever those words stand."""

        def widened(words: frozenset[str]) -> frozenset[str]:
            return words.union(*(forms[word] for word in words & forms.keys()))

        passages = tuple(passage._replace(terms=widened(passage.terms)) for passage in self.passages)
        return self._replace(terms=widened(self.terms), passages=passages)

    @property
    def is_long(self) -> bool:
        """Whether embedding it takes several times as long as the search by keywords."""
        return len(self.text) > LONG_CHARS

    def texts_to_embed(self, promising: Sequence[Passage] = ()) -> list[str]:
        """Return the prompt, and as many of its passages as the budget allows: the `promising`, then from both ends."""
        texts, left = [self.text], EMBEDDED_CHARS
        passages = dict.fromkeys((*promising, *_from_both_ends(self.passages))) if len(self.passages) > 1 else ()
        for passage in passages:
            if len(passage.terms) > 1 and len(passage.text[:PASSAGE_CHARS]) <= left:
                texts.append(passage.text[:PASSAGE_CHARS])
                left -= len(texts[-1])
        return texts


def _from_both_ends(items: tuple[Passage, ...]) -> list[Passage]:
    """Return the items in the order first, last, second, and so on.

    A request tends to stand at the start or the end of a prompt, and a traceback's cause at its end.
    """
    return [items[-(at // 2) - 1] if at % 2 else items[at // 2] for at in range(len(items))]


def phrases(words: list[str]) -> set[tuple[str, str]]:
    """Return each pair of adjacent terms, leaving out whole identifiers."""
    plain = [word for word in words if not word.startswith("=")]
    return set(zip(plain, plain[1:]))


def _condense(prompt: str) -> str:
    """Return a prompt cut to about `READ_WHOLE` characters.

    A pasted log repeats itself with other numbers, so each kind of line or sentence is first kept only once.
    """
    if len(prompt) <= READ_WHOLE:
        return prompt
    if len(prompt) > SCANNED:
        prompt = f"{prompt[: SCANNED // 2]}\n{prompt[-SCANNED // 2 :]}"
    prompt = prompt.replace(". ", ".\n")
    lines = prompt.split("\n")
    text = "\n".join(dict(zip(prompt.translate(_DIGITS).split("\n"), lines)).values())
    return text if len(text) <= READ_WHOLE else f"{text[: READ_WHOLE // 2]}\n{text[-READ_WHOLE // 2 :]}"


def read_query(prompt: str) -> Query:
    """Return a prompt's terms, identifiers, phrases and passages."""
    text = storable(_condense(prompt)).strip()
    pieces = dict.fromkeys(piece.strip() for piece in re.split(r"(?<=[.?!]) +|\n", text))
    read = [(piece, terms(piece)) for piece in pieces if piece]
    passages = tuple(Passage(piece, frozenset(map(bare, words))) for piece, words in read if words)
    kept = _from_both_ends(passages)[:MAX_PASSAGES]
    every = list(dict.fromkeys(term for passage in kept for term in sorted(passage.terms)))
    return Query(
        text,
        frozenset(every[:MAX_TERMS]),
        frozenset(bare(word) for _, words in read for word in words if word.startswith("=")),
        frozenset(phrase for _, words in read for phrase in phrases(words)),
        passages if len(passages) <= MAX_PASSAGES else tuple(kept),
        language_of(text),
    )
