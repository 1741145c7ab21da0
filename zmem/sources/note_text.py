"""Writes a note: its headings and leads, then its own text, and a headline that cannot mislead."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from zmem.model.stemmer import stem
from zmem.search.idf import idf
from zmem.sources.pieces import pieces, shortened, size

MAX_NOTE = 2_000  # bytes, so that any note can be injected
MAX_CONTEXT = 900  # bytes of headings and leads before a note's own text
MAX_HEADLINE = 100
NAMES_CHARS = 40  # of a headline that only names its subject
STATUS = "Overall status of"  # a bare "Status" under a later heading would read as that section's own
CONTINUED = "(continued)\n"
_STRUCTURE = r"\n\s*(?:\n|[-*+|#]|\d+[.)])|```|~~~"  # a second paragraph, a list, a table, a heading or code


class Note(NamedTuple):
    """A part of a file that stands alone. `type` is the kind of memory that the file says it is, or empty."""

    text: str
    line: int
    headline: str = ""
    date: str = ""
    globs: tuple[str, ...] = ()
    directory: str = ""
    cues: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    type: str = ""


class Place(NamedTuple):
    """What holds for every note at some place in a file. `shared` has the fields that they inherit."""

    shared: Note
    titles: tuple[str, ...] = ()
    leads: tuple[str, ...] = ()


def _context(place: Place) -> str:
    """Return the lines that open every note at this place: its headings on one line, and then its leads."""
    lines = [shortened(lead, MAX_CONTEXT // 3) for lead in place.leads]
    if place.titles:
        lines.insert(0, " > ".join(place.titles).rstrip(":\uff1a") + ":")
    return shortened("".join(f"{line}\n" for line in lines), MAX_CONTEXT)


def room_at(place: Place) -> int:
    """Return the bytes that are left for the own text of a note at this place."""
    return MAX_NOTE - size(_context(place)) - len(CONTINUED)


def notes_of(body: str, index: int, place: Place) -> Iterator[Note]:
    """Yield the text that starts at this index of the lines as a note, or as several if it is too long."""
    if not re.search(r"\w", body):
        return
    for at, piece in enumerate(pieces(body, room_at(place))):
        text = _context(place) + (CONTINUED if at else "") + piece
        yield place.shared._replace(text=text, line=index + 1, headline=_headline(text, piece, place))


def _headline(text: str, body: str, place: Place) -> str:
    """Return the whole note on one line if that fits, or else its subject, or an empty text if it has none.

    A part of a note could say the opposite of the whole. So could a bare heading, which is why it is put in quotes.
    """
    is_prose = not re.search(_STRUCTURE, f"\n{body}")
    line = " ".join(text.split())
    if is_prose and len(line) <= MAX_HEADLINE:
        return line
    if is_prose and len(_context(place)) <= MAX_HEADLINE // 2:
        return ""  # the note's own opening says more than its subject would
    return _subject(place, _names_in(body))


def _subject(place: Place, names: Sequence[str]) -> str:
    """Return a headline such as `About "Shop > Releasing"; mentions make`. Outer headings give way if it is long."""
    status = ""
    if len(place.titles) == 1 and place.leads and place.leads[0].startswith(STATUS):
        status = f" ({place.leads[0].rpartition(': ')[2][:30]})"
    for room in (MAX_HEADLINE - NAMES_CHARS if names else MAX_HEADLINE, MAX_HEADLINE):
        for first in range(len(place.titles)):
            trail = " > ".join(("\u2026", *place.titles[first:]) if first else place.titles)
            if len(subject := " ".join(f'About "{trail}"{status}'.split())) <= room:
                return _with_names(subject, names)
    return ""


def _names_in(body: str) -> list[str]:
    """Return the short names in a note's code spans, or else its rarest words. They tell it from its neighbours."""
    names = re.findall(r"(?<!`)`([^`\s]{2,28})`(?!`)", body)
    words = sorted(
        set(re.findall(r"[^\W\d_]{5,20}", body[:600])), key=lambda word: (-idf(stem(word.lower())), body.index(word))
    )
    return list(dict.fromkeys((*names[:4], *words[:4])))


def _with_names(subject: str, names: Sequence[str]) -> str:
    """Return a subject with as many names as fit, in an order in which they make no sentence."""
    for count in range(min(4, len(names)), 0, -1):
        if len(headline := f"{subject}; mentions {', '.join(sorted(names[:count]))}") <= MAX_HEADLINE:
            return headline
    return subject
