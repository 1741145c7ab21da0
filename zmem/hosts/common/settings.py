"""Looking into a host's own settings files. The host itself reports one that it cannot read."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from zmem.model.errors import ZmemError
from zmem.model.json_values import field
from zmem.system.files import read_json, read_text


def json_setting(path: Path, *keys: str) -> object:
    """Return the value under a path of keys in a JSON file, or None."""
    with suppress(OSError, ZmemError):
        return field(read_json(path), *keys)
    return None


def without_comments(path: Path) -> str:
    """Return the text of a TOML or YAML file without its comments. The standard library of 3.9 parses neither."""
    with suppress(OSError, ZmemError):
        return re.sub(r"(?m)(^|[ \t])#.*", "", read_text(path))
    return ""
