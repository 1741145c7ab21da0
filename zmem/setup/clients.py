"""The MCP clients that `zmem connect` knows: where each keeps its servers, and what an entry looks like."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import NamedTuple

from zmem.hosts.catalog import all_hosts
from zmem.model.errors import Refused
from zmem.model.progress import Warn
from zmem.setup.launching import launcher, variables
from zmem.setup.merging import Entry, merge_jsonc, merge_yaml
from zmem.setup.rewriting import rewrite
from zmem.system.config import Config
from zmem.system.http import check_safe_for_token, host_of, is_loopback

NAME = "zmem"
_TRANSPORT = ("type", "command", "args", "env", "url", "httpUrl", "headers")


class Client(NamedTuple):
    """Where one MCP client keeps its servers, and how it spells an entry."""

    file: str  # {apps} is where this system keeps applications' settings; a host's name is its home
    key: str = "mcpServers"
    project_file: str = ""
    token: str = ""  # how a header names the variable; empty where it cannot
    url_key: str = "url"
    typed: bool = False  # an entry names its transport under `type`

    @property
    def is_yaml(self) -> bool:
        return self.file.endswith(".yaml")


CLIENTS = {
    "cursor": Client("{cursor}/mcp.json", project_file=".cursor/mcp.json", token="${env:ZMEM_TOKEN}"),
    "vscode": Client("{apps}/Code/User/mcp.json", "servers", ".vscode/mcp.json", "${env:ZMEM_TOKEN}", typed=True),
    "copilot": Client("{copilot}/mcp-config.json", project_file=".mcp.json", token="${ZMEM_TOKEN}", typed=True),
    "claude-desktop": Client("{desktop}/claude_desktop_config.json"),
    "gemini": Client("{gemini}/settings.json", "mcpServers", ".gemini/settings.json", "${ZMEM_TOKEN}", "httpUrl"),
    "zed": Client("{zed}/settings.json", "context_servers", ".zed/settings.json"),
    "hermes": Client("{hermes}/config.yaml", "mcp_servers", token="${ZMEM_TOKEN}"),
}


def file_of(client: Client, config: Config) -> Path:
    """Return the path of a client's user-wide settings on this system."""
    home, env = config.home, config.env
    apps = Path(env.get("XDG_CONFIG_HOME") or home / ".config")
    zed = apps / "zed"
    packaged: list[Path] = []
    if sys.platform == "darwin":
        apps = home / "Library/Application Support"
        zed = home / ".config" / "zed"  # there it ignores XDG_CONFIG_HOME
    elif sys.platform == "win32":
        apps = Path(env.get("APPDATA") or home / "AppData/Roaming")
        zed = apps / "Zed"
        local = Path(env.get("LOCALAPPDATA") or home / "AppData/Local")
        packaged = sorted(local.glob("Packages/Claude_*/LocalCache/Roaming/Claude"))  # what its MSIX build reads
    desktop = packaged[0] if packaged else apps / "Claude"
    folders = {"apps": apps, "zed": zed, "desktop": desktop}
    folders |= {host.name: host.home(config) for host in all_hosts()}
    return Path(client.file.format(**folders))


def entry_for(client: Client, config: Config, url: str, flags: list[str], warn: Warn) -> Entry:
    """Return zmem's entry for a client: one that starts `zmem mcp`, or one that reaches the server at `url`."""
    if url:
        host_of(url)
        if any(letter in url for letter in "@?# "):
            raise Refused("give the server's address alone, such as https://HOST:8765, without a password or a query")
        url = url.rstrip("/").removesuffix("/mcp")
        check_safe_for_token(url)
        if url.lower().startswith("http:") and not is_loopback(url):
            warn("without https, the token and memories cross the network in the clear")
    if url and client.token:
        if flags:
            raise Refused("with --url the server decides on the tools: give these options to `zmem serve`")
        warn("set ZMEM_TOKEN where the client starts, to a token from `zmem token create` on the server")
        entry: Entry = {client.url_key: f"{url}/mcp", "headers": {"Authorization": f"Bearer {client.token}"}}
        return {"type": "http"} | entry if client.typed else entry
    python, script = launcher(config, warn)
    env = variables(config, warn)
    if url:
        env["ZMEM_URL"] = url
        warn("`zmem mcp` will reach the server for this client; `zmem config token TOKEN` gives it the token")
    entry = {"command": python, "args": [script, "mcp", *flags]} | ({"env": env} if env else {})
    return {"type": "stdio"} | entry if client.typed else entry


def _updated(old: Entry, entry: Entry) -> Entry:
    """Return the new entry with what the user added to the old one, such as a timeout, a variable or a header."""
    new = entry | {name: value for name, value in old.items() if name not in _TRANSPORT}
    for name, transport in (("env", "command"), ("headers", "headers")):
        if transport in entry and isinstance(old.get(name), dict):
            new[name] = {key: value for key, value in old[name].items() if key != "ZMEM_URL"} | entry.get(name, {})
    return new


def write(client: Client, path: Path, entry: Entry, copies: Path | None = None) -> tuple[bool, Path | None]:
    """Put zmem's entry into a client's file. Return whether the file changed, and where its earlier text is kept.

    The copy goes into the folder `copies`, or else beside the file.
    """
    merge = merge_yaml if client.is_yaml else merge_jsonc
    try:
        return rewrite(path, lambda text: merge(text, client.key, NAME, lambda old: _updated(old, entry)), copies)
    except Refused as error:
        raise Refused(f"{error}; without --write the entry is printed") from None
