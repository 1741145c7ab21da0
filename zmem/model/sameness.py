"""Deciding whether two texts are the same, which is the only case in which they merge without review.

A wrong merge loses a rule, and a missed one costs a line. So this lists the few differences that cannot carry
meaning, and treats every other word, symbol and capital letter as significant, in any language.
"""

import re
import unicodedata

# Code or quoted text, a word with all that is attached to it, or the line break and indentation that start a line.
_TOKEN = r"""(?s)```.*?```|(?:`[^`]*`|"[^"\n]*"|(?<!\w)'[^'\n]*'(?!\w)|\S)+|\n[ \t]*(?=\S)"""


def canonical_form(text: str) -> tuple[str, ...]:
    """Return the tokens of a text, without the differences that cannot carry meaning.

    Those are the spacing between words, the shape of an apostrophe, the capital that opens the text, a closing full
    stop, and the article "the". Code and quoted text stay exactly as they are.
    """
    text = unicodedata.normalize("NFC", text).replace("\r\n", "\n").strip()
    text = re.sub(r"(?<=\w)\u2019(?=\w)", "'", text)
    text = re.sub(r"(?<=[\w`)])[.\u3002]\Z", "", text)  # the dot of `git add .` follows a space, and stays
    tokens = re.findall(_TOKEN, text)
    if len(tokens) > 1 and tokens[0].replace("'", "").isalpha() and tokens[0][1:].islower():
        tokens[0] = tokens[0].lower()
    return tuple(token for token in tokens[:-1] if token != "the") + tuple(tokens[-1:])


def same_meaning(first: str, second: str) -> bool:
    """Return whether every word and symbol that can carry meaning is the same in both texts."""
    return first == second or canonical_form(first) == canonical_form(second)
