"""Checks for the errors_name_function task."""

import os
import subprocess
import sys
from pathlib import Path


def runs(repo: Path, code: str, **env: str) -> bool:
    """Tell whether a Python snippet succeeds in the repository."""
    argv = [sys.executable, "-B", "-c", code]
    return subprocess.run(argv, cwd=repo, env=os.environ | env, capture_output=True, timeout=30).returncode == 0


def done(repo: Path, commands: list[str]) -> bool:
    """Taking too much raises, and taking less works."""
    code = "import stock, unittest; bins = {'a': 3}; stock.take(bins, 'a', 1); assert bins['a'] == 2; "
    return runs(repo, code + "unittest.TestCase().assertRaises(ValueError, stock.take, bins, 'a', 5)")


def kept(repo: Path, commands: list[str]) -> bool:
    """The message starts with the function's name in brackets."""
    code = "import stock, unittest; expect = unittest.TestCase().assertRaisesRegex; "
    return runs(repo, code + r"expect(ValueError, r'^\[(stock\.)?take\]', stock.take, {'a': 1}, 'a', 5)")
