"""Deciding what the caller who presents a token may do."""

from __future__ import annotations

from typing import Callable, Optional

from zmem.model.access import Grant
from zmem.model.errors import Refused
from zmem.store import tokens
from zmem.store.store import LocalStore

Authenticate = Callable[[str], Optional[Grant]]  # from a token to its rights, or to None if it has none


def for_server(store: LocalStore, *, read_only: bool) -> Authenticate:
    """Return the check of `zmem serve`, which accepts the store's tokens and that of the `mcp_token` setting.

    Raises `Refused` if no token could be accepted. With `read_only`, none may write, not even an admin's.
    """
    setting = store.config.fixed_token
    fixed = {setting: tokens.FIXED} if setting else {}
    if not fixed and all(token.revoked_at for token in tokens.listed(store)):
        raise Refused("the server needs a token: run `zmem token create NAME`, or set ZMEM_MCP_TOKEN")

    def authenticate(secret: str) -> Grant | None:
        grant = tokens.grant_of(store, secret, fixed) if secret else None
        if grant and read_only:
            return grant._replace(read_only=True, admin=False)
        return grant

    return authenticate


def for_dashboard(store: LocalStore, link_tokens: dict[str, Grant]) -> Authenticate:
    """Return the check of `zmem ui`, which accepts the store's tokens and those that its link gives out later."""
    return lambda secret: tokens.grant_of(store, secret, link_tokens)
