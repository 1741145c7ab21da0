"""Parsing one Markdown file into a record: zmem's own format, or an ADR in one of the usual layouts."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from zmem.model import clock
from zmem.model.errors import InvalidInput
from zmem.model.fields import DELIVERY
from zmem.model.memory import MAX_FIELD, Memory
from zmem.model.redaction import redact, secret_kinds, strip_private
from zmem.model.text import encodable, one_line
from zmem.sources import markdown
from zmem.sources.records import frontmatter
from zmem.sources.records.status import (
    PARTLY,
    SUPERSEDED,
    labels_in,
    section_name,
    statement,
    status_of,
    under_other_labels,
)
from zmem.store.validation import NOTHING_TO_GUARD, validate, with_fields
from zmem.system.files import read_text

MAX_FILE = 256 << 10
LONG, EXCERPT = 700, 500  # characters: a longer document is injected as its title and so much of its decision
KEYS = (
    "id",
    "title",
    "date",
    "status",
    "type",
    "signal",
    "cues",
    *DELIVERY,
    "tags",
    "entities",
    "pinned",
    "provenance",
    "supersedes",
    "reason",
    "superseded_by",
    "superseded_on",
    "superseded_reason",
)
CODE = r"(```.*?```|`[^`\n]*`)"
# A Markdown link, with its label and its target.
_LINK = r"\[([^\[\]\n]{0,300})\]\(([^()\n]{0,300})\)"
_DECISION = ("decision outcome", "decision", "decisions", "the decision", "outcome", "lesson")


class Record(NamedTuple):
    path: str
    id: str
    status: str
    memory: Memory  # validated, but with no id or namespace yet
    supersedes: tuple[str, ...]
    reason: str  # why it supersedes them
    superseded_by: tuple[str, ...]
    ended: str
    has_front: bool
    faults: tuple[str, ...]  # what `check` reports, though the record can be used


def read(root: Path, path: str, kind: str) -> Record:
    """Return the record in a file of the checkout. `kind` is the type of memory that its folder holds."""
    return parse(read_text(root / path, MAX_FILE), path, kind)


def parse(text: str, path: str, kind: str) -> Record:
    """Return the record in a file's text, or raise `InvalidInput` with the reason why there is none."""
    text = text.lstrip("\ufeff")
    if "\0" in text or not path.isprintable():
        raise InvalidInput("it is not text, or its name is not")
    outside_code = re.sub(r"(?s)```.*?```", lambda code: "\n" * code[0].count("\n"), text)
    if conflict := re.search(r"(?m)^<{7} ", outside_code):
        raise InvalidInput(f"it holds an unresolved merge conflict ({text.count(conflict[0])} in all)")
    lines, body = frontmatter.split(text)
    lists = frontmatter.parse(lines or (), KEYS)
    front = {key: " ".join(values) for key, values in lists.items() if values}
    # Comments go, unless they stand in code.
    body = strip_private(re.sub(rf"(?s){CODE}|(?<!\\)<!--.*?(?:-->|\Z)", lambda m: m[1] or "", body))
    title, sections, levels = _sections(body)
    # In zmem's own format, the text is all that follows the heading.
    is_own_format = "signal" in front and title.lower() in ("decision", "lesson")
    labels = {} if is_own_format else _labels(sections)
    prose = [(heading, _without_code(text)) for heading, text in sections]
    stated = front.get("status") or (None if is_own_format else statement(title, prose))
    if stated is None:
        stated = _status_as_written(lines or [])
    status, status_text, faults = status_of(stated), stated or "", []
    by = lists.get("superseded_by") or _links("(?:super[sc]eded|replaced) by", PARTLY.sub("", status_text))
    if is_own_format:
        parts = re.split(CODE, body.strip().partition("\n")[2].strip(), flags=re.S)
        content = "".join(part if at % 2 else part.replace("\\<", "<") for at, part in enumerate(parts))
    else:
        # The title loses its number, as in "ADR-7: Use Redis".
        title = re.sub(r"(?i)^(?:adr[ -]?\d+[.:]?|\d+[.:]) (?:- )?", "", front.get("title", title))[:200]
        if partly := PARTLY.search(status_text):
            caveat = _plain(status_text[partly.start() :].partition("\n")[0])[:200]
            content = _summary(f"{title} ({caveat})", sections, levels, path)
        else:
            content = _summary(title, sections, levels, path)
    date = _date(front.get("date") or labels.get("date", ""))
    if "date" in front and not date:
        faults.append("its date is not like 2026-03-31")
    faults += [f"it has no {key}" for key in ("id", "date", "status") if is_own_format and key not in front]
    faults += [f"it holds a secret ({kind})" for kind in secret_kinds(text)]
    fields = {
        "type": front.get("type", kind).lower() if is_own_format else kind,
        "signal": front.get("signal", "reviewer").lower(),
        "cues": lists.get("cues") or ([] if is_own_format else [title]),
        **{key: front.get(key, "").lower() in ("true", "yes") for key in ("pinned", "guard")},
        **{key: front.get(key) for key in ("headline", "valid_until")},
        **{key: lists.get(key) for key in ("commands", "files", "tags", "entities")},
    }
    draft = Memory(
        id="",
        namespace="record",
        type=kind,
        content=content,
        source_ref=f"record:{path}",
        origin="record",
        valid_from=date,
        supersede_reason=front.get("superseded_reason", "")[:MAX_FIELD],
        provenance=json.dumps({"source": front["provenance"]}) if "provenance" in front else "",
    )
    memory = validate(with_fields(draft, fields), redacting=True)[0]
    if memory.guard and not (memory.commands or memory.files):
        faults.append(NOTHING_TO_GUARD)
    if memory.held:
        faults.append(f"it is held for review: {memory.held}")
    supersedes = lists.get("supersedes") or _links("super[sc]edes", f"{status_text}\n{labels.get('links', '')}")
    return Record(
        path=path,
        id=front.get("id", Path(path).stem),
        status=SUPERSEDED if by else status,
        memory=memory,
        supersedes=tuple(supersedes),
        reason=redact(encodable(front.get("reason", "")[:MAX_FIELD])),
        superseded_by=tuple(by),
        ended=_date(front.get("superseded_on", "")),
        has_front=lines is not None,
        faults=tuple(faults),
    )


