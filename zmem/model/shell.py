"""Reading a shell line: what it runs and where, whether its exit code can be believed, and which files it shows."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from zmem.model.shell_syntax import Token, tokenize

READ_CHARS = 4_000
_WRAPPERS = (
    "sudo",
    "time",
    "env",
    "npx",
    "bunx",
    "uvx",
    "exec",
    "timeout",
    "nice",
    "uv run",
    "poetry run",
    "pipenv run",
    "bundle exec",
    "pnpm exec",
    "python -m",
    "python3 -m",
)
_RUNNERS = {
    "npm",
    "pnpm",
    "yarn",
    "bun",
    "deno",
    "make",
    "just",
    "task",
    "cargo",
    "go",
    "dotnet",
    "mvn",
    "mvnw",
    "gradle",
    "gradlew",
    "mix",
    "rake",
    "rails",
    "swift",
    "flutter",
    "dart",
    "bazel",
    "composer",
    "sbt",
    "zig",
    "manage.py",
}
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
_ENTERING = {"cd", "pushd", "chdir", "set-location", "push-location"}
_FOLDER_FLAGS = {"--prefix", "--cwd", "--dir", "--directory", "--chdir", "--project-dir", "--rootdir", "--test-dir"}
_TAKING_C = {"make", "gmake", "git", "go", "pnpm", "npm", "env", "ninja", "cargo", "poetry", "meson"}  # -C FOLDER
# These choose a part of the work, as an operand does.
_PART_FLAGS = {"--workspace", "--filter", "--package", "--project", "--manifest-path", "--justfile", "--file", "--root"}
_SETTING_UP = {"export", "set", "source", ".", "echo"}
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
    """What a shell line runs, as far as it matters for comparing checks."""

    steps: tuple[tuple[str, ...], ...]  # each program with its operands; no flags, variables or wrappers
    believable: bool  # exit code 0 means that its first step passed: no pipe or `|| true` hides a failure
    folders: tuple[str, ...] = ()  # where each step runs; relative to where the line starts, until `started_in`
    entered: str = ""  # where its `cd` leaves the shell, likewise

    def started_in(self, folder: str) -> Command:
        """Return the command with each step's folder as a real path."""
        return self._replace(folders=tuple(_resolved(folder, each) for each in self.folders))

    @property
    def checks(self) -> set[str]:
        """The signals that its passing can back: test, compile or lint."""
        return {signal for step in self.steps for signal in _checks(step)}

    @property
    def only_asks(self) -> bool:
        """Whether it only runs programs such as grep, whose exit code 1 is an answer and no failure."""
        return all(step[0] in _ASKING for step in self.steps)

    @property
    def shown(self) -> list[str]:
        """The operands of the programs that print a file, such as cat."""
        return [word for step in self.steps if step[0] in _SHOWING for word in step[1:]]

    def covers(self, failed: Command) -> bool:
        """Return whether its passing shows that `failed` is fixed, which only a step in the same folder can."""
        return any(
            _step_covers(step, theirs) and folder == their_folder
            for theirs, their_folder in failed.deciding
            for step, folder in zip(self.steps, self.folders)
        )

    def repeats(self, failed: Command) -> bool:
        """Return whether it runs what failed, in whichever folder."""
        return any(_step_covers(step, theirs) for theirs, _ in failed.deciding for step in self.steps)

    @property
    def deciding(self) -> list[tuple[tuple[str, ...], str]]:
        """The steps on which its outcome is blamed, with their folders: its checks, or else its last step."""
        placed = list(zip(self.steps, self.folders))
        return [(step, folder) for step, folder in placed if _checks(step)] or placed[-1:]


def _step_covers(passed: tuple[str, ...], failed: tuple[str, ...]) -> bool:
    """Return whether a step that passed includes one that failed.

    A whole suite covers one test, but one test covers no other.
    """
    return passed == failed or (passed == failed[: len(passed)] and bool(_checks(passed) & _checks(failed)))


def _resolved(start: str, folder: str) -> str:
    return os.path.normcase(os.path.realpath(os.path.join(start, folder).replace("\0", "")))


def start_of(command: Command, reported: str, root: str) -> str:
    """Return the folder in which a command started, given the one that the host reports after it.

    Claude Code's shell stays where a `cd` left it, so its report may already include that `cd`.
    """
    entered = os.path.normpath(command.entered)
    if not command.entered or os.path.isabs(entered):
        return reported
    again, root = _resolved(reported, entered), _resolved(root, "")
    if set(entered.split(os.sep)) == {os.pardir}:
        if _resolved(reported, "") == root:
            return os.path.join(reported, *["_"] * len(entered.split(os.sep)))  # any folder that far down will do
    elif os.path.normpath(reported).endswith(os.sep + entered) and not os.path.isdir(again):
        return os.path.normpath(reported)[: -len(entered)]
    return reported


