"""Real Hermes on a scratch machine, talking to a scripted model."""

import json
import os
import shutil
from typing import NamedTuple

from support.parts import CACHE, ROOT, need
from support.scripted_model import call, text_in


def terminal(command):
    return call("terminal", command=command)


class Turn(NamedTuple):
    answer: str
    requests: list

    @property
    def seen(self):
        """All that the model had been given by the end of the turn."""
        return text_in(self.requests[-1])

    @property
    def results(self):
        """The text of each tool's result."""
        return [message["content"] for message in self.requests[-1]["messages"] if message["role"] == "tool"]


class Hermes:
    """It puts `hermes` on the machine's PATH, so run whatever may call it through `network.inside`."""

    name, rule_file = "hermes", "AGENTS.md"
    shell = staticmethod(terminal)

    def __init__(self, machine, network, model):
        self.machine, self.network, self.model = machine, network, model
        self.program = need(shutil.which("hermes", path=CACHE / "hermes" / "bin"), "Hermes")
        self.folder = machine.home / ".hermes"
        (self.folder / "bin").mkdir(parents=True)
        (self.folder / "bin" / "hermes").symlink_to(self.program)
        machine.env["PATH"] = f"{self.folder / 'bin'}{os.pathsep}{machine.env['PATH']}"
        self.settings = {
            "model": {
                "provider": "custom",
                "default": "scripted",
                "base_url": f"{model.url}/v1",
                "api_key": "made-up",
                "context_length": 128_000,
            },
            "lsp": {"enabled": False},
            "security": {"allow_lazy_installs": False, "tirith_enabled": False},
            "agent": {"verify_on_stop": False},
            "mcp_discovery_timeout": 30,  # a scripted model calls a tool at once
        }
        self.configure()

    def configure(self, **sections):
        """Write config.yaml anew. JSON is YAML."""
        self.settings |= sections
        (self.folder / "config.yaml").write_text(json.dumps(self.settings))

    def run(self, *args, **options):
        return self.machine.execute(self.network.inside(self.program, *args), **options)

    def touch(self, path):
        return call("read_file", path=str(path))

    def save(self, **arguments):
        return call("zmem_add", **arguments)

    def install(self, source=ROOT, *, url=None, token=None, mcp=False):
        """With no `url`, link the provider in `source`. With one, copy the provider; with `mcp`, add an MCP entry.

        For both the remote provider and the MCP entry, call it twice.
        """
        if url:
            (self.folder / ".env").write_text(f"ZMEM_URL={url}\nZMEM_TOKEN={token}\n")
        if mcp:
            entry = {"url": f"{url}/mcp", "headers": {"Authorization": "Bearer ${ZMEM_TOKEN}"}}
            return self.configure(mcp_servers={"zmem": entry})
        target = self.folder / "plugins" / "zmem"
        target.parent.mkdir(exist_ok=True)
        if url:
            shutil.copytree(source / "hermes-plugin", target, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            target.symlink_to(source / "hermes-plugin")
        self.configure(memory={"provider": "zmem"}, plugins={"enabled": ["zmem"]})

    def turn(self, prompt, *steps, **options):
        """Send one prompt in a new session. The model answers with `steps`."""
        self.model.script(*steps)
        answer = self.run("-z", prompt, **options).stdout.strip()
        return Turn(answer, [request for request in self.model.requests if request.get("tools")])
