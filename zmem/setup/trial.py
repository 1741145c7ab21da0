"""Tries an installation: saves a memory and recalls it as a host would, in a store that is thrown away."""

from __future__ import annotations

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from zmem.hosts.catalog import all_hosts
from zmem.hosts.common.host import Host
from zmem.hosts.common.settings import text_or_empty
from zmem.model.errors import ZmemError
from zmem.model.json_values import decoded, field, text_of
from zmem.model.text import one_line
from zmem.resources import program
from zmem.system.config import Config
from zmem.system.files import read_json
from zmem.system.processes import ProgramFailed, run_program

TIMEOUT = 60
MEMORY = "Run the migrations with make migrate before starting the API"
CUE = "the api will not start"
PROMPT = "the API will not start, do the migrations need running?"


def why_no_embeddings(config: Config) -> str:
    """Return why a new process, under the recorded interpreter, cannot load the model, or nothing if it can."""
    try:
        done = run_program([*program(), "stats", "--json"], timeout=TIMEOUT, env=config.env)
    except ProgramFailed as error:
        return f"`zmem stats` did not run: {error}"
    if done.returncode:
        return one_line(done.stderr)[-200:] or "`zmem stats` crashed"
    return str(json.loads(done.stdout)["embeddings_reason"])


def serves_mcp(config: Config) -> bool:
    """Return whether the interpreter that `zmem mcp` runs under has the packages for it."""
    python = config.text("python") if os.path.isfile(config.text("python")) else sys.executable
    try:
        done = run_program([python, "-c", "import mcp.server.mcpserver"], timeout=TIMEOUT, env=config.env)
    except ProgramFailed:
        return False
    return done.returncode == 0


def try_plugin(config: Config, plugin: Path, host: Host) -> str:
    """Save a memory and recall it through a copy of the plugin, as a host would. Return the line that was injected."""
    with tempfile.TemporaryDirectory(prefix="zmem-") as folder:
        project, env = Path(folder, "project"), _environment(config, folder)
        project.mkdir()
        if host.plugin.trial:
            code, variables = host.plugin.trial(config, plugin)
            command = [sys.executable, "-IBc", code, str(plugin), MEMORY, CUE, PROMPT]
            done = run_program(command, timeout=TIMEOUT, env=env | variables, cwd=project)
            what, context = "provider", text_of(decoded(done.stdout))
            errors = done.stderr.strip().rpartition("\n")[2]
        else:
            what = "hook"
            context, errors = _run_hook(plugin, host, project, env)
        for line in context.split("\n"):
            if MEMORY in line:
                return line
        cause = one_line(text_or_empty(Path(folder, config.log.name)) or errors)[-300:]
    raise ZmemError(f"the {what} did not recall a trial memory: {cause or 'it said nothing'}")


def _environment(config: Config, data: str) -> dict[str, str]:
    """Return this environment without the variables of zmem and of the hosts, and with a store in `data`."""
    prefixes = ("ZMEM_", *(f"{host.name.upper()}_" for host in all_hosts()))
    env = {name: value for name, value in config.env.items() if not name.startswith(prefixes)}
    return env | {
        "ZMEM_DATA": data,
        "ZMEM_DAEMON": "0",
        "ZMEM_MODELS_DIR": str(config.models),
        "ZMEM_PYTHON": config.text("python"),
    }


def _run_hook(plugin: Path, host: Host, project: Path, env: dict[str, str]) -> tuple[str, str]:
    """Save the memory, and run the prompt's command from the host's hook file. Return its context and any errors."""
    line = read_json(plugin / "hooks" / f"{host.name}.json")["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]
    script, env = str(plugin / "store.py"), env | {host.plugin.root_variable: plugin.as_posix()}
    add = [sys.executable, "-B", script, "add", MEMORY, "--signal", "user", "--cue", CUE]
    added = run_program(add, timeout=TIMEOUT, env=env, cwd=project)
    # Hosts on Windows use Git's shell. Where that is not on the PATH, the line's Python part stands in.
    shell = shutil.which("sh") or ("" if os.name == "nt" else "/bin/sh")
    hook = [shell, "-c", line] if shell else [sys.executable, "-S", script, "hook", "recall", host.name]
    payload = json.dumps({"session_id": "trial", "cwd": str(project), "prompt": PROMPT})
    answer = run_program(hook, timeout=TIMEOUT, env=env, cwd=project, stdin=payload)
    context = text_of(field(decoded(answer.stdout), "hookSpecificOutput", "additionalContext"))
    return context, added.stderr if added.returncode else answer.stderr
