"""Saving a memory and recalling it through a host's real hook command, in a store that is thrown away."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from zmem.hosts.history import field, text_of
from zmem.model.errors import ZmemError
from zmem.model.text import one_line
from zmem.resources import program
from zmem.system.config import Config
from zmem.system.files import read_json

MEMORY = "Run the migrations with make migrate before starting the API"
CUE = "the api will not start"
PROMPT = "the API will not start, do the migrations need running?"


def why_no_embeddings(config: Config) -> str:
    """Empty if a new process, which runs under the recorded interpreter, loads the model."""
    done = subprocess.run([*program(), "stats", "--json"], env=config.env, capture_output=True)
    if done.returncode:
        return one_line(done.stderr.decode(errors="replace"))[-200:] or "`zmem stats` crashed"
    return str(json.loads(done.stdout)["embeddings_reason"])


def serves_mcp(config: Config) -> bool:
    """Whether the interpreter that `zmem mcp` runs under has the packages for it."""
    python = config.text("python") if os.path.isfile(config.text("python")) else sys.executable
    probe = [python, "-c", "import mcp.server.mcpserver"]
    return not subprocess.run(probe, env=config.env, capture_output=True).returncode


def _in_a_shell(line: str, plugin: Path, host: str) -> list[str]:
    """Hosts on Windows use Git's shell. Where that is not on the PATH, the line's Python part stands in."""
    shell = shutil.which("sh") or ("" if os.name == "nt" else "/bin/sh")
    return [shell, "-c", line] if shell else [sys.executable, "-S", str(plugin / "store.py"), "hook", "recall", host]


def try_hook(config: Config, plugin: Path, host: str = "claude") -> str:
    """The entry that the hook injected."""
    hook = read_json(plugin / "hooks" / f"{host}.json")["hooks"]["UserPromptSubmit"][0]["hooks"][0]
    with tempfile.TemporaryDirectory(prefix="zmem-") as folder:
        env = {name: value for name, value in config.env.items() if not name.startswith(("ZMEM_", "CLAUDE_", "ZCODE_"))}
        env |= dict.fromkeys(("CLAUDE_PLUGIN_ROOT", "PLUGIN_ROOT", "ZCODE_PLUGIN_ROOT"), plugin.as_posix())
        env |= {
            "ZMEM_DATA": folder,
            "ZMEM_DAEMON": "0",
            "ZMEM_MODELS_DIR": str(config.models),
            "ZMEM_PYTHON": config.text("python"),
        }

        def run(command: list[str], stdin: str = "") -> subprocess.CompletedProcess[str]:
            return subprocess.run(
                command, input=stdin, cwd=folder, env=env, capture_output=True, encoding="utf-8", errors="replace",
                timeout=60,
            )  # fmt: skip

        added = run([sys.executable, "-B", str(plugin / "store.py"), "add", MEMORY, "--signal", "user", "--cue", CUE])
        answer = run(
            _in_a_shell(hook["command"], plugin, host),
            json.dumps({"session_id": "trial", "cwd": folder, "prompt": PROMPT}),
        )
        context = text_of(field(json.loads(answer.stdout or "{}"), "hookSpecificOutput", "additionalContext"))
        entries = [entry for entry in context.split("\n") if MEMORY in entry]
        if not entries:
            log = Path(folder, config.log.name)
            cause = log.read_text("utf-8") if log.exists() else added.stderr * bool(added.returncode) or answer.stderr
            raise ZmemError(f"the hook did not recall a trial memory: {one_line(cause)[-300:] or 'it said nothing'}")
    return entries[0]
