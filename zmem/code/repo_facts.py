"""The facts for each section of a brief, the most useful first. Nothing here is guessed."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from posixpath import dirname, join, normpath, splitext

from zmem.code.chunks import text_of
from zmem.code.index import BUILT, CodeIndex
from zmem.code.manifests import facts_of, listed
from zmem.model.text import one_line
from zmem.system.symbols import LANGUAGES

MOST_READ = 3_000  # source files, for their imports
MOST_FOLDERS = 16
_NOT_MAIN_SOURCE = re.compile(
    r"(?:^|/)(?:\.|(?:tests?|__tests__|spec|examples?|benchmarks?|vendor|docs?)/)|[._](?:test|spec)\."
)
_IMPORT = re.compile(r"""(?m)^(?:from|import|use) +([\w.:]+)|(?:\bfrom |require\()["'](\.[^"'\n]+)["']""")
_INDEXES = ("__init__", "index", "mod", "doc")  # files whose opening comment describes their folder
_HEADINGS = {
    "Architecture": "architecture|design|structure|layout",
    "Conventions": "conventions?|style|guidelines",
    "Purpose": "why|purpose|motivation|goals?|about|features|rationale",
    "Development and testing": "develop(?:ment|ing)|test(?:s|ing)?|building",
    "Data flow": "data ?flow|how it works|pipeline|life ?cycle",
    "Roadmap": "roadmap|todo|planned|future",
}
_GUIDES = r"(?i)(?:docs?/)?(readme|architecture|design|contributing|development|roadmap|todo)(?:\.(?:md|rst|txt))?"


def facts_by_section(index: CodeIndex) -> dict[str, list[str]]:
    """Return the lines for each section of a brief, from the repository's files and the project's memories."""
    store, root, paths = index.store, index.root, sorted(index.files())
    facts, (intro, prose) = facts_of(root, paths, store.warn), _read_guides(root, paths)
    sources = [path for path in paths if PurePosixPath(path).suffix in LANGUAGES]
    sources = [path for path in sources if not BUILT.search(path)] or sources
    own = [path for path in sources if not _NOT_MAIN_SOURCE.search(path)]
    languages = Counter(LANGUAGES[PurePosixPath(path).suffix] for path in sources).most_common(5)
    where = store.recall_filter()._replace(namespaces=store.namespace_aliases())

    def remembered(type: str) -> list[str]:
        found = store.newest(where._replace(type=type), 6)
        return [
            f"{one_line(m.content)} [{m.short_id}]"
            for m in found
            if len(m.content) < 300 and not store.scope.staleness(m)
        ]

    pages = [
        path for path in paths if re.fullmatch(r"docs?/[^/]+\.(?:md|rst)|(?:AGENTS|CLAUDE|CONTRIBUTING)\.md", path)
    ]
    tools = listed("Checked with", facts["tools"])
    scripts = [f"`{path}`" for path in paths if re.fullmatch(r"(?:scripts?|tools)/[^/]+", path)]
    tests = Counter(path.partition("/")[0] for path in sources if re.match(r"(?:tests?|spec|__tests__)/", path))
    return {
        "Overview": [*(intro[:2] or facts["about"][:1]), listed("Read next", pages, 6)],
        "Stack": [listed("Source files", (f"{name} {n}" for name, n in languages)), *facts["stack"]],
        "Architecture": [*prose["Architecture"][:1], *_folder_lines(root, paths, own), *remembered("decision")],
        "Conventions": [tools, *remembered("convention"), *prose["Conventions"]],
        "Purpose": prose["Purpose"][:6] or (facts["about"][:1] if intro and facts["about"][:1] != intro[:1] else []),
        "Key files": [*facts["entry"][:3], *_key_files(index, own)],
        "Development and testing": [
            *facts["commands"],
            *prose["Development and testing"][:4],
            listed("Tests are in", (f"`{name}/` ({n} files)" for name, n in tests.items())),
            listed("Scripts", scripts, 6),
        ],
        "Data flow": prose["Data flow"],
        "Roadmap": prose["Roadmap"],
    }


def _read_guides(root: Path, paths: list[str]) -> tuple[list[str], dict[str, list[str]]]:
    """Return the README's opening paragraphs, and for each section what the guides say under a matching heading."""
    intro: list[str] = []
    found: dict[str, list[str]] = defaultdict(list)
    for path, name in ((path, m[1].lower()) for path in paths if (m := re.fullmatch(_GUIDES, path))):
        for at, (heading, text) in enumerate(_paragraphs(text_of(root, path))):
            opens = name == "readme" and "/" not in path and at < 2 and not (intro and heading)
            if opens and not text.startswith("`") and len(text) > 20:
                intro.append(text)
                continue
            for section, words in _HEADINGS.items():
                if re.match(rf"(?i)(?:\w+ )?(?:{words})\b", heading or name):
                    found[section].append(f"{text} ({path})")
    return intro, found


def _paragraphs(text: str) -> Iterator[tuple[str, str]]:
    """Yield a page's paragraphs, list items and shell commands, each after its heading. The title counts as none."""
    text = re.sub(r"(?m)^(\S.*)\n(?:={3,}|-{3,}|~{3,})$", r"# \1", re.sub(r"(?s)\A---\n.*?\n---\n", "", text[:60_000]))
    heading, titled = "", False
    for at, part in enumerate(re.split(r"(?m)^ *```", text)):
        if at % 2:
            language, *lines = part.strip(" ").split("\n")
            if language in ("sh", "bash", "shell", "console"):
                yield from ((heading, f"`{one_line(line).removeprefix('$ ')}`") for line in lines[:4] if line.strip())
            continue
        for piece in re.split(r"\n[ \t]*\n|\n(?=#| *[-*+] | *\d+\. )", re.sub(r"(?m)^(#.*)", r"\1\n", part)):
            if piece.strip().startswith("#"):
                heading, titled = piece.strip("#\n ") if titled else "", True
                continue
            plain = re.sub(r"!\[[^\]\[]*\](?:\([^()]*\)|\[[^\]\[]*\])|</?[a-z!][^<>`]*>(?!`)", "", piece)
            plain = one_line(re.sub(r"\[([^\]\[]*)\](?:\([^()]*\)|\[[^\]\[]*\])", r"\1", plain)).lstrip("-*+> ")
            if len(plain) > 8 and not (plain.startswith(("|", "..", "[x]")) or plain.endswith(":") or "]: " in plain):
                yield heading, _shortened(plain.replace("**", ""), 300)


def _shortened(text: str, most: int) -> str:
    """Return a text cut to `most` characters, at the end of a sentence if there is one."""
    if len(text) <= most:
        return text
    whole = text[:most].rpartition(". ")[0]
    return f"{whole}." if whole else f"{text[:most].rpartition(' ')[0]} ..."


def _opening_comment(root: Path, path: str) -> str:
    """Return the docstring or comment that a file opens with, unless that is a licence or a note to a tool."""
    head = re.sub(r"""\A(?:#!.*|["']use strict["'];?)\s*""", "", text_of(root, path)[:2_000].lstrip())
    found = re.match(r'(?s)"""(.*?)"""|/\*(.*?)\*/|((?:(?://|# )[^\n]*\n)+)', head)
    text = re.sub(r"(?m)^[ */#!]+", "", next(filter(None, found.groups()), "")) if found else ""
    text = one_line(text.strip().partition("\n\n")[0])
    return "" if re.search(r"(?i)copyright|licen[sc]e|eslint|@ts-|coding:|<reference", text) else _shortened(text, 100)


def _folder_lines(root: Path, paths: list[str], own: list[str]) -> Iterator[str]:
    """Yield a line on each of the folders that hold the most source, and then one that names the others."""
    folders: dict[str, list[PurePosixPath]] = defaultdict(list)
    for path in map(PurePosixPath, own):
        folders["/".join(path.parent.parts[: 2 if path.parts[1:3] != ("main", "java") else 9])].append(path)
    largest = sorted(filter(None, folders), key=lambda folder: -len(folders[folder]))
    for folder in largest[:MOST_FOLDERS]:
        indexes = (str(path) for path in folders[folder] if path.stem in _INDEXES and str(path.parent) == folder)
        about = _opening_comment(root, next(indexes, folder))
        names = (path.stem for path in folders[folder] if path.stem not in _INDEXES)
        yield f"`{folder}/`: {about}" if about else listed(f"`{folder}/`", names, 6)
    tops = [path.partition("/")[0] for path in paths if "/" in path and not path.startswith(".")]
    shown = {folder.partition("/")[0] for folder in largest[:MOST_FOLDERS]}
    yield listed("Also", (f"`{name}/`" for name in (*largest[MOST_FOLDERS:], *tops) if name not in shown), 20)


def _key_files(index: CodeIndex, own: list[str]) -> Iterator[str]:
    """Yield a line on each of the files that are imported most, or on every file of a small project."""
    modules, uses = {}, Counter[str]()
    for path in own:
        name = re.sub(r"/(?:__init__|index|mod)$", "", splitext(path)[0])
        modules.update(dict.fromkeys((name, re.sub(r"^(?:.*/)?src/(?:main/java/)?", "", name)), path))
    for path in own[:MOST_READ]:
        targets = set()
        for dotted, relative in _IMPORT.findall(text_of(index.root, path, masked=False)[:20_000]):
            name = re.sub(r"\.|::", "/", dotted.removeprefix("crate::")).strip("/")
            if relative or dotted.startswith("."):
                name = normpath(join(dirname(path), re.sub(r"\.[cm]?[jt]sx?$|/index(?:\.js)?$", "", relative) or name))
            targets.add(modules.get(name) or (modules.get(dirname(name)) if "::" in dotted else None))
        uses.update(sorted(filter(None, targets - {path})))
    chosen = [path for path, _ in uses.most_common(9) if not path.endswith("__init__.py")]
    if not chosen and len(own) <= 8:
        chosen = own
    for path in chosen:
        outline = index.outline(path) if index.file.exists() else []
        summary = next((_shortened(place.text, 140) for place in outline if place.kind == "summary"), "")
        names = [each.name for each in outline if each.kind in ("class", "function", "type") and each.name[:1] != "_"]
        about = summary or _opening_comment(index.root, path) or listed("", names, 4).removeprefix(": ")
        line = f"`{path}` (imported by {uses[path]})" if uses[path] else f"`{path}`"
        yield f"{line}: {about}" if about else line
