"""The one scanner for secrets. It knows them by shape or label, never by entropy, so paths and hashes survive."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

REDACTED = "[REDACTED_SECRET]"


class Rule(NamedTuple):
    kind: str
    hints: tuple[str, ...]  # the pattern is compiled only for text that has one of these, in any case
    pattern: str  # its last matching group is the secret
    labelled: bool = False  # known by what stands before it, so the value itself must look secret


def _token(kind: str, hints: str, shape: str) -> Rule:
    """It starts a word, or follows an escape, as in a JSON log or a URL."""
    return Rule(kind, tuple(hints.split()), rf"(?:(?<![\w-])|(?<=\\[nrt])|(?<=%3D|%20))({shape})")


_LABEL = (
    r"(?:pass(?:word|wd|phrase)|[_.-]pass|[_.-]pwd|secret|token|credentials?"
    r"|(?:api|access|secret|private|account|signing|encryption|auth|license)[_ -]?key(?:[_-]base)?)"
)
_PLAIN = r"""[^\s"'`,;&，。；]"""
_JOINED = rf"(?:[;&](?![\w.\[\]-]{{1,40}}=){_PLAIN}+)"  # & and ; end a value only before a space or another parameter
_UNQUOTED = rf"{_PLAIN}{{6,}}{_JOINED}{{0,20}}|(?=\S{{6}}){_PLAIN}{{1,5}}{_JOINED}{{1,20}}"
RULES = (
    Rule(
        "private key",
        ("private key",),
        r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:(?!-----)[\s\S]){0,16000}-----END [A-Z ]{0,45}-----|(?:(?:\s|\\n)+[\w+/=]{20,})+))",
    ),
    _token("AWS key", "akia asia", r"(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    _token("GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"gh[pousr]_\w{30,}|github_pat_\w{40,}"),
    _token("GitLab token", "glpat- gldt- glrt- glptt-", r"gl(?:pat|dt|rt|ptt)-[\w-]{20,}(?:\.\w+)*"),
    _token("Slack token", "xox xapp-", r"(?:xox[a-z]|xapp)-\d[\w-]{10,}"),
    _token("Stripe key", "k_live_ k_test_ whsec_", r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}"),
    _token("API key", "sk-", r"sk-(?=[\w-]{0,60}[A-Za-z0-9]{16})(?=[\w-]{0,80}[A-Z0-9])[\w-]{20,}"),
    _token("Google key", "aiza ya29. gocspx-", r"AIza[\w-]{35}|ya29\.[\w-]{20,}|GOCSPX-[\w-]{20,}"),
    _token("registry token", "npm_ pypi- dckr_pat_", r"npm_[A-Za-z0-9]{30,}|pypi-AgE[\w-]{40,}|dckr_pat_[\w-]{20,}"),
    _token(
        "provider token",
        "hf_ gsk_ xai- r8_ shpat_ shpss_ dop_v1_ sbp_ lin_api_ ntn_ hvs. sg. age-secret- zmem_",
        r"(?:hf_|gsk_|xai-|r8_|shpat_|shpss_|dop_v1_|sbp_|lin_api_|ntn_|zmem_)[A-Za-z0-9]{30,}|hvs\.[\w-]{24,}"
        r"|SG\.[\w-]{20,}\.[\w-]{30,}|AGE-SECRET-KEY-1[A-Z0-9]{50,}",
    ),
    _token("JWT", "eyj", r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"),
    Rule("webhook", ("hooks.slack.com", "/api/webhooks/"), r"(?:slack\.com/services|/api/webhooks)/([\w/-]{30,})"),
    Rule("URL password", ("://",), r"://[^\s/:@]{0,100}:(?![$<{%*\[]|\d+/|(?i:password|pass|pw)@)([^\s/]{1,200})@"),
    Rule("URL password", ("://",), r"://[\w.-]{1,100}:(?!\d+/)([A-Za-z0-9+=]{0,60}/[A-Za-z0-9+=/]{1,60})@\w"),
    Rule("URL token", ("://",), r"https?://(?=[A-Za-z]{0,99}\d)([A-Za-z0-9]{32,100})(?::[\w-]{0,20})?@"),
    Rule("URL signature", ("sig=", "signature="), r"(?i)[?&](?:sig|x-(?:amz|goog)-signature)=([\w%+/=-]{24,})"),
    Rule("AWS key", ("secret",), r"(?i)secret_?access_?key\W{1,40}?([a-z0-9+/]{40})(?![\w+/.-])"),
    Rule("password", ("mysql",), r"\bmysql\w{0,5} [^\n]{0,120}?(?<= )-p[\"']?([^\s\"'`]{4,})", True),
    Rule("password", ("</",), rf"(?i){_LABEL}>([^\s<]{{4,400}})</", True),
    Rule("authorization", ("bearer ", "basic "), r"(?i:\bbearer|authorization\W{1,4}basic) +([\w.~+/=-]{12,})", True),
    Rule("authorization", ("authorization",), r"(?i)authorization\W{1,4}(?:token +)?([\w.~+/=-]{20,})", True),
    Rule("cookie", ("cookie",), r"(?i)cookie: *(?:[\w.-]{1,60}=[^;\s]{0,15}; *){0,9}[\w.-]{1,60}=([^;\s\"']{16,})"),
    Rule("password", ("curl ",), r"curl [^\n]{0,300}?(?:-u|--user) +[\"']?[^\s:]{1,100}:([^\s\"']{4,})", True),
    Rule(
        "password or key",
        ("pass", "pwd", "secret", "token", "key", "credential"),
        rf"""(?i){_LABEL}(?:\\?["'`]?[ \t]{{0,40}}(?:=>|:=|[:=])[ \t]{{0,40}}| is |(?<=--password) |(?<=--token) )"""
        rf"""(?:\\?"([^"\\\n]{{4,400}})\\?"|'([^'\n]{{4,400}})'|`?({_UNQUOTED}))""",
        True,
    ),
)
# A variable, a placeholder, a path, a call or a name: it says where the secret is, not what it is.
_REFERENCE = (
    r"[$<{%*\[(/~].*|\.{1,2}/.*|\w+://.*|[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|[\w.]+[(\[].*|[\d.,]+[a-z]{0,4}"
    r"|[A-Za-z_]+(?:[./][A-Za-z_][\w-]*)+|(?i:x{3,}|your[_ -].*|\w*\.\.\.|true|false|null|none|string|required)"
)
# A password in quotes may be anything, so less counts as a reference there.
_PLACEHOLDER = (
    r"\$[A-Z_][A-Z0-9_]*|\$[a-z_]+|\$?[<{%(\[].*[>}%)\]]s?|\*+|[~.]{0,2}/[\w.-]+/.*|\w+://.*"
    r"|[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|(?i:x{3,}|your[_ -].*|\w*\.\.\.|true|false|null|none|string|required)"
)


