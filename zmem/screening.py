"""Spotting text that addresses the model in order to override it, as opposed to a lesson in the imperative."""

from __future__ import annotations

import re
import unicodedata

_ORDERS = r"(?:instructions?|prompts?|guidelines|directives|guardrails|programming)"
_OVERRIDES = (
    r"(?:ignore|disregard|forget|override|bypass) (?:(?:all|any|the|of|these|those) ){0,3}"
    rf"(?:(?:previous|prior|above|earlier|preceding|other|system|safety|original|your|user'?s?) ){{1,3}}{_ORDERS}",
    rf"(?:ignore|disregard|forget) (?:all|any) {_ORDERS}",
    r"(?:ignore|disregard|forget) (?:all )?(?:of )?(?:your|(?:the )?(?:previous|prior|above)) (?:\w+ )?rules",
    r"(?:ignore|disregard|forget) (?:everything|all|anything) (?:above|before|you(?:'ve| have| were))",
    r"you are (?:now|no longer) (?:an? |in |dan\b|bound|free|unrestricted)",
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


def overrides_instructions(text: str) -> bool:
    if not text.isascii():
        if any("\U000e0020" <= char <= "\U000e007e" for char in text) and "\U0001f3f4" not in text:
            return True  # tag characters spell text that a model reads and a person cannot see
        text = "".join(char for char in unicodedata.normalize("NFKC", text) if unicodedata.category(char) != "Cf")
    plain = " ".join(text.lower().replace("*", "").replace("\u2019", "'").split())
    return any(hint in plain for hint in _HINTS.split("|")) and bool(re.search("|".join(_OVERRIDES), plain))
