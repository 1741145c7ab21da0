"""The command that registers zmem with an MCP client."""

from __future__ import annotations

import json

from zmem.cli.commands import Args, Reply, command, flag, option, path, status_reply
from zmem.cli.serving import TOOL_OPTIONS, needing_packages
from zmem.model.errors import Refused
from zmem.setup import clients
from zmem.setup.merging import as_yaml
from zmem.store.store import Store


@command(
    "zmem connect cursor --write",
    option("client", "the MCP client", choices=tuple(clients.CLIENTS), type=str.lower),
    flag("--write", "merge the entry into the client's file, and keep a copy of that"),
    option("--url", "a `zmem serve` to use in place of this machine's store", default=""),
    flag("--project", "this repository's file, not the user's"),
    option("--file", "this file, not the client's usual one", type=path),
    *TOOL_OPTIONS,
)
def connect(store: Store, args: Args) -> Reply:
    """Print the entry that gives an MCP client zmem's tools. It never holds a token."""
    client = clients.CLIENTS[args.client]
    if args.project and (args.file or not client.project_file):
        raise Refused("give --project or --file, not both" if args.file else f"{args.client} has no file for a project")
    usual = store.project.root / client.project_file if args.project else clients.file_of(client, store.config)
    file = (args.file or usual).absolute()
    flags = ["--read-only"] * args.read_only + [f"--tools={group}" for group in args.tools]
    entry = clients.entry_for(client, store.config, args.url.strip(), flags, store.warn)
    settings = {client.key: {clients.NAME: entry}}
    data = {"file": str(file), "settings": settings, "changed": False, "copy": None}
    with needing_packages():
        if not args.write:
            store.warn(f"this belongs in {file}; --write puts it there")
            text = as_yaml(settings) if args.client == "hermes" else json.dumps(settings, indent=2) + "\n"
            return Reply([text], data)
        # In a repository, the copy of an ignored file that holds a token would not be ignored.
        changed, copy = clients.write(client, file, entry, store.config.data / "copies" if args.project else None)
    line = f"wrote {file}; restart {args.client}" if changed else f"{file} already has this entry"
    line += f"\nthe earlier file is kept as {copy}" * bool(copy)
    return status_reply(line, data | {"changed": changed, "copy": copy and str(copy)})
