"""Cutting a file into what a search can cite: symbols, sections under headings, and runs of lines."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from zmem.model.redaction import mask_in_place
from zmem.model.terms import terms
from zmem.system.files import read_text
from zmem.system.symbols import LANGUAGES, is_parsed, symbols_of

CHUNK_LINES = 40
SHOWN_CHARS = 1_500
MOST_WORDS = 300  # of a body, each once
GENERATED_LINE = 2_000  # characters; a file whose lines average more is minified or data
_WORD = re.compile(r"[^\W\d]\w{2,}")
_COMMENT = re.compile(r"(?:#|//|/\*|<!--) +([^\n]{4,200})")
_SYNTAX = frozenset(
    "self def return None True False elif class import function const var func nil null new this public private "  # noqa: SIM905
    "static void final pub impl mut export async await len str int".split()
)


class Chunk(NamedTuple):
    """A symbol, section or run of lines that a search can return, with its first and last line."""

    name: str
    kind: str
    line: int
    last: int
    text: str  # what is shown
    words: str  # the body's first few, which go into its vector
    terms: str


def text_of(root: Path, path: str, *, masked: bool = True) -> str:
    """Return a file's text, by default with secrets masked. It is empty for a binary, minified or missing file."""
    try:
        text = read_text(root / path, 2 << 20, cut=True, errors="replace")
    except OSError:
        return ""
    if "\0" in text or len(text) > GENERATED_LINE * (text.count("\n") + 1):
        return ""
    return mask_in_place(text) if masked else text


def chunks_of(root: Path, path: str) -> list[Chunk]:
    """Split a file into chunks: source by its symbols, Markdown by its headings, and other text by lines."""
    text, suffix = text_of(root, path), Path(path).suffix.lower()
    lines, path_terms = text.split("\n"), " ".join(terms(path.removesuffix(suffix)))
    if suffix in LANGUAGES and is_parsed(LANGUAGES[suffix]):
        return list(_symbol_chunks(text, lines, LANGUAGES[suffix], path_terms))
    if suffix in (".md", ".markdown", ".mdx"):
        return list(_section_chunks(lines, path_terms))
    return list(_line_chunks(lines, 0, len(lines), path_terms))


@lru_cache(maxsize=50_000)
def _cached_terms(word: str) -> str:
    return " ".join(terms(word))


def _chunk(name: str, kind: str, line: int, last: int, text: str, body: str, path_terms: str) -> Chunk:
    """Build a chunk with its search terms, in which its name counts three times and each word of its body once."""
    words = [word for word in dict.fromkeys(_WORD.findall(body)) if word not in _SYNTAX][:MOST_WORDS]
    own = " ".join(terms(name.rpartition(".")[2] if kind != "section" else name))
    found = " ".join(filter(None, map(_cached_terms, (name, *text[: 4 * SHOWN_CHARS].split(), *words))))
    return Chunk(
        name, kind, line, last, text[:SHOWN_CHARS], " ".join(words[:30])[:300], f"{own} {own} {found} {path_terms}"
    )


def _symbol_chunks(text: str, lines: list[str], language: str, path_terms: str) -> Iterator[Chunk]:
    """Yield a chunk for each function and class, and then chunks of the lines outside them."""
    left = list(lines)  # what no symbol has claimed; inner ones claim first
    found = []
    for symbol in reversed(symbols_of(text, language)):
        body = "\n".join(filter(None, left[symbol.first - 1 : symbol.last]))
        left[symbol.top - 1 : symbol.last] = [""] * len(left[symbol.top - 1 : symbol.last])
        doc = "\n".join(filter(None, map(str.strip, symbol.doc.split("\n"))))
        shown = "\n".join(filter(None, (symbol.signature, doc, *_COMMENT.findall(body))))
        found.append(_chunk(symbol.name, symbol.kind, symbol.line, symbol.last, shown, body, path_terms))
    yield from reversed(found)
    yield from _line_chunks(left, 0, len(left), path_terms)


def _section_chunks(lines: list[str], path_terms: str) -> Iterator[Chunk]:
    """Yield the chunks of a Markdown file, each named for the heading above it."""
    start, title, fenced = 0, "", False
    for at, line in enumerate([*lines, "# "]):
        fenced = fenced != line.lstrip().startswith(("```", "~~~"))
        if re.match(r"#{1,6} ", line) and (not fenced or at == len(lines)):
            yield from _line_chunks(lines, start, at, path_terms, title)
            start, title = at, line.strip("# ")[:200]


def _line_chunks(lines: list[str], start: int, end: int, path_terms: str, title: str = "") -> Iterator[Chunk]:
    """Yield runs of lines between `start` and `end`, each short enough to show."""
    run: list[int] = []
    size = 0
    for at in [*(at for at in range(start, end) if lines[at].strip()), -1]:
        if run and (at < 0 or at - run[0] >= CHUNK_LINES or size + len(lines[at]) > SHOWN_CHARS):
            text = "\n".join(lines[each] for each in run)
            yield _chunk(title, "section" if title else "text", run[0] + 1, run[-1] + 1, text, "", path_terms)
            run, size = [], 0
        run.append(at)
        size += len(lines[at])
