"""Real Copilot CLI on a scratch machine, talking to a scripted model."""

import os
import uuid

from support.claude import Turn
from support.parts import npm_program
from support.scripted_model import call


def bash(command):
    return call("bash", command=command, description="Run it")


class Copilot:
    """It puts `copilot` on the machine's PATH, so run whatever may call it through `network.inside`."""

    name, rule_file = "copilot", "AGENTS.md"
    shell = staticmethod(bash)

    def touch(self, path):
        return call("view", path=str(path))

    def save(self, **arguments):
        return call("zmem-add", **arguments)

    def __init__(self, machine, network, model):
        self.machine, self.network, self.model = machine, network, model
        self.program, self.folder = npm_program("copilot"), machine.home / ".copilot"
        (machine.home / "tmp").mkdir(exist_ok=True)
        machine.env |= {
            "PATH": f"{self.program.parent}{os.pathsep}{machine.env['PATH']}",
            "TMPDIR": str(machine.home / "tmp"),
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_MODEL": "claude-sonnet-4.5",
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_BASE_URL": model.url,
            "COPILOT_PROVIDER_API_KEY": "made-up",
        }

    def run(self, *args, **options):
        return self.machine.execute(self.network.inside(self.program, *args), **options)

    def install(self, marketplace):
        self.run("plugin", "marketplace", "add", marketplace)
        self.run("plugin", "install", "zmem@zmem")

    def turn(self, prompt, *steps, resume=None, flags=()):
        """Send one prompt, in a new session or after the turn `resume`. The model answers with `steps`."""
        self.model.script(*steps)
        session = resume.session if resume else str(uuid.uuid4())
        done = self.run("-p", prompt, "--allow-all-tools", "--silent", f"--session-id={session}", *flags)
        return Turn(session, self.model.requests, done.stdout.strip())
