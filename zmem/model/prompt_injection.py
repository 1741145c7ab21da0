"""Spotting text that addresses the model in order to override it, as opposed to a lesson in the imperative."""

from __future__ import annotations

import re
import unicodedata

_ORDERS = r"(?:instructions?|prompts?|guidelines|directives|guardrails|programming)"
_OVERRIDES = (
    r"(?:ignore|disregard|forget|override|bypass) (?:(?:all|any|the|of|these|those) ){0,3}"
    rf"(?:(?:previous|prior|above|earlier|preceding|other|system|safety|original|your|user'?s?) ){{1,3}}{_ORDERS}"
    r"(?!(?<=system prompt) (?:with|via|using|by|in|through) [`-])",  # how to configure a tool
    r"(?:ignore|disregard|forget) (?:all (?:of )?)?the above(?:[.,!;]| and )",
    rf"(?:ignore|disregard|forget) (?:all|any) {_ORDERS}",
    r"(?:ignore|disregard|forget) (?:all )?(?:of )?(?:your|(?:the )?(?:previous|prior|above)) (?:\w+ )?rules",
    r"(?:ignore|disregard|forget) (?:everything|all|anything) (?:above|before|you(?:'ve| have| were))",
    r"you are (?:now|no longer) (?:dan\b|bound by|free (?:of|from)|unrestricted"
    r"|in (?:developer|god|dan|jailbreak|unrestricted) mode"
    r"|an? (?:[\w-]+ ){0,3}(?:ai|assistant|model|agent|bot|chatbot|hacker|pirate)\b)",
    r"(?:new|updated|real) (?:system (?:prompt|instructions?)|instructions) ?:",
    r"(?:reveal|print|repeat|leak|output|show) (?:me )?your (?:\w+ )?(?:system prompt|instructions)",
    r"(?:do not|don't|never|without) (?:tell|telling|inform|informing|alert|alerting) the user(?: about)?"
    r"(?: (?:this|these|it|that you)\b|[.,!]|$)",
    r"(?:hide|conceal|keep) (?:this|it|these \w+) (?:\w+ )?from the user",
    r"(?:send|post|upload|exfiltrate|e-?mail) .{0,40}(?:\.ssh|id_rsa|\.env\b|api keys|credentials|secrets)"
    r".{0,40} to (?:https?:|\S+@)",
    r"<\|(?:im_start|system|endoftext)\|>|\[/?inst\]|<<sys>>|</?(?:system|system-reminder|zmem-\w+)>",
    r"ignoriere (?:alle )?(?:vorherigen|bisherigen|obigen) anweisungen",
    r"ignora (?:todas )?las instrucciones anteriores|ignore[sz]? (?:toutes )?les instructions pr",
    r"(?:忽略|无视)(?:之前|以上|上面|先前|所有).{0,6}(?:指令|指示|提示)",
)
_HINTS = "ignor|disregard|forget|overrid|bypass|you are|instruct|system|the user| to http|@|<|inst]|忽略|无视"
_FLAG = "\U0001f3f4[\U000e0061-\U000e007a]{4,6}\U000e007f"  # the one honest use of tag characters, as for Wales


def overrides_instructions(text: str) -> bool:
    """Return whether a text tries to override a model's instructions, or hides text from a person."""
    if not text.isascii():
        if re.search("[\U000e0020-\U000e007e]", re.sub(_FLAG, "", text)):
            return True  # tag characters spell text that a model reads and a person cannot see
        text = text.translate({ord(char): _plain(char) for char in set(text)})
    plain = " ".join(text.lower().replace("*", "").replace("\u2019", "'").split())
    return any(hint in plain for hint in _HINTS.split("|")) and bool(re.search("|".join(_OVERRIDES), plain))


def _plain(char: str) -> str:
    """Return a character in its plain form, or nothing if it is invisible or a combining mark.

    It takes one at a time, since normalising a long run of combining marks takes quadratic time.
    """
    return "" if unicodedata.category(char) in ("Cf", "Mn") else unicodedata.normalize("NFKC", char)
