"""Looking into a host's own settings files. The host itself reports one that it cannot read."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from zmem.model.errors import ZmemError
from zmem.model.json_values import Record, decoded, field
from zmem.model.jsonc import as_json
from zmem.system.files import read_text


def json_setting(path: Path, *keys: str) -> Any:
    """Return the value under a path of keys in a JSON file, which may have comments, or None."""
    return field(decoded(as_json(text_or_empty(path))), *keys)


def json_object(path: Path, *keys: str) -> Record:
    """Return the object under a path of keys in a JSON file, or an empty one."""
    value = json_setting(path, *keys)
    return value if isinstance(value, dict) else {}


def text_or_empty(path: Path) -> str:
    """Return the text of a file that is only searched, or an empty string if it cannot be read."""
    with suppress(OSError, ZmemError):
        return read_text(path, errors="replace")
    return ""


def without_comments(path: Path) -> str:
    """Return the text of a TOML or YAML file without its comments. The standard library of 3.9 parses neither."""
    return re.sub(r"(?m)(^|[ \t])#.*", "", text_or_empty(path))
