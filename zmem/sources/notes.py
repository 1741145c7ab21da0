"""Decides what the notes of a Markdown or text file are. Each keeps what it needs to mean the same when it is alone."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import groupby
from typing import NamedTuple

from zmem.model.errors import InvalidInput
from zmem.model.redaction import redact, strip_private
from zmem.sources import dumps
from zmem.sources.markdown import Block
from zmem.sources.note_text import STATUS, Note, Place, notes_of, room_at
from zmem.sources.outline import Section, outline, readable_lines
from zmem.sources.pieces import STOPS, is_lead, item_content, size, source
from zmem.sources.records import frontmatter

NARROW_DEPTH = 3  # under so many headings, a list is about one thing and stays whole
KINDS = {"user": "preference", "feedback": "preference", "project": "fact", "reference": "fact"}
_DATE = re.compile(r"(?<![\w./-])(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?![\d/])")
# A line such as `- **Date:** 2024-05-01`, once `format` has put in the label.
_FIELD = r"(?im)^[-*> ]{{0,6}}(?:{})\**:\**[ \t]*(\S.*)$"
# A box to tick, a symbol or a label before an item ties it to its neighbours, as a bad example is tied to a good one.
_MARKED = re.compile(
    r"\[[ xX]\]|[*_]{0,2}[\u2600-\u27bf\U0001f300-\U0001faff]"
    r"|[*_]{0,2}[\w'\u2019]{1,20}(?: \w{1,20})?[*_]{0,2}(?::[*_]{0,2}(?:\s|$)|\uff1a)"
)
# The title of a section that is a part of one account, and says little without the others.
_PART = re.compile(
    r"(?i)[\u2705\u274c\u2713\u2714\u2717\u2718]"
    r"|\W{0,4}(?:step \d|(?:symptom|problem|error|(?:root )?cause|fix|solution"
    r"|workaround|status|context|decision|considered option|consequence|rationale|why|good|bad|before|after)s?"
    r"(?:\W{0,3}$|:| and | outcome| example))"
)
# The first word of an item that goes on from the one before it.
_POINTS_BACK = re.compile(r"(?i)[*_]{0,2}(?:this|these|that|it|they|then|but|otherwise|instead|except|unless)\b")
# A line of MEMORY.md that only links to another file of notes.
_INDEX_LINE = re.compile(r"\[[^\]]{0,200}\]\([^)]{0,300}\.md\)(?:\s*[-:\u2013\u2014].*)?")
_CODEX_BOOKKEEPING = ("rollout_summary_files", "keywords")


class _File(NamedTuple):
    name: str
    lines: list[str]
    is_dump: bool  # a line or a numbered item under no heading is an entry of its own


def notes_in(text: str, name: str) -> list[Note]:
    """Return the notes in the text of a file with this name, in order, without secrets and private spans."""
    text = re.sub(r"\r\n?", "\n", text.lstrip("\ufeff"))
    text = re.sub(r"\x1b\[[0-9;]*m", "", text).replace("\xa0", " ")  # as pasted from a terminal, or a web page
    # The text is masked whole, since a private span or a private key may cover several notes.
    text = redact(strip_private(text, keep_lines=True), keep_lines=True)
    place, lines = _read_front_matter([line.rstrip() for line in text.split("\n")])
    if place.shared.type:  # one of Claude Code's memories
        body = "\n".join(readable_lines(lines)).strip()
        notes = list(notes_of(body or "".join(place.shared.cues), 0, place))
    elif "\u00a7" in map(str.strip, lines):
        notes = list(_hermes_entries(lines, place))
    else:
        is_dump = name.lower().endswith(".txt") or _is_list_of_sentences(lines)
        is_dump = is_dump or dumps.is_chat_opening(next(filter(None, lines), ""))
        file = _File(name, readable_lines(dumps.without_chat(lines)), is_dump)
        notes = list(_section_notes(outline(file.lines), file, place))
    return sorted(notes, key=lambda note: note.line)


def _read_front_matter(lines: list[str]) -> tuple[Place, list[str]]:
    """Return what the front matter says of all notes, and the file's lines with those of the front matter blank."""
    marks = [at for at, line in enumerate(lines) if line == "---"][:2]
    header = lines[marks[0] + 1 : marks[1]] if len(marks) == 2 and not any(lines[: marks[0]]) else []
    first_entry = next((line for line in header if line and not line.startswith("#")), "")
    if not re.match(r"[\w-]+:", first_entry):  # then the dashes are rules
        return Place(Note("", 0)), lines
    kind = re.search(r"""(?m)^\s*type: *["']?(\w+)""", "\n".join(header))
    cues = tuple(_values(header, "description"))
    shared = Note("", 0, date=_date_in(" ".join(_values(header, "date"))), globs=_globs(header), cues=cues)
    if kind and cues:
        shared = shared._replace(type=KINDS.get(kind[1].lower(), ""))
    leads = tuple(f"{STATUS} this document: {status}" for status in _values(header, "status"))
    return Place(shared, leads=leads), [""] * (marks[1] + 1) + lines[marks[1] + 1 :]


