"""Keeping a mask from being saved over the secret that it hides.

What zmem shows has its secrets masked, so a text that was edited from it comes back with the mask in it. The secret is
never put into a changed text: moved away from its label, it might no longer be known for one, and be shown.
"""

from __future__ import annotations

from typing import Any

from zmem.model.errors import Refused
from zmem.model.fields import FIELDS
from zmem.model.memory import Memory
from zmem.model.redaction import REDACTED, mask


def is_unchanged(given: str, stored: str) -> bool:
    """Return whether a text is the stored one, as it is or as it is shown."""
    return given.strip() in (stored, mask(stored).strip())


def check_no_mask(name: str, given: str, stored: str) -> None:
    """Raise `Refused` if a text has a mask, and would replace one that has the secret itself."""
    if REDACTED in given and given != stored and mask(stored).count(REDACTED) > stored.count(REDACTED):
        raise Refused(
            f"the {name} has {REDACTED} in the place of a stored secret, and saving that would lose the secret; "
            "type it in again, or take the mask out"
        )


def unmasked_fields(stored: Memory, fields: dict[str, Any]) -> dict[str, Any]:
    """Return the fields with the stored value for each text that is only its mask. Refuses any other mask."""
    unmasked = dict(fields)
    for field in FIELDS:
        given, old = fields.get(field.name), getattr(stored, field.name)
        if not (field.is_free_text and given and REDACTED in str(given)):
            continue
        if field.kind == "list":
            items = [given] if isinstance(given, str) else given
            unmasked[field.name] = _unmasked(field.label, items, old)
        else:
            text = given if isinstance(given, str) else ",".join(given)
            [unmasked[field.name]] = _unmasked(field.label, [text], (old,))
    return unmasked


def _unmasked(name: str, texts: list[str], stored: tuple[str, ...]) -> list[str]:
    """Return the texts with each mask of a stored text replaced by that text."""
    left, found = list(stored), []
    for text in texts:
        original = next((each for each in left if is_unchanged(text, each)), None)
        if original is not None:
            left.remove(original)
        found.append(original or text)
    for text in found:
        if text not in stored:
            check_no_mask(name, text, "\n".join(left))
    return found
