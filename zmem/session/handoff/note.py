"""Writing a session's entries out as a note of at most 2,500 bytes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from zmem.episodes.episode_store import episode_id
from zmem.model import clock
from zmem.model.escaping import escape_for_prompt, size
from zmem.model.prompt_injection import overrides_instructions
from zmem.model.text import one_line
from zmem.session.handoff import sentences as prose
from zmem.session.handoff.sentences import first_that_fit, last_that_fit
from zmem.storage.handoffs import Entry, Header

MAX_BYTES = 2_500
OPENING, CLOSING = "<zmem-handoff>", "</zmem-handoff>"
GOAL_BYTES, REQUEST_BYTES = 460, 280
MOST_REQUESTS = 12  # of the later ones; a long session has far more than can be shown


class Section(NamedTuple):
    title: str
    items: Sequence[str]
    share: int  # the bytes that it may take before every other section has had its own
    newest_first: bool = False  # where not all fit, the last ones are kept
    omitted: int = 0  # how many more items there are than those given


class Note(NamedTuple):
    """What is known of one session's work."""

    header: Header
    entries: Sequence[Entry]

    @property
    def id(self) -> str:
        """The id that the session has as an episode, too."""
        return episode_id(self.header.host, self.header.session)

    def texts(self, kind: str, *statuses: str) -> list[str]:
        """Return the entries of a kind, and perhaps with one of these statuses, that can be shown to a model."""
        chosen = (each for each in self.entries if each.kind == kind and (not statuses or each.status in statuses))
        return [each.text for each in chosen if each.text and (kind == "said" or not overrides_instructions(each.text))]

    @property
    def requests(self) -> list[str]:
        return list(filter(prose.is_request, self.texts("said")))

    @property
    def goal(self) -> str:
        """The start of the first request, on one line."""
        return _start_of("".join(self.requests[:1]), 160)

    @property
    def is_unfinished(self) -> bool:
        """Whether work is open, as far as its plan, its checks and its last reply show."""
        if self.texts("task", "open") or self.header.state == "working":
            return True
        reply = "".join(self.texts("reply"))
        checks = self.texts("check")
        last_check_failed = bool(checks) and checks[-1] in self.texts("check", "failed")
        if last_check_failed or prose.what_is_left(reply):
            return True
        all_tasks_done = bool(self.texts("task", "done")) and not self.texts("task", "planned")
        return not (all_tasks_done or prose.says_finished(reply))

    @property
    def place(self) -> str:
        """Its host, its age and its branch, as a line names them."""
        header = self.header
        return ", ".join(filter(None, (header.host, _age(header.at), header.branch and f"branch {header.branch[:80]}")))


def written(note: Note, now: tuple[str, str] | None = None, others: Sequence[Note] = ()) -> str:
    """Return a note as text.

    `now` is the checkout's present branch and commit, and `others` are other open sessions.
    """
    lines = [OPENING, _heading(note, now)]
    if others:
        named = first_that_fit((f"{each.id} ({each.place}): {_start_of(each.goal, 60)}" for each in others), 330)
        lines.append(_safe(f"Other unfinished sessions: {'; '.join(named)}"))
    sections = [section._replace(items=list(map(_safe, section.items))) for section in _sections(note) if section.items]
    frame = sum(map(size, (*lines, CLOSING)))
    titles_and_counts = sum(size(each.title) + size("- (99 more)") for each in sections)
    room = MAX_BYTES - frame - titles_and_counts
    for section, items in zip(sections, _shared_out(sections, room)):
        if items:
            left_out = section.omitted + len(section.items) - len(items)
            lines += [section.title, *(f"- {item}" for item in items)]
            lines += [f"- ({min(left_out, 99)} more)"] if left_out else []
    return "\n".join((*lines, CLOSING))


def _heading(note: Note, now: tuple[str, str] | None) -> str:
    header = note.header
    text = f"A record of session {note.id} ({note.place}{f', commit {header.head[:8]}' if header.head else ''})."
    if now and now != (header.branch, header.head):
        text += f" The repository has moved since: it is now at {now[0][:80]} {now[1][:8]}. Check what still holds."
    elif now and header.head:
        text += " The repository is still at that commit."
    if header.state == "working":
        text += " It ends in the middle of a turn."
    return _safe(text)


