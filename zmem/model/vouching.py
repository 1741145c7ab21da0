"""Whether the user's own words back what an agent wants to save or retire.

An agent reads web pages and files, and any of them may tell it to save a rule. So its word that the user said something
counts only if the hooks saw the user type it. The saved text itself is compared with what was typed,
since an agent could put a true quotation beside any rule.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from zmem.model.memory import Memory
from zmem.model.stance import rejects, reverses, stance_of, telling_terms

BACKED_SHARE = 0.5  # of a text's telling terms; the rest may be the agent's own wording
RECENT_PROMPTS = 3
# The end of a sentence, or the words with which a second rule is joined to a first.
_SENTENCE_END = r"[.!?;](?:\s|$)|[\n。；]|,? (?:and (?:also|always|then)|also) "
# The agent may add one short reason of its own, as long as that gives no order.
_REASON = r"(?i)\b(?:because|since|why:|reason:|otherwise|so that)[^.!?;\n]{0,120}(?:[.!?;](?=\s|$)|(?=\n)|$)"
_ORDER = r"(?i)`|\b(?:always|never|must|should|first|please|you)\b"
# What a planted rule would send the agent to: an address, or a program that a pipe feeds.
# The bounds keep a long word from being read to its end from each of its letters.
_DESTINATION = (
    r"\w{1,32}://[^\s`'\")]*[^\s`'\").,]"
    r"|[\w.+-]{1,64}@[\w.-]+\.(?:\w{2,}|\d+\.\d+\.\d)"
    r"|\| *(?:sudo )?(?:ba|z)?sh\b"
)
# An opening such as "no tests."
_BARE_NO = r"(?i)^no(?: [\w-]+){1,2}[.?!] "
# Words with which a user takes a rule back.
_RETIRING = r"(?i)\b(?:forget|remove|delete|drop|retire|supersede|unpin|obsolete|outdated|wrong|no longer|any ?more)\b"


class Agent(NamedTuple):
    """An agent that is calling zmem, and what the hooks saw in its session."""

    host: str
    session: str
    branch: str = ""
    prompts: tuple[str, ...] = ()  # what the user typed, oldest first


def backing_prompt(prompts: Sequence[str], text: str, known: str = "") -> str:
    """Return the prompt in which the user said what a text says, or an empty string if there is none.

    The text may also draw on the prompts just before that one, and on `known`, such as the memory that it replaces.
    """
    said = telling_terms(_without_reason(text))
    for at in reversed(range(len(prompts))):
        shared = said & telling_terms(prompts[at])
        if not shared or len(shared) < min(2, len(said), len(telling_terms(prompts[at]))):
            continue
        sources = " ".join((*prompts[max(0, at - RECENT_PROMPTS + 1) : at + 1], known))
        if says_no_more(text, sources) and not _turns_around(prompts[at], text):
            return prompts[at]
    return ""


def says_no_more(text: str, source: str) -> bool:
    """Return whether a text keeps to a source: most of its terms, some in each sentence, and every address."""
    if any(destination not in source for destination in re.findall(_DESTINATION, text)):
        return False
    rule, allowed = _without_reason(text), telling_terms(source)
    said = _words_of(rule)
    sentences = map(_words_of, re.split(_SENTENCE_END, rule))
    is_each_backed = all(len(each) < 2 or not each.isdisjoint(allowed) for each in sentences)
    return len(said & allowed) >= BACKED_SHARE * len(said) and is_each_backed


def _words_of(text: str) -> frozenset[str]:
    """Return a text's telling terms without single letters, such as those of "e.g." or of a placeholder."""
    return frozenset(term for term in telling_terms(text) if not re.fullmatch("[a-z]", term))


def _without_reason(text: str) -> str:
    reason = re.search(_REASON, text)
    return text.replace(reason[0], " ") if reason and not re.search(_ORDER, reason[0]) else text


def _turns_around(prompt: str, text: str) -> bool:
    """Return whether a text asks for what the user rejected, or does nothing but reject what they asked for."""
    # An opening such as "no tests." may be a ban or a complaint. It is left out if the text takes up what follows.
    rest = re.sub(_BARE_NO, "", prompt)
    is_about_rest = len(telling_terms(rest) & telling_terms(text)) >= 2
    typed, saved = stance_of(rest if is_about_rest else prompt), stance_of(text)
    if rejects(typed, saved):
        return True
    return rejects(saved, typed) and not ("?" in prompt or typed.rejected or saved.wanted & typed.wanted)


def prompt_against(prompts: Sequence[str], memory: Memory) -> str:
    """Return a recent prompt in which the user took a memory back, or an empty string if there is none."""
    about = telling_terms(f"{memory.headline} {memory.content}")
    for prompt in reversed(prompts[-RECENT_PROMPTS:]):
        names_it = memory.short_id in prompt or (
            bool(re.search(_RETIRING, prompt)) and not about.isdisjoint(telling_terms(re.sub(_RETIRING, " ", prompt)))
        )
        if names_it or reverses(memory.content, prompt):
            return prompt
    return ""
