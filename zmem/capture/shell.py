"""Reading a shell line: what it runs, whether its exit code can be believed, and which files it shows."""

from __future__ import annotations

import re
from typing import NamedTuple

READ_CHARS = 4_000
_TOKEN = r"""\d?>&\d|&>>?|\d?>>?|&&|\|\||[;|&\n]|(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s;|&<>'"\\])+"""
_WRAPPERS = (
    "sudo", "time", "env", "npx", "bunx", "uvx", "exec", "timeout", "nice", "uv run", "poetry run", "pipenv run",
    "bundle exec", "pnpm exec", "python -m", "python3 -m",
)  # fmt: skip
_RUNNERS = {
    "npm", "pnpm", "yarn", "bun", "deno", "make", "just", "task", "cargo", "go", "dotnet", "mvn", "mvnw", "gradle",
    "gradlew", "mix", "rake", "rails", "swift", "flutter", "dart", "bazel", "composer", "sbt", "zig", "manage.py",
}  # fmt: skip
_INTERPRETERS = {"sh", "bash", "zsh", "python", "python3", "node", "ruby"}
_PROGRAMS = {
    "test": "pytest unittest tox nox jest vitest mocha playwright cypress rspec phpunit ctest bats",
    "compile": "tsc gcc g++ cc clang clang++ javac kotlinc rustc cmake ninja msbuild xcodebuild mypy pyright make",
    "lint": "ruff flake8 pylint eslint biome prettier black rubocop shellcheck golangci-lint pre-commit mypy pyright",
}
_TARGETS = {
    "test": {"test", "tests", "spec", "check", "verify", "e2e", "nextest"},
    "compile": {"build", "compile", "check", "typecheck", "assemble", "package"},
    "lint": {"lint", "clippy", "vet", "analyze", "fmt", "format"},
}
_SETTING_UP = {"cd", "pushd", "export", "set", "source", ".", "echo"}
_ASKING = {"grep", "rg", "egrep", "test", "[", "diff", "cmp", "which", "command", "pgrep"}  # exit code 1 is an answer
_RUNNING_NOTHING = {
    "--version",
    "--help",
    "-help",
    "--collect-only",
    "--co",
    "--no-run",
    "--dry-run",
    "--list",
    "--listTests",
}
_LEAVING_OUT = ("--ignore", "--deselect", "--exclude", "--skip")  # such a run is not the one that failed
_SHOWING = {"cat", "head", "tail", "sed", "nl", "bat", "less", "type"}


class Command(NamedTuple):
    steps: tuple[tuple[str, ...], ...]  # each program with its operands; no flags, variables or wrappers
    believable: bool  # exit code 0 means that its first step passed: no pipe or `|| true` hides a failure

    @property
    def checks(self) -> set[str]:
        return {signal for step in self.steps for signal in _checks(step)}

    @property
    def only_asks(self) -> bool:
        return all(step[0] in _ASKING for step in self.steps)

    @property
    def shown(self) -> list[str]:
        return [word for step in self.steps if step[0] in _SHOWING for word in step[1:]]

    def covers(self, failed: Command) -> bool:
        """Does its passing show that `failed` is fixed? The whole suite covers one test; one test covers no other."""
        own = set(self.steps)
        return any(
            theirs in own or any(_checks(start) & _checks(theirs) for start in own & _beginnings(theirs))
            for theirs in [step for step in failed.steps if _checks(step)] or failed.steps[-1:]
        )


def _beginnings(step: tuple[str, ...]) -> set[tuple[str, ...]]:
    return {step[:length] for length in range(1, len(step))}


def read_command(line: str) -> Command:
    steps: list[tuple[str, ...]] = []
    words: list[str] = []
    believable, joint, redirected = True, "", False
    for token in [*re.findall(_TOKEN, line[:READ_CHARS].replace("\\\n", " ").strip()), "\n"]:
        if token in ("&&", "||", ";", "|", "&", "\n"):
            step = _bare(words)
            if steps and words and joint != "&&" and not (joint == "|" and "pipefail" in line):
                believable = False
            if step and step[0] not in _SETTING_UP and joint not in ("|", "||"):
                steps.append(step)
            words, joint, believable = [], token, believable and token != "&"
        elif not redirected and ">" not in token[:2]:
            words.append(token.strip("'\""))
        redirected = token.endswith(">")
    return Command(tuple(steps), believable)


def _bare(words: list[str]) -> tuple[str, ...]:
    while words:
        words = [words[0].replace("\\", "/").rpartition("/")[2] if "=" not in words[0] else "", *words[1:]]
        wrapper = next((each.split() for each in _WRAPPERS if each.split() == words[: each.count(" ") + 1]), None)
        if not wrapper and words[0] and not words[0].startswith("-") and not words[0].rstrip("sm").isdigit():
            break
        words = words[len(wrapper or ".") :]
    step = tuple(word for word in words if not word.startswith("-") or word.startswith(_LEAVING_OUT))
    return ("about", *step) if step and not _RUNNING_NOTHING.isdisjoint(words) else step


def _checks(step: tuple[str, ...]) -> set[str]:
    """By the program, by a runner's target, or by a script's name."""
    named = step[1:3] if step[0] in _RUNNERS | _INTERPRETERS else step[:1]
    parts = set(re.split(r"[^a-z0-9]+", " ".join(named).lower())) if step[0] not in _ASKING else set()
    if {"install", "add", "i", "get"} & set(step[1:2]) or step[1:] in (("clean",), ("help",)):
        return set()
    by_target = {signal for signal, targets in _TARGETS.items() if parts & targets}
    return by_target or {signal for signal, programs in _PROGRAMS.items() if step[0] in programs.split()}


def judged_by_output(output: str) -> bool | None:
    """Whether a check passed, where a pipe has hidden its exit code. None if the output does not say."""
    tail = output[-1500:]
    if re.search(r"(?m)\b[1-9]\d* (?:failed|failing|errors?)\b|^(?:FAIL|ERROR)|\berror(?:\[|:| TS)", tail):
        return False
    return bool(re.search(r"(?m)\b[1-9]\d* pass(?:ed|ing)\b|^(?:OK|ok|Success)\b|All checks passed", tail)) or None
