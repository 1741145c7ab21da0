"""Putting what a person typed into the review queue."""

from __future__ import annotations

from typing import Any

from zmem.model.classifier import Verdict, classify, may_be_correction
from zmem.model.redaction import redact_part, redact_within, strip_private
from zmem.model.text import storable
from zmem.storage.queue import LIVE_CAPTURE, Candidate, new_candidate
from zmem.store.store import Store

MAX_MESSAGE = 8_000
CHANGED_MIND = Verdict("auto", "changed-mind", 0.7)


def candidate_of(namespace: str, type: str, text: str, source: str, *, redacting: bool, **details: Any) -> Candidate:
    """Return a candidate without private spans. Its message keeps its secrets only if not `redacting`."""
    public = strip_private(storable(text)).strip()
    typed, redacted = public[:MAX_MESSAGE], redact_part(public, 0, MAX_MESSAGE)
    details = redact_within(details)
    if redacted != typed:
        details["secret_warning"] = True
    return new_candidate(namespace, type, redacted[:MAX_MESSAGE] if redacting else typed, source, **details)


def verdict_on(text: str) -> Verdict | None:
    """Return what kind of correction a prompt is, if it is one. Its private parts do not count."""
    public = _public(text)
    return classify(public) if public else None


def may_last(text: str) -> bool:
    """Return whether a prompt is like enough to a correction for the agent to be asked about it."""
    public = _public(text)
    return bool(public) and may_be_correction(public)


def _public(text: str) -> str:
    """Return the start of the text without its private parts, or nothing if no letter is left."""
    public = strip_private(text)[: MAX_MESSAGE * 4]
    return public if any(map(str.isalpha, public)) else ""


def capture(
    store: Store,
    text: str,
    namespace: str,
    *,
    session: str,
    host: str,
    verdict: Verdict | None = None,
    disputes: str = "",
) -> Candidate | None:
    """Queue a text if it is a correction, and return the candidate.

    `verdict` is given where that is known already, and `disputes` is the id of a memory that the text speaks against.
    """
    public = _public(text)
    if not public:
        return None
    verdict = verdict or classify(public) or (CHANGED_MIND if disputes else None)
    if not verdict:
        return None
    redacting = store.scope.redacts()
    candidate = candidate_of(
        namespace,
        verdict.type,
        text,
        LIVE_CAPTURE,
        redacting=redacting,
        patterns=verdict.pattern,
        confidence=verdict.confidence,
        session=session,
        host=host,
        decay_days=180 if verdict.type == "explicit" else 90,
    )
    if disputes:
        candidate["replaces"] = disputes
    store.propose(candidate)
    if verdict.type == "explicit" and len(public.strip()) > MAX_MESSAGE:
        store.warn(f"only the first {MAX_MESSAGE:,} characters of this request were kept for review")
    if redacting and candidate.get("secret_warning"):
        store.warn("a secret was redacted from your message before it was queued for review")
    if store.config.flag("capture_feedback"):
        store.warn("queued a correction for review")
    return candidate
