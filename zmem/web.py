"""JSON over HTTP, for the calls that the user has asked for: to their server, their embedder, their LLM."""

from __future__ import annotations

import http.client
import json
import ssl
import threading
import urllib.error
import urllib.request
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from zmem.errors import Refused, Unreachable

MAX_REPLY = 64 << 20


class Reply(NamedTuple):
    status: int
    body: Any  # None where it is not JSON
    headers: Mapping[str, str]  # by lower-case name

    @property
    def problem(self) -> str:
        """What the other side said, in any of the usual shapes."""
        said = self.body.get("error") or self.body.get("detail") if isinstance(self.body, dict) else None
        said = said.get("message") if isinstance(said, dict) else said
        return " ".join(str(said or f"status {self.status}").split())[:300]


def refuse_password(url: str) -> None:
    """urllib would take it for a port, and quote it in its error."""
    if "@" in url.partition("://")[2].partition("/")[0]:
        raise Refused("an address cannot hold a user or a password; a token or key has a setting of its own")


def host_of(url: str) -> str:
    """For messages: without a path, which may be secret."""
    refuse_password(url)
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.netloc
    except ValueError:
        pass
    raise Refused("an address must look like http://HOST:PORT or https://HOST")


def openai_url(url: str, route: str) -> str:
    """`url` may be a bare host, a base such as `https://HOST/v1`, or the whole address."""
    host_of(url)
    parts = urlsplit(url)
    return parts._replace(path=(parts.path.rstrip("/") or "/v1").removesuffix(route) + route).geturl()


def ollama_url(url: str, env: Mapping[str, str], route: str) -> str:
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
    import ipaddress

    name = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


@cache
def _opener(secure: bool, direct: bool, ca_file: str) -> urllib.request.OpenerDirector:
    """It follows no redirect, which would carry the token to another host."""
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.ProxyHandler({} if direct else None))
    opener.add_handler(urllib.request.HTTPHandler())
    if secure:
        opener.add_handler(urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=ca_file or None)))
    return opener


def call(method: str, url: str, body: Any = None, *, token: str = "", timeout: float, ca_file: str = "") -> Reply:
    """`timeout` is for all of it: a socket's own covers neither a name look-up nor a reply that trickles in."""
    host, outcome = host_of(url), []
    if not (token.isascii() and token.isprintable()):
        raise Refused(f"the token for {host} has a line break or a character that is not ASCII")
    headers = {"Content-Type": "application/json", "Accept": "application/json", "User-Agent": "zmem"}
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    request = urllib.request.Request(url, None if body is None else json.dumps(body).encode(), headers, method=method)

    def exchange() -> None:
        try:
            opener = _opener(url.lower().startswith("https"), is_loopback(url), ca_file)
            with opener.open(request, timeout=timeout) as response:
                found = {name.lower(): value for name, value in response.headers.items()}
                outcome.append((Reply(response.status, _parsed(response.read(MAX_REPLY)), found), ""))
        except (OSError, ValueError, http.client.HTTPException) as error:
            outcome.append((Reply(0, None, {}), str(getattr(error, "reason", error))))

    thread = threading.Thread(target=exchange, daemon=True)
    thread.start()
    thread.join(timeout)
    reply, cause = outcome[0] if outcome else (Reply(0, None, {}), f"no answer in {timeout:.3g} s")
    if not reply.status:
        raise Unreachable(f"cannot reach {host}: {cause}")
    return reply


def _parsed(raw: bytes) -> Any:
    try:
        return json.loads(raw)
    except (ValueError, RecursionError):
        return None
