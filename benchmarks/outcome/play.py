"""Lets a model play the agent of a trial through a shell, while Claude Code's real hooks run around each step.

    play.py TRIAL earlier N       start the Nth earlier session, which ends in the user's correction
    play.py TRIAL later           start the session that does the task
    play.py TRIAL sh LINE         the agent's tools: run a shell line in the repository,
    play.py TRIAL read PATH       read a file,
    play.py TRIAL write PATH      and write one from standard input
    play.py RUN tasks             print each task's id and name
    play.py RUN report [NAME...]

TRIAL is a folder RUN/CONDITION/ID. The output is all that the agent would see.
"""

import json
import re
import subprocess
import sys
import uuid
from pathlib import Path

from trial import LOOKUP, ROOT, TASKS, Trial, report

HOOKS = json.loads((ROOT / "hooks" / "claude.json").read_text())["hooks"]


class Session:
    def __init__(self, trial, log=None):
        self.trial = trial
        self.log = log or {"id": str(uuid.uuid4()), "commands": [], "calls": [], "stops": [], "bytes": 0}
        self.env = trial.env | {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": self.log["id"]}

    def show(self, context):
        """Give the agent text that comes from memory, and count it."""
        if context:
            self.log["bytes"] += len(context.encode())
            print(f"<system-reminder>\n{context}\n</system-reminder>")

    def fire(self, event, **payload):
        """Run an event's hooks, and show what they say. Returns whether they denied the call."""
        if self.trial.condition != "zmem":
            return False
        payload |= {"hook_event_name": event, "session_id": self.log["id"], "cwd": str(self.trial.repo)}
        env = self.env | {"CLAUDE_PLUGIN_ROOT": str(ROOT), "CLAUDE_PROJECT_DIR": str(self.trial.repo)}
        groups = [g for g in HOOKS[event] if re.fullmatch(g.get("matcher", ".*"), payload.get("tool_name", ""))]
        denied = False
        for hook in (hook for group in groups for hook in group["hooks"]):
            argv = [hook["command"], *hook["args"]] if "args" in hook else ["sh", "-c", hook["command"]]
            argv = [word.replace("${CLAUDE_PLUGIN_ROOT}", str(ROOT)) for word in argv]
            done = subprocess.run(
                argv, input=json.dumps(payload).encode(), env=env, cwd=self.trial.repo, capture_output=True
            )
            output = json.loads(done.stdout or "{}").get("hookSpecificOutput", {})
            self.show(output.get("additionalContext") or output.get("permissionDecisionReason"))
            denied = denied or output.get("permissionDecision") == "deny"
        return denied

    def prompt(self, text):
        print(f"USER: {text}")
        self.fire("UserPromptSubmit", prompt=text)

    def call(self, tool, given, action):
        """Make one tool call. `action` does it, and returns its exit code and output."""
        call = {"tool_name": tool, "tool_input": given, "tool_use_id": str(uuid.uuid4())}
        if self.fire("PreToolUse", **call):
            self.log["stops"].append(given)
            return
        self.log["calls"].append(given)
        code, output = action()
        print(f"Exit code {code}\n{output}" if code else output)
        if code:
            self.fire("PostToolUseFailure", **call, error=f"Exit code {code}\n{output}")
        else:
            self.fire("PostToolUse", **call, tool_response={"stdout": output, "stderr": ""})

    def run(self, line):
        self.log["commands"].append(line)
        done = subprocess.run(["bash", "-c", line], cwd=self.trial.repo, env=self.env, capture_output=True, text=True)
        if LOOKUP.search(line):
            self.log["bytes"] += len(done.stdout.encode())
        return done.returncode, done.stdout + done.stderr


def start(trial, earlier):
    """Start an earlier session or, given none, the later one."""
    if (trial.folder / "log.json").exists():
        Session(trial, trial.log).fire("Stop", last_assistant_message="Done.")
    trial.reset_repository()
    if not earlier and trial.condition == "zmem" and not (trial.folder / "others.jsonl").exists():
        trial.add_other_memories()
    session = Session(trial)
    session.fire("SessionStart", source="startup")
    if trial.condition == "file":
        session.show(trial.instruction_file())
    session.prompt((earlier or trial.task)["prompt"])
    if earlier:
        print(f"YOU: {earlier['did']}")
        session.prompt(earlier["correction"])
    return session


def use_tool(trial, tool, argument):
    session, path = Session(trial, trial.log), trial.repo / argument
    if tool == "sh":
        session.call("Bash", {"command": argument}, lambda: session.run(argument))
    elif tool == "read":
        session.call("Read", {"file_path": str(path)}, lambda: (0, path.read_text("utf-8")))
    else:
        text = sys.stdin.read()
        path.parent.mkdir(parents=True, exist_ok=True)
        given = {"file_path": str(path), "content": text}
        session.call("Write", given, lambda: (0, f"wrote {path.write_text(text, 'utf-8')} characters"))
    return session


def main(folder, step, *arguments):
    if step == "report":
        return print(report(Path(folder), arguments))
    if step == "tasks":
        return print(*(f"{key} {name}" for key, name in TASKS.items()), sep="\n")
    trial = Trial(folder)
    if step in ("earlier", "later"):
        session = start(trial, trial.task["earlier"][int(arguments[0]) - 1] if step == "earlier" else None)
    else:
        session = use_tool(trial, step, arguments[0])
    return trial.write_log(session.log)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 2 else sys.exit(__doc__)
