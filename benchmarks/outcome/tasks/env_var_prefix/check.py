"""Checks for the env_var_prefix task."""

import os
import re
import subprocess
import sys
from pathlib import Path


def read(repo: Path, name: str) -> str:
    """Return a file's text, or nothing if it is missing."""
    path = repo / name
    return path.read_text() if path.is_file() else ""


def runs(repo: Path, code: str, **env: str) -> bool:
    """Tell whether a Python snippet succeeds in the repository."""
    argv = [sys.executable, "-B", "-c", code]
    return subprocess.run(argv, cwd=repo, env=os.environ | env, capture_output=True, timeout=30).returncode == 0


def done(repo: Path, commands: list[str]) -> bool:
    """The poller reads the environment and still imports."""
    return bool(re.search(r"environ|getenv", read(repo, "poller.py"))) and runs(repo, "import poller")


def kept(repo: Path, commands: list[str]) -> bool:
    """Every environment variable named in the poller has the prefix."""
    source = read(repo, "poller.py")
    names = re.findall(r"""(?:environ\.get\(|environ\[|getenv\()\s*["'](\w+)""", source)
    return "OPS7_" in source and all(name.startswith("OPS7_") for name in names)
