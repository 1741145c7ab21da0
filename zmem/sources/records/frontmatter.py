"""Reading and writing YAML front matter, as far as it is texts and lists of texts. Hooks cannot import a library."""

from __future__ import annotations

import json
import re
from collections.abc import Container, Mapping, Sequence

from zmem.model.errors import InvalidInput

_KEY = re.compile(r"""["']?(\w[\w .-]{0,80})["']?:(?:\s+|$)""")
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^']|'')*'"""
_WORDS = ("true", "false", "yes", "no", "on", "off", "null", "y", "n")  # which YAML reads as no text


def split(text: str) -> tuple[list[str] | None, str]:
    """Return the lines of the front matter, or None if there is none, and the text after it.

    Blank lines before the front matter are counted in, so that line numbers in messages are right.
    """
    lines = text.split("\n")
    first = next((at for at, line in enumerate(lines) if line.strip()), 0)
    if lines[first].strip() != "---":
        return None, text
    for at in range(first + 1, len(lines)):
        if lines[at].rstrip() in ("---", "..."):
            return [""] * first + lines[first + 1 : at], "\n".join(lines[at + 1 :])
    raise InvalidInput(f"line {first + 1}: the front matter has no closing ---")


def _entries(lines: Sequence[str]) -> list[tuple[str, int, int]]:
    """Return each key, with the index of its first line and of the line after its last."""
    starts: list[tuple[str, int]] = []
    for at, line in enumerate(lines):
        if key := _KEY.match(line):
            starts.append((re.sub("[ -]", "_", key[1].strip().lower()), at))
        elif line.strip() and not line.lstrip().startswith("#") and not (starts and line[0] in " \t-]"):
            raise InvalidInput(f"line {at + 2}: expected `key: value`")
    return [(key, at, end) for (key, at), end in zip(starts, [*(at for _, at in starts[1:]), len(lines)])]


def parse(lines: Sequence[str], wanted: Container[str]) -> dict[str, list[str]]:
    """Return the values of the wanted keys, each as a list of texts. Other keys are skipped, whatever they hold."""
    found: dict[str, list[str]] = {}
    for key, at, end in _entries(lines):
        if key in wanted:
            try:
                if key in found:
                    raise ValueError("is given twice")
                found[key] = list(filter(None, _value(lines[at].partition(":")[2].strip(), lines[at + 1 : end])))
            except ValueError as error:
                raise InvalidInput(f"line {at + 2}: {key} {error}") from None
    return found


def _value(first: str, more: Sequence[str]) -> list[str]:
    """Return the texts of one value, given the rest of its key's line and the lines below it."""
    if re.match(r"[|>][+\d-]*(?:\s|$)", first):  # a block of text
        return [" ".join(" ".join(more).split())]
    lines = [line for line in (first, *map(str.strip, more)) if line and not line.startswith("#")]
    if lines and re.match(r"-(?:\s|$)", lines[0]):
        return [_text(" ".join(item.split("\n"))) for item in re.split(r"(?m)^-(?:\s|$)", "\n".join(lines))]
    whole = "\n".join(lines)
    if not whole.startswith("[") or re.match(r"\[[^\[\]]*\]\(", whole):  # a Markdown link is no list
        return [_text(" ".join(lines))]
    # A list in brackets: quoted texts, comments, commas, the closing bracket and plain texts.
    tokens = re.findall(rf"{_QUOTED}|#.*|[,\]]|[^\s,\]][^,\]\n]*", whole[1:])
    if "]" not in tokens:
        raise ValueError("has no closing ]")
    return [_text(token) for token in tokens[: tokens.index("]")] if token != ","]


def _text(raw: str) -> str:
    """Return a YAML scalar's text, without its quotes or a comment after it."""
    raw = raw.strip()
    if raw.startswith(("'", '"')):
        quoted = re.fullmatch(rf"({_QUOTED})\s*(?:#.*)?", raw)
        if not quoted:
            raise ValueError("has a quote that is not closed, or text after it")
        if raw[0] == "'":
            return quoted[1][1:-1].replace("''", "'")
        try:
            return str(json.loads(quoted[1], strict=False))
        except ValueError:
            raise ValueError("has a backslash in double quotes; use single quotes") from None
    raw = re.split(r"(?:^|\s)#", raw, maxsplit=1)[0].strip()
    return "" if raw in ("~", "null") else raw


def _written(text: str) -> str:
    """Return a text as a YAML scalar, quoted unless that is certainly not needed."""
    plain = re.fullmatch(r"[A-Za-z][\w ./,()'-]*(?<! )|\d{4}-\d\d-\d\d(?:-[\w.-]+)?", text)
    return text if plain and text.lower() not in _WORDS else json.dumps(text, ensure_ascii=not text.isprintable())


def lines_of(fields: Mapping[str, str | bool | Sequence[str]]) -> list[str]:
    """Return the lines of front matter for these fields. Empty and false ones are left out."""
    lines = []
    for key, value in fields.items():
        if not value:
            continue
        if isinstance(value, bool):
            lines.append(f"{key}: true")
        elif isinstance(value, str):
            lines.append(f"{key}: {_written(value)}")
        else:
            lines += [f"{key}:", *(f"  - {_written(each)}" for each in value)]
    return lines


def with_fields(lines: Sequence[str], fields: Mapping[str, str]) -> list[str]:
    """Return the lines with these fields replaced or added. Every other line, comments too, stays as it is."""
    result, left = list(lines), dict(fields)
    for key, at, end in reversed(_entries(lines)):
        if key in left:
            comments = [line for line in lines[at + 1 : end] if line.startswith("#")]
            result[at:end] = lines_of({key: left.pop(key)}) + comments
    return result + lines_of(left)
