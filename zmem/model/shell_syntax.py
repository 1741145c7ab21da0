"""Splitting a shell line into words and operators, as a POSIX shell or PowerShell would.

Quoted text, comments and here-documents never become commands. Nothing is expanded, and a line that a shell would
refuse is read as far as it goes.
"""

from __future__ import annotations

import re
from typing import NamedTuple

MAX_NESTING = 16  # of `$(...)`; what lies deeper is read as text


class Token(NamedTuple):
    text: str  # a word without its quotes, or an operator
    is_operator: bool = False
    is_quoted: bool = False  # the word began with a quote


class Dialect(NamedTuple):
    """The patterns in which the two kinds of shell differ. They are compiled when first used."""

    escape: str
    blank: str  # what parts words: spaces, a continued line, a comment
    operator: str
    plain: str  # a run of characters that stand for themselves


POSIX = Dialect(
    escape="\\",
    blank=r"[^\S\n]+|\\\r?\n|#[^\n]*",
    operator=r"&&|\|\||[;|&\n()]",
    plain=r"""[^\s;|&<>()'"\\$`]+""",
)
POWERSHELL = Dialect(
    escape="`",
    blank=r"[^\S\n]+|`\r?\n|<#[\s\S]*?(?:#>|\Z)|#[^\n]*",
    operator=r"&&|\|\||[;|&\n(){}]",
    plain=r"""[^\s;|&<>(){}'"$`]+""",
)
_REDIRECTION = r"\d?[<>]&[\d-]|<<<|<<-?|[&*\d]?>>?\|?|<"
_HERE_STRING = r"""@(['"])\r?\n[\s\S]*?(?:\n\1@|\Z)"""  # PowerShell's


def tokenize(line: str, dialect: Dialect = POSIX) -> list[list[Token]]:
    """Return the tokens of a line, and then those of each command substitution in it, without redirections."""
    lexer = _Lexer(line, dialect)
    return [lexer.tokens(), *lexer.substitutions]


class _Lexer:
    """A position in a line, and what has been found up to it."""

    def __init__(self, line: str, dialect: Dialect) -> None:
        self.line = line
        self.dialect = dialect
        self.at = 0
        self.substitutions: list[list[Token]] = []
        self.closers: list[str] = []  # of the substitutions that are open
        self.delimiters: list[str] = []  # of the here-documents that begin at the next line

    def take(self, pattern: str) -> str:
        """Move past the text that matches a pattern here, and return it. It is empty if there is no match."""
        match = re.compile(pattern).match(self.line, self.at)
        if not match:
            return ""
        self.at = match.end()
        return match[0]

    def tokens(self) -> list[Token]:
        """Read to the end of the line, or of the substitution that is open."""
        found: list[Token] = []
        open_parentheses = 0
        while self.at < len(self.line):
            if self.line[self.at] in self.closers[-1:] and not open_parentheses:
                self.at += 1
                break
            if self.take(self.dialect.blank):
                continue
            if redirection := self.take(_REDIRECTION):
                self.skip_target(redirection)
            elif operator := self.take(self.dialect.operator):
                found.append(Token(operator, is_operator=True))
                open_parentheses = max(0, open_parentheses + {"(": 1, ")": -1}.get(operator, 0))
                if operator == "\n":
                    self.skip_here_documents()
            else:
                found.append(self.word())
        return found

    def skip_target(self, redirection: str) -> None:
        """Move past the file that a redirection names, or note the delimiter of a here-document."""
        if "&" in redirection[1:]:  # 2>&1 names no file
            return
        self.take(r"[^\S\n]*")
        target = self.word_text()
        if redirection in ("<<", "<<-") and target and not target.isdigit():
            self.delimiters.append(target)

    def skip_here_documents(self) -> None:
        for delimiter in self.delimiters:
            while self.at < len(self.line) and self.take(r"[^\n]*\n?").strip() != delimiter:
                pass
        self.delimiters = []

    def word(self) -> Token:
        if self.dialect is POWERSHELL and (text := self.take(_HERE_STRING)):
            return Token(text, is_quoted=True)
        start = self.at
        text = self.word_text()
        self.at = max(self.at, start + 1)  # a stray character must not hold the reading up
        return Token(text, is_quoted=self.line[start] in "'\"")

    def word_text(self) -> str:
        """Read one word, and return it without its quotes."""
        parts = []
        while self.at < len(self.line):
            if plain := self.take(self.dialect.plain):
                parts.append(plain)
            elif single_quoted := self.take(r"'[^']*'?"):
                parts.append(single_quoted[1:].removesuffix("'"))
            elif self.take('"'):
                parts.append(self.double_quoted())
            elif self.dialect is POSIX and (with_escapes := self.take(r"\$'(?:[^'\\]|\\.)*'?")):
                parts.append(with_escapes[2:-1])
            elif self.line[self.at] in (self.dialect.escape, "$", "`") and self.line[self.at] not in self.closers[-1:]:
                parts.append(self.special())
            else:
                break
        return "".join(parts)

    def double_quoted(self) -> str:
        """Read to the closing quote, and return the text. A substitution in it does run."""
        parts = []
        while self.at < len(self.line) and not self.take('"'):
            parts.append(self.take(r'[^"\\$`]+') or self.special())
        return "".join(parts)

    def special(self) -> str:
        """Read an escape, a substitution or a lone `$`, and return the text that stands for it in its word."""
        start, char = self.at, self.line[self.at]
        self.at += 1
        if char == self.dialect.escape:
            escaped = self.take(r"\r?\n|[\s\S]")
            if escaped.endswith("\n"):
                return ""
            return char + escaped if escaped.isalnum() and char == "\\" else escaped  # C:\src keeps its backslash
        if len(self.closers) < MAX_NESTING and (char == "`" or (char == "$" and self.take(r"\("))):
            self.closers.append("`" if char == "`" else ")")
            self.substitutions.append(self.tokens())
            self.closers.pop()
        elif char == "$":
            self.take(r"\{[^{}]*\}")
        return self.line[start : self.at]
