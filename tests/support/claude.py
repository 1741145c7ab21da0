"""Real Claude Code on a scratch machine, talking to a scripted model."""

import json
import os
from typing import NamedTuple

from support.parts import npm_program
from support.scripted_model import call, text_in

QUIET = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_AUTOUPDATER",
)


def bash(command):
    return call("Bash", command=command)


class Turn(NamedTuple):
    session: str
    requests: list
    answer: str

    @property
    def seen(self):
        """All that the model had been given by the end of the turn."""
        return text_in(self.requests[-1])


class Claude:
    """It puts `claude` on the machine's PATH, so run whatever may call it through `network.inside`."""

    name, rule_file = "claude", "CLAUDE.md"
    shell = staticmethod(bash)

    def __init__(self, machine, network, model):
        self.machine, self.network, self.model = machine, network, model
        self.program, self.folder = npm_program("claude"), machine.home / ".claude"
        (machine.home / "tmp").mkdir(exist_ok=True)
        machine.env |= dict.fromkeys(QUIET, "1") | {
            "PATH": f"{self.program.parent}{os.pathsep}{machine.env['PATH']}",
            "CLAUDE_CONFIG_DIR": str(self.folder),
            "TMPDIR": str(machine.home / "tmp"),
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": "made-up",
        }

    def run(self, *args, **options):
        return self.machine.execute(self.network.inside(self.program, *args), **options)

    def touch(self, path):
        return call("Read", file_path=str(path))

    def save(self, **arguments):
        return call("mcp__plugin_zmem_zmem__add", **arguments)

    def install(self, marketplace, **options):
        self.run("plugin", "marketplace", "add", marketplace)
        self.run("plugin", "install", "zmem@zmem", *(f"--config={name}={value}" for name, value in options.items()))

    def plugins(self):
        listed = json.loads(self.run("plugin", "list", "--json").stdout)
        return [plugin["id"] for plugin in listed if not plugin["id"].endswith("@builtin")]

    def turn(self, prompt, *steps, resume=None):
        """Send one prompt, in a new session or after the turn `resume`. The model answers with `steps`."""
        self.model.script(*steps)
        flags = ["--output-format", "json", "--permission-mode", "manual", "--allowedTools", "Bash,Agent,Read"]
        result = json.loads(self.run("-p", prompt, *flags, *(["--resume", resume.session] if resume else [])).stdout)
        assert not result["is_error"], result
        return Turn(result["session_id"], self.model.requests, result["result"])
