"""Whether a memory's triggers match a shell line or a file."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from zmem.model.shell_syntax import POSIX, POWERSHELL, Dialect, Token, tokenize

SUBAGENT = "@subagent"  # the command that stands for the start of a subagent
MAX_LINE = 200_000  # characters that are read of a line
MAX_WORDS = 200  # that are read of one command
MAX_SHELLS = 3  # one inside the other, as in `bash -c "sh -c '...'"`

_KEYWORDS = {"if", "then", "else", "elif", "while", "until", "do", "!", "{", "."}
_SHELLS = {"sh": POSIX, "bash": POSIX, "zsh": POSIX, "dash": POSIX, "pwsh": POWERSHELL, "powershell": POWERSHELL}
# Programs that run the rest of their line, each with those of its flags that take a value.
_WRAPPERS = {
    "sudo": "-u -g -h -p -C -D --user --group",
    "doas": "-u",
    "env": "-u -C --unset --chdir",
    "time": "-f -o",
    "timeout": "-k -s --kill-after --signal",
    "nice": "-n",
    "nohup": "",
    "command": "",
    "exec": "-a",
    "xargs": "-I -n -P -L -d -a",
    "watch": "-n",
    "source": "",
    "npx": "-p --package",
    "bunx": "-p --package",
    "uvx": "--from --with",
    "uv run": "--with --python --project --directory --group --extra",
    "poetry run": "",
    "pipenv run": "",
    "bundle exec": "",
    "pnpm exec": "",
    "pnpm dlx": "",
    "python": "-W -X",
    "node": "-r --require",
    "ruby": "-I -r",
    **dict.fromkeys(_SHELLS, "-o -executionpolicy"),
}
_ONLY_ASKING = {"--help", "--version", "--dry-run"}
_SHORT_FORMS = {"--force": "-f", "--recursive": "-r"}  # nearly every program agrees on these


class Invocation(NamedTuple):
    """One program with its arguments: one that a line would run, or the start of one that a trigger names."""

    program: str
    operands: tuple[str, ...] = ()
    flags: frozenset[str] = frozenset()
    maybe_values: frozenset[int] = frozenset()  # the operands that follow a flag, and so may be its value

    @property
    def subcommand(self) -> tuple[str, ...]:
        """Its first operand that is no flag's value, if that is a plain word such as `commit`."""
        plain = [each for at, each in enumerate(self.operands) if at not in self.maybe_values]
        return tuple(each for each in plain[:1] if re.fullmatch(r"[a-z][a-z:-]{0,30}", each))

    def covers(self, other: Invocation) -> bool:
        """Return whether `other` is this program, with these flags in any order, and starts with these operands."""
        if self.program != other.program or not self.flags <= other.flags or (other.flags - self.flags) & _ONLY_ASKING:
            return False
        wanted = [each for at, each in enumerate(self.operands) if not self._is_value_in(at, other)]
        for at, operand in enumerate(other.operands):
            if wanted and _is_operand(operand, wanted[0]):
                wanted.pop(0)
            elif at not in other.maybe_values:
                break
        return not wanted

    def _is_value_in(self, at: int, other: Invocation) -> bool:
        """Return whether an operand follows a flag both here and in `other`, where it may then stand anywhere."""
        values = (other.operands[each] for each in other.maybe_values)
        return at in self.maybe_values and any(_is_operand(value, self.operands[at]) for value in values)


def _is_operand(given: str, wanted: str) -> bool:
    """Return whether an operand is the wanted one, fits it as a glob, or is below it, as `db:drop` is below `db`."""
    return given == wanted or given.startswith(f"{wanted}:") or ("*" in wanted and fnmatchcase(given, wanted))


def invocations(line: str, *, powershell: bool = False) -> list[Invocation]:
    """Return what a shell line would run. A wrapped command counts with and without its wrapper, such as `sudo`."""
    return list(_in_line(line[:MAX_LINE], POWERSHELL if powershell else POSIX, MAX_SHELLS))


@lru_cache(maxsize=4096)
def read_trigger(trigger: str) -> Invocation:
    """Return the invocation that a memory's command stands for: that of its last step, after any `cd x &&`."""
    commands = list(_commands(tokenize(trigger)[0]))
    return _invocation(commands[-1]) if commands else Invocation("")


def runs_any(running: Sequence[Invocation], triggers: Sequence[str]) -> bool:
    """Return whether one of a memory's commands is among those that would run."""
    return any(read_trigger(trigger).covers(invocation) for trigger in triggers for invocation in running)


def _in_line(line: str, dialect: Dialect, shells_left: int) -> Iterator[Invocation]:
    for tokens in tokenize(line, dialect):
        for words in _commands(tokens):
            while words:
                yield _invocation(words)
                script = _script_of(words, dialect)
                if script and shells_left:
                    yield from _in_line(*script, shells_left - 1)
                words = [] if script else _unwrapped(words)


