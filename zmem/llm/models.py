"""Asks the right model one question: masked, within the cap and the deadline, retried, checked and counted."""

from __future__ import annotations

import json
import time

from zmem.llm import cli_providers, http_providers, replies, usage
from zmem.llm.routing import CLIS, Target, target_of
from zmem.llm.types import Answer, Completion, LLMError, OnlyThought, Request, TooLong, Transient, Unusable
from zmem.model.redaction import mask
from zmem.model.text import encodable
from zmem.system.config import Config

ATTEMPTS = 3
BACKOFF = 0.5
LONGEST_WAIT = 60.0
THINKING_TOKENS = 8192  # added to the limit on output for a model that spent all of it on reasoning
CHARS_PER_TOKEN = 3  # prose has about four; code has fewer
FRAMING_TOKENS = 96  # the chat template, and the note on a retry


class Models:
    """The user's language models, behind one method. It keeps no state, so threads may share it."""

    def __init__(self, config: Config) -> None:
        self._config = config

    @property
    def available(self) -> bool:
        return self._config.text("llm_mode") != "off"

    def prompt_chars(self, request: Request) -> int:
        """Return how many characters of prompt fit in the model that this request would go to."""
        return _prompt_limit(target_of(self._config, request), request)

    def ask(self, request: Request) -> Answer:
        """Return a model's checked answer to a request, with secrets masked before it is sent."""
        target = target_of(self._config, request)
        if len(request.prompt) > (room := _prompt_limit(target, request)):
            raise TooLong(
                f"the prompt has {len(request.prompt):,} characters and {target.name} has room for {room:,}; "
                f"llm_{target.side}_context sets its window"
            )
        system, prompt = (encodable(mask(text)) for text in (_system(request), request.prompt))
        try:
            return self._ask_with_retries(target, request._replace(system=system, prompt=prompt))
        except LLMError as error:  # providers quote the key that they refuse
            message = str(error).replace(target.key, "(the key)") if len(target.key) > 7 else str(error)
            error.args = (mask(message),)
            raise

    def _ask_with_retries(self, target: Target, request: Request) -> Answer:
        """Ask again after an unusable reply or a passing failure, until the attempts or the time run out."""
        until, sent, attempt = time.monotonic() + self._config.number("llm_deadline"), request, 0
        while True:
            attempt += 1
            try:
                return Answer(*replies.read(self._complete(target, sent, until), request.schema), target.name)
            except Unusable as error:
                if attempt == ATTEMPTS or time.monotonic() >= until:
                    raise Unusable(f"{target.name} gave no usable answer in {attempt} tries: {error}") from None
                sent = sent._replace(prompt=f"{request.prompt}\n\nOn the last try {error}. Answer again, briefly.")
                if isinstance(error, OnlyThought):
                    sent = _with_room_to_think(target, sent)
            except Transient as error:
                wait = BACKOFF * 2 ** (attempt - 1) if error.wait is None else error.wait
                if attempt == ATTEMPTS or wait > LONGEST_WAIT or time.monotonic() + wait >= until:
                    raise LLMError(str(error)) from None
                time.sleep(wait)

    def _complete(self, target: Target, request: Request, until: float) -> Completion:
        """Make one call to the provider, within the cap, and record what it used."""
        usage.require_budget(self._config, target)
        if target.provider in CLIS:
            reply = cli_providers.complete(target, request, until, self._config.env)
        elif target.provider == "ollama":
            reply = http_providers.ollama(target, request, until)
        else:
            reply = http_providers.openai(target, request, until)
        sent = f"{request.system} {request.prompt}"
        # Ollama's /v1 cuts a long prompt without a word. No tokenizer needs far fewer tokens than there are words.
        truncated = target.provider == "openai" and 0 < reply.input < 0.8 * len(sent.split()) - 100
        if not reply.input:  # a server that counts nothing must not slip under the cap
            reply = reply._replace(input=len(sent) // CHARS_PER_TOKEN, output=len(reply.text) // CHARS_PER_TOKEN)
        usage.record(self._config, request.operation, target, reply)
        if truncated:
            raise TooLong(
                f"{target.name} read only {reply.input:,} tokens of the prompt; set llm_{target.side}_context to "
                "the server's window, or for Ollama use the provider `ollama`"
            )
        return reply


def _with_room_to_think(target: Target, request: Request) -> Request:
    """Return the request with a much larger limit on output, as far as the model's window allows."""
    free = max(0, _prompt_limit(target, request) - len(request.prompt)) // CHARS_PER_TOKEN
    return request._replace(max_tokens=request.max_tokens + min(free, THINKING_TOKENS), low_effort=True)


def _system(request: Request) -> str:
    """Return the system prompt, with the schema if the answer must be JSON."""
    if request.schema is None:
        return request.system
    return f"{request.system}\n\nAnswer with json alone, to this schema:\n{json.dumps(request.schema)}"


def _prompt_limit(target: Target, request: Request) -> int:
    """Return the characters of prompt that fit in the model's window beside the system prompt and the answer."""
    return max(0, (target.context - request.max_tokens - FRAMING_TOKENS) * CHARS_PER_TOKEN - len(_system(request)))
