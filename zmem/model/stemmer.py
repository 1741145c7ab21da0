"""Porter's suffix stripping for English, with the later rule that keeps the y of "deploy"."""

from __future__ import annotations

from functools import lru_cache


def _table(rules: str) -> dict[str, str]:
    """Return suffix rules, written as `suffix>replacement`, as a dictionary."""
    return {suffix: short for suffix, _, short in (rule.partition(">") for rule in rules.split())}


# Each step shortens the first suffix that fits, if the rest of the word has at least that many syllables.
_STEPS = (
    (
        1,
        _table(
            "ational>ate tional>tion enci>ence anci>ance izer>ize bli>ble alli>al entli>ent eli>e ousli>ous "
            "ization>ize isation>ize ation>ate ator>ate alism>al iveness>ive fulness>ful ousness>ous aliti>al "
            "iviti>ive biliti>ble logi>log"
        ),
    ),
    (1, _table("icate>ic ative alize>al iciti>ic ical>ic ful ness")),
    (2, _table("al ance ence er ic able ible ant ement ment ent sion>s tion>t ism ate iti ous ive ize ise")),
)
_SUFFIXES = [tuple(rules) for _, rules in _STEPS]


def _shape(word: str) -> str:
    """Return a word as `v` for each vowel and `c` for each consonant."""
    shape = ""
    for letter in word:
        shape += "v" if letter in "aeiou" or (letter == "y" and shape.endswith("c")) else "c"
    return shape


def _syllables(word: str) -> int:
    return _shape(word).count("vc")


def _is_short(word: str) -> bool:
    """Return whether a word is one short syllable, such as `hop`."""
    shape = _shape(word)
    return shape == "vc" or (shape.count("vc") == 1 and shape.endswith("cvc") and word[-1] not in "wxy")


def _uninflect(word: str) -> str:
    """Return a word without its plural, `-ed` or `-ing` ending."""
    if word.endswith(("sses", "ies")):
        word = word[:-2]
    elif word.endswith("s") and not word.endswith(("ss", "us")):
        word = word[:-1]
    if word.endswith("eed"):
        return word[:-1] if _syllables(word[:-3]) else word
    base = word.removesuffix("ed") if word.endswith("ed") else word.removesuffix("ing")
    if base == word or "v" not in _shape(base):
        return word
    if len(base) > 3 and base[-1] == base[-2] and base[-1] not in "aeioulsfz":
        return base[:-1]
    return base + "e" if base.endswith(("at", "bl", "iz")) or _is_short(base) else base


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    """Return the stem of a lower-case English word. Any other word stays as it is."""
    if len(word) < 3 or not (word.isascii() and word.isalpha()):
        return word
    word = word if len(word) == 3 else _uninflect(word)
    if word.endswith("y") and word[-2:-1] not in "aeiou":
        word = word[:-1] + "i"
    for (syllables, rules), suffixes in zip(_STEPS, _SUFFIXES):
        if word.endswith(suffixes):
            suffix = next(suffix for suffix in suffixes if word.endswith(suffix))
            if _syllables(word[: -len(suffix)]) >= syllables:
                word = word[: -len(suffix)] + rules[suffix]
    if word.endswith("e") and _syllables(word[:-1]) and not _is_short(word[:-1]):
        word = word[:-1]
    return word[:-1] if word.endswith("ll") and _syllables(word) > 1 else word
