"""Finds secrets in text by their shape or their label. Entropy alone never counts, so paths and hashes survive.

What is found is replaced before it is stored, so a false match loses the user's words. Every repeat in a pattern is
bounded or cannot overlap another, which keeps the time linear.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import Callable, NamedTuple

REDACTED = "[REDACTED_SECRET]"
LONGEST = 17_000  # characters of the longest secret, a private key, with its first and last lines


class Found(NamedTuple):
    """The position and the kind of one secret in a text."""

    start: int
    end: int
    kind: str


class Rule(NamedTuple):
    """One way in which a secret is written, with the cheap tests that decide whether to look for it."""

    kind: str
    hints: tuple[str, ...]  # the pattern is compiled only for text that has one of these, in any case
    pattern: str  # its last matching group is the secret
    judge: Callable[[re.Match[str], str], bool] | None = None  # for a value that is known only by what precedes it
    needs: tuple[str, ...] = ("",)  # the text must have one of these too
    multiline: bool = False


_STAND_IN = (
    r"(?i:x{3,}|your[_ -].*|[\w-]*(?:\.\.\.|…|\*\*\*).*|true|false|null|none|undefined|string|required|pass(?:word)?)"
)
# A password may be anything, so only these stand for one.
_PLACEHOLDER = (
    r"\$[A-Z_][A-Z0-9_]*|\$[a-z_]+|\$\d|%[svq]|\$env:\w+|\$[{(].*|[<{%(\[].*[>}%)\]]s?|\{\{.*|<[a-z_-]+|\*+|[~.]{0,2}/[\w.-]+/.*"
    rf"|\w+://.*|[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|{_STAND_IN}"
)
_WORDS = r"[A-Z]{0,5}[a-z]{1,14}(?:\d{0,3}[A-Z]{1,5}[a-z]{2,14}){0,6}[A-Z]{0,5}\d{0,3}|[A-Z]{1,14}\d{0,3}"
_TYPE = (
    r"(?:String|ID|Int|Boolean|[A-Z][a-z]+(?:[A-Z][a-z]+)+)!|&?[A-Za-z]+<.*|(?:string|str|bytes)\|.*"
    r"|[A-Z][A-Za-z]{0,9}\d{1,5}(?:Array|Buffer|String|(?:Private|Public|Secret)?Key)"
)
# A variable, a placeholder, a path, a call, a type or an amount: it says where the secret is, not what it is.
_REFERENCE = (
    rf"[$<{{%*\[(/~\\=].*|\.{{1,2}}/.*|\w+://.*|[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+[!?]?|[\w.?:>-]+[(\[].*|[\d.,_]+[a-z]{{0,4}}"
    rf"|#[0-9A-Fa-f]{{6}}|[\^>v]=?\d+\.\d[\w.*-]*|[A-Za-z_.]+[)\]][.\[)].*|{_TYPE}|{_STAND_IN}"
)
_SECRET_NOUN = r"(?i:pass(?:word|wd|phrase)?|pwd?|secret|token|key|credentials?)"
_PROSE = (
    "flag flags option options argument switch parameter instead before after with without when which from that this "
    "will would should must does only also then here takes needs works fails unless because since rather directly "
    "password passwd pass secret value prompt prompts authentication requires expects accepts"
)


def _is_name(value: str) -> bool:
    """Return whether the value is made of words, as `color.primary.500` and `this.config?.apiKey!` are."""
    parts = re.split(r"[_./:@#+ -]+|\?\.|!\.|->", value.lstrip("!@:#&_-").rstrip("!?*_/-"))
    if len(parts) == 1:
        return value.strip("!@:#&_-/").isalpha() and value[-1] != "!" and bool(re.fullmatch(_WORDS, parts[0]))
    return all(re.fullmatch(rf"{_WORDS}|\d{{1,4}}[a-z]{{0,2}}", part) for part in parts)


def _label(match: re.Match[str]) -> str:
    """Return what stands before the value in the match."""
    return match.string[match.start() : match.start(match.lastindex or 0)]


def _is_password(match: re.Match[str], value: str) -> bool:
    """Return whether a value is a real password, in a place where only a password stands.

    Plain words count, unless they continue a sentence.
    """
    if re.fullmatch(_PLACEHOLDER, value):
        return False
    if _label(match).endswith(("'", '"', ">")) or not value.isalpha():
        return not re.fullmatch(r"\d+:\d+|[\w.]+\(.*", value)
    following = match.string[match.end() : match.end() + 8]
    return value.lower() not in _PROSE.split() and not re.match(r" (?:the|an?|its?|your?|about|that) ", following)


def _is_secret(match: re.Match[str], value: str) -> bool:
    """Return whether a value after a word such as `token` is a secret. In code and prose it is mostly a name."""
    label = _label(match)
    password = bool(re.search(r"(?i)pass|pwd", label))
    if password and label.endswith(("'", '"', ">")):
        is_caption = re.search(r"(?i)\bpassword\b", value) and _is_name(value.rstrip(".:"))
        return not is_caption and _is_password(match, value)
    if re.fullmatch(_REFERENCE, value):
        return value.isdigit() and (password or len(value) >= 16)
    if not value.isascii() and not re.search(r"[A-Za-z0-9]{6}", value):
        return False  # a sentence in a script that has no spaces
    if not _is_name(value):
        return len(value.split()) < 3
    if not password:
        return False
    if re.fullmatch(r"[A-Z][a-z]+[._-]\d+!?|[\w-]+[!@#][\w!@#-]*", value):
        return True
    if re.search(r"\w[./]\w|->|\?\.", value) or not re.fullmatch(r"(?i)[\w.-]*(?:=|[ \t]+)`?", label):
        return False
    # `password=db_password)` passes a variable on; `PASSWORD=open_sesame` sets one.
    in_code = label.islower() and not label.startswith("-")
    return not (in_code and re.fullmatch(rf"\w*{_SECRET_NOUN}", value)) and _is_password(match, value)


_NO_CREDENTIAL = (
    r"(?i)(?:sort|cache|primary|foreign|partition|range|hash|row|shard|routing|idempotency|dedup\w*|unique|lookup|index"
    r"|object|s3|storage|project|issue|translation|i18n|message|lock|group|query|public|pub|publishable|site|host)[_.-]?key"
)


def _is_generated(match: re.Match[str], value: str) -> bool:
    """Return whether a value after a word such as `key` is a generated credential. Many keys are no secret."""
    name = match.string[max(0, match.start() - 20) : match.start()] + _label(match)
    if re.search(rf"{_NO_CREDENTIAL}\W*$", name) or re.fullmatch(_REFERENCE, value) or _is_name(value):
        return False
    if re.search(r"[\s{(<]|\.[a-z]{2,4}$|^[a-z.]+/[a-z][A-Za-z]+$", value) or not value.isascii():
        return False
    return len(value) >= 16 or (len(value) >= 7 and any(map(str.isdigit, value)))


def _looks_random(match: re.Match[str], value: str) -> bool:
    """Return whether a value looks like a credential by itself.

    It judges the places where ordinary words stand far more often than secrets: a sentence, a table, a call.
    """
    value = value.strip("*")
    if len(value) < 6 or re.fullmatch(_REFERENCE, value) or re.search(r"[^!-~]|\.[a-z]{2,4}$|\]\(", value):
        return False
    if _is_name(value):
        return bool(re.fullmatch(r"[A-Z][a-z]+[._-]\d{2,4}!|[A-Za-z]+[!@#]\d+!?", value))
    if re.fullmatch(r"(?i)(?:sha|md|aes|[rhe]s|base|utf|argon|pbkdf|ed|oauth|u?int|float)-?\d+[\w-]{0,8}", value):
        return False  # an algorithm or an encoding
    return bool(re.search(r"[A-Za-z]", value) and re.search(r"\d|[a-z][!@#$%^&*]+[A-Za-z]|[A-Za-z]{20}", value))


def _is_in_secret_column(match: re.Match[str], value: str) -> bool:
    """Return whether a cell of a Markdown table looks like a credential, under a heading such as `Password`."""
    *rows, own_row = match.string[max(0, match.start() - 4_000) : match.start()].split("\n")
    heading = ""
    while rows and "|" in rows[-1]:
        heading = rows.pop()
    cell = "".join(heading.split("|")[own_row.count("|") :][:1])
    return bool(re.search(rf"(?i){_LABEL}\W*$", cell)) and _looks_random(match, value)


def _starts_with_secret(match: re.Match[str], value: str) -> bool:
    """Return whether the first line of a block of text looks like a credential."""
    return _looks_random(match, value.split()[0])


def _has_key_material(match: re.Match[str], value: str) -> bool:
    """Return whether a match holds a key's data, and is not just a sentence that names its first and last lines."""
    return bool(re.search(r"[A-Za-z0-9+/]{16}", value))