class _Shell:
    """The working folder of a shell that reads one line."""

    def __init__(self) -> None:
        self.folder = ""
        self.earlier: list[str] = []  # for `cd -` and `popd`
        self.outer: list[str] = []  # of each open subshell

    def follow(self, words: list[str]) -> bool:
        """Change folder if the words say so, and return whether they did."""
        program = "".join(words[:1]).lower()
        if program in ("popd", "pop-location") or words == ["cd", "-"]:
            self.folder = self.earlier.pop() if self.earlier else "-"
        elif program in _ENTERING:
            named = [word for word in words[1:] if not word.startswith("-")] or ["~"]
            self.earlier.append(self.folder)
            self.folder = self.inside(named[-1])
        else:
            return False
        return True

    def inside(self, folder: str) -> str:
        return os.path.join(self.folder, os.path.expanduser(folder.replace("\0", "")))


def read_command(line: str) -> Command:
    """Parse a shell line into the programs that it runs and the folders that it runs them in."""
    steps: list[tuple[str, ...]] = []
    folders: list[str] = []
    words: list[str] = []
    shell, believable, joint = _Shell(), True, ""
    for token in [*tokenize(line[:READ_CHARS].strip())[0], Token("\n", is_operator=True)]:
        if not token.is_operator:
            if steps and joint != "&&" and not (joint == "|" and "pipefail" in line):
                believable = False
            words.append(token.text)
        elif token.text == "(":
            shell.outer.append(shell.folder)
        else:
            if not shell.follow(words):
                rest, folder = _without_places(words)
                step = _bare(rest)
                if step and step[0] not in _SETTING_UP and joint not in ("|", "||"):
                    steps.append(step)
                    folders.append(shell.inside(folder))
            words, joint = [], token.text
            if joint == "&":
                believable = False
            if joint == ")" and shell.outer:
                shell.folder = shell.outer.pop()
    return Command(tuple(steps), believable, tuple(folders), shell.folder)


def _without_places(words: list[str]) -> tuple[list[str], str]:
    """Return a step's words without the flags that name its folder, and that folder. A chosen part goes last."""
    takes_c = not _TAKING_C.isdisjoint(word.rpartition("/")[2] for word in words)
    rest, parts, folder, waiting = [], [], "", iter(words)
    for word in waiting:
        flag, _, value = word.partition("=")
        if flag in _FOLDER_FLAGS:
            folder = os.path.join(folder, value or next(waiting, ""))
        elif takes_c and word.startswith("-C"):
            folder = os.path.join(folder, word[2:] or next(waiting, ""))
        elif flag in _PART_FLAGS:
            parts.append(value or next(waiting, ""))
        else:
            rest.append(word)
    return rest + parts, folder


def _bare(words: list[str]) -> tuple[str, ...]:
    """Return a step's words without leading variables, wrappers such as `sudo`, and flags."""
    while words:
        words = [words[0].replace("\\", "/").rpartition("/")[2] if "=" not in words[0] else "", *words[1:]]
        wrapper = next((each.split() for each in _WRAPPERS if each.split() == words[: each.count(" ") + 1]), None)
        if not wrapper and words[0] and not words[0].startswith("-") and not words[0].rstrip("sm").isdigit():
            break
        words = words[len(wrapper) if wrapper else 1 :]
    step = tuple(word for word in words if not word.startswith("-") or word.startswith(_LEAVING_OUT))
    if step and not _RUNNING_NOTHING.isdisjoint(words):
        return ("about", *step)  # under a made-up program, `pytest --help` is no check and equals no real run
    return step


def _checks(step: tuple[str, ...]) -> set[str]:
    """Return the signals that a step can back, judged by its program, its runner's target or its script's name."""
    named = step[1:3] if step[0] in _RUNNERS | _INTERPRETERS else step[:1]
    parts = set(re.split(r"[^a-z0-9]+", " ".join(named).lower())) if step[0] not in _ASKING else set()
    if {"install", "add", "i", "get"} & set(step[1:2]) or step[1:] in (("clean",), ("help",)):
        return set()
    by_target = {signal for signal, targets in _TARGETS.items() if parts & targets}
    return by_target or {signal for signal, programs in _PROGRAMS.items() if step[0] in programs.split()}


def judged_by_output(output: str) -> bool | None:
    """Return whether a check's output says that it passed, or None if it does not say."""
    tail = output[-1500:]
    if re.search(r"(?m)\b[1-9]\d* (?:failed|failing|errors?)\b|^(?:FAIL|ERROR)|\berror(?:\[|:| TS)", tail):
        return False
    return bool(re.search(r"(?m)\b[1-9]\d* pass(?:ed|ing)\b|^(?:OK|ok|Success)\b|All checks passed", tail)) or None
