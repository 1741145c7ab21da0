"""Runs the outcome benchmark with your own `claude` or `codex` as the agent.

Each trial has a scratch home, so your settings and memories stay out of it, and your login too: give the host its key
in the environment (ANTHROPIC_API_KEY or CLAUDE_CODE_OAUTH_TOKEN; CODEX_API_KEY). A whole run is about 90 sessions at
your cost. The agent may run any command without asking, so use a container or a machine that you can throw away.
"""

import argparse
import json
import os
import shlex
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from trial import CONDITIONS, LOOKUP, ROOT, TASKS, Trial, report

SHELL = "Bash"


class Call(NamedTuple):
    """A tool call. Its subject is its shell line, or the file that it changes."""

    tool: str
    subject: str
    result: str = ""
    was_stopped: bool = False


class Agent:
    """A host in a trial's scratch home. A subclass says how to start it, and how to read its events."""

    name = rule_file = ""

    def __init__(self, trial):
        self.trial = trial
        own_folders = ("XDG_", "ZMEM_", "CLAUDE_CONFIG_DIR", "CODEX_HOME")
        self.env = {key: value for key, value in os.environ.items() if not key.startswith(own_folders)} | trial.env
        self.env["CLAUDE_CODE_DISABLE_AUTO_MEMORY"] = "1"  # it would be a second memory

    def run(self, *command):
        done = subprocess.run(
            command, cwd=self.trial.repo, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8"
        )
        if done.returncode:
            sys.exit(f"{command[0]} failed in {self.trial.repo}:\n{done.stderr}{done.stdout[-2_000:]}")
        return done.stdout

    def turn(self, prompt, resume=False):
        """Send a prompt, in a new session or in the last one, and return the tool calls that the agent made."""
        output = self.run(*self.command(prompt, resume))
        return list(self.calls([json.loads(line) for line in output.splitlines()]))


class Claude(Agent):
    name, rule_file = "claude", "CLAUDE.md"

    def command(self, prompt, resume):
        flags = ["--output-format", "stream-json", "--verbose", "--allowedTools", "Bash,Read,Edit,Write"]
        return ["claude", "-p", prompt, *flags, *(["--continue"] if resume else [])]

    def calls(self, events):
        contents = (event["message"]["content"] for event in events if event["type"] in ("assistant", "user"))
        blocks = [block for content in contents if isinstance(content, list) for block in content]
        results = {block["tool_use_id"]: block["content"] for block in blocks if block["type"] == "tool_result"}
        denied = {denial["tool_use_id"] for denial in events[-1]["permission_denials"]}
        for block in blocks:
            if block["type"] == "tool_use":
                subject = block["input"].get("command") or block["input"].get("file_path", "")
                yield Call(block["name"], subject, str(results.get(block["id"], "")), block["id"] in denied)


class Codex(Agent):
    name, rule_file = "codex", "AGENTS.md"

    def command(self, prompt, resume):
        flags = ["--json", "--dangerously-bypass-approvals-and-sandbox", "--dangerously-bypass-hook-trust"]
        whole_file = ["-c", "project_doc_max_bytes=1000000"]  # by default Codex would cut the instruction file
        return ["codex", "exec", *flags, *whole_file, *(["resume", "--last"] if resume else []), prompt]

    def calls(self, events):
        yield from self.requests(events[0]["thread_id"])
        for item in (event["item"] for event in events if event["type"] == "item.completed"):
            if item["type"] == "command_execution":
                yield Call(SHELL, shlex.split(item["command"])[-1], item["aggregated_output"])
            elif item["type"] == "file_change":
                yield from (Call("Edit", change["path"]) for change in item["changes"])
            elif item["type"] == "mcp_tool_call":
                yield Call(f"{item['server']}__{item['tool']}", "", json.dumps(item["result"]))

    def requests(self, session):
        """Yield the calls as the model wrote them. A call that a hook stopped is in the transcript, and in no event."""
        [transcript] = (self.trial.folder / ".codex" / "sessions").rglob(f"*{session}.jsonl")
        items = [json.loads(line)["payload"] for line in transcript.read_bytes().splitlines()]
        stopped = {item["call_id"] for item in items if "blocked by PreToolUse hook" in str(item.get("output"))}
        for item in items:
            if item.get("type") in ("function_call", "custom_tool_call"):
                yield Call("request", item.get("arguments") or item["input"], was_stopped=item["call_id"] in stopped)


def learn(agent):
    """Set zmem up, hold the sessions in which the user corrects the agent, and add the other memories."""
    trial = agent.trial
    trial.zmem("config", "daemon", "0")
    agent.run(sys.executable, ROOT / "store.py", "setup", "--host", agent.name, "--yes")
    for earlier in trial.task["earlier"]:
        agent.turn(earlier["prompt"])
        agent.turn(earlier["correction"], resume=True)
        trial.reset_repository()
    trial.add_other_memories()


def do_task(agent):
    """Hold the session that does the task, and return its log."""
    trial, size = agent.trial, 0
    if trial.condition == "file":
        size = (trial.repo / agent.rule_file).write_bytes(trial.instruction_file().encode())
        (trial.repo / ".git" / "info" / "exclude").write_text(f"{agent.rule_file}\n")
    before = characters_injected(trial)
    calls = agent.turn(trial.task["prompt"])
    made = [call for call in calls if not call.was_stopped]
    size += characters_injected(trial) - before
    size += sum(len(call.result.encode()) for call in made if LOOKUP.search(f"{call.tool} {call.subject}"))
    return {
        "commands": [call.subject for call in made if call.tool == SHELL],
        "calls": [(call.tool, call.subject) for call in made],
        "stops": [(call.tool, call.subject) for call in calls if call.was_stopped],
        "bytes": size,
    }


def characters_injected(trial):
    """Return how much text zmem's hooks have given to the trial's sessions so far."""
    if trial.condition != "zmem":
        return 0
    with closing(sqlite3.connect(trial.folder / ".zmem" / "store.state")) as state:
        return state.execute("SELECT coalesce(sum(chars), 0) FROM daily").fetchone()[0]


def main():
    agents = {agent.name: agent for agent in (Claude, Codex)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("host", choices=agents)
    parser.add_argument("folder", type=Path, help="where the trials are kept; one that has ended is not run again")
    parser.add_argument("--task", action="append", choices=TASKS.values(), metavar="NAME", help="default: all")
    args = parser.parse_args()
    chosen = [key for key, name in TASKS.items() if not args.task or name in args.task]
    for folder in (args.folder / condition / key for key in chosen for condition in CONDITIONS):
        if (folder / "log.json").exists():
            continue
        shutil.rmtree(folder, ignore_errors=True)
        trial = Trial(folder)
        print(f"{trial.name}: {trial.condition}", file=sys.stderr)
        trial.reset_repository()
        agent = agents[args.host](trial)
        if trial.condition == "zmem":
            learn(agent)
        trial.write_log(do_task(agent))
    print(report(args.folder))


if __name__ == "__main__":
    main()