def _token(kind: str, hints: str, shape: str) -> Rule:
    """Return the rule for a token that starts a word, or follows an escape, as in a JSON log or a URL."""
    return Rule(kind, tuple(hints.split()), rf"(?:(?<![\w-])|(?<=\\[nrt])|(?<=%3D|%20))({shape})")


_GAP = r"(?:[ \t]|\\\r?\n){1,40}"
_QUOTED = r"""\\?"([^"\\\n]{4,400})\\?"|'([^'\n]{4,400})'"""
_ARGUMENT = rf"""(?:{_QUOTED}|(?!-)([^\s"'`]{{3,400}}[^\s"'`,;]))"""
_OPERAND = r"""(?:"[^"\n]{0,200}"|'[^'\n]{0,200}'|[^\s|;&`"'-][^\s|;&`]{0,200})"""
_OPTIONS = rf"(?:{_GAP}-[^\s|;&`]{{1,200}}(?:{_GAP}{_OPERAND})?){{0,10}}?"


def _password_flag(programs: str, flag: str, subcommand: str = "") -> Rule:
    """Return the rule for a short flag that is a password only to these programs.

    Options and one operand may stand before it. More words than that are a sentence, or another command.
    """
    names = programs.split()
    start = rf"(?<![\w-])(?:{'|'.join(names)})[\w-]{{0,12}}(?:\.exe)?{subcommand}"
    pattern = rf"{start}{_OPTIONS}(?:{_GAP}{_OPERAND}{_OPTIONS})?{_GAP}{flag}{_ARGUMENT}"
    return Rule("password", tuple(names), pattern, _is_password, (f" {flag[:2].lower()}",), multiline=True)


