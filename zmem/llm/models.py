"""One answer from the right model: masked, within the cap and the deadline, retried, checked and counted."""

from __future__ import annotations

import json
import time

from zmem.llm import cli_providers, http_providers, replies, usage
from zmem.llm.routing import CLIS, Target, target_of
from zmem.llm.types import Answer, Completion, LLMError, Request, TooLong, Transient, Unusable
from zmem.model.redaction import mask
from zmem.model.text import encodable
from zmem.system.config import Config

ATTEMPTS = 3
BACKOFF = 0.5
LONGEST_WAIT = 60.0
CHARS_PER_TOKEN = 3  # prose has about four; code has fewer
FRAMING_TOKENS = 96  # the chat template, and the note on a retry


class Models:
    """It keeps no state, so threads may share it."""

    def __init__(self, config: Config) -> None:
        self._config = config

    @property
    def available(self) -> bool:
        return self._config.text("llm_mode") != "off"

    def prompt_chars(self, request: Request) -> int:
        return _room(target_of(self._config, request), request)

    def ask(self, request: Request) -> Answer:
        target = target_of(self._config, request)
        if len(request.prompt) > (room := _room(target, request)):
            raise TooLong(
                f"the prompt has {len(request.prompt):,} characters and {target.name} has room for {room:,}; "
                f"llm_{target.side}_context sets its window"
            )
        system, prompt = (encodable(mask(text)) for text in (_system(request), request.prompt))
        try:
            return self._persist(target, request._replace(system=system, prompt=prompt))
        except LLMError as error:  # providers quote the key that they refuse
            error.args = (mask(str(error).replace(target.key, "(the key)") if len(target.key) > 7 else str(error)),)
            raise

    def _persist(self, target: Target, request: Request) -> Answer:
        until, sent, attempt = time.monotonic() + self._config.number("llm_deadline"), request, 0
        while True:
            attempt += 1
            try:
                return Answer(*replies.read(self._complete(target, sent, until), request.schema), target.name)
            except Unusable as error:
                if attempt == ATTEMPTS or time.monotonic() >= until:
                    raise Unusable(f"{target.name} gave no usable answer in {attempt} tries: {error}") from None
                sent = request._replace(prompt=f"{request.prompt}\n\nOn the last try {error}. Answer again, briefly.")
            except Transient as error:
                wait = BACKOFF * 2 ** (attempt - 1) if error.wait is None else error.wait
                if attempt == ATTEMPTS or wait > LONGEST_WAIT or time.monotonic() + wait >= until:
                    raise LLMError(str(error)) from None
                time.sleep(wait)

    def _complete(self, target: Target, request: Request, until: float) -> Completion:
        usage.require_budget(self._config, target)
        if target.provider in CLIS:
            reply = cli_providers.complete(target, request, until, self._config.env)
        else:
            reply = (http_providers.ollama if target.provider == "ollama" else http_providers.openai)(
                target, request, until
            )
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


def _system(request: Request) -> str:
    if request.schema is None:
        return request.system
    return f"{request.system}\n\nAnswer with json alone, to this schema:\n{json.dumps(request.schema)}"


def _room(target: Target, request: Request) -> int:
    return max(0, (target.context - request.max_tokens - FRAMING_TOKENS) * CHARS_PER_TOKEN - len(_system(request)))
