"""Finding what a decision record says about its status, and reading that as one of five states."""

from __future__ import annotations

import re

from zmem.model.errors import InvalidInput
from zmem.model.text import one_line

ACCEPTED, PROPOSED, REJECTED, SUPERSEDED, DEPRECATED = "accepted", "proposed", "rejected", "superseded", "deprecated"
STATUSES = {
    ACCEPTED: "accepted|approved|active|adopted|decided|implemented|done|final|amended|amends|supersedes"
    "|in (?:force|effect|use)",
    PROPOSED: "proposed|draft|pending|open|wip|discussion|review|in|under|deferred|on[ -]hold|postponed",
    REJECTED: "rejected|declined|withdrawn|abandoned|cancell?ed",
    SUPERSEDED: "super[sc]eded|replaced",
    DEPRECATED: "deprecated|obsolete|retired|reverted|revoked",
}
PARTLY = re.compile(r"(?i)\b(?:part(?:ial)?ly (?:super[sc]eded|replaced)|(?:super[sc]eded|replaced) in part)\b")
# Other languages' labels are known so that their values are reported, and do not pass for a missing status.
_TRANSLATED = "statut|estado|stato|статус|状态|狀態|状態|ステータス|상태"
_STATUS = rf"(?:(?:current|decision|adr) )?(?:status|{_TRANSLATED})(?: history| log)?"
_NAME = rf"{_STATUS}|date|deciders"
_ENDED = "|".join(STATUSES[name] for name in (REJECTED, SUPERSEDED, DEPRECATED))
# An ending inside a line, as in "Accepted, then deprecated in May". "Rejected options" is none.
_ENDING = re.compile(rf"(?i)\b({_ENDED})\b(?= *(?:$|[^\w\s]|\d|(?:by|on|in|since|as|after|because)\b))")
# A notice that opens a line, as in "> Note: this ADR has been superseded by ADR-7".
_BANNER = re.compile(
    rf"(?i)^\W*(?:(?:note|warning|update)\W+)?(?:this (?:adr|decision|record) (?:is|was|has been) (?:now )?)?"
    rf"(?:{_ENDED}|proposed|draft)\b(?= *(?:$|[^\w\s]|\d|(?:by|on|in|since)\b))"
)
_OTHER_LABEL = re.compile(rf"(?im)^[-> ]{{0,6}}\w{{2,20}} ?: ?[\"']?({_ENDED}|proposed|draft)[\"'.]? ?$")
_DAY = r"\d{4}-\d\d-\d\d"


def _unmarked(text: str) -> str:
    """Return a text without emphasis, HTML tags, and words that are struck out."""
    return re.sub(r"~~[^~]*~~|</?\w[^<>]*>|[*`]|(?<!\w)_+|(?<!_)_+(?!\w)", "", text)


def _key(name: str) -> str:
    """Return a label in lower case, or "status" for any name of the status."""
    return "status" if re.fullmatch(_STATUS, name, re.I) else name.lower()


def section_name(heading: str) -> str:
    """Return a heading in lower case, without its number or emoji. Every name for the status becomes "status"."""
    return _key(re.sub(r"^[\W\d]+|\W+$", "", _unmarked(heading[:200])))


def labels_in(text: str) -> list[tuple[str, str]]:
    """Return the names and values of labels such as `Date: 2024-01-02 | Status: Rejected`, in lines or tables."""
    lines = [_unmarked(line[:1000]).strip() for line in text.split("\n")]
    found, columns = [], list[str]()
    for line, below in zip(lines, [*lines[1:], ""]):
        cells = [cell.strip() for cell in line.strip("|").split("|")]
        names = [section_name(cell) for cell in cells]
        is_header = "|" in below and re.fullmatch(r"[-:| ]+", below)
        if "|" not in line:
            columns = []
        # `| Status | Rejected |` above the dashes is a label with its value, and no header of a column.
        if is_header and "status" in names and not (len(cells) == 2 and _state(cells[1])):
            columns = names
        elif columns:
            found += [pair for pair in zip(columns, cells) if pair[0] in ("status", "date") and pair[1].strip("-: ")]
        elif len(cells) == 2 and re.fullmatch(_NAME, names[0]):
            found.append((names[0], cells[1]))
        else:
            # A label opens the line, or follows a separator or a date. Its value runs to the next separator.
            pairs = re.findall(rf"(?i)(?:^\W*|[|·•,;(] *|\d +)({_NAME}) *(?:[:：=]| [-–—] )(?=([^|·•]*))", line)
            found += [(_key(name), value.strip() or below) for name, value in pairs]
    return found


