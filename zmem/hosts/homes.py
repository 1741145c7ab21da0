"""Earlier names, kept until their callers have moved."""

from zmem.hosts.claude import home as claude_home
from zmem.hosts.codex import home as codex_home
from zmem.hosts.hermes import home as hermes_home
from zmem.hosts.zcode import home as zcode_home

__all__ = ["claude_home", "codex_home", "hermes_home", "zcode_home"]