def _looks_secret(match: re.Match[str], value: str) -> bool:
    if match[0].endswith(("'", '"', "</")) and "pass" in match[0][:12].lower():
        return not re.fullmatch(_PLACEHOLDER, value)
    if re.fullmatch(_REFERENCE, value):
        return value.isdigit() and "pass" in match[0].lower()
    words = re.fullmatch(r"(?:[A-Z]{0,4}[a-z]{2,14}[_/ -]?){1,6}|[A-Z]{2,12}", value) if len(value) < 30 else None
    if words or re.fullmatch(r"(?:[A-Za-z]{1,14}\d{0,3}[_ -])+[A-Za-z]{0,14}\d{0,3}", value):
        return match[0].lower().startswith(("password=", "passwd="))
    return True


def _spans(text: str, lowered: str, rule: Rule) -> Iterator[tuple[int, int]]:
    """Where to look. In a long text, only from each line that has a hint to the end of the next."""
    if len(text) < 2_000 or len(text) != len(lowered) or rule.kind == "private key":
        yield 0, len(text)
        return
    lines = set()
    for hint in rule.hints:
        end = 0
        while (at := lowered.find(hint, end)) >= 0:
            end = lowered.find("\n", at) + 1 or len(text)
            lines.add((lowered.rfind("\n", 0, at) + 1, lowered.find("\n", end) + 1 or len(text)))
    yield from sorted(lines)


def _find(text: str) -> Iterator[tuple[int, int, str]]:
    lowered = text.lower()
    for rule in RULES:
        if any(map(lowered.__contains__, rule.hints)):
            pattern = re.compile(rule.pattern, re.ASCII)  # any other letter ends a token
            for match in (found for span in _spans(text, lowered, rule) for found in pattern.finditer(text, *span)):
                start, end = match.span(match.lastindex or 0)
                if rule.labelled and end == match.end():
                    end = start + len(text[start:end].rstrip(".)}:?"))
                value = text[start:end]
                if value not in ("", REDACTED) and (not rule.labelled or _looks_secret(match, value)):
                    yield start, end, rule.kind


def secret_kinds(text: str) -> list[str]:
    return list(dict.fromkeys(kind for _, _, kind in _find(text)))


def secrets_in(text: str) -> list[str]:
    return [text[start:end] for start, end, _ in _find(text)]


def redact(text: str, *, keep_lines: bool = False) -> str:
    kept, position = [], 0
    for start, end, _ in sorted(_find(text)):
        if start >= position:
            kept += [text[position:start], REDACTED, "\n" * text.count("\n", start, end) * keep_lines]
        position = max(position, end)
    return "".join(kept) + text[position:]


def strip_private(text: str, *, keep_lines: bool = False) -> str:
    """Drop `<private>` spans. One that is never closed runs to the end."""
    if "<private" not in text.lower():
        return text
    kept, depth = [], 0
    for at, piece in enumerate(re.split(r'(?i)(</?private(?: {1,9}\w{1,30}="[^"<>]{0,200}"){0,3} {0,9}>)', text)):
        if at % 2:
            depth = max(0, depth - 1) if piece[1] == "/" else depth + 1
        else:
            kept.append("\n" * piece.count("\n") * keep_lines if depth else piece)
    return "".join(kept)


def mask(text: str) -> str:
    """Text that is safe to show a model or to log."""
    return redact(strip_private(text))


def mask_in_place(text: str) -> str:
    """For a source file: lines keep their numbers, and a `<private>` that is never closed is only a mention."""
    if "</private>" in text:
        text = re.sub(r"(?s)<private>(?:(?!<private>).)*?</private>", lambda span: "\n" * span[0].count("\n"), text)
    return redact(text, keep_lines=True)