def _values(header: Sequence[str], key: str) -> list[str]:
    """Return a key's values. The hosts accept a value that is not valid YAML, so such a one is taken as written."""
    try:
        return frontmatter.parse(header, {key}).get(key, [])
    except InvalidInput:
        return [line.partition(":")[2].strip() for line in header if line.lower().startswith(f"{key}:")]


def _globs(header: Sequence[str]) -> tuple[str, ...]:
    """Return the globs of the files that the notes hold for, or none if they hold everywhere."""
    if [value.lower() for value in _values(header, "alwaysapply")] == ["true"]:
        return ()
    # The parser cuts an unquoted `*.{ts,tsx}` in a list at its comma, so the values are joined and parted again.
    written = ",".join(value for key in ("globs", "paths", "applyto") for value in _values(header, key))
    globs = [glob.strip(" \"'") for glob in re.findall(r"(?:\{[^{}]*\}|[^,])+", written)]
    return () if {"**", "**/*"}.intersection(globs) else tuple(dict.fromkeys(filter(None, globs)))


def _hermes_entries(lines: Sequence[str], place: Place) -> Iterator[Note]:
    """Yield the entries between the lines that hold only a section sign."""
    for is_sign, group in groupby(enumerate(lines), key=lambda pair: pair[1].strip() == "\u00a7"):
        numbers, entry = zip(*group)
        if not is_sign:
            yield from notes_of("\n".join(entry).strip(), numbers[0], place)


def _is_list_of_sentences(lines: Sequence[str]) -> bool:
    """Return whether the file is nothing but whole sentences, one a line, as a list saved without its bullets is."""
    return all(line[0].isalpha() and line.endswith(STOPS) for line in lines if line)


def _section_notes(section: Section, file: _File, outer: Place) -> Iterator[Note]:
    """Yield the notes of a section and of the sections in it."""
    if outer.shared.directory and section.title in _CODEX_BOOKKEEPING:
        return
    place, blocks = _enter(section, file, outer)
    if section.children and _is_one_account(section):
        whole = _whole_text(section, file.lines)
        if size(whole) <= room_at(place):
            yield from notes_of(whole, section.line, place)
            return
    if _is_statement(section, file.lines) and not outer.shared.directory:
        yield from notes_of(section.title, section.line, outer)
    leads = _leads_of_subsections(section, blocks, file.lines)
    has_only_a_lead = len(blocks) == 1 and source(blocks[0], file.lines) in leads and is_lead(leads[-1])
    if not has_only_a_lead:
        if _DATE.search(section.title):
            yield from _whole(blocks, file, place)
        else:
            yield from _body_notes(blocks, file, place)
    for child in section.children:
        yield from _section_notes(child, file, place._replace(leads=(*place.leads, *leads)))


