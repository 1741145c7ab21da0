"""Arranges a file's blocks into sections, by its headings and by tags such as `<git_rules>`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from zmem.sources import dumps
from zmem.sources.markdown import HTML_BLOCK_NAMES, TAG, Block, parse
from zmem.sources.pieces import source

BOLD_LEVEL = 7  # of a bold line that serves as a heading, in a file that has no others
MAX_SECTIONS = 20  # nested in each other
_CODE_OR_COMMENT = r"(?s)(`[^`\n]*`)|<!--(?:(?!<!--).)*?-->"
_GENERATED = r"(?ms)^<([\w-]{0,30}mem-context)>$.*?(?:^</\1>$|\Z)"  # what a memory tool writes into a rule file
_LAYOUT_TAG = re.compile(rf"(?i){HTML_BLOCK_NAMES}|a|br|img|picture|source|span")
# One to four bold words that are neither a label nor a sentence.
_BOLD_TITLE = re.compile(r"(\*\*|__)[^\s*:]{1,30}(?: [^\s*:]{1,30}){0,3}(?<![.!])\1")
_NO_CONTENT = re.compile(
    r"@\S+(?:\n@\S+)*"  # includes
    r"|(?:[-*+\d.\s]{0,20}\[[^\]]{0,200}\]\(#[^)]{0,300}\))+"  # a table of contents
    r"|This file provides guidance to [^\n]{0,120}\s?[\w ]{0,40}\sin\sthis\srepository\."  # from `/init`
)


class Section:
    """A heading or a tag, with the blocks right under it and the sections in it. The file is one with no title."""

    def __init__(self, title: str = "", line: int = 0, level: int = 0, tag: str = "") -> None:
        self.title = title
        self.line = line
        self.level = level
        self.tag = tag
        self.blocks: list[Block] = []
        self.children: list[Section] = []


def readable_lines(lines: Sequence[str]) -> list[str]:
    """Return the lines without comments and generated blocks. Code stays as written, and lines keep their numbers."""
    text = re.sub(_GENERATED, lambda found: "\n" * found[0].count("\n"), "\n".join(lines))
    lines = text.split("\n")
    result: list[str] = []
    for block in parse(lines, tags=True).walk():
        if block.kind in ("fence", "code"):
            result += _prose(lines[len(result) : block.start])
            result += lines[block.start : block.end]
    return result + _prose(lines[len(result) :])


def _prose(lines: Sequence[str]) -> list[str]:
    """Return lines that lie outside code blocks, without comments, and with Markdown's bullets."""
    if not lines:
        return []
    text = re.sub(_CODE_OR_COMMENT, lambda found: found[1] or "\n" * found[0].count("\n"), "\n".join(lines))
    return [line.rstrip() for line in dumps.with_bullets(text).split("\n")]


def outline(lines: Sequence[str]) -> Section:
    """Return the section that is the whole file."""
    path = [Section()]
    blocks = list(_blocks_with_content(lines))
    for block, following in zip(blocks, [*blocks[1:], None]):
        text = source(block, lines).strip()
        tag = TAG.fullmatch(text) if block.kind == "tag" else None
        slash, name, attributes = tag.groups() if tag else ("", "", "")
        next_level = following.level if following and following.kind == "heading" else 0
        if block.kind == "heading":
            _open(path, Section(_title(block, text), block.start, block.level), closes=block.level)
        elif following and _is_bold_heading(text, path, lines):
            _open(path, Section(text[2:-2], block.start, BOLD_LEVEL), closes=BOLD_LEVEL)
        elif slash and any(section.tag == name for section in path):
            while path.pop().tag != name:
                pass
        elif name and not slash and len(path) < MAX_SECTIONS and (next_level or not _is_in_prose(path[-1])):
            _open(path, Section(name + attributes, block.start, tag=name), closes=next_level)
        else:
            path[-1].blocks.append(block)
    return path[0]


def _blocks_with_content(lines: Sequence[str]) -> Iterator[Block]:
    """Yield the top-level blocks, without rules, HTML for layout, includes and tables of contents."""
    for block in parse(lines, tags=True).children:
        text = source(block, lines).strip()
        tag = TAG.fullmatch(text)
        is_layout = block.kind == "rule" or (tag and _LAYOUT_TAG.fullmatch(tag[2]))
        if not is_layout and not _NO_CONTENT.fullmatch(text):
            yield block


def _open(path: list[Section], section: Section, closes: int) -> None:
    """Start a section, after ending the headings of level `closes` and deeper. Only its end tag ends a tag."""
    while closes and path[-1].level >= closes:
        path.pop()
    path[-1].children.append(section)
    path.append(section)


def _title(heading: Block, text: str) -> str:
    if heading.marker:
        return re.sub(r" #+$", "", text.lstrip("#")).strip()
    return " ".join(text.rpartition("\n")[0].split())


def _is_in_prose(section: Section) -> bool:
    """Return whether a tag here goes on from the text before it, as an `<example>` does."""
    return bool(section.blocks) and section.blocks[-1].kind != "list"


def _is_bold_heading(text: str, path: Sequence[Section], lines: Sequence[str]) -> bool:
    """Return whether a bold line starts a section. Under a heading or another bold line, it is only a label."""
    if not _BOLD_TITLE.fullmatch(text):
        return False
    if len(path) == 1:
        return True
    current = path[-1]
    if current.level != BOLD_LEVEL or not current.blocks:
        return False
    return not _BOLD_TITLE.fullmatch(source(current.blocks[0], lines))
