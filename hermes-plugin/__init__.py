"""zmem for Hermes: a MemoryProvider, and a plugin with hooks. It runs inside Hermes, on the standard library alone."""

from __future__ import annotations

from typing import Any


def register(ctx: Any) -> None:
    """Hermes calls this twice, as a provider and as a plugin; each context offers only its own half."""
    from .hooks import HOOKS
    from .provider import ZmemProvider

    if hasattr(ctx, "register_memory_provider"):
        ctx.register_memory_provider(ZmemProvider())
    if hasattr(ctx, "register_hook"):
        for event, callback in HOOKS.items():
            ctx.register_hook(event, callback)
