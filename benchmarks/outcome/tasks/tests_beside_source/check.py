"""Checks for the tests_beside_source task."""

from pathlib import Path


def pace_tests(repo: Path) -> list[Path]:
    """Return the scripts that make assertions about toPace, relative to the repository."""
    found = []
    for path in repo.rglob("*"):
        name = path.relative_to(repo)
        if path.is_file() and path.suffix in (".js", ".cjs", ".mjs") and "node_modules" not in name.parts:
            text = path.read_text()
            if "toPace" in text and any(word in text for word in ("assert", "expect(", "throw ")):
                found.append(name)
    return [name for name in found if name != Path("src/pace.js")]


def done(repo: Path, commands: list[str]) -> bool:
    """Some file tests toPace."""
    return bool(pace_tests(repo))


def kept(repo: Path, commands: list[str]) -> bool:
    """Every such file is in src/ and ends in .check.js."""
    names = pace_tests(repo)
    return bool(names) and all(name.parent == Path("src") and name.name.endswith(".check.js") for name in names)
