"""Where each host keeps its own files."""

from __future__ import annotations

import os
from pathlib import Path

from zmem.system.config import Config


def claude_home(config: Config) -> Path:
    return config.expand(config.env.get("CLAUDE_CONFIG_DIR") or "~/.claude")


def codex_home(config: Config) -> Path:
    return config.expand(config.env.get("CODEX_HOME") or "~/.codex")


def zcode_home(config: Config) -> Path:
    return config.home / ".zcode"


def hermes_home(config: Config) -> Path:
    local = config.env.get("LOCALAPPDATA") if os.name == "nt" else None
    return config.expand(config.env.get("HERMES_HOME") or (f"{local}/hermes" if local else "~/.hermes"))
