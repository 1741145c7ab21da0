"""What a project's manifests say of it: what it is, what it is built on, and the commands that work on it."""

from __future__ import annotations

import configparser
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import Path
from typing import Callable

from zmem.code.chunks import text_of
from zmem.model.errors import ZmemError
from zmem.model.progress import Warn
from zmem.system.files import parse_json

Facts = Iterator[tuple[str, str]]  # each is of a kind: about, stack, entry, commands or tools
_TOOLS = (
    "ruff",
    "black",
    "isort",
    "flake8",
    "mypy",
    "pyright",
    "pytest",
    "importlinter",
    "eslint",
    "prettier",
    "@biomejs/biome",
    "typescript",
    "jest",
    "vitest",
    "mocha",
    "tap",
    "ava",
)


def facts_of(root: Path, paths: Sequence[str], warn: Warn) -> dict[str, list[str]]:
    """Return what the manifests in the top two levels of a project say, by kind of fact.

    Only `paths` are read, so what is ignored stays out.
    """
    found: dict[str, list[str]] = defaultdict(list)
    near = [path for path in paths if path.count("/") < 2 or path.startswith(".github/workflows/")]
    for path in sorted(near, key=lambda path: path.count("/")):
        folder, _, name = path.rpartition("/")
        for pattern, read in READERS.items():
            if fnmatchcase(path if "/" in pattern else name, pattern) and not folder.startswith(("test", "example")):
                try:
                    for kind, text in read(text_of(root, path)):
                        if text and (not folder or kind in ("stack", "commands")):
                            found[kind].append(f"{text} ({path})" if kind in ("stack", "commands") else text)
                except ModuleNotFoundError:
                    warn(f"{path} is left out of the brief: reading it needs Python 3.11 or later")
                except (ValueError, TypeError, AttributeError, RecursionError, configparser.Error, ZmemError) as error:
                    warn(f"{path} is left out of the brief: {error}")
    return found


def listed(label: str, names: Iterable[str], most: int = 12) -> str:
    """Return a line such as `Label: a, b and 3 more`, or nothing if there are no names."""
    unique = list(dict.fromkeys(names))
    more = f" and {len(unique) - most} more" if len(unique) > most else ""
    return f"{label}: {', '.join(unique[:most])}{more}" if unique else ""


def _packages(requirements: Iterable[str]) -> list[str]:
    """Return the package names in lines of Python requirements."""
    return [name[0] for each in requirements if (name := re.match(r"\w[\w.-]*(?![\w.+:-])", each.strip()))]


def _pyproject(text: str) -> Facts:
    data = import_module("tomllib").loads(text)
    tools = data.get("tool", {})
    project = data.get("project") or tools.get("poetry", {})
    python = f"Python {project.get('requires-python', '')}".strip()
    yield "about", project.get("description", "").strip()
    yield "stack", listed(python, _packages(project.get("dependencies", ()))) or python
    extras = project.get("optional-dependencies", {}).values()
    yield "stack", listed("Optional", _packages(each for extra in extras for each in extra))
    yield from (("entry", f"`{name}` runs `{target}`") for name, target in project.get("scripts", {}).items())
    yield from (("tools", name) for name in _TOOLS if name in tools)
    if "pytest" in tools:
        yield "commands", "Tests: `pytest`"


def _setup_cfg(text: str) -> Facts:
    data = configparser.ConfigParser(interpolation=None, strict=False)
    data.read_string(text)
    yield "about", data.get("metadata", "description", fallback="")
    yield "stack", listed("Python", _packages(data.get("options", "install_requires", fallback="").split("\n")))
    yield from (("tools", name) for name in _TOOLS if name in data or f"tool:{name}" in data)


def _requirements(text: str) -> Facts:
    yield "stack", listed("Python", _packages(text.split("\n")))


