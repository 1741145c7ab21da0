"""Real Codex on a scratch machine, in its sandbox, talking to a scripted model."""

import json
import subprocess

from support.claude import Turn
from support.parts import npm_program
from support.scripted_model import call

SETTINGS = """\
model = "mock-model"
model_provider = "mock"
check_for_update_on_startup = false
mcp_optional_startup_grace_ms = 30000  # a scripted model calls a tool at once, before a server may have started
[analytics]
enabled = false
[feedback]
enabled = false
[sandbox_workspace_write]
exclude_slash_tmp = true  # the scratch home is in there
[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""


def shell(command):
    return call("exec_command", cmd=command, login=False, yield_time_ms=30_000)


def mcp(tool, **arguments):
    return call(f"mcp__zmem.{tool}", **arguments)


def outputs(turn):
    """What each tool call of the turn returned."""
    items = turn.requests[-1]["input"]
    return [json.dumps(item["output"], ensure_ascii=False) for item in items if item["type"] == "function_call_output"]


class Codex:
    """It puts `codex` on the machine's PATH, so run whatever may call it through `network.inside`."""

    name, rule_file = "codex", "AGENTS.md"
    shell = staticmethod(shell)

    def __init__(self, machine, network, model):
        self.machine, self.network, self.model = machine, network, model
        self.program, self.folder = npm_program("codex"), machine.home / ".codex"
        for folder in (self.folder, machine.home / "tmp"):
            folder.mkdir(exist_ok=True)
        (machine.home / "programs" / "codex").symlink_to(self.program)
        (self.folder / "config.toml").write_text(SETTINGS.format(url=model.url))
        machine.env |= {"CODEX_HOME": str(self.folder), "TMPDIR": str(machine.home / "tmp"), "MOCK_KEY": "made-up"}

    def run(self, *args, **options):
        return self.machine.execute(self.network.inside(self.program, *args), **options)

    def touch(self, path):
        """Codex has no tool that reads a file, so this patches it."""
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n+more\n*** End Patch"
        return shell(f"apply_patch <<'END'\n{patch}\nEND")

    def save(self, **arguments):
        return mcp("add", **arguments)

    def install(self, marketplace):
        self.run("plugin", "marketplace", "add", marketplace)
        self.run("plugin", "add", "zmem@zmem")

    def hooks(self):
        """The hooks that Codex has loaded, each with its `trustStatus`."""
        messages = (
            {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
            {"method": "initialized"},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(self.machine.cwd)]}},
        )
        with subprocess.Popen(
            self.network.inside(self.program, "app-server"),
            env=self.machine.env,
            cwd=self.machine.cwd,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            encoding="utf-8",
        ) as server:
            print(*map(json.dumps, messages), sep="\n", file=server.stdin, flush=True)
            [listed] = next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == 2)["result"]["data"]
            server.communicate()
        assert not listed["warnings"] and not listed["errors"], listed
        return listed["hooks"]

    def trust(self):
        """Record what Codex records when the user agrees."""
        hooks = self.hooks()
        with open(self.folder / "config.toml", "a") as settings:
            for hook in hooks:
                definition, content = hook["currentHash"].split("/")
                settings.write(f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{definition}"\n')
                settings.write(f'trusted_content_hash = "sha256:{content.removeprefix("sha256:")}"\n')

    def turn(self, prompt, *steps, sandbox="workspace-write"):
        """Send one prompt in a new session. `codex exec` refuses whatever would need an approval."""
        self.model.script(*steps)
        done = self.run("exec", "--sandbox", sandbox, prompt)
        assert " Failed\n" not in done.stderr, done.stderr  # all that it says of a hook whose output it rejects
        return Turn("", self.model.requests, done.stdout.strip())