def _enter(section: Section, file: _File, outer: Place) -> tuple[Place, list[Block]]:
    """Return the place inside a section, and its blocks without the one in which Codex says where they apply."""
    shared, blocks = outer.shared, section.blocks
    opening = source(blocks[0], file.lines) if blocks and blocks[0].kind in ("paragraph", "list") else ""
    dated = re.search(_FIELD.format("date"), opening) if section.title else None
    shared = shared._replace(date=_date_in(section.title) or _date_in(dated[1] if dated else "") or shared.date)
    for block in blocks[:2]:
        if found := re.search(r"(?m)^applies_to: *(?:cwd=([^;\n]*))?", source(block, file.lines)):
            folder = re.split(r",| and | or ", found[1] or "")[0].strip(" `\"'")
            shared = shared._replace(directory=folder if re.match(r"[/~\\]|[A-Za-z]:", folder) else "")
            blocks = [each for each in blocks if each.start > block.start or each.kind != "paragraph"]
    title = section.title.removeprefix("Task Group: ")
    if not title or re.fullmatch(r"(?i)[\w.-]+\.mdc?", title):  # a file's name says nothing about its rules
        return outer._replace(shared=shared), blocks
    tag = "-".join(re.findall(r"\w+", title.lower()))[:60]
    return Place(shared._replace(tags=(tag,) if tag else ()), (*outer.titles, title), outer.leads), blocks


def _is_statement(section: Section, lines: Sequence[str]) -> bool:
    """Return whether a heading is a note itself: it has several words, and nothing was written under it."""
    if section.blocks or section.children or section.tag or len(section.title.split()) <= 2:
        return False
    below = next((lines[at] for at in range(section.line + 1, len(lines)) if lines[at]), "#")
    return below.startswith(("#", "---", "===", "</"))


def _is_one_account(section: Section) -> bool:
    """Return whether a section's subsections belong together, as in a dated entry, or a fault with its fix."""
    if _DATE.search(section.title):
        return True
    parts = sum(bool(_PART.match(child.title)) for child in section.children)
    return parts >= 2 and 2 * parts >= len(section.children)


def _whole_text(section: Section, lines: Sequence[str]) -> str:
    """Return all that is under a section's title, with its subsections."""
    parts = [(block.start, source(block, lines)) for block in section.blocks]
    for child in section.children:
        parts.append((child.line, f"{'#' * min(child.level or 6, 6)} {child.title}\n{_whole_text(child, lines)}"))
    return "\n\n".join(text for _, text in sorted(parts)).strip("\n")


def _leads_of_subsections(section: Section, blocks: Sequence[Block], lines: Sequence[str]) -> list[str]:
    """Return what a section says about all its subsections: its status, and the paragraph that announces them."""
    if not section.children:
        return []
    leads = []
    if section.title and blocks and (status := re.search(_FIELD.format("status"), source(blocks[0], lines))):
        leads.append(f'{STATUS} "{section.title}": {status[1]}')
    by_title = {child.title.lower(): child.blocks for child in section.children}
    if by_title.get("status") and any(title.startswith("decision") for title in by_title):
        leads.append(f"{STATUS} this decision: {source(by_title['status'][0], lines)}")
    before = [block for block in blocks if block.start < section.children[0].line]
    if before and before[-1].kind == "paragraph":
        text = source(before[-1], lines)
        is_only_remark = section.level > 1 and len(before) == 1 and not leads and size(text) <= 200
        if is_only_remark or is_lead(text):
            leads.append(text)
    return leads


def _body_notes(blocks: Sequence[Block], file: _File, place: Place) -> Iterator[Note]:
    """Yield the notes of a section's own blocks. From the first that may depend on another, they stay together."""
    for at, block in enumerate(blocks):
        following = blocks[at + 1] if at + 1 < len(blocks) else None
        if block.kind == "list" and _is_list_of_notes(block, following, file, place):
            yield from _item_notes(block, file, place)
        elif block.kind == "paragraph" and not place.titles and _stands_alone(block, following, file):
            yield from _paragraph_notes(block, file, place)
        else:
            yield from _whole(blocks[at:], file, place)
            return


