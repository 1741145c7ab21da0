"""Making, finding and revoking the server's tokens."""

from __future__ import annotations

import hashlib
import hmac
import re
import secrets

from zmem.model import clock
from zmem.model.access import Grant
from zmem.model.errors import NotFound, Refused
from zmem.storage.recovery import revocation_of
from zmem.storage.tokens import Token
from zmem.store.store import LocalStore
from zmem.system.files import touch_private
from zmem.system.project import check_namespace

FIXED = Grant("mcp_token")  # that of the setting
MAX_NAMESPACES = 200


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def new_secret() -> str:
    return f"zmem_{secrets.token_hex(24)}"  # a shape that the scanner knows


def create(store: LocalStore, grant: Grant) -> str:
    """Make a token with these rights, and return its secret. Only the secret's hash is stored."""
    if not re.fullmatch(r"[\w.@-]{1,64}", grant.name) or grant.name == FIXED.name:
        raise Refused("a token's name is up to 64 letters, digits and . @ - _")
    if grant.admin and (grant.read_only or grant.namespaces):
        raise Refused("an admin token reads and writes everywhere; leave out --read-only and --namespace")
    if len(grant.namespaces) > MAX_NAMESPACES or any("*" in pattern[:-1] for pattern in grant.namespaces):
        raise Refused(f"give up to {MAX_NAMESPACES} namespaces; * may stand only at the end of one")
    patterns = tuple(check_namespace(store.project.resolve(pattern)) for pattern in grant.namespaces)
    secret, grant = new_secret(), grant._replace(namespaces=() if "*" in patterns else patterns)
    with store.writing() as tables:
        if any(token.grant.name == grant.name and not token.revoked_at for token in tables.tokens.all()):
            raise Refused(f"there is a token named {grant.name}; revoke it first, or choose another name")
        tables.tokens.put(Token(grant, _hash(secret), clock.now()))
    return secret


def revoke(store: LocalStore, name: str) -> None:
    """Revoke the token in use that has this name."""
    with store.writing() as tables:
        found = [token for token in tables.tokens.all() if token.grant.name == name and not token.revoked_at]
        if not found:
            raise NotFound(f"no token in use is named {name[:64]}; see `zmem token list`")
        tables.tokens.put(found[0]._replace(revoked_at=clock.now()))
    if store.database.backend == "sqlite":
        touch_private(revocation_of(store.config, found[0]))


def listed(store: LocalStore) -> list[Token]:
    """Return every token, revoked ones too."""
    with store.reading() as tables:
        return tables.tokens.all()


def grant_of(store: LocalStore, secret: str, fixed: dict[str, Grant]) -> Grant | None:
    """Return the rights of a secret, or None if it is unknown or revoked. `fixed` are the tokens outside the store.

    It is looked up for every request, so that a revocation holds at once.
    """
    digest = _hash(secret)
    for known, grant in list(fixed.items()):
        if hmac.compare_digest(digest, _hash(known)):
            return grant
    with store.reading() as tables:
        return tables.tokens.grant_of(digest)
