"""A `zmem serve`, for a machine that has no zmem. It answers the same verbs as the hook command."""

from __future__ import annotations

import http.client
import ipaddress
import json
import os
import queue
import re
import socket
import ssl
import threading
import time
from contextlib import closing, suppress
from urllib.parse import quote, urlsplit

from .place import Json, Place, Unavailable

HOOK_SECONDS = 2
TOOL_SECONDS = 15
PAUSE_SECONDS = 30  # after a failure, turns do not wait for the server again
MOST_REPLY_BYTES = 8 << 20
MOST_PROMPT_CHARS = 20_000
USAGE = (
    "zmem is your memory across sessions. When the user corrects you, or a hard failure is fixed, "
    "save the lesson with zmem_add, with a headline and cues. If it is about an action, give its commands or files. "
    "To look something up, use zmem_search; to read a memory whole, zmem_get."
)
# The rule of zmem/system/http.py, which a machine without zmem cannot import.
PRIVATE_SUFFIXES = (".localhost", ".local", ".internal", ".lan", ".home.arpa")
PRIVATE_NETWORKS = (
    *("127.0.0.0/8", "0.0.0.0/32", "::/127"),  # this machine
    *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"),
    *("169.254.0.0/16", "fe80::/10"),  # one link
    "100.64.0.0/10",  # VPNs such as Tailscale
)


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


def _session(place: Place) -> Json:
    """Return how a request names its session. A guest's is confined to the guest's own namespace."""
    return {"namespace": place.for_server(), "session": place.session} | ({"alone": True} if place.guest else {})


class Rejected(Unavailable):
    """The server is up, and said no."""