def _sections(note: Note) -> list[Section]:
    """Return the parts of a note in the order in which they are shown."""
    goal, *later = note.requests or [""]
    asked = [each for each in later if not prose.is_refusal(each)]
    shown = [_start_of(goal, GOAL_BYTES), *(_start_of(each, REQUEST_BYTES) for each in asked[-MOST_REQUESTS:])]
    refusals = [_start_of(each, REQUEST_BYTES) for each in later if prose.is_refusal(each)]
    # A constraint is not repeated if it stands in a request that is sure to be shown.
    quoted = " ".join((shown[0], *refusals, *last_that_fit(shown[1:], REQUEST_BYTES)))
    limits = [each for prompt in note.texts("said") for each in prose.constraints_in(prompt) if each not in quoted]
    reply = "".join(note.texts("reply"))
    left = note.texts("task", "open") or prose.what_is_left(reply)
    files = note.texts("file")
    return [
        Section("The user's goal:", _in_quotes(shown[:1]), GOAL_BYTES + 10),
        Section(
            "Later requests, the newest last:",
            _in_quotes(shown[1:]),
            400,
            newest_first=True,
            omitted=len(asked[:-MOST_REQUESTS]),
        ),
        Section("The user's constraints:", _in_quotes(list(dict.fromkeys(limits))), 400),
        Section("Rejected by the user:", [*note.texts("rejected"), *_in_quotes(refusals)], 250, newest_first=True),
        Section("The agent's own notes:", note.texts("added"), 650, newest_first=True),
        Section("What is left:", [each.lstrip("-*• ") for each in left], 500),
        Section("The plan, of which some may be done:", note.texts("task", "planned"), 400),
        Section("The last reply:", _gist([each for each in prose.sentences(reply) if each not in left]), 220),
        Section("The last checks:", note.texts("check")[-4:], 250, newest_first=True),
        Section(
            "Files changed:", [", ".join(files[at : at + 3]) for at in range(0, len(files), 3)], 200, newest_first=True
        ),
    ]


def _gist(reply: list[str]) -> list[str]:
    """Return a reply's first sentence, which says what was done, and its last ones, which say how things stand."""
    return [each.lstrip("-*• ") for each in dict.fromkeys((*reply[:1], *reply[-4:]))]


def _shared_out(sections: Sequence[Section], room: int) -> list[list[str]]:
    """Return the items that each section keeps: first within its share, and then within the room that is left."""
    kept: list[list[str]] = [[] for _ in sections]
    # Where the shares add up to more than the room, all shrink alike. The first section, the goal, has no limit.
    squeeze = min(1.0, room / max(1, sum(min(each.share, _bytes(each.items)) for each in sections)))
    for is_second_round in (False, True):
        # A section that got nothing has the first claim to what is left.
        for at in sorted(range(len(sections)), key=lambda at: bool(kept[at])):
            section, free = sections[at], room - sum(map(_bytes, kept)) + _bytes(kept[at])
            allowed = free if is_second_round or at == 0 else min(free, int(section.share * squeeze))
            kept[at] = (last_that_fit if section.newest_first else first_that_fit)(section.items, allowed)
    return kept


def _bytes(items: Sequence[str]) -> int:
    return sum(len(item.encode()) + prose.ITEM_BYTES for item in items)


def _start_of(prompt: str, room: int) -> str:
    """Return the first whole sentences of a prompt that fit. Only a first one that is too long by itself is cut."""
    found = prose.sentences(prompt) or [one_line(prompt)]
    count = len(found)
    while count and _bytes(found[:count]) > room:
        count = min(count - 1, 40)
    start = " ".join(found[:count]) or found[0].encode()[: room - 5].decode(errors="ignore").rsplit(" ", 1)[0]
    return start if count == len(found) else f"{start} …"


def _in_quotes(texts: Sequence[str]) -> list[str]:
    return [f'"{text}"' for text in texts if text]


def _safe(text: str) -> str:
    return one_line(escape_for_prompt(text))


def _age(stamp: str) -> str:
    minutes = int(clock.age_in_days(stamp) * 24 * 60)
    for length, unit in ((24 * 60, "day"), (60, "hour"), (1, "minute")):
        if minutes >= length:
            return f"{minutes // length} {unit}{'s' if minutes >= 2 * length else ''} ago"
    return "moments ago"