def _package_json(text: str) -> Facts:
    data = parse_json(text)
    node = f"Node {data.get('engines', {}).get('node', '')}".strip()
    yield "about", data.get("description", "").strip()
    yield "stack", listed(node, data.get("dependencies", ())) or node
    programs = data.get("bin", {})
    for name, target in ({data.get("name"): programs} if isinstance(programs, str) else programs).items():
        yield "entry", f"`{name}` runs `{target}`"
    if "main" in data:
        yield "entry", f"Importing the package loads `{data['main']}`"
    yield from (("tools", name) for name in _TOOLS if name in data.get("devDependencies", ()))
    scripts, runner = data.get("scripts", {}), data.get("packageManager", "npm").partition("@")[0]
    usual = [name for name in ("build", "test", "lint", "dev", "start") if name in scripts]
    for name in usual:
        script = f": `{scripts[name]}`" if len(scripts[name]) < 100 else ""
        yield "commands", f"`{runner} run {name}`{script}"
    yield "commands", listed("Other scripts", (name for name in scripts if name not in usual), 8)


def _go_mod(text: str) -> Facts:
    go = " ".join(["Go", *re.findall(r"(?m)^go (\S+)", text)])
    yield "stack", listed(go, re.findall(r"(?m)^(?:require)?[ \t]+(\S+) v\S+[ \t]*$", text)) or go
    yield "commands", "`go build ./...`, `go test ./...`"


def _cargo(text: str) -> Facts:
    data = import_module("tomllib").loads(text)
    about = data.get("package", {}).get("description")
    yield "about", about if isinstance(about, str) else ""
    yield (
        "stack",
        listed("Rust", data.get("dependencies") or data.get("workspace", {}).get("dependencies", ())) or "Rust",
    )
    yield "commands", "`cargo build`, `cargo test`"


def _pom(text: str) -> Facts:
    yield "about", "".join(re.findall(r"<description>([^<]*)<", text)[:1])
    yield "stack", listed("Maven", re.findall(r"<artifactId>([^<]+)<", text.partition("<dependencies>")[2])) or "Maven"
    yield "commands", "`mvn package`, `mvn test`"


def _gradle(text: str) -> Facts:
    yield "stack", listed("Gradle", re.findall(r"""["'][\w.-]+:([\w.-]+)[:"']""", text)) or "Gradle"
    yield "commands", "`gradle build`, `gradle test`"


def _makefile(text: str) -> Facts:
    yield "commands", listed("Targets", (f"`make {name}`" for name in re.findall(r"(?m)^(\w[\w-]*) *:(?!:?=)", text)))


def _dockerfile(text: str) -> Facts:
    yield "stack", listed("Docker", re.findall(r"(?im)^FROM +(?:--\S+ +)?(\S+)", text))
    yield from (("entry", f"The container runs `{run}`") for run in re.findall(r"(?m)^(?:CMD|ENTRYPOINT) +(.+)", text))


def _ci(text: str) -> Facts:
    """Yield the one-line steps of a CI file. Longer scripts are left out, as they say little when cut short."""
    steps = re.findall(r"(?m)^[ -]*(?:run|script): +([^|>\n].{0,80})$", text)
    for script in re.findall(r"(?m)^ *script: *\n((?: *- .+\n)+)", text):
        steps += re.findall(r"- (.{1,80})\n", script)
    yield "commands", listed("CI runs", (f"`{step}`" for step in steps if "${{" not in step), 5)


READERS: dict[str, Callable[[str], Facts]] = {
    "pyproject.toml": _pyproject,
    "setup.cfg": _setup_cfg,
    "requirements.txt": _requirements,
    "package.json": _package_json,
    "go.mod": _go_mod,
    "Cargo.toml": _cargo,
    "pom.xml": _pom,
    "build.gradle*": _gradle,
    "Makefile": _makefile,
    "Dockerfile": _dockerfile,
    ".github/workflows/*.y*ml": _ci,
    ".gitlab-ci.yml": _ci,
    ".circleci/config.yml": _ci,
}
