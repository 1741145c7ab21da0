"""Models through the user's own `claude` or `codex`, with tools, hooks and transcripts off."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from zmem.llm.http_providers import OVERFLOW
from zmem.llm.replies import strict
from zmem.llm.routing import Target
from zmem.llm.types import Completion, LLMError, Request, Schema, TooLong, dig, tokens
from zmem.model.json_values import decoded
from zmem.system.processes import ProgramFailed, run_program

# Even with no tools, Claude Code reads each file that a prompt names as @path, and sends it along unmasked.
NO_ATTACHMENTS = {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}
CODEX_FEATURES = "hooks plugins apps memories shell_tool multi_agent goals view_image image_generation sleep_tool"
CODEX_SETTINGS = ("agents.enabled=false", "web_search=disabled", "project_doc_max_bytes=0", "notify=[]")


class Program:
    """A CLI in an empty folder, where it finds no project's files."""

    def __init__(self, name: str, env: Mapping[str, str], folder: Path, until: float) -> None:
        found = shutil.which(name, path=env.get("PATH", os.defpath))
        if not found:
            raise LLMError(f"`{name}` is not on the PATH; install it, or change llm_cloud_provider")
        self._name, self._path, self._env = name, os.path.abspath(found), env
        self._folder, self._until = folder, until

    def file(self, name: str, text: str) -> str:
        """Write a file in the CLI's folder, and return its name."""
        (self._folder / name).write_text(text, "utf-8")
        return name

    def run(self, arguments: list[str], stdin: str = "") -> subprocess.CompletedProcess[str]:
        """Run the CLI within what is left of the deadline."""
        timeout = max(self._until - time.monotonic(), 0.01)
        try:
            return run_program(
                [self._path, *arguments], timeout=timeout, env=self._env, cwd=self._folder, stdin=stdin, own_group=True
            )
        except ProgramFailed as error:
            if time.monotonic() >= self._until:
                raise LLMError(f"`{self._name}` gave no answer in time; llm_deadline sets the wait") from None
            raise LLMError(f"cannot run `{self._name}`: {error}") from None

    def failure(self, done: subprocess.CompletedProcess[str], said: object = None) -> LLMError:
        """Return the error for a failed run. It is never `Transient`: the CLIs retry by themselves."""
        cause = " ".join(str(said or done.stderr or done.stdout or f"exit code {done.returncode}").split())[-300:]
        return (TooLong if OVERFLOW.search(cause) else LLMError)(f"`{self._name}` failed: {cause}")


def complete(target: Target, request: Request, until: float, env: Mapping[str, str]) -> Completion:
    """Return one completion from `claude` or `codex`. `until` is the deadline, on the monotonic clock."""
    schema = request.schema
    boxed = schema is not None and schema.get("type") != "object"  # both take only an object
    if boxed:
        schema = {"type": "object", "properties": {"value": schema}, "required": ["value"]}
    model = [f"--model={target.model}"] if target.model else []
    try:
        with tempfile.TemporaryDirectory(prefix="zmem-llm-") as folder:
            program = Program(target.provider, {**env, **NO_ATTACHMENTS}, Path(folder), until)
            ask = _claude if target.provider == "claude" else _codex
            reply = ask(program, model, request, schema)
    except OSError as error:
        raise LLMError(f"cannot run `{target.provider}`: {error}") from None
    return reply._replace(text=json.dumps(dig(decoded(reply.text), "value"))) if boxed else reply


def _claude(program: Program, model: list[str], request: Request, schema: Schema | None) -> Completion:
    """Return one completion from `claude -p`."""
    # --tools alone leaves hooks and MCP servers on, and --bare would drop a subscription's login.
    arguments = ["-p", "--safe-mode", "--tools", "", "--no-session-persistence", "--output-format", "json", *model]
    arguments += ["--system-prompt-file", program.file("system.txt", request.system or "Answer the user.")]
    arguments += ["--json-schema", json.dumps(schema)] if schema else []
    done = program.run(arguments, f"Input:\n{request.prompt}")  # text that starts with a slash would be a command
    result = decoded(done.stdout)
    result = dig(result, -1) if isinstance(result, list) else result  # with `verbose` set, every message is listed
    misshapen = dig(result, "subtype") == "error_max_structured_output_retries"
    if not misshapen and (done.returncode or not isinstance(result, dict) or result.get("is_error")):
        raise program.failure(done, dig(result, "result"))
    data, usage, cost = result.get("structured_output"), result.get("usage"), result.get("total_cost_usd")
    cached = tokens(usage, "cache_read_input_tokens")
    return Completion(
        str(result.get("result") or "") if data is None else json.dumps(data, ensure_ascii=False),
        tokens(usage, "input_tokens") + tokens(usage, "cache_creation_input_tokens") + cached,
        cached,
        tokens(usage, "output_tokens"),
        cost=cost if isinstance(cost, float) and 0 < cost < 1e6 else None,
    )


def _codex(program: Program, model: list[str], request: Request, schema: Schema | None) -> Completion:
    """Return one completion from `codex exec`."""
    off = [word for feature in CODEX_FEATURES.split() for word in ("--disable", feature)]
    listing = program.run(["mcp", "list", "--json", *off])  # no one switch covers the servers of config.toml
    servers = decoded(listing.stdout)
    if not isinstance(servers, list):
        raise program.failure(listing)
    settings = [*CODEX_SETTINGS, *(f"mcp_servers.{dig(server, 'name')}.enabled=false" for server in servers)]
    arguments = ["exec", "--json", "--ephemeral", "--skip-git-repo-check", "-s", "read-only", *off, *model]
    arguments += [word for setting in settings for word in ("-c", setting)]
    arguments += ["--output-schema", program.file("schema.json", json.dumps(strict(schema)))] if schema else []
    done = program.run([*arguments, "-"], f"{request.system}\n\nInput:\n{request.prompt}")
    text, usage, problem = "", None, None
    for event in map(decoded, done.stdout.split("\n")):
        if dig(event, "item", "type") == "agent_message":
            text = str(dig(event, "item", "text") or "")
        usage, problem = dig(event, "usage") or usage, dig(event, "error", "message") or problem
    if done.returncode or problem:
        raise program.failure(done, problem)
    return Completion(
        text, tokens(usage, "input_tokens"), tokens(usage, "cached_input_tokens"), tokens(usage, "output_tokens")
    )
