"""The rules in a host's own settings that let its agent save and recall without asking."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from typing import Any, Callable

from zmem.hosts.common.host import ToolServer
from zmem.hosts.common.settings import text_or_empty
from zmem.model.errors import InvalidInput
from zmem.setup.merging import merge_list
from zmem.setup.rewriting import rewrite
from zmem.system.config import Config

ALLOWED_TOOLS = ("add", "recall", "get")  # none of them erases anything or runs a command


def rules_for(server: ToolServer) -> list[str]:
    """Return the rules that allow the tools, each of which is one tool's name in the host."""
    return [server.prefix + name for name in ALLOWED_TOOLS]


def are_granted(server: ToolServer, config: Config) -> bool:
    """Return whether the host's settings have all the rules."""
    text, (key, name) = text_or_empty(server.settings(config)), server.allow_list
    with suppress(InvalidInput, RecursionError):  # `grant` says what is wrong with the file
        return merge_list(text, key, name, partial(_with_rules, server)) == text
    return False


def grant(server: ToolServer, config: Config) -> None:
    """Add the rules that the host's settings lack."""
    _change(server, config, partial(_with_rules, server))


def revoke(server: ToolServer, config: Config) -> bool:
    """Remove the rules from the host's settings, and return whether there were any."""
    if server.prefix not in text_or_empty(server.settings(config)):
        return False
    return _change(server, config, lambda listed: [rule for rule in listed if rule not in rules_for(server)])


def _with_rules(server: ToolServer, listed: list[Any]) -> list[Any]:
    return listed + [rule for rule in rules_for(server) if rule not in listed]


def _change(server: ToolServer, config: Config, change: Callable[[list[Any]], list[Any]]) -> bool:
    key, name = server.allow_list
    changed, _ = rewrite(server.settings(config), lambda text: merge_list(text, key, name, change), config.backups)
    return changed
