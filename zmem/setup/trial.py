"""Tries an installation: saves a memory and recalls it as a host would, in a store that is thrown away."""

from __future__ import annotations

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from zmem.hosts.catalog import all_hosts
from zmem.hosts.common.host import Host
from zmem.hosts.common.settings import text_or_empty
from zmem.model.errors import ZmemError
from zmem.model.json_values import decoded, text_of
from zmem.model.text import one_line
from zmem.resources import program
from zmem.setup.hook_files import hook_commands
from zmem.system.config import Config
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


def try_plugin(config: Config, plugin: Path, host: Host) -> None:
    """Save a memory and recall it through a copy of the plugin, as a host would. Raise `ZmemError` if that fails."""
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
            context, errors = _run_hooks(plugin, host, project, env)
        if MEMORY in context:
            return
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


def _run_hooks(plugin: Path, host: Host, project: Path, env: dict[str, str]) -> tuple[str, str]:
    """Save the memory, and run each of the host's hooks as the host would. Return the prompt's output and any errors.

    Raises `ZmemError` for a hook that does not start, or does not answer with JSON.
    """
    script = str(plugin / "store.py")
    if host.plugin.root_variable:
        env = env | {host.plugin.root_variable: plugin.as_posix()}
    add = [sys.executable, "-B", script, "add", MEMORY, "--signal", "user", "--cue", CUE]
    added = run_program(add, timeout=TIMEOUT, env=env, cwd=project)
    context, errors = "", added.stderr if added.returncode else ""
    for verb, command in hook_commands(plugin, host, env).items():
        payload = json.dumps({"session_id": verb, "cwd": str(project), "prompt": PROMPT, "tool_name": "trial"})
        quiet = {} if verb == "recall" else {"ZMEM_EMBEDDINGS": "0"}  # only the prompt is worth loading the model for
        try:
            answer = run_program(command, timeout=TIMEOUT, env=env | quiet, cwd=project, stdin=payload)
        except ProgramFailed as error:
            raise ZmemError(f"the {verb} hook did not run: {command[0]}: {error}") from error
        if answer.returncode or not isinstance(decoded(answer.stdout), dict):
            raise ZmemError(f"the {verb} hook gave no answer: {one_line(answer.stderr)[-300:] or 'it said nothing'}")
        if verb == "recall":
            context, errors = "\n".join(_texts_in(decoded(answer.stdout))), errors or answer.stderr
    return context, errors


def _texts_in(output: object) -> Iterator[str]:
    """Yield the texts for the model in a hook's output, wherever its host wants them."""
    for key, value in output.items() if isinstance(output, dict) else ():
        if isinstance(value, str) and key != "systemMessage":
            yield value
        yield from _texts_in(value)
