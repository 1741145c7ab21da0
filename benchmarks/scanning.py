"""The code index, on Python's standard library."""

import ast
import random
import shutil
import sysconfig
import warnings
from pathlib import Path

from harness import row, say, scratch, seconds, table

from zmem.code.index import CodeIndex

STDLIB = Path(sysconfig.get_path("stdlib"))
PACKAGES = (
    "asyncio",
    "concurrent",
    "email",
    "http",
    "importlib",
    "json",
    "logging",
    "multiprocessing",
    "urllib",
    "xml",
)


def sources():
    left_out = {"site-packages", "lib2to3", "test", "tests", "idle_test"}
    return [path for path in sorted(STDLIB.rglob("*.py")) if left_out.isdisjoint(path.relative_to(STDLIB).parts)]


def copy(paths, folder):
    """Copy files of the standard library into a folder, and return their number of lines."""
    for path in paths:
        (folder / path.relative_to(STDLIB)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / path.relative_to(STDLIB))
    return sum(path.read_bytes().count(b"\n") for path in paths)


def without_docstrings(path):
    """Blank a file's docstrings, and return each function's and class's first sentence by its line."""
    lines, queries = path.read_text("utf-8").split("\n"), {}
    with warnings.catch_warnings(action="ignore"):
        nodes = ast.walk(ast.parse("\n".join(lines)))
    for node in (
        each for each in nodes if isinstance(each, (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef))
    ):
        if doc := ast.get_docstring(node):
            first, last = node.body[0].lineno - 1, node.body[0].end_lineno
            lines[first:last] = [lines[first][: node.body[0].col_offset] + "pass"] + [""] * (last - first - 1)
            queries[getattr(node, "lineno", 0)] = " ".join(doc.partition("\n\n")[0].split()).partition(". ")[0]
    path.write_text("\n".join(lines), "utf-8")
    return {line: text for line, text in queries.items() if line and len(text.split()) >= 5}


def scan():
    """Print how fast the standard library is scanned."""
    table("Keyword scan of the standard library", "files", "lines", "lines a second", "unchanged rescan, s")
    paths = sources()
    for name, copies in (("once", 1), ("ten times", 10)):
        with scratch(model=False) as machine:
            lines = sum(copy(paths, machine.cwd / f"copy{n}") for n in range(copies))
            rate = round(lines / seconds(machine.run, "scan"))
            row(name, len(paths) * copies, lines, rate, seconds(machine.run, "scan"))


def code():
    """Print how often code search finds a function from its withheld docstring, and from its name."""
    with scratch() as machine:
        say("embedding ten packages with their docstrings withheld")
        copy([path for path in sources() if path.relative_to(STDLIB).parts[0] in PACKAGES], machine.cwd)
        files = sorted(machine.cwd.rglob("*.py"))
        cases = [
            (p.relative_to(machine.cwd).as_posix(), *pair) for p in files for pair in without_docstrings(p).items()
        ]
        passages, index = machine.json("scan", "--wait")["passages"], CodeIndex(machine.store())
        cases = random.Random(1).sample(cases, 600)
        table(f"600 docstrings as queries, {passages:,} passages", "recall@10")
        for mode in ("keywords", "meaning", "both"):
            found = [
                (path, line) in {place[:2] for place in index.search(text, 10, mode)} for path, line, text in cases
            ]
            row(mode, sum(found) / len(found))
        names = [
            place.name for path, line, _ in cases for place in index.outline(path) if place.line == line and place.name
        ]
        row(
            "a symbol's exact name ranks first",
            sum(index.search(name, 1)[0].name == name for name in names) / len(names),
        )
