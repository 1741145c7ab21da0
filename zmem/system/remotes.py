"""A repository's remotes, and the one key that all addresses of a remote share."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from zmem.model.text import encodable

FORGES = ("github.com", "gitlab.com", "bitbucket.org", "codeberg.org")
SSH_HOSTS = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com", "altssh.bitbucket.org": "bitbucket.org"}
MAX_INCLUDE_DEPTH = 3


def read_or_empty(path: Path) -> str:
    """Return the text of one of git's files, or nothing if it cannot be read."""
    try:
        return path.read_text("utf-8-sig", "surrogateescape").replace("\0", "")  # a crash can leave a file of zeros
    except (OSError, ValueError):
        return ""


def _entries(config: Path, home: Path, depth: int = 0) -> Iterator[tuple[str, str, str, str]]:
    """Yield the section, subsection, key and value of each entry in a git configuration and in what it includes."""
    section = subsection = ""
    for line in map(str.strip, read_or_empty(config).splitlines()):
        if line.startswith("["):
            header, _, line = line[1:].partition("]")
            section, _, subsection = header.partition('"')
            section, subsection = section.strip().lower(), subsection.strip().removesuffix('"')
        key, _, value = (part.strip() for part in line.partition("="))
        value = value.split('"')[1] if value.startswith('"') else value.split(" #")[0].split(" ;")[0].strip()
        value = encodable(value.replace("\\\\", "/"))
        if (section, key.lower()) != ("include", "path"):
            yield section, subsection, key.lower(), value
        elif depth < MAX_INCLUDE_DEPTH:
            included = home / value[2:] if value.startswith("~/") else config.parent / value
            if os.path.isfile(included):
                yield from _entries(included, home, depth + 1)


def remotes_of(git: Path, home: Path) -> dict[str, str]:
    """Return each remote's address by its name: `origin`, then `upstream`, then the others as they were added."""
    found: dict[str, str] = {}
    for section, name, key, value in _entries(git / "config", home):
        if (section, key) == ("remote", "url") and value:
            found.setdefault(name.lower(), value)
    return {name: found[name] for name in ("origin", "upstream", *found) if name in found}


def expand_address(url: str, git: Path, home: Path) -> str:
    """Return the address with a shorthand for its host expanded, by git's `insteadOf` or by ssh's `HostName`.

    A full host name is kept: a rule that sends it to a mirror is one machine's, and the key is every machine's.
    """
    if _is_shorthand(_host(url)):
        files = (home / ".config/git/config", home / ".gitconfig", git / "config")
        rules = {
            short: full
            for file in files
            for section, full, key, short in _entries(file, home)
            if (section, key) == ("url", "insteadof") and short and url.startswith(short)
        }
        if rules:
            short = max(rules, key=len)
            url = rules[short] + url[len(short) :]
    host = _host(url)
    if _is_shorthand(host) and not url.startswith("http") and (real := _ssh_host_name(host, home)):
        return re.sub(rf"{re.escape(host)}(?=[:/])", lambda _: real, url, count=1, flags=re.IGNORECASE)
    return url


def _host(url: str) -> str:
    """Return the host in a remote's address, or nothing for a local path."""
    return plain_key(url).partition("/")[0].partition(":")[0] if ":" in url else ""


def _is_shorthand(host: str) -> bool:
    """Return whether a host may be an alias from git's or ssh's configuration, and not a domain name."""
    return bool(host) and ("." not in host or bool(_forge_behind(host)))


def _forge_behind(host: str) -> str:
    """Return the forge that an ssh alias such as `github-work` or `github.com-work` is named after, if any."""
    for forge in FORGES:
        for name in (forge, forge.partition(".")[0]):
            if host.startswith((f"{name}-", f"{name}_")) and "." not in host[len(name) :]:
                return forge
    return ""


def _ssh_host_name(alias: str, home: Path) -> str:
    """Return the domain name that ~/.ssh/config gives an alias. A number would change, and so make a poor key."""
    applies = False
    for line in read_or_empty(home / ".ssh/config").lower().splitlines():
        key, *values = line.replace("=", " ").replace('"', "").split() or [""]
        if key in ("host", "match"):
            applies = key == "host" and alias in values
        elif applies and key == "hostname" and values:
            return values[0] if re.fullmatch(r"[\w.-]+\.[a-z]+", values[0]) else ""
    return ""


def is_address(text: str) -> bool:
    """Return whether a text is a git remote's address."""
    hinted = "@" in text or "://" in text  # spares most hooks the pattern
    return hinted and bool(re.match(r"(?:https?|ssh|git)://|[\w.-]+@[\w.-]+:", text))


def plain_key(url: str) -> str:
    """Return the key as ZMem 0.8 wrote it: ports stay, and each of Azure's forms has its own."""
    key = url.strip().lower()
    scheme, separator, rest = key.partition("://")
    if separator and scheme != "file":
        host, _, path = rest.partition("/")
        if "@" not in host and "@" in path and not host.rpartition(":")[2].isdigit() and ":" in host:
            host, _, path = rest.rpartition("@")[2].partition("/")  # a password with a slash in it
        key = f"{host.rpartition('@')[2]}/{path.partition('?')[0]}"
    elif "@" in key.partition("/")[0]:
        key = key.rpartition("@")[2].replace(":", "/", 1).replace("//", "/")
    return key.rstrip("/").removesuffix(".git").strip("/")


def literal_key(url: str, forge: str = "github.com") -> str:
    """Return the key as zmem 1.0 wrote it: without protocol, port or account, but with the host as it is written."""
    key = plain_key(url)
    if key.startswith("file:"):
        return key.removeprefix("file:").strip("/")
    host, _, path = key.partition("/")
    name, colon, after = host.rpartition(":")
    if colon and len(name) > 1 and not host.endswith("]"):
        host = name
        if "://" not in url:  # host:owner/repo
            path = f"{after}/{path}".strip("/")
    parts = path.split("/")
    if host in ("127.0.0.1", "localhost", "[::1]"):
        if len(parts) == 3 and parts[0] == "git" and re.fullmatch(r"[\w.-]+", forge):
            return "/".join((forge.lower(), *parts[1:]))
        return key  # on loopback, only the port tells two servers apart
    if host in ("ssh.dev.azure.com", "vs-ssh.visualstudio.com") and len(parts) == 4:
        return f"dev.azure.com/{parts[1]}/{parts[2]}/_git/{parts[3]}"
    if host.endswith(".visualstudio.com"):
        return f"dev.azure.com/{host.partition('.')[0]}/{path.removeprefix('defaultcollection/')}"
    return f"{'github.com' if host == 'ssh.github.com' else host}/{path}".rstrip("/")


def remote_key(url: str, forge: str = "github.com") -> str:
    """Return one key for a repository, by whichever protocol, port or account it was cloned."""
    host, _, path = literal_key(url, forge).partition("/")
    if not url.lower().startswith(("http://", "https://")):
        if _host(url).startswith(host):  # not a folder
            host = SSH_HOSTS.get(host) or _forge_behind(host) or host
    elif host not in FORGES:
        if path.startswith("scm/") and path.count("/") == 2:  # Bitbucket Server
            path = path.removeprefix("scm/")
        else:
            path = path.removeprefix("a/")  # Gerrit, with a login
    return f"{host}/{path}".rstrip("/")
