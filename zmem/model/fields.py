"""The table of the fields that a writer can set on a memory.

Validation, JSONL, the flags of `add` and `edit`, the REST bodies and inheritance all read this table. A new field
needs a row here, an attribute of `Memory` (before `source_root`) and a column.
"""

from __future__ import annotations

from typing import Literal, NamedTuple

from zmem.model.memory import MAX_FIELD, MAX_HEADLINE, SIGNALS, TYPES

Kind = Literal[
    "text",
    "line",  # a text whose line breaks become spaces
    "list",  # of lines, without repeats
    "tags",  # given as a list or as one text, and stored with commas between
    "choice",
    "fraction",  # from 0 to 1
    "date",  # an ISO date or time; empty for none
    "switch",
    "namespace",
    "facts",  # a JSON object of texts
]


class Field(NamedTuple):
    """One field: how its value is checked, and how it is offered to writers."""

    name: str
    kind: Kind
    label: str  # what messages call it; for a list, one of its items
    help: str
    flags: str = ""  # on the command line, separated by spaces
    metavar: str | None = None
    choices: tuple[str, ...] = ()
    limit: int = MAX_FIELD  # characters; for a list, of each item
    inherited: bool = True  # a new version of the memory keeps it, unless it is given
    finding: bool = False  # zmem fills it in: it has no flag, is never inherited, and is always redacted

    @property
    def is_free_text(self) -> bool:
        """Whether its writer chooses the words, so that it is checked for secrets and prompt injection."""
        return self.kind in ("text", "line", "list", "tags") and not self.finding


FIELDS = (
    Field("type", "choice", "type", "what kind of knowledge it is (for a new memory: lesson)", "--type", choices=TYPES),
    Field("tags", "tags", "tag list", "separated by commas, or repeated", "--tags --tag"),
    Field(
        "signal",
        "choice",
        "signal",
        "what backs it (default: user at a terminal; otherwise none, which is never injected)",
        "--signal",
        choices=SIGNALS,
    ),
    Field("confidence", "fraction", "confidence", "from 0 to 1 (default: by signal)", "--confidence"),
    Field("pinned", "switch", "pin", "put it first at every session start", "--pin"),
    Field(
        "source_ref",
        "text",
        "source",
        "where it comes from; with `file:PATH` it goes stale when that file changes",
        "--source-ref",
    ),
    Field(
        "valid_from", "date", "date", "the date from which it was true (default: now)", "--valid-from", inherited=False
    ),
    Field(
        "namespace", "namespace", "namespace", "where it belongs (for a new memory: this repository's)", "--namespace"
    ),
    Field("cues", "list", "cue", "something a developer might type when it matters; give 3 to 5", "--cue", "CUE"),
    Field(
        "files",
        "list",
        "glob",
        "inject it when a file that matches this glob is first read or edited",
        "--file",
        "GLOB",
    ),
    Field(
        "commands",
        "list",
        "command",
        "inject it when the agent runs this, such as `git commit`; `@subagent` is the start of a subagent",
        "--command",
        "COMMAND",
    ),
    Field("guard", "switch", "guard", "stop its commands, and edits of its files, once in a session", "--guard"),
    Field(
        "headline",
        "line",
        "headline",
        f"the rule itself in at most {MAX_HEADLINE} characters, for the index (default: its first sentence)",
        "--headline",
        limit=MAX_HEADLINE,
        inherited=False,  # it could say the opposite of the new text
    ),
    Field("valid_until", "date", "end date", "the last day on which it holds", "--valid-until", "DATE"),
    Field("entities", "list", "entity", "a tool, service or module that it is about"),
    Field("evidence", "text", "evidence", "the passing run that backs its signal", finding=True),
    Field("provenance", "facts", "provenance", "what it was extracted from", limit=4 * MAX_FIELD, finding=True),
)

SETTABLE = tuple(field.name for field in FIELDS)
EDITABLE = tuple(field.name for field in FIELDS if not field.finding)
INHERITED = tuple(field.name for field in FIELDS if field.inherited and not field.finding)
FREE_TEXTS = tuple(field.name for field in FIELDS if field.is_free_text)
# Those that decide how and until when a memory reaches the agent, apart from prompts.
DELIVERY = ("headline", "commands", "files", "guard", "valid_until")