_LABEL = (
    r"(?:pass(?:word|wd|phrase)|[_.-]pass|sshpass|[_.-]pwd?|secret|token|credentials?"
    r"|(?:api|access|secret|private|account|signing|encryption|auth|license|master)[_ -]?key(?:[_-]base)?)"
)
_LABEL_HINTS = ("pass", "pw", "secret", "token", "key", "credential")
_ASSIGNED = r"""\\?["'`]?\]?[ \t]{0,40}(?:=>|:=|\?=|[:=])[ \t]{0,40}"""
_EMPHASIS = r"(?:\*{1,3}|_{1,2}|</(?:b|strong|em|code)>)"
# "Password", "key" and "token" in other languages. The patterns fold only ASCII, so Cyrillic has its cases spelt out.
_TRANSLATIONS = (
    *("passwort", "kennwort", "mot de passe", "contraseña", "senha", "wachtwoord", "hasło", "lösenord", "şifre"),
    *(
        "parola",
        "mật khẩu",
        "пароль",
        "токен",
        "ключ",
        "密码",
        "密碼",
        "口令",
        "密钥",
        "令牌",
        "パスワード",
        "비밀번호",
    ),
)
_TRANSLATED = "|".join(
    dict.fromkeys(form for word in _TRANSLATIONS for form in (word, word.capitalize(), word.upper()))
)
_QUALIFIERS = ("for", "of", "on", "in", "to", "at", "was", "is now", "has been")
_QUALIFIED_HINTS = tuple(
    f"{noun} {word}" for noun in ("password", "phrase", "key", "token", "secret") for word in ("(", *_QUALIFIERS)
)
_SHORT_QUOTED = r"""\\?["']([^\s"'\\]{6,400})\\?["']"""
_PLAIN = r"""[^\s"'`,;&，。；]"""
_JOINED = rf"(?:[;&](?![\w.\[\]-]{{1,40}}=){_PLAIN}+)"  # & and ; end a value only before a space or another parameter
_UNQUOTED = rf"{_PLAIN}{{6,}}{_JOINED}{{0,20}}|(?=\S{{6}}){_PLAIN}{{1,5}}{_JOINED}{{1,20}}"
_VALUE = rf"(?:{_QUOTED}|`?({_UNQUOTED}))"
_KEY_END = r"-----END [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_LINE_BREAK = r"(?:\s|\\[rn])"
RULES = (
    Rule(
        "private key",
        ("private key",),
        r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:(?:(?!-----)[\s\S]){0,16000}-----END [A-Z ]{0,45}-----"
        rf"|(?:{_LINE_BREAK}{{1,40}}(?:[\w+/=]{{20,}}|(?:Proc-Type|DEK-Info|Version): [\w, .-]{{1,80}}))+))",
        _has_key_material,
        multiline=True,
    ),
    Rule(  # the end of one, as `tail` shows it; lines of that kind with no such end are passed over in one match
        "private key",
        ("private key",),
        rf"(?<![\w+/=])((?:[\w+/=]{{40,80}}{_LINE_BREAK}{{1,20}})+"
        rf"(?:(?:[\w+/=]{{1,39}}{_LINE_BREAK}{{1,20}}){{0,2}}{_KEY_END})?)",
        lambda _, value: value.endswith("-----"),
        ("-----end ",),
        multiline=True,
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
    Rule(
        "URL password",
        ("://",),
        r"://[^\s/:@]{0,100}:(?![$<{%*\[]|\d+/|(?i:password|passwd|pass|pwd?|token)@)([^\s/]{1,200})@",
        needs=("@",),
    ),
    Rule(
        "URL password",
        ("://",),
        r"://[\w.-]{1,100}:(?!\d+/)([A-Za-z0-9+=]{0,60}/[A-Za-z0-9+=/]{1,60})@\w",
        needs=("@",),
    ),
    Rule("URL token", ("://",), r"https?://(?=[A-Za-z]{0,99}\d)([A-Za-z0-9]{32,100})(?::[\w-]{0,20})?@", needs=("@",)),
    Rule("URL signature", ("sig=", "signature="), r"(?i)[?&](?:sig|x-(?:amz|goog)-signature)=([\w%+/=-]{24,})"),
    Rule("AWS key", ("secret",), r"(?i)secret_?access_?key\W{1,40}?([a-z0-9+/]{40})(?![\w+/.-])", needs=("access",)),
    Rule("password", ("</",), rf"(?i){_LABEL}>([^\s<]{{4,400}})(?=</)", _is_secret, _LABEL_HINTS),
    Rule(
        "authorization",
        ("bearer ", "basic "),
        r"(?i:\bbearer|authorization\W{1,4}basic) +([\w.~+/=-]{12,})",
        _is_secret,
    ),
    Rule("authorization", ("authorization",), r"(?i)authorization\W{1,4}(?:token +)?([\w.~+/=-]{20,})", _is_secret),
    Rule("cookie", ("cookie",), r"(?i)cookie: *(?:[\w.-]{1,60}=[^;\s]{0,15}; *){0,9}[\w.-]{1,60}=([^;\s\"']{16,})"),
    Rule("password or key", _LABEL_HINTS, rf"(?i){_LABEL}(?:{_ASSIGNED}| is ){_VALUE}", _is_secret, (":", "=", " is ")),
    Rule(  # **Password:** …, **Password**: …
        "password or key",
        (":*", "*:", ":_", "_:", ":</", ">:"),
        rf"(?i){_LABEL}(?:{_EMPHASIS} ?:|:{_EMPHASIS})[ \t]{{1,40}}{_VALUE}",
        _is_secret,
        _LABEL_HINTS,
    ),
    Rule(  # the password for staging is …, API key (prod): …, the token was changed to …
        "password or key",
        _LABEL_HINTS,
        rf"(?i){_LABEL} (?:(?:\([^()\n]{{1,40}}\)|(?:for|of|on|in|to|at)(?: [^\s:=]{{1,40}}){{1,5}}?)"
        rf"(?:{_EMPHASIS}? ?[:=]{_EMPHASIS}?| is:?| was| to)|(?:was|is now|has been)(?: \w{{1,9}} to)?|to) {_VALUE}",
        _looks_random,
        _QUALIFIED_HINTS,
    ),
    Rule(  # a label in another language, perhaps with a few words after it
        "password or key",
        _TRANSLATIONS,
        rf"(?i)(?:{_TRANSLATED})(?:(?: [^\s:=：]{{1,30}}){{0,3}}?\**[\"']? ?[:=：]\**"
        r"| (?:ist|est|es|é|is|—)|[是为為は는])"
        r""" {0,9}[`"']?((?:(?!["'`,;])[!-~]){6,400})""",
        _looks_random,
    ),
    Rule(  # Pwd=…; in a connection string, pass: …
        "password",
        ("pwd=", "pwd:", "pwd =", "pw:", "pw=", "pass:", "pass="),
        rf"(?i)(?<![\w$.-])(?:pwd?|pass){_ASSIGNED}{_VALUE}",
        _looks_random,
    ),
    Rule(  # a row of a table: | password | … |
        "password or key",
        ("| ", "|p", "|t", "|s", "|a"),
        rf"(?i){_LABEL}[*`:]{{0,4}} {{0,60}}\| {{0,60}}`?([^\s|`]{{6,400}})`? {{0,60}}(?=\||\r?\n|$)",
        _looks_random,
        _LABEL_HINTS,
    ),
    Rule(  # a column of a table
        "password or key",
        ("-|", "- |", ":|"),
        r"(?<=\|) {0,60}`?(?=[^\s|]{0,60}\d)([^\s|`]{6,400})`? {0,60}(?=\|)",
        _is_in_secret_column,
        _LABEL_HINTS,
        multiline=True,
    ),
    Rule(  # a declaration with a type: apiKey: string = "…", var password string = "…"
        "password or key",
        ('= "', "= '"),
        rf"(?i)(?:{_LABEL}|_key)"
        rf"(?:\??: ?[\w&'.\[\]<>|? ]{{1,40}}?| string| as string|\[\d{{0,4}}\]) = {_SHORT_QUOTED}",
        _looks_random,
        _LABEL_HINTS,
    ),
    Rule(  # a name and its value side by side: define('DB_PASSWORD', '…'), key="Password" value="…"
        "password or key",
        ('",', "',", "value="),
        rf"""(?i)(?:{_LABEL}|_key)\\?["'](?:,\s{{0,40}}|,?\s{{1,40}}(?=\W{{0,2}}value)|,(?=\W{{0,2}}value))"""
        rf"""(?:\\?["']?(?:value|default)\\?["']? ?[:=] ?)?{_SHORT_QUOTED}""",
        _looks_random,
        _LABEL_HINTS,
    ),
    Rule(  # a user and a password as arguments: auth=("bob", "…"), NetworkCredential("bob", "…")
        "password",
        ("auth", "credential", "login("),
        rf"""(?i)(?:auth|authentication|credentials?|login)(?: ?[=:] ?)?[(\[][^\s,()]{{1,100}}, ?{_SHORT_QUOTED}""",
        _looks_random,
        (',"', ', "', ",'", ", '"),
    ),
    Rule(  # a block in YAML
        "password or key",
        (": |", ": >"),
        rf"(?i)(?:{_LABEL}|_key): [|>][+-]?[ \t]{{0,9}}\r?\n"
        rf"([ \t]{{1,40}})(\S{{6,4000}}(?:\r?\n\1\S{{1,4000}}){{0,200}})",
        _starts_with_secret,
        _LABEL_HINTS,
        multiline=True,
    ),
    Rule(  # an address without a scheme, as Go's MySQL driver takes it
        "URL password",
        ("@tcp(", "@unix("),
        r"(?<![\w.-])[\w.-]{1,100}:(?!//)([^\s\"'`]{1,200})@(?:tcp|unix)\(",
        _is_password,
    ),
    Rule(  # Oracle's user/password@database
        "password",
        ("sqlplus", "sqlldr", "expdp", "impdp", "rman ", "oracle:"),
        r"(?:\b(?:sqlplus|sqlldr|expdp|impdp|rman target)(?: -\w{1,9}){0,4} (?:userid=)?|oracle:(?:thin|oci):)"
        r"""["']?\w{1,60}/"?([^\s@"'`]{3,200})""",
        _is_password,
    ),
    Rule(  # a command that stores a secret: gh secret set NAME --body …
        "password or key",
        ("secret set ", "secrets set ", "secretsmanager ", "ssm put-parameter "),
        r"(?:\bsecrets? set|\bsecretsmanager|\bssm put-parameter(?=[^\n]{0,300}SecureString))"
        rf"[^\n|;&]{{0,200}}? (?:--body|-b|--value|--secret-string)[ =]{_ARGUMENT}",
        _is_password,
    ),
    Rule("password or key", ("user-secrets set ",), rf"user-secrets set {_OPERAND} {_ARGUMENT}", _looks_random),
    Rule(  # STRIPE_KEY=…, stripeKey: …, API_TOKEN_PROD=…, ?key=…
        "password or key",
        ("key", "auth", "_pat", "salt", "secret_", "token_", "password_"),
        r"(?:(?i:[_.?&-](?:key|auth|pat|salt))|(?<=[a-z])Key|\bKEY|(?<=\")auth(?=\")"
        r"|(?:SECRET|TOKEN|PASSWORD|_KEY)(?!\w{0,40}_(?:ID|NAME|ARN|FILE|PATH|URL|HASH|SHA\d*)\b)_[A-Z0-9_]{1,40})"
        rf"{_ASSIGNED}{_VALUE}",
        _is_generated,
        (":", "="),
    ),
    Rule(  # --api-key …, -storepass …, ENV API_TOKEN …, config set auth_token …
        "password or key",
        _LABEL_HINTS,
        r"(?i)(?:(?<![\w-])--?(?!-?(?:no|ask|skip)-)|(?<=\bENV )|(?<=\bset )|(?<=\bsetx )|(?<=:_))"
        rf"[\w.-]{{0,40}}?(?:{_LABEL}|(?<=-)pass|(?:store|key|require)pass){_GAP}{_ARGUMENT}",
        _is_secret,
        ("--", "-pass", "pass ", "-pw", "-secret", "-token", "-cred", "-key", "-api", "env ", "set ", "setx ", ":_"),
    ),
    Rule(
        "password or key",
        ("key", "auth", "-pat"),
        rf"(?i)(?:(?<![\w-])--|(?<=\bENV ))[\w-]{{0,40}}?(?<=[_-])(?:key|auth|pat){_GAP}{_ARGUMENT}",
        _is_generated,
        ("--", "env "),
    ),
    Rule(  # a variable in a Kubernetes manifest
        "password or key",
        ("value:",),
        rf"(?i)(?:{_LABEL}|_key)[\"']?\s{{1,40}}value: {_VALUE}",
        _is_secret,
        multiline=True,
    ),
    Rule(  # .netrc
        "password",
        ("password",),
        r"(?:\bmachine\s{1,9}[\w-]{1,60}\.[\w.:-]{1,200}|(?:\bmachine\s{1,9}\S{1,200}|\bdefault)\s{1,40}login\s{1,9}\S{1,200})"
        rf"\s{{1,40}}(?:account\s{{1,9}}\S{{1,200}}\s{{1,40}})?password\s{{1,9}}{_ARGUMENT}",
        _is_password,
        ("machine", "login"),
        multiline=True,
    ),
    Rule(  # one line of a .netrc or of redis.conf
        "password",
        ("password ", "requirepass ", "masterauth "),
        r"(?m)(?:^[ \t]{0,40}(?:login \S{1,200} )?password(?= \S{1,400}\r?$)|\brequirepass|\bmasterauth) " + _ARGUMENT,
        _is_generated,
    ),
    Rule(
        "password",
        ("identified ", "password '"),
        r"(?i)(?:\bidentified (?:with \w{1,40} )?by"
        r"|\b(?:with|encrypted|login|(?:user|role) \S{1,60}) password) '([^'\n]{4,400})'",
        _is_password,
    ),
    Rule("password", (" pass:",), rf" -pass\w{{0,4}} pass:{_ARGUMENT}", _is_password),
    Rule(
        "password",
        ("--password-stdin", "--with-token", " secret "),
        rf"\b(?:echo|printf)(?: -n)? {_ARGUMENT} ?\|"
        rf"(?=[^\n|]{{1,300}}(?:--password-stdin|--with-token| secret (?:set|put|create) ))",
        _is_password,
        ("|",),
    ),
    Rule(
        "password",
        ("curl ",),
        r"curl (?:[^\n]|(?<=\\)\n){0,300}?(?<=\s)(?:-[a-zA-Z]{0,4}u *|--(?:proxy-)?user[ =]+)"
        r"[\"']?[^\s:]{1,100}:(?!//)([^\s\"'`]{4,})",
        _is_password,
        multiline=True,
    ),
    Rule("password", ("sshpass",), rf"\bsshpass(?: -v)?{_GAP}-p ?{_ARGUMENT}", _is_password),
    Rule(
        "password", ("htpasswd",), rf"\bhtpasswd -\w{{0,4}}b\w{{0,4}}(?: {_OPERAND}){{1,2}} {_ARGUMENT}", _is_password
    ),
    _password_flag(
        "docker podman nerdctl buildah skopeo helm oras crane az oc cf",
        f"-p(?:=|{_GAP})?",
        subcommand=r"(?: (?:registry|acr|auth))? login",
    ),
    _password_flag("twine", f"-p(?:{_GAP})?", subcommand=" upload"),
    _password_flag("security", f"-[pw]{_GAP}", subcommand=r" (?:add-\w{1,9}-password|\w{1,9}-keychain)")._replace(
        needs=("-password ", "-keychain ")
    ),
    _password_flag("redis-cli redis-benchmark valkey-cli keydb-cli", f"-a{_GAP}"),
    _password_flag("mongo cqlsh cypher-shell rabbitmqadmin", f"-p{_GAP}"),
    _password_flag("mysql mariadb", "-p"),
    _password_flag("7z unrar rar", "-p", subcommand=rf" [a-z](?: {_OPERAND})?"),
    _password_flag("sqlcmd bcp isql zip unzip mosquitto ipmitool", f"-P(?:{_GAP})?"),
    _password_flag("ldap", f"-w{_GAP}"),
    _password_flag("openssl", f"-k{_GAP}"),
    _password_flag("smbclient rpcclient", r"-U ?[^\s%]{1,100}%"),
    _password_flag("lftp", r"-u [^\s,]{1,100},"),
)
_HINTS = frozenset(hint for rule in RULES for hint in rule.hints)
# As a terminal gets it, as a log spells it out, or with its first character lost.
_COLOUR = r"(?:\x1b|\\u001[bB]|\\x1[bB]|\\033|\\e|\^\[)(?:\[[0-9;:?]{0,40}[A-Za-z]|\(B)|\[\d[0-9;]{0,20}m"


def _regions(text: str, lowered: str, rule: Rule) -> Iterator[tuple[int, int]]:
    """Yield the spans to search. In a long text, each runs from a line that has a hint to the end of the next line."""
    if len(text) < 2_000 or len(text) != len(lowered) or rule.multiline:
        yield 0, len(text)
        return
    lines = set()
    for hint in rule.hints:
        end = 0
        while (at := lowered.find(hint, end)) >= 0:
            end = lowered.find("\n", at) + 1 or len(text)
            lines.add((lowered.rfind("\n", 0, at) + 1, lowered.find("\n", end) + 1 or len(text)))
    yield from sorted(lines)


def _find_plain(text: str) -> Iterator[Found]:
    """Yield the secrets in a text that has no colour codes."""
    lowered = text.lower()
    hints = {hint for hint in _HINTS if hint in lowered}
    for rule in RULES if hints else ():
        if not hints.isdisjoint(rule.hints) and any(map(lowered.__contains__, rule.needs)):
            pattern = re.compile(rule.pattern, re.ASCII)  # any other letter ends a token
            for match in (each for region in _regions(text, lowered, rule) for each in pattern.finditer(text, *region)):
                start, end = match.span(match.lastindex or 0)
                value = text[start:end]
                if rule.judge and end == match.end() and not re.fullmatch(_PLACEHOLDER, value):
                    value = value.rstrip(".)}]:?")
                if value and not REDACTED.startswith(value[:16]) and (not rule.judge or rule.judge(match, value)):
                    yield Found(start, start + len(value), rule.kind)


def _find_coloured(text: str, codes: list[re.Match[str]]) -> Iterator[Found]:
    """Yield the secrets that a terminal would show, and the tokens that only a colour sets off from a word."""
    starts, removed = [0], [0]  # where each piece starts in the plain text, and how much was taken out before it
    for code in codes:
        starts.append(code.start() - removed[-1])
        removed.append(removed[-1] + len(code[0]))
    for start, end, kind in _find_plain(re.sub(_COLOUR, "", text)):
        first, last = bisect_right(starts, start) - 1, bisect_right(starts, end - 1) - 1
        yield Found(start + removed[first], end + removed[last], kind)
    yield from _find_plain(re.sub(_COLOUR, lambda code: "\n" * len(code[0]), text))


def find_secrets(text: str) -> Iterator[Found]:
    """Yield where each secret stands. They come in no order, and may overlap."""
    codes = list(re.finditer(_COLOUR, text)) if "[" in text else []
    return _find_coloured(text, codes) if codes else _find_plain(text)
