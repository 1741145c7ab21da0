"""Chooses the model that a request goes to."""

from __future__ import annotations

import re
from typing import NamedTuple

from zmem.llm.types import LLMError, Request
from zmem.model.errors import Refused
from zmem.system import http
from zmem.system.config import Config

LONG_WORDS = 40
LONG_TURNS = 100
CLIS = ("claude", "codex")
DEEPSEEK = "https://api.deepseek.com"
HOW_TO_PICK = (
    "no language model is set up; for your own Claude Code run `zmem config llm_cloud_provider claude` and "
    "`zmem config llm_mode cloud`, or for Ollama `zmem config llm_local_model MODEL` and `zmem config llm_mode local`"
)
_ARCHITECTURAL = re.compile(
    r"\b(?:refactor|(?:re-?)?architect|(?:re)?design(?!at)|audit(?!or[iy])|migrat|trade-?off|restructur|threat model)"
    r"|重构|架构|设计|审计|迁移",
    re.IGNORECASE,
)
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{1,2}|[^\s\u3040-\u30ff\u3400-\u9fff]+")  # CJK has no spaces


class Target(NamedTuple):
    """A model, and how to reach it."""

    side: str  # "local" or "cloud"
    provider: str
    model: str
    url: str
    key: str
    context: int

    @property
    def name(self) -> str:
        return self.model or self.provider


def is_demanding(text: str) -> bool:
    """Return whether a text is long, or about design, so that hybrid mode sends it to the cloud model."""
    long = any(count >= LONG_WORDS for count, _ in enumerate(_WORD.finditer(text), 1))
    return long or bool(_ARCHITECTURAL.search(text))


def side_of(mode: str, request: Request) -> str:
    """Return `local` or `cloud` for a request, under the setting `llm_mode`."""
    if mode == "off":
        raise LLMError(HOW_TO_PICK)
    if request.route not in ("", "local", "cloud"):
        raise LLMError(f"the route is {request.route[:40]!r}; it must be local or cloud")
    if mode == "local":
        return "local"
    if request.route or mode == "cloud":
        return request.route or "cloud"
    return "cloud" if request.turns >= LONG_TURNS or is_demanding(request.subject or request.prompt) else "local"


def target_of(config: Config, request: Request) -> Target:
    """Return the model for a request, or raise an `LLMError` that names the setting to correct."""
    side = side_of(config.text("llm_mode"), request)
    provider, model, url, key = (config.text(f"llm_{side}_{name}") for name in ("provider", "model", "url", "key"))
    if side == "cloud" and request.turns >= LONG_TURNS:
        model = config.text("llm_strong_model") or model
    context = int(config.number(f"llm_{side}_context"))
    if provider in CLIS:
        return Target(side, provider, model, "", "", context)
    if not model:
        raise LLMError(f"no {side} model is named; run `zmem config llm_{side}_model MODEL`")
    try:
        if provider == "ollama":
            url = http.ollama_url(url, config.env, "/api/chat")
        else:
            url = http.openai_url(url or (DEEPSEEK if provider == "deepseek" else ""), "/chat/completions")
    except Refused as error:
        raise LLMError(f"llm_{side}_url: {error}") from None
    if side == "local" and not http.is_loopback(url):
        raise LLMError(f"{http.host_of(url)} is not a loopback address, so it cannot serve the local model")
    if side == "local" and model.lower().endswith((":cloud", "-cloud")):
        raise LLMError(f"{model} runs in Ollama's cloud, so it cannot be the local model")
    return Target(side, "deepseek" if url.startswith(f"{DEEPSEEK}/") else provider, model, url, key, context)