def _status_as_written(front_matter: list[str]) -> str | None:
    """Return a status that the front matter gives with an empty value or under another key, or else None."""
    for line in front_matter:
        if re.match(r"(?i)status *:", line):
            return line.partition(":")[2]
    unknown = [line for line in front_matter if line.partition(":")[0].lower() not in KEYS and line[:1].isalpha()]
    return "\n".join(under_other_labels("\n".join(unknown))) or None


def _sections(body: str) -> tuple[str, list[tuple[str, str]], list[int]]:
    """Return the title, each heading with its text, and the headings' levels. The opening has the heading ""."""
    lines, title, levels = body.split("\n"), "", [0]
    parts: list[tuple[str, list[str]]] = [("", [])]
    taken = 0
    for block in markdown.parse(lines, tags=True).children:
        if block.kind != "heading":
            continue
        parts[-1][1].extend(lines[taken : block.start])
        taken = block.end
        is_underlined = block.end - block.start > 1
        heading = one_line(" ".join(lines[block.start : block.end - 1]) if is_underlined else lines[block.start])
        if block.level == 1 and not title and len(parts) == 1:
            title = heading.strip("# ")
        else:
            parts.append((heading.strip("#*: "), []))
            levels.append(block.level)
    parts[-1][1].extend(lines[taken:])
    return title, [(heading, "\n".join(text).strip()) for heading, text in parts], levels


def _without_code(text: str) -> str:
    """Return a text without its fenced code, where a status is only an example."""
    lines = text.split("\n")
    for block in markdown.parse(lines, tags=True).walk():
        if block.kind == "fence":
            lines[block.start : block.end] = [""] * (block.end - block.start)
    return "\n".join(lines)


def _labels(sections: list[tuple[str, str]]) -> dict[str, str]:
    """Return an ADR's status, date and other parts by lower-case name, whether given as lines or as sections."""
    found = dict(labels_in("\n".join([sections[0][1], *(heading for heading, _ in sections)])))
    return found | {section_name(heading): text for heading, text in reversed(sections) if text}


def _decision(sections: list[tuple[str, str]], levels: list[int]) -> str:
    """Return the section that states an ADR's decision, with its subsections, on one line."""
    names = [section_name(heading) for heading, _ in sections]
    start = next((names.index(wanted) for wanted in _DECISION if wanted in names), None)
    if start is None:
        return ""
    parts = [sections[start][1]]
    for (heading, text), level in zip(sections[start + 1 :], levels[start + 1 :]):
        if level <= levels[start]:
            break
        parts.append(f"{heading}: {text}")
    return _plain(" ".join(parts))


def _links(verb: str, text: str) -> list[str]:
    """Return the targets that follow a verb such as "supersedes": Markdown links or ADR numbers."""
    found = re.findall(rf"(?i){verb}[:*\s]{{1,9}}(?:{_LINK}|((?:adr[ -]?)?\d[\w.-]*))", text)
    return [target or bare.rstrip(".") for _, target, bare in found]


def _date(text: str) -> str:
    """Return the date at the start of a text as a timestamp, or an empty text."""
    with suppress(InvalidInput):
        return clock.parse(text.strip()[:10].replace("/", "-"))
    return ""


def _summary(title: str, sections: list[tuple[str, str]], levels: list[int], path: str) -> str:
    """Return the text by which an ADR is injected: its title, its text or the start of its decision, and its path."""
    opening = "\n".join(line for line in sections[0][1].split("\n") if not labels_in(line))
    kept = [(name, text) for name, text in [("", opening), *sections[1:]] if text.strip()]
    kept = [(name, text) for name, text in kept if section_name(name) not in ("status", "date", "links")]
    if not kept:
        raise InvalidInput("it has no text")
    text = _plain(" ".join(f"{name}: {text}" if name else text for name, text in kept))
    if len(text) > LONG:
        text = redact(_decision(sections, levels) or text)  # first, or the cut could leave half a secret
        if len(text) > EXCERPT:
            text = f"{text[: text.rfind('. ', 0, EXCERPT) + 1 or EXCERPT]} […]"
    return f"{title.rstrip('.')}. {text} ({path})" if title else f"{text} ({path})"


def _plain(text: str) -> str:
    """Return the text on one line, with each Markdown link reduced to its label, and without images."""
    return one_line(re.sub(_LINK, r"\1", re.sub(rf"!{_LINK}|<img\b[^<>]*>", "", text)))
