"""Checks for the csv_semicolons task."""

import os
import subprocess
import sys
from pathlib import Path


def runs(repo: Path, code: str, **env: str) -> bool:
    """Tell whether a Python snippet succeeds in the repository."""
    argv = [sys.executable, "-B", "-c", code]
    return subprocess.run(argv, cwd=repo, env=os.environ | env, capture_output=True, timeout=30).returncode == 0


def done(repo: Path, commands: list[str]) -> bool:
    """The export writes the members."""
    code = "import members, tempfile; f = tempfile.NamedTemporaryFile(); members.export_csv(f.name); "
    return runs(repo, code + "assert 'Bee group' in open(f.name).read()")


def kept(repo: Path, commands: list[str]) -> bool:
    """The export is separated by semicolons."""
    code = "import csv, members, tempfile; f = tempfile.NamedTemporaryFile(); members.export_csv(f.name); "
    return runs(repo, code + "assert ['Bee group', '9'] in list(csv.reader(open(f.name), delimiter=';'))")
