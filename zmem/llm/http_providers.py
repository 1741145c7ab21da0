"""Models over HTTP: any OpenAI-compatible endpoint, and Ollama's native API."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from zmem.llm.routing import Target
from zmem.llm.types import Completion, LLMError, Request, TooLong, Transient, dig, tokens
from zmem.model.errors import Refused, Unreachable
from zmem.system import http

OVERFLOW = re.compile(r"context[ _](?:length|size|window)|(?:prompt|input) (?:is )?too long", re.IGNORECASE)


def openai(target: Target, request: Request, until: float) -> Completion:
    """Return one completion from an OpenAI-compatible endpoint. `until` is the deadline, on the monotonic clock."""
    body: dict[str, Any] = {"model": target.model, "messages": _messages(request), "max_tokens": request.max_tokens}
    if target.provider == "deepseek":
        body["thinking"] = {"type": "disabled"}  # it is on by default, and billed
    elif request.low_effort:
        body["reasoning_effort"] = "low"
    formats: list[dict[str, Any]] = []
    if request.schema is not None:
        if target.provider != "deepseek":
            formats.append({"type": "json_schema", "json_schema": {"name": "answer", "schema": request.schema}})
        if request.schema.get("type") == "object":
            formats.append({"type": "json_object"})
    while True:  # "compatible" servers differ in three parameters, and name the one that they refuse
        reply = _post(target, target.url, body | ({"response_format": formats[0]} if formats else {}), until)
        refusal = reply.problem if reply.status in (400, 422) else ""
        if "max_completion_tokens" in refusal and "max_tokens" in body and not OVERFLOW.search(refusal):
            body["max_completion_tokens"] = body.pop("max_tokens")
        elif "reasoning_effort" in body and re.search("reasoning.effort", refusal, re.IGNORECASE):
            del body["reasoning_effort"]
        elif formats and re.search("response.format|json_schema", refusal):
            del formats[0]
        else:
            break
    _require_success(target, reply, "choices")
    choice, usage = dig(reply.body, "choices", 0), dig(reply.body, "usage")
    return Completion(
        _text(dig(choice, "message", "content")),
        tokens(usage, "prompt_tokens"),
        tokens(usage, "prompt_tokens_details", "cached_tokens") or tokens(usage, "prompt_cache_hit_tokens"),
        tokens(usage, "completion_tokens"),
        cut=dig(choice, "finish_reason") == "length",
    )


def ollama(target: Target, request: Request, until: float) -> Completion:
    """Return one completion from Ollama's own API. `until` is the deadline, on the monotonic clock."""
    if target.side == "local":  # a cloud model can be copied to any name
        shown = _post(target, target.url.removesuffix("chat") + "show", {"model": target.model}, until)
        _require_success(target, shown)
        if shown.body.get("remote_host") or shown.body.get("remote_model"):
            raise LLMError(f"{target.model} runs in Ollama's cloud, so it cannot be the local model")
    body = {
        "model": target.model,
        "messages": _messages(request),
        "stream": False,
        "think": False,
        "truncate": False,  # or a long prompt is cut without a word
        "options": {"num_ctx": target.context, "num_predict": request.max_tokens, "temperature": 0.2},
    }
    reply = _post(target, target.url, body | ({"format": request.schema} if request.schema else {}), until)
    _require_success(target, reply, "message")
    return Completion(
        _text(dig(reply.body, "message", "content")),
        input=tokens(reply.body, "prompt_eval_count"),
        output=tokens(reply.body, "eval_count"),
        cut=reply.body.get("done_reason") == "length",
    )


def _messages(request: Request) -> list[dict[str, str]]:
    parts = (("system", request.system), ("user", request.prompt))
    return [{"role": role, "content": content} for role, content in parts if content]


def _text(content: Any) -> str:
    """Return a message's text, which a provider gives as a string or as a list of parts."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if isinstance(dig(part, "text"), str))
    return content if isinstance(content, str) else ""


def _post(target: Target, url: str, body: Any, until: float) -> http.Reply:
    try:
        return http.call("POST", url, body, token=target.key, timeout=max(until - time.monotonic(), 0.01))
    except Unreachable as error:
        late = time.monotonic() >= until
        raise Transient(f"{error}; " + ("llm_deadline sets the wait" if late else "is the server running?")) from None
    except Refused as error:
        raise LLMError(str(error)) from None


def _require_success(target: Target, reply: http.Reply, field: str = "") -> None:
    """Raise the fitting `LLMError`, with advice, unless the reply is a success that has `field`."""
    host = http.host_of(target.url)
    if reply.status == 200 and isinstance(reply.body, dict) and (not field or field in reply.body):
        return
    if reply.status == 200 and not dig(reply.body, "error"):
        raise Transient(f"{host} does not answer as {target.provider} does; check llm_{target.side}_url")
    said = f"{host} answered {reply.status}"
    if reply.problem != f"status {reply.status}":
        said += f": {reply.problem}"
    if reply.status == 413 or (reply.status != 429 and OVERFLOW.search(reply.problem)):
        raise TooLong(f"{said}; set llm_{target.side}_context to the model's window")
    if reply.status in (200, 408, 409, 429) or reply.status >= 500:
        raise Transient(said, _asked_wait(reply.headers))
    if reply.status in (401, 403):
        said += f"; check llm_{target.side}_key"
    elif reply.status == 404 and target.provider == "ollama":
        said += f"; try `ollama pull {target.model}`"
    elif reply.status == 404:
        said += f"; check llm_{target.side}_url and llm_{target.side}_model"
    raise LLMError(said)


def _asked_wait(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that a provider's headers ask to wait before a retry, or None."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * unit)
    with suppress(KeyError, ValueError, TypeError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
