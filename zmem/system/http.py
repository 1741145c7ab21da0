"""Sends JSON over HTTP to the services that the user has set up: their server, their embedder and their LLM."""

from __future__ import annotations

import http.client
import ipaddress
import json
import os
import re
import socket
import ssl
import threading
import urllib.error
import urllib.request
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from zmem.model.errors import Refused, Unreachable, ZmemError
from zmem.model.json_values import decoded

MAX_REPLY = 64 << 20
SYSTEM_CERTIFICATES = "/etc/ssl/cert.pem"
PRIVATE_SUFFIXES = (".localhost", ".local", ".internal", ".lan", ".home.arpa")
PRIVATE_NETWORKS = (
    *("127.0.0.0/8", "0.0.0.0/32", "::/127"),  # this machine
    *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"),
    *("169.254.0.0/16", "fe80::/10"),  # one link
    "100.64.0.0/10",  # VPNs such as Tailscale
)


class Reply(NamedTuple):
    status: int
    body: Any  # None where it is not JSON
    headers: Mapping[str, str]  # by lower-case name

    @property
    def problem(self) -> str:
        """The error message in the reply, in any of the usual shapes, or else its status."""
        body = self.body[0] if isinstance(self.body, list) and self.body else self.body  # Gemini sends a list
        said = None
        if isinstance(body, dict):
            said = body.get("error") or body.get("detail") or body.get("message")
        if isinstance(said, dict):
            said = said.get("message")
        return " ".join(str(said or f"status {self.status}").split())[:300]


def refuse_password(url: str) -> None:
    """Raise `Refused` if an address holds a user or a password. urllib would quote it in its error."""
    if "@" in url.partition("://")[2].partition("/")[0]:
        raise Refused("an address cannot hold a user or a password; a token or key has a setting of its own")


def host_of(url: str) -> str:
    """Return an address's host and port, or raise `Refused` if it is no HTTP address.

    Messages use this, since the path may be secret.
    """
    refuse_password(url)
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.netloc
    except ValueError:
        pass
    raise Refused("an address must look like http://HOST:PORT or https://HOST")


def openai_url(url: str, route: str) -> str:
    """Return the address of a route of an OpenAI-compatible API.

    `url` may be a bare host, a base such as `https://HOST/v1`, or the whole address.
    """
    host_of(url)
    parts = urlsplit(url)
    return parts._replace(path=(parts.path.rstrip("/") or "/v1").removesuffix(route) + route).geturl()


def ollama_url(url: str, env: Mapping[str, str], route: str) -> str:
    """Return the address of a route of Ollama's API, from `url` or else from `OLLAMA_HOST`."""
    if not url:  # Ollama's own variable is also the address that it binds, and may lack a scheme and a port
        url = env.get("OLLAMA_HOST", "").strip().rstrip("/")
        if "://" not in url:
            url = f"[{url}]" if url.count(":") > 1 and "[" not in url else url
            url = f"127.0.0.1{url}" if url[:1] in ("", ":") else url
            url = f"http://{url}" if ":" in url.split("]")[-1] else f"http://{url}:11434"
        url = url.replace("//0.0.0.0", "//127.0.0.1").replace("//[::]", "//[::1]")
    host_of(url)
    return url.rstrip("/").removesuffix("/v1").removesuffix(route) + route


def is_loopback(url: str) -> bool:
    """Return whether an address names this machine. No name is looked up."""
    name = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


def is_private(host: str) -> bool:
    """Return whether a host is this machine or on a private network. Only a name that may be public is looked up."""
    name = host.lower().rstrip(".")
    if re.fullmatch(r"[a-z][\w-]*", name) or name.endswith(PRIVATE_SUFFIXES):
        return True
    try:
        found = [ipaddress.ip_address(str(each[4][0]).partition("%")[0]) for each in socket.getaddrinfo(host, None)]
    except (OSError, ValueError):
        return False
    networks = list(map(ipaddress.ip_network, PRIVATE_NETWORKS))
    addresses = [getattr(address, "ipv4_mapped", None) or address for address in found]
    return all(any(address in network for network in networks) for address in addresses)


def check_safe_for_token(url: str) -> None:
    """Refuse an address to which a token or key would cross the internet unencrypted."""
    parts = urlsplit(url)
    if parts.scheme != "https" and not is_private(parts.hostname or ""):
        raise Refused(
            f"{host_of(url)} is not known to be on a private network, so no token or key is sent to it over http://; "
            "use https://"
        )


def system_trust() -> ssl.SSLContext:
    """Return a TLS context that trusts what the system does.

    python.org's Python for macOS comes with no certificates, so there the system's own file is read.
    """
    context, paths = ssl.create_default_context(), ssl.get_default_verify_paths()
    if not (paths.cafile or paths.capath) and os.path.isfile(SYSTEM_CERTIFICATES):
        context.load_verify_locations(SYSTEM_CERTIFICATES)
    return context


@cache
def _opener(secure: bool, direct: bool, ca_file: str) -> urllib.request.OpenerDirector:
    """Return a urllib opener that follows no redirect, since that would carry the token to another host."""
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.ProxyHandler({} if direct else None))
    opener.add_handler(urllib.request.HTTPHandler())
    if secure:
        trust = ssl.create_default_context(cafile=ca_file) if ca_file else system_trust()
        opener.add_handler(urllib.request.HTTPSHandler(context=trust))
    return opener


def call(method: str, url: str, body: Any = None, *, token: str = "", timeout: float, ca_file: str = "") -> Reply:
    """Send one JSON request and return the reply, whatever its status. Raises `Unreachable` if none comes.

    `timeout` covers the whole call: a socket's own covers neither a name look-up nor a reply that arrives slowly.
    """
    host, secure = host_of(url), urlsplit(url).scheme == "https"
    outcome: list[Reply | ZmemError] = []
    if not (token.isascii() and token.isprintable()):
        raise Refused(f"the token for {host} has a line break or a character that is not ASCII")
    headers = {"Content-Type": "application/json", "Accept": "application/json", "User-Agent": "zmem"}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    request = urllib.request.Request(url, None if body is None else json.dumps(body).encode(), headers, method=method)

    def exchange() -> None:
        try:
            if token:
                check_safe_for_token(url)
            direct = is_loopback(url) or bool(token and not secure)  # a proxy could read the token
            with _opener(secure, direct, ca_file).open(request, timeout=timeout) as response:
                found = {name.lower(): value for name, value in response.headers.items()}
                outcome.append(Reply(response.status, decoded(response.read(MAX_REPLY)), found))
        except Refused as error:
            outcome.append(error)
        except (OSError, ValueError, http.client.HTTPException) as error:
            outcome.append(Unreachable(f"cannot reach {host}: {getattr(error, 'reason', error)}"))

    thread = threading.Thread(target=exchange, daemon=True)
    thread.start()
    thread.join(timeout)
    reply = outcome[0] if outcome else Unreachable(f"cannot reach {host}: no answer in {timeout:.3g} s")
    if isinstance(reply, ZmemError):
        raise reply
    return reply
