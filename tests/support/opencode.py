"""Real OpenCode on a scratch machine, talking to a scripted model."""

import json

from support.claude import Turn
from support.parts import npm_program
from support.scripted_model import call

QUIET = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")


class OpenCode:
    """It puts `opencode` on the machine's PATH, so run whatever may call it through `network.inside`."""

    name, rule_file = "opencode", "AGENTS.md"

    def __init__(self, machine, network, model):
        self.machine, self.network, self.model = machine, network, model
        self.program, self.settings = npm_program("opencode"), machine.home / ".config/opencode/opencode.json"
        for folder in (self.settings.parent, machine.home / "tmp"):
            folder.mkdir(parents=True, exist_ok=True)
        (machine.home / "programs" / "opencode").symlink_to(self.program)
        provider = {"anthropic": {"options": {"baseURL": f"{model.url}/v1", "apiKey": "made-up"}}}
        settings = {"model": "anthropic/claude-sonnet-4-5", "share": "disabled", "provider": provider}
        self.settings.write_text(json.dumps({"$schema": "https://opencode.ai/config.json"} | settings))
        self.users_files = (self.settings, self.settings.parent / "plugins" / "zmem.js")
        machine.env |= {f"OPENCODE_DISABLE_{name}": "1" for name in QUIET}
        machine.env |= {"TMPDIR": str(machine.home / "tmp"), "npm_config_offline": "true"}

    def shell(self, command):
        return call("bash", command=command, description="Run a command")

    def touch(self, path):
        return call("read", filePath=str(path))

    def save(self, **arguments):
        return call("zmem_add", **arguments)

    def turn(self, prompt, *steps):
        """Send one prompt in a new session. As an argument it would be put in quotes, so it goes to the input."""
        self.model.script(*steps)
        done = self.machine.execute(self.network.inside(self.program, "run"), stdin=prompt)
        return Turn("", self.model.requests, done.stdout.strip())
