"""What a host's transcript records of a session, in the same terms for every host."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

DENIED = "zmem stopped this call once"  # how a guard's denial starts


class Task(NamedTuple):
    id: str
    text: str  # empty if only the status has changed
    status: str  # open or done; planned, for a step of a written plan, which nothing ticks off


class Plan(NamedTuple):
    """A session's to-do list or plan, or a change to it."""

    tasks: tuple[Task, ...] = ()
    is_whole: bool = False  # it takes the place of all earlier tasks


class Item(NamedTuple):
    """One thing that a transcript records: a prompt, a reply, or the end of a tool call."""

    kind: str  # prompt (a person typed it), reply, success, failure or rejection
    text: str  # for a tool call, its output; for a rejection, the feedback typed with it
    at: str = ""
    tool: str = ""
    command: str = ""
    call_id: str = ""
    folder: str = ""  # where a command ran, if the host records it
    edited: tuple[str, ...] = ()  # the files that the call changed, or was to change
    plan: Plan | None = None

    @property
    def is_denial(self) -> bool:
        """Whether a guard stopped the call. Hosts record that as an error, but nothing has run, and nothing failed."""
        return self.kind in ("failure", "rejection") and DENIED in self.text[:300]


class Session(NamedTuple):
    """A session that a host has a transcript of."""

    host: str
    id: str
    path: Path  # its transcript, or its host's database
    modified: float
    version: str  # changes when the session grows
    subagent: bool
    guest: bool = False  # someone who reached the agent through a gateway, not this machine's user


Step = tuple[int, Sequence[Item]]  # the cursor after a record, and the record's items


class Reading:
    """An iterable over a session's items, with a cursor from which a later reading can go on.

    The cursor passes a record only with the record's last item, so stopping anywhere loses nothing.
    """

    def __init__(self, steps: Callable[[Reading], Iterable[Step]], cursor: int) -> None:
        self._steps = steps
        self.cursor = cursor
        self.skipped = 0  # the records that could not be read
        self.restarted = False  # the transcript has shrunk, so it is read from its start
        self.directory = ""  # the folder in which the session ran, once the reading has begun

    def __iter__(self) -> Iterator[Item]:
        for cursor, recorded in self._steps(self):
            items = [item for item in recorded if not item.is_denial]
            yield from items[:-1]
            self.cursor = cursor
            yield from items[-1:]