def _whole(blocks: Sequence[Block], file: _File, place: Place) -> Iterator[Note]:
    """Yield these blocks as one note, or as few as their length allows."""
    parts = []
    for previous, block in zip([None, *blocks], blocks):
        if previous:
            parts.append("\n" if previous.end == block.start else "\n\n")
        parts.append(source(block, file.lines))
    if blocks:
        yield from notes_of("".join(parts), blocks[0].start, place)


def _is_list_of_notes(block: Block, following: Block | None, file: _File, place: Place) -> bool:
    """Return whether each item of a list with no lead can be a note.

    Steps stay together, and so does a list that the text after it may be about.
    """
    items = [item_content(source(item, file.lines)) for item in block.children]
    if dumps.DATED.match(items[0]) or any(map(dumps.CONFIDENCE.search, items)):
        return True
    if block.marker in ".)":  # a numbered list
        return file.is_dump and not place.titles
    if len(place.titles) >= NARROW_DEPTH:
        return False
    if any(is_lead(item) and item.rstrip("*_").endswith((":", "\uff1a")) for item in items):
        return False  # an item that leads those after it
    if not following or following.kind == "list":
        return True
    return following.kind == "paragraph" and source(following, file.lines).rstrip("*_").endswith((":", "\uff1a"))


def _stands_alone(paragraph: Block, following: Block | None, file: _File) -> bool:
    """Return whether a paragraph under no heading needs nothing that comes after it."""
    lines = file.lines[paragraph.start : paragraph.end]
    if not following:
        return True
    is_labelled = _MARKED.match(lines[0]) or lines[0].startswith("**")
    return following.kind == "paragraph" and not is_labelled and not any(map(is_lead, lines))


def _paragraph_notes(paragraph: Block, file: _File, place: Place) -> Iterator[Note]:
    """Yield a paragraph as a note, or in a dump, each of its lines up to one that leads the rest."""
    start = paragraph.start
    for at in range(paragraph.start, paragraph.end - 1):
        line, following = file.lines[at], file.lines[at + 1]
        if not file.is_dump or is_lead(line) or _MARKED.match(line):
            break
        if not following[0].islower() and not following[0].isspace():
            yield from notes_of("\n".join(file.lines[start : at + 1]), start, place)
            start = at + 1
    yield from notes_of("\n".join(file.lines[start : paragraph.end]), start, place)


def _item_notes(block: Block, file: _File, place: Place) -> Iterator[Note]:
    """Yield a note for each item of a list, and one for each run of items that belong together."""
    for items in _runs_of_items(block, file.lines):
        if len(items) > 1:
            yield from _whole(items, file, place)
            continue
        text = dumps.CONFIDENCE.sub("", item_content(source(items[0], file.lines)))
        day = _date_in(text[:12])
        if dated := dumps.DATED.match(text):
            day = _date_in(f"{dated[1]}-01"[:10])  # a month stands for its first day
            text = text[dated.end() :]
        if not (file.name.endswith("MEMORY.md") and _INDEX_LINE.fullmatch(text)):
            shared = place.shared._replace(date=day or place.shared.date)
            yield from notes_of(text, items[0].start, place._replace(shared=shared))


def _runs_of_items(block: Block, lines: Sequence[str]) -> list[list[Block]]:
    """Return a list's items in runs. An item joins the one before if both are marked, or if it refers back."""
    runs: list[list[Block]] = []
    after_marked = False
    for item in block.children:
        text = item_content(source(item, lines))
        is_marked = bool(_MARKED.match(text))
        if runs and ((is_marked and after_marked) or _POINTS_BACK.match(text)):
            runs[-1].append(item)
        else:
            runs.append([item])
        after_marked = is_marked
    return runs


def _date_in(text: str) -> str:
    """Return the first date in a text that is written year first, as ISO, or an empty text if there is no valid one."""
    found = _DATE.search(text)
    try:
        return date(*map(int, found.groups())).isoformat() if found else ""
    except ValueError:
        return ""
