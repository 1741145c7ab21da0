"""The types of a request to a model, of its answer, and of its errors."""

from __future__ import annotations

from typing import Any, NamedTuple

from zmem.model.errors import ZmemError

Schema = dict[str, Any]


class Request(NamedTuple):
    """One question to a model, with what routing needs to know of it."""

    operation: str  # what `zmem usage` files it under
    system: str  # the text that stays the same between calls; it goes first, for providers' caches
    prompt: str
    schema: Schema | None = None
    max_tokens: int = 1024
    subject: str = ""  # the text that hybrid routing judges, where that is not the prompt
    turns: int = 0  # of the episode
    route: str = ""  # "local" or "cloud"
    low_effort: bool = False  # ask a reasoning model to think little


class Answer(NamedTuple):
    """A model's reply after it has been checked."""

    text: str
    data: Any  # None without a schema
    model: str


class Completion(NamedTuple):
    """One reply as a provider gave it, usable or not."""

    text: str
    input: int = 0  # tokens, the cached ones included
    cached: int = 0
    output: int = 0
    cut: bool = False  # it ran into the limit on output
    cost: float | None = None  # where the provider states one


class LLMError(ZmemError):
    """A model gave no answer that can be used."""

    pass


class CapReached(LLMError):
    """This month's spending has reached `llm_cap`."""

    pass


class TooLong(LLMError):
    """The prompt does not fit the model's window."""


class Unusable(LLMError):
    """Every reply was empty, cut short or of the wrong shape."""


class OnlyThought(Unusable):
    """The reply reached the limit on output before its text began, as happens when a model reasons first."""


class Transient(LLMError):
    """A failure that is worth another try, after `wait` seconds if the provider said so."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


def dig(value: Any, *path: str | int) -> Any:
    """Return the value at a path of keys and indexes in a reply of any shape, or None."""
    try:
        for key in path:
            value = value[key]
    except (LookupError, TypeError):
        return None
    return value


def tokens(value: Any, *path: str) -> int:
    """Return the count of tokens at a path in a reply, or 0 if there is no plausible one."""
    found = dig(value, *path)
    return int(found) if isinstance(found, (int, float)) and 0 < found < 1e10 else 0