class Remote:
    """Calls a zmem server, and stops asking for a while after it has failed."""

    def __init__(self, url: str, token: str, ca_file: str) -> None:
        self._url, self._token = url.rstrip("/").removesuffix("/mcp").removesuffix("/api/v1"), token
        self._ca_file = os.path.expanduser(ca_file)
        self._paused_until = 0.0

    def hook(self, verb: str, place: Place, payload: Json) -> Json:
        """Answer a hook's verb through the server's routes, in the shape of the hook's output."""
        if time.monotonic() < self._paused_until:
            if verb == "recall":
                raise Unavailable("the server failed a moment ago, and is not asked again yet")
            return {}
        notices: list[str] = []
        field = "permissionDecisionReason" if verb == "before-tool" else "additionalContext"
        if verb == "session-start":
            opening = self._rest("/opening", _session(place))["text"]
            text = f"{opening}\n{USAGE}".strip()
        elif verb == "recall":
            text = self._context(place, payload["prompt"][:MOST_PROMPT_CHARS], typed=True, notices=notices)
        elif verb in ("before-tool", "after-tool", "capture-failure"):
            text = self._tool_call(place, "before" if verb == "before-tool" else "after", payload, notices)
        elif verb == "subagent-recall":
            text = self._context(place, payload["tool_input"]["prompt"][:MOST_PROMPT_CHARS], typed=False)
        else:
            return {}
        reply: Json = {"hookSpecificOutput": {field: text}}
        if notices:
            reply["systemMessage"] = "\n".join(f"zmem: {notice}" for notice in notices)
        return reply

    def tool(self, name: str, place: Place, arguments: Json) -> Json:
        """Run one of zmem's tools on the server, and return its result."""
        if name == "add" and not (arguments.get("namespace") or arguments.get("replaces") or place.is_project):
            raise Rejected(
                "no project is known here, so nothing was saved; give a project's namespace, "
                "or the namespace user:global if this holds in every project"
            )
        if name not in ("get", "supersede"):
            arguments = {"namespace": arguments.get("namespace") or place.for_server()} | arguments
        if place.guest:
            return self._guest_tool(name, place, arguments)
        return self._mcp(name, arguments)

    def _tool_call(self, place: Place, when: str, payload: Json, notices: list[str]) -> str:
        """Return what the server says before or after a tool call. What it has to tell the user goes to `notices`."""
        given = payload["tool_input"]
        asked = {
            "when": when,
            "command": given.get("command", "")[:MOST_PROMPT_CHARS],
            "paths": [place.from_top(given["file_path"])] if "file_path" in given else [],
            "edits": payload["tool_name"] in ("Write", "Edit"),
            "error": payload.get("error", "")[-MOST_PROMPT_CHARS:],
        }
        reply = self._rest("/tool-call", _session(place) | asked)
        notices += reply.get("notices", ())
        return str(reply["text"])

    def _context(self, place: Place, prompt: str, *, typed: bool, notices: list[str] | None = None) -> str:
        """Return the block for a prompt. What the server has to tell the user is added to `notices`."""
        reply = self._rest("/context", _session(place) | {"prompt": prompt, "capture": typed})
        if notices is not None:
            notices += reply.get("notices", ())
        return str(reply["text"])

    def _guest_tool(self, name: str, place: Place, arguments: Json) -> Json:
        """Run a tool within a guest's own namespace. The token reaches more than the guest may."""
        if name == "search":
            asked = {"query": arguments["query"], "namespaces": [place.guest], "limit": arguments["limit"]}
            shown = ("id", "type", "content", "confidence", "tags", "source_ref")
            rows = [{key: row[key] for key in shown} for row in self._rest("/search", asked, TOOL_SECONDS)["results"]]
            return {"results": rows, "count": len(rows)}
        own = {key: self._own(place, arguments[key]) for key in ("id", "replaces") if key in arguments}
        result = self._mcp(name, arguments | own)
        if name == "add" and "id" in result:  # the rest of the reply may quote similar global memories
            return {"result": "stored", "id": result["id"], "raw": f"[zmem] stored {result['id']}"}
        result.pop("history", None)  # an earlier version may lie in another namespace
        return result

    def _own(self, place: Place, id: str) -> str:
        """Return a memory's whole id if it is the guest's, and otherwise raise `Rejected`."""
        with suppress(Rejected):  # its message could list other people's ids
            row = self._rest(f"/store/memories/{quote(id, safe='', errors='replace')}", None, TOOL_SECONDS)
            if row.get("namespace") == place.guest:
                return str(row["id"])
        raise Rejected(f"no memory has the id {id[:64]}")

    def _mcp(self, name: str, arguments: Json) -> Json:
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        reply = self._request("/mcp", call, TOOL_SECONDS)
        if "error" in reply:
            raise Rejected(str(reply["error"]["message"]))
        text = reply["result"]["content"][0]["text"]
        return {"error": text} if reply["result"].get("isError") else dict(json.loads(text))

    def _rest(self, path: str, body: Json | None = None, seconds: float = HOOK_SECONDS) -> Json:
        return self._request(f"/api/v1{path}", body, seconds)

    def _request(self, path: str, body: Json | None, seconds: float) -> Json:
        """Send a request, and return its reply within a time limit.

        It runs on a thread, since a socket's timeout covers neither a name lookup nor a reply that trickles.
        """
        outcome: queue.SimpleQueue[tuple[int, Json]] = queue.SimpleQueue()

        def exchange() -> None:
            try:
                outcome.put(self._exchange(path, body, seconds))
            except (OSError, ValueError, TypeError, http.client.HTTPException) as error:
                outcome.put((0, {"error": type(error).__name__}))  # the message could quote the token

        threading.Thread(target=exchange, daemon=True).start()
        try:
            status, reply = outcome.get(timeout=seconds)
        except queue.Empty:
            status, reply = 0, {"error": f"no answer in {seconds:g} seconds"}
        if 400 <= status < 500:
            raise Rejected(f"the zmem server refused: {reply.get('error', status)}")
        if status != 200:
            self._paused_until = time.monotonic() + PAUSE_SECONDS
            raise Unavailable(f"the zmem server at ZMEM_URL is not available ({reply.get('error', status)})")
        self._paused_until = 0
        return reply

    def _exchange(self, path: str, body: Json | None, seconds: float) -> tuple[int, Json]:
        """Send one request, and return its status and body. No redirect or proxy is used, so only this server sees the
        token.
        """
        url = urlsplit(self._url)
        if url.scheme not in ("http", "https") or not url.hostname:
            return 0, {"error": "it must start with http:// or https://"}
        if url.scheme == "http" and not is_private(url.hostname):
            return 0, {"error": "it is not known to be on a private network, so the token needs https://"}
        connection = http.client.HTTPConnection(url.netloc, timeout=seconds)
        if url.scheme == "https":
            trust = ssl.create_default_context(cafile=self._ca_file or None)
            connection = http.client.HTTPSConnection(url.netloc, timeout=seconds, context=trust)
        headers = {
            "Authorization": f"Bearer {self._token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }
        with closing(connection):
            sent = None if body is None else json.dumps(body).encode()
            connection.request("POST" if sent else "GET", url.path + path, sent, headers)
            response = connection.getresponse()
            if 300 <= response.status < 400:
                return response.status, {"error": "it redirects; give the final address"}
            return response.status, dict(json.loads(response.read(MOST_REPLY_BYTES)))
