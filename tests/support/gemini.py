"""Real Gemini CLI on a scratch machine, talking to a scripted model."""

import json

from support.claude import Turn
from support.parts import npm_program
from support.scripted_model import call

SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "tools": {"allowed": ["run_shell_command"]},  # under -p, a tool that would ask is not offered
}


class Gemini:
    """It puts `gemini` on the machine's PATH, so run whatever may call it through `network.inside`."""

    name, rule_file = "gemini", "GEMINI.md"

    def __init__(self, machine, network, model):
        self.machine, self.network, self.model = machine, network, model
        self.program, self.settings = npm_program("gemini"), machine.home / ".gemini" / "settings.json"
        for folder in (self.settings.parent, machine.home / "tmp"):
            folder.mkdir(exist_ok=True)
        (machine.home / "programs" / "gemini").symlink_to(self.program)
        self.settings.write_text(json.dumps(SETTINGS, indent=2))
        self.users_files = (self.settings, self.settings.with_name("trustedFolders.json"))
        machine.env |= {"TMPDIR": str(machine.home / "tmp"), "GEMINI_API_KEY": "made-up"}
        machine.env |= {"GOOGLE_GEMINI_BASE_URL": model.url}

    def shell(self, command):
        return call("run_shell_command", command=command)

    def touch(self, path):
        return call("read_file", file_path=str(path))

    def save(self, **arguments):
        return call("mcp_zmem_add", **arguments)

    def turn(self, prompt, *steps):
        """Send one prompt in a new session, in a folder that the user trusts. The model answers with `steps`."""
        self.model.script(*steps)
        command = self.network.inside(self.program, "-p", prompt, "-m", "gemini-2.5-pro", "--output-format", "json")
        result = json.loads(self.machine.execute(command, env={"GEMINI_CLI_TRUST_WORKSPACE": "true"}).stdout)
        return Turn(result["session_id"], self.model.requests, result["response"])
