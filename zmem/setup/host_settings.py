"""zmem's entries in a host's own settings files: putting them in, and taking them out with no trace."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from zmem.hosts.common.host import Host
from zmem.hosts.common.settings import json_object
from zmem.model.errors import ZmemError
from zmem.model.json_values import Record
from zmem.setup import clients
from zmem.setup.hook_files import hook_file, verb_of
from zmem.setup.merging import members_of, merge_list, without
from zmem.setup.rewriting import NO_HOOKS, rewrite, take_out
from zmem.system.config import Config
from zmem.system.files import read_json


def add_hooks(host: Host, plugin: Path, config: Config) -> None:
    """Put the plugin's hooks into the user's file of hooks, in place of any earlier ones, if the host needs that."""
    if host.plugin.hooks_file:
        events = read_json(hook_file(plugin, host))["hooks"]
        rewrite(host.plugin.hooks_file(config), partial(_with_hooks, events), config.backups)


def add_tools(host: Host, config: Config) -> None:
    """Put zmem's MCP server into the user's file of servers, if the host needs that. An entry of theirs is kept."""
    if host.plugin.tools_file:
        client, path = clients.CLIENTS[host.name], host.plugin.tools_file(config)
        if clients.NAME not in json_object(path, client.key):
            entry = clients.entry_for(client, config, "", [], lambda warning: None)
            clients.write(client, path, entry, config.backups)


def remove(host: Host, config: Config) -> list[str]:
    """Take zmem out of a host's settings, and return what failed. connections.py removes the MCP entries."""
    failures = []
    for path, change in _removals(host, config):
        try:
            if path.exists():
                take_out(path, change, config.backups)
        except (ZmemError, OSError) as error:
            failures.append(f"zmem's entries could not be removed: {error}")
    return failures


def _removals(host: Host, config: Config) -> Iterator[tuple[Path, Callable[[str], str]]]:
    """Yield each file that may have entries of zmem's, with the function that takes them out of its text."""
    if host.plugin.hooks_file:
        yield host.plugin.hooks_file(config), _without_hooks
    for path, key, name in host.plugin.leftovers(config):
        yield path, partial(without, key=key, name=name)


def _is_ours(entry: Any) -> bool:
    """Return whether an entry of the user's file of hooks is one that setup wrote."""
    return isinstance(entry, dict) and "import client" in str(entry.get("command")) and bool(verb_of(entry))


def _with_hooks(events: Record, text: str) -> str:
    """Return the text of the user's file of hooks with zmem's entries for these events."""
    text = text if text.strip() else NO_HOOKS
    for event, entries in events.items():
        text = merge_list(text, "hooks", event, partial(_with_entries, list(filter(_is_ours, entries))))
    return text


def _with_entries(ours: list[Record], listed: list[Any]) -> list[Any]:
    """Return an event's list of hooks with these entries in place of zmem's earlier ones."""
    return [entry for entry in listed if not _is_ours(entry)] + ours


def _without_hooks(text: str) -> str:
    """Return the text of the user's file of hooks without zmem's entries, or an event that had only those."""
    for event, listed in members_of(text, "hooks").items():
        if isinstance(listed, list) and any(map(_is_ours, listed)):
            if all(map(_is_ours, listed)):
                text = without(text, "hooks", event)
            else:
                text = merge_list(text, "hooks", event, partial(_with_entries, []))
    return text
