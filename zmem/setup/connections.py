"""Remembering where `zmem connect` wrote an entry, so that `zmem uninstall` can remove it."""

from __future__ import annotations

import json
from pathlib import Path

from zmem.hosts.common.settings import json_object, text_or_empty
from zmem.model.errors import ZmemError
from zmem.setup import clients, staging
from zmem.setup.merging import Entry, merge_jsonc, merge_yaml
from zmem.setup.rewriting import take_out
from zmem.system.config import Config
from zmem.system.files import private_dir, write_text


def _record(config: Config) -> Path:
    """Return the file that maps the path of each file that `connect` wrote to its client's name."""
    return staging.installation(config).data / "run" / "connected.json"


def remember(config: Config, client: str, path: Path) -> None:
    """Note that a client's file has zmem's entry."""
    record = _record(config)
    private_dir(record.parent)
    write_text(record, json.dumps(json_object(record) | {str(path): client}, indent=2) + "\n")


def remove_all(config: Config) -> tuple[list[str], list[str]]:
    """Remove zmem's MCP entries. Return what to tell the user of the successes, and of the failures.

    Those are the entries that `connect` wrote, and any in a client's usual file that runs setup's copy, which is about
    to be deleted. An entry of the user's own stays.
    """
    recorded = json_object(_record(config))
    usual = {str(clients.file_of(client, config)): name for name, client in clients.CLIENTS.items()}
    removed, failures = [], []
    for file, name in (usual | recorded).items():
        try:
            if name in clients.CLIENTS and _remove(config, clients.CLIENTS[name], Path(file), file in recorded):
                removed.append(f"{name}: removed zmem's entry from {file}")
        except (ZmemError, OSError, ImportError) as error:
            failures.append(f"{name}: {error}; remove the entry {clients.NAME} from {file} yourself")
    _record(config).unlink(missing_ok=True)
    return removed, failures


def _remove(config: Config, client: clients.Client, path: Path, is_recorded: bool) -> bool:
    """Remove zmem's entry from one file, and return whether it had one."""
    script = str(staging.folder_of(staging.installation(config)) / "store.py")
    merge = merge_yaml if client.is_yaml else merge_jsonc

    def change(entry: Entry) -> Entry:
        runs_copy = isinstance(entry.get("args"), list) and script in entry["args"]
        return {} if is_recorded or runs_copy else entry

    sign_of_entry = clients.NAME if is_recorded else "store.py"
    if sign_of_entry not in text_or_empty(path):  # so a broken file that zmem never changed is no failure
        return False
    return take_out(path, lambda text: merge(text, client.key, clients.NAME, change), config.backups)
