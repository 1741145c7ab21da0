"""Keeping stored text from acting as an include in a Markdown file that a host loads as rules."""

from __future__ import annotations

import re

# Inside a word, as in an address, an @ includes nothing. After an odd number of backslashes it is escaped already.
_INCLUDE = r"(?:(?<![^\W_])(?<!\\)|(?<!\\)(?=\\))((?:\\\\)*)@(?=\S)"


def without_includes(text: str) -> str:
    """Return the text with each `@path` escaped, since Claude Code would send that file to the model.

    An @ that opens a code span includes nothing, and a backslash would show there. It is left where the text's
    backticks leave no doubt about which of them open a span.
    """
    pieces = text.split("`")
    spans_are_plain = len(pieces) % 2 == 1 and not re.search(r"``|\\`|[<\n]|\]\(", text)
    for at, piece in enumerate(pieces):
        start = 1 if spans_are_plain and at % 2 and piece.startswith("@") else 0
        pieces[at] = piece[:start] + re.sub(_INCLUDE, r"\1\\@", piece[start:])
    return "`".join(pieces)
