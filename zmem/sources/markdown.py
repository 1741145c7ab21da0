"""Finds the blocks of a Markdown text as CommonMark defines them, in linear time and with the standard library.

Inline markup is not parsed. A table or a link's definition is a paragraph here.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

MAX_DEPTH = 40  # of quotes, lists and items in each other; deeper marks are text, which bounds the work for a line
HTML_BLOCK_NAMES = (
    "address|article|aside|base|basefont|blockquote|body|caption|center|col|colgroup|dd|details|dialog|dir|div|dl|dt"
    "|fieldset|figcaption|figure|footer|form|frame|frameset|h[1-6]|head|header|hr|html|iframe|legend|li|link|main|menu"
    "|menuitem|nav|noframes|ol|optgroup|option|p|param|search|section|summary|table|tbody|td|tfoot|th|thead|title|tr"
    "|track|ul"
)
_ATTRIBUTE = r""" +[A-Za-z_:][\w.:-]*(?: *= *(?:[^ "'=<>`]+|'[^']*'|"[^"]*"))?"""
_LONE_HTML_TAG = rf"(?:<[A-Za-z][A-Za-z0-9-]*(?:{_ATTRIBUTE})* */?>|</[A-Za-z][A-Za-z0-9-]* *>)$"
_BLANK = "^$"
# How each kind of HTML block starts and ends.
_HTML = (
    (r"(?i)<(?:script|pre|style|textarea)(?:[ >]|$)", r"(?i)</(?:script|pre|style|textarea)>"),
    (r"<!--", r"-->"),
    (r"<\?", r"\?>"),
    (r"<![A-Za-z]", r">"),
    (r"<!\[CDATA\[", r"\]\]>"),
    (rf"(?i)</?(?:{HTML_BLOCK_NAMES})(?:[ >]|/>|$)", _BLANK),
    (_LONE_HTML_TAG, _BLANK),
)
TAG = re.compile(r"<(/?)([^\W\d][\w-]{0,60})((?: [^<>]{0,200})?)>")
_QUOTE = re.compile(r" {0,3}> ?")
_ITEM = re.compile(r"(?:[-+*]|([0-9]{1,9})[.)])(?= |$)")
_HEADING = re.compile(r"#{1,6}(?= |$)")
_FENCE = re.compile(r"`{3,}(?=[^`]*$)|~{3,}")


class Block:
    """One block, on the lines from `start` up to `end`. Blank lines after it are not counted in.

    Its kind is document, quote, list, item, paragraph, heading, fence, code, html, rule or tag.
    """

    def __init__(self, kind: str, start: int, marker: str = "", level: int = 0) -> None:
        self.kind = kind
        self.start = start
        self.end = start + 1
        self.marker = marker  # a list's last sign, a fence's opening, or the pattern that ends an HTML block
        self.level = level  # a heading's level, or the indentation of an item's content
        self.children: list[Block] = []

    def walk(self) -> Iterator[Block]:
        """Yield this block and all blocks in it, in the order of the text."""
        yield self
        for child in self.children:
            yield from child.walk()


def parse(lines: Sequence[str], *, tags: bool = False) -> Block:
    """Return the document that these lines make.

    With `tags`, a tag that is alone on its line is a block of its own, and the lines after it are still Markdown. That
    is how people mean `<rules>` in a file for a model. CommonMark would take all up to the next blank line for HTML.
    """
    parser = _Parser(tags)
    for number, line in enumerate(lines):
        parser.read(number, line.expandtabs(4).rstrip(" "))
    return parser.containers[0]


def _indentation(text: str) -> int:
    return len(text) - len(text.lstrip(" "))


def _is_rule(text: str) -> bool:
    return text[0] in "-*_" and text.count(text[0]) >= 3 and not text.strip(text[0] + " ")


class _Parser:
    """The blocks that are still open while a text is read line by line."""

    def __init__(self, tags: bool) -> None:
        self.tags = tags
        self.containers = [Block("document", 0)]
        self.leaf: Block | None = None
        self.matched = 1  # how many of the containers the current line continues

    def read(self, number: int, line: str) -> None:
        """Add a line to the open blocks, or start new ones with it."""
        rest = self._inside_containers(line)
        if not self._continues_literal(number, rest):
            self._start_blocks(number, rest)
        if line:
            for block in self.containers:
                block.end = number + 1

    def _inside_containers(self, line: str) -> str:
        """Return the line without the marks and the indentation of the containers that it continues."""
        self.matched = 1
        for block in self.containers[1:]:
            if block.kind == "quote":
                mark = _QUOTE.match(line)
                if not mark:
                    break
                line = line[mark.end() :]
            elif block.kind == "item":
                continues = _indentation(line) >= block.level if line else bool(block.children)
                if not continues:
                    break
                line = line[block.level :]
            self.matched += 1
        return line

    def _continues_literal(self, number: int, rest: str) -> bool:
        """Add the line to the open code or HTML if it belongs there, and return whether it did."""
        leaf = self.leaf
        if not leaf or leaf.kind == "paragraph" or self.matched < len(self.containers):
            return False
        if leaf.kind == "code":
            if rest and _indentation(rest) < 4:
                return False
        elif leaf.kind == "fence":
            text = rest.lstrip(" ")
            if _indentation(rest) < 4 and text.startswith(leaf.marker) and not text.strip(leaf.marker[0]):
                self.leaf = None
        elif re.search(leaf.marker, rest):
            self.leaf = None
        if rest:
            leaf.end = number + 1
        return True

    def _start_blocks(self, number: int, rest: str) -> None:
        """Open the containers that the line starts, and then start or continue a leaf."""
        while rest:
            paragraph = self.leaf if self.leaf and self.leaf.kind == "paragraph" else None
            interrupts = paragraph is not None and self.matched == len(self.containers)
            indent, text = _indentation(rest), rest.lstrip(" ")
            if indent >= 4:
                if not paragraph:
                    self.leaf = self._add(Block("code", number))
                    return
            elif paragraph and interrupts and text[0] in "=-" and not text.strip(text[0]):
                paragraph.kind, paragraph.level, paragraph.end = "heading", "=-".index(text[0]) + 1, number + 1
                self.leaf = None
                return
            elif self._start_leaf(number, text, after_paragraph=paragraph is not None):
                return
            elif width := self._start_container(number, rest, interrupts=interrupts):
                rest = rest[width:]
                continue
            self.leaf = paragraph or self._add(Block("paragraph", number))
            self.leaf.end = number + 1
            return
        del self.containers[self.matched :]
        self.leaf = None

    def _start_leaf(self, number: int, text: str, *, after_paragraph: bool) -> bool:
        """Start a heading, a fence, a rule, a tag or HTML if the text opens one, and return whether it did."""
        if mark := _HEADING.match(text):
            self._add(Block("heading", number, "#", mark.end()))
        elif mark := _FENCE.match(text):
            self.leaf = self._add(Block("fence", number, mark[0]))
        elif _is_rule(text):
            self._add(Block("rule", number))
        elif text[0] != "<":
            return False
        elif ending := self._html_ending(text, after_paragraph=after_paragraph):
            block = self._add(Block("html", number, ending))
            self.leaf = None if re.search(ending, text) else block
        elif self.tags and TAG.fullmatch(text):
            self._add(Block("tag", number))
        else:
            return False
        return True

    def _html_ending(self, text: str, *, after_paragraph: bool) -> str:
        """Return the pattern that ends the HTML block which the text opens, or an empty text if it opens none."""
        for opening, ending in _HTML:
            ruled_out = (self.tags and ending == _BLANK) or (after_paragraph and opening == _LONE_HTML_TAG)
            if not ruled_out and re.match(opening, text):
                return ending
        return ""

    def _start_container(self, number: int, rest: str, *, interrupts: bool) -> int:
        """Open the quote or the item that the text starts with, and return the width of its mark, or else 0."""
        if self.matched >= MAX_DEPTH:
            return 0
        if quote := _QUOTE.match(rest):
            self._open(Block("quote", number))
            return quote.end()
        mark = _ITEM.match(rest, _indentation(rest))
        if not mark:
            return 0
        content = rest[mark.end() :]
        if interrupts and (not content or int(mark[1] or 1) != 1):
            return 0
        gap = _indentation(content)
        width = mark.end() + (gap if 1 <= gap <= 4 else 1)
        parent = self.containers[self.matched - 1]
        if parent.kind != "list" or parent.marker != mark[0][-1]:
            self._open(Block("list", number, mark[0][-1]))
        self._open(Block("item", number, level=width))
        return width

    def _add(self, block: Block) -> Block:
        """Close the blocks that the line does not continue, and add this one to the innermost that is left."""
        del self.containers[self.matched :]
        if self.containers[-1].kind == "list" and block.kind != "item":
            self.containers.pop()
        self.containers[-1].children.append(block)
        self.matched, self.leaf = len(self.containers), None
        return block

    def _open(self, block: Block) -> None:
        self._add(block)
        self.containers.append(block)
        self.matched += 1