def statement(title: str, sections: list[tuple[str, str]]) -> str | None:
    """Return all that an ADR says about its status, or None if it says nothing. The sections hold no code."""
    opening = sections[0][1]
    said = [value for name, value in labels_in(opening) if name == "status"]
    for heading, text in sections[1:]:
        said += [value for name, value in labels_in(heading) if name == "status"]
        if section_name(heading) == "status":
            labelled = [value for name, value in labels_in(text) if name == "status"]
            said += labelled if labelled and text.startswith("|") else [text]
    if not said:
        said = [value for _, text in sections[1:] for name, value in labels_in(text) if name == "status"][:1]
    notices = [*re.findall(r"[\[(]([^\[\]()]+)[\])]", title), *_unmarked(opening).split("\n")]
    said += [line[line.rfind(" ", 0, found.end()) + 1 :] for line in notices if (found := _BANNER.match(line))]
    if not said:  # a label in a layout that is not known here
        said = re.findall(r"(?im)^[^\w\n]*status\b.*", _unmarked(opening)) or under_other_labels(opening)
    return "\n".join(said) if said else None


def under_other_labels(text: str) -> list[str]:
    """Return the states that lines such as `State: Rejected` give: one word of a label, and nothing but the state."""
    return _OTHER_LABEL.findall(_unmarked(text))


def _state(entry: str) -> str:
    """Return the state that the first words of an entry stand for, or an empty text."""
    words = re.sub(rf"(?i)^[\W\d]*(?:x\] *)?(?:{_STATUS}\W+)?", "", entry)
    if PARTLY.match(words):
        return ACCEPTED
    return next((name for name, pattern in STATUSES.items() if re.match(rf"(?i)(?:{pattern})\b", words)), "")


def status_of(text: str | None) -> str:
    """Return the state that a statement gives, or raise `InvalidInput`. A record that states none is accepted.

    In a history, an ending counts wherever it stands. Otherwise the latest entry counts.
    """
    if text is None:
        return ACCEPTED
    plain = re.sub(r"(?m)^[^\w\n]*\[ \].*|(?<=\])\([^()\n]*\)", "", _unmarked(text))  # unticked boxes, links' targets
    entries = [entry.strip() for entry in re.split(r"\n|→|->", plain) if re.search(r"[^\W\d]", entry)]
    entries = [entry for entry in entries if not re.match(r"(?i)\W*(?:date|deciders) *:[^|]*$", entry)]
    if not entries or not _state(entries[0]):
        raise InvalidInput(f"{one_line(text)[:40]!r} is not a status; use one of {', '.join(STATUSES)}")
    stated = [entry for entry in entries if _state(entry)]
    unlinked = [re.sub(r"\[[^\[\]]*\]", "0", PARTLY.sub("", entry)) for entry in entries]
    endings = [word for entry in unlinked for word in _ENDING.findall(entry)]
    for state in map(_state, reversed([*stated, *endings])):
        if state not in (ACCEPTED, PROPOSED):
            return state
    # "Supersedes 3" under "Proposed" is a link, and not a later status.
    stated = [entry for entry in stated if not re.match(r"(?i)\W*(?:supersedes|amend)", entry)] or stated
    if all(re.search(_DAY, entry) for entry in stated):
        stated.sort(key=lambda entry: re.findall(_DAY, entry)[0])
    return _state(stated[-1])
