"""Calling the hooks with payloads that Claude Code really sent."""

import json

from support.parts import ROOT
from zmem.hooks.boundary import run


class Claude:
    """Claude Code's own payloads, handed to the hooks as the daemon hands them over."""

    def __init__(self, machine):
        self.machine = machine

    def send(self, verb, sample, cwd=None, **changes):
        cwd = cwd or self.machine.cwd
        payload = json.loads((ROOT / "tests" / "samples" / "claude-code" / f"{sample}.json").read_text())
        raw = json.dumps(payload | {"cwd": str(cwd)} | changes).encode()
        reply = json.loads(run([verb], raw, self.machine.env, cwd, self.machine.store(cwd)))
        self.told, output = reply.get("systemMessage", ""), reply.get("hookSpecificOutput")
        assert not output or output["hookEventName"] == payload["hook_event_name"]
        self.denial = (output or {}).get("permissionDecisionReason", "")
        return (output or {}).get("additionalContext", "")

    def before(self, tool="Bash", changes=(), **given):
        """Return the reason for which a tool call is denied, or nothing if it may run."""
        self.send("before-tool", "PreToolUse.agent", tool_name=tool, tool_input=given, **dict(changes))
        return self.denial

    def after(self, tool="Bash", changes=(), **given):
        return self.send("after-tool", "PostToolUse", tool_name=tool, tool_input=given, **dict(changes))

    def start(self, sample="SessionStart", **changes):
        return self.send("session-start", sample, **changes)

    def prompt(self, text, **changes):
        return self.send("recall", "UserPromptSubmit", prompt=text, **changes)