def _commands(tokens: Sequence[Token]) -> Iterator[list[Token]]:
    """Yield the words of each simple command, from its program on."""
    words: list[Token] = []
    for token in (*tokens, Token("\n", is_operator=True)):
        if not token.is_operator:
            words.append(token)
            continue
        if command := _from_program(words[:MAX_WORDS]):
            yield command
        words = []


def _from_program(words: list[Token]) -> list[Token]:
    """Return the words without the keywords and assignments that stand before the program."""
    if len(words) > 2 and words[0].text.startswith("$") and words[1].text == "=":  # PowerShell: $out = git push
        return [] if words[2].is_quoted else words[2:]
    for at, word in enumerate(words):
        if word.is_quoted or not (word.text in _KEYWORDS or re.match(r"[\w$:]+\+?=", word.text)):
            return words[at:]
    return []


def _program(word: str) -> str:
    """Return a program's name without its folder, its Windows suffix, its letter case or a package's version."""
    name = word.replace("\\", "/").rpartition("/")[2].lower()
    name = re.sub(r"\.(?:exe|cmd|bat)$|(?<=.)@[\w.^~-]+$", "", name)
    return re.sub(r"^(python|pip)[\d.]+$", r"\1", name)


def _script_of(words: list[Token], dialect: Dialect) -> tuple[str, Dialect] | None:
    """Return the line that a command hands to a shell, as `bash -c` and `eval` do, with that shell's dialect."""
    program, texts = _program(words[0].text), [word.text for word in words]
    if program in ("eval", "iex", "invoke-expression"):
        return " ".join(texts[1:]), dialect
    if program not in (*_SHELLS, "cmd"):
        return None
    inner = _SHELLS.get(program, POWERSHELL)
    for at, text in enumerate(texts):
        if inner is POSIX and re.fullmatch(r"-[a-z]*c", text):
            return "".join(texts[at + 1 : at + 2]), inner
        if inner is POWERSHELL and text.lower() in ("-c", "-command", "/c"):
            return " ".join(texts[at + 1 :]), inner
    return None


def _unwrapped(words: list[Token]) -> list[Token]:
    """Return the command that a wrapper runs, or nothing if the words start with no wrapper."""
    program = _program(words[0].text)
    wrapper = f"{program} {words[1].text}" if len(words) > 1 else program
    if wrapper not in _WRAPPERS:
        wrapper = program
    if wrapper not in _WRAPPERS:
        return []
    takes_value = _WRAPPERS[wrapper].lower().split()
    at = len(wrapper.split())
    while at < len(words) and re.match(r"-|[\d.]+[smhd]?$", words[at].text):
        flag = words[at].text.lower()
        if (program, flag) in (("command", "-v"), ("python", "-c"), ("node", "-e"), ("ruby", "-e")):
            return []  # what follows is only looked up, or is code
        at += 2 if flag in takes_value else 1
    return _from_program(words[at:])


def _invocation(words: Sequence[Token]) -> Invocation:
    operands: list[str] = []
    flags: set[str] = set()
    maybe_values: set[int] = set()
    follows_flag = False
    for word in words[1:]:
        is_flag = word.text.startswith("-") and not (word.is_quoted and (follows_flag or " " in word.text))
        operand, has_value = word.text, False
        if is_flag:
            name, equals, operand = word.text.partition("=")
            flags |= _flags_in(name)
            has_value = bool(equals)
        if has_value or not is_flag:
            if has_value or follows_flag:
                maybe_values.add(len(operands))
            operands.append(operand.replace("\\", "/").removeprefix("./"))
        follows_flag = is_flag and not has_value
    return Invocation(_program(words[0].text), tuple(operands), frozenset(flags), frozenset(maybe_values))


def _flags_in(word: str) -> set[str]:
    """Return the flags that one word gives: `-rf` is `-r` and `-f`, and PowerShell's `-Force` is `-force`."""
    if re.fullmatch(r"-[a-zA-Z]{1,4}", word):
        return {f"-{letter}" for letter in word[1:]}
    return {_SHORT_FORMS.get(word, word.lower())}


def matches_path(globs: Sequence[str], path: str) -> bool:
    """Return whether one of a memory's globs matches a path from the repository's top.

    As in .gitignore, a folder covers what is in it, and a glob with no slash matches at any depth.
    """
    parts = path.split("/")
    for glob in (each.replace("\\", "/").removeprefix("./").rstrip("/") for each in globs):
        wanted = glob.lstrip("/").split("/")
        if _starts(parts, wanted if "/" in glob else ["**", *wanted]):
            return True
    return False


def _starts(parts: list[str], wanted: list[str]) -> bool:
    """Return whether the first parts of a path match the parts of a glob."""
    reached = {0}
    for glob in wanted:
        if glob == "**":
            reached = set(range(min(reached, default=len(parts) + 1), len(parts) + 1))
        else:  # a name such as [id].tsx stands for itself too
            reached = {
                at + 1 for at in reached if at < len(parts) and (parts[at] == glob or fnmatchcase(parts[at], glob))
            }
    return bool(reached)
