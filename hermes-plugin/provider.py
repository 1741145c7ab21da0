"""The memory provider: what opens a session, recall before each turn, and the tools."""

from __future__ import annotations

import json
import logging
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, Callable
from weakref import WeakValueDictionary

from .local import Local, find_command, is_switched_off
from .place import Json, Place, Unavailable, guest_of, working_directory
from .profile import profile_environment
from .remote import Remote
from .tools import NOTE_SCHEMAS, SCHEMAS, checked

try:
    from agent.memory_provider import MemoryProvider
except ImportError:  # outside Hermes
    MemoryProvider = object

log = logging.getLogger(__name__)
# Hermes imports this folder twice, under two names. The hooks of one copy find the providers of the other here.
_shared = sys.modules.setdefault("_zmem_hermes_sessions", ModuleType("_zmem_hermes_sessions"))
SESSIONS: WeakValueDictionary[str, ZmemProvider] = vars(_shared).setdefault("providers", WeakValueDictionary())
HOST_WRITTEN = ("[IMPORTANT:", "[SYSTEM:", "[System note:", "[System:", "[ASYNC DELEGATION", "[Continuing toward")
UNATTENDED = ("cron", "webhook", "msgraph_webhook")  # platforms whose prompts no person has just typed
# Where zmem cannot be reached there is no classifier. These are the words of hooks/zmem-launch.js.
CORRECTING = re.compile(
    r"\b(?:remember|merke?|no|nope|nah|not|don['\u2019]?t|never|always|stop|instead|wrong|actually|prefer|rather|"
    r"told you|from now on|going forward|nein|nicht|nie|immer|ab jetzt|ab sofort|non|nunca|siempre|de ahora|нет|не)\b|"
    r"记住|不对|不是|不要|错了",
    re.IGNORECASE,
)


def _server(env: dict[str, str]) -> Remote | None:
    """Return the server to call directly, if one is set.

    Where only some namespaces may go to it, the zmem on this machine has to decide which, so there is none.
    """
    url, token = (env.get(name, "").strip() for name in ("ZMEM_URL", "ZMEM_TOKEN"))
    return (
        Remote(url, token, env.get("ZMEM_CA_FILE", ""))
        if url and token and not env.get("ZMEM_URL_NAMESPACES")
        else None
    )


class ZmemProvider(MemoryProvider):  # type: ignore[misc]
    """Hermes' `MemoryProvider` interface, for one session."""

    def __init__(self) -> None:
        self.place = Place("", Path(), {})
        self.last_tool_call = ""
        self.task = ""  # a subagent's, until it has been given what the task needs
        self._remote: Remote | None = None
        self._tell: Callable[[str], object] = log.info
        self._attended, self._source = True, "startup"

    @property
    def name(self) -> str:
        return "zmem"

    def is_available(self) -> bool:
        env = profile_environment()
        return bool(_server(env) or find_command(env))

    def get_config_schema(self) -> list[Json]:
        return [
            {"key": "url", "description": "A zmem server's URL (empty for this machine's zmem)", "env_var": "ZMEM_URL"},
            {"key": "token", "description": "The token for that server", "env_var": "ZMEM_TOKEN", "secret": True},
        ]

    def save_config(self, values: Json, hermes_home: str) -> None:
        """Hermes itself writes both settings to its .env."""

    def initialize(self, session_id: str, **details: Any) -> None:
        env = profile_environment()
        self.place = Place(session_id, working_directory(), env, guest_of(session_id, details, env))
        self._remote = _server(env)
        self._tell = details.get("status_callback") or log.info
        self._attended = details.get("platform") not in UNATTENDED
        SESSIONS[session_id] = self

    @property
    def _zmem(self) -> Local | Remote:
        """The zmem to call: the server, unless there is none or this machine's zmem is switched off here."""
        if self._remote and (self.place.guest or not is_switched_off(self.place)):
            return self._remote
        return Local()

    def on_session_switch(self, new_session_id: str, **_: Any) -> None:
        self.place = self.place._replace(session=new_session_id)
        SESSIONS[new_session_id] = self

    def on_turn_start(self, turn_number: int, message: str, **_: Any) -> None:
        self.place = self.place._replace(directory=working_directory())  # the thread of prefetch cannot see it

    def on_pre_compress(self, messages: object, **_: Any) -> str:
        self._source = "compact"
        return ""

    def system_prompt_block(self) -> str:
        source, self._source = self._source, "startup"
        parts = (self.context("session-start", source=source), self.context("session-index"))
        return "\n".join(filter(None, parts))

    def prefetch(self, query: str, **_: Any) -> str:
        """Return the memories for a prompt, and queue it if it is a correction.

        Corrections are captured here because, unlike the hooks, this is not called for Hermes' background review.
        """
        if not self._attended or query.lstrip().startswith(HOST_WRITTEN):
            return ""
        return self.context("recall", prompt=query)

    @property
    def keeps_notes(self) -> bool:
        """Whether this session has a hand-off note."""
        env = self.place.env or profile_environment()  # Hermes asks for the tools before the session starts, too
        return not (_server(env) or self.place.guest)

    def get_tool_schemas(self) -> list[Json]:
        return SCHEMAS + NOTE_SCHEMAS if self.keeps_notes else SCHEMAS

    def handle_tool_call(self, tool_name: str, args: object, **_: Any) -> str:
        try:
            arguments = checked(self.get_tool_schemas(), tool_name, args, self.place)
            result = self._zmem.tool(tool_name.removeprefix("zmem_"), self.place, arguments)
        except (Unavailable, ValueError) as error:
            result = {"error": str(error)}
        return json.dumps(result, ensure_ascii=False).encode(errors="replace").decode()

    def hook(self, verb: str, **payload: Any) -> Json:
        """Run a hook, and return its output. A failure is logged, and told if it may have cost a correction."""
        try:
            reply = self._zmem.hook(verb, self.place, payload)
        except (Unavailable, KeyError, TypeError) as error:
            log.warning("zmem %s: %s", verb, error)
            if verb == "recall" and not self.place.guest and CORRECTING.search(payload["prompt"][:600]):
                self._tell(f"zmem: if this was a correction or a request to remember, it was not kept: {error}")
            return {}
        if reply.get("systemMessage"):
            self._tell(reply["systemMessage"])
        return reply

    def denial(self, verb: str, **payload: Any) -> str:
        """Run a hook, and return its reason for stopping a call. It is empty if the call may run."""
        return str(self.hook(verb, **payload).get("hookSpecificOutput", {}).get("permissionDecisionReason", ""))

    def context(self, verb: str, **payload: Any) -> str:
        """Run a hook, and return its text for the model."""
        return str(self.hook(verb, **payload).get("hookSpecificOutput", {}).get("additionalContext", ""))
