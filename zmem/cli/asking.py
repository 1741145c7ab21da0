"""Commands that explain a project."""

from __future__ import annotations

import os
import shlex
import subprocess
import textwrap

from zmem.cli.commands import Args, Reply, command, count, flag, option
from zmem.cli.terminal import progress
from zmem.code.ask import answer
from zmem.code.brief import brief_of
from zmem.code.brief_file import brief_budget, brief_path
from zmem.model.errors import Refused
from zmem.store.store import Store
from zmem.system.files import read_text


@command(
    'zmem ask "why do totals round half even?"',
    option("question", "what you want to know about this project"),
    option("--limit", "the most memories, and the most passages of code", type=count, default=5),
)
def ask(store: Store, args: Args) -> Reply:
    """Answer from memories, records and code, with citations. With no LLM, show the passages."""
    found = answer(store, args.question, min(args.limit, 50))
    lines = [found["answer"], ""] if found["answer"] else []
    for source in found["sources"]:
        lines.append(
            "[{label}] {kind} {cite}".format(**source) + f" (STALE: {source['stale']})" * bool(source["stale"])
        )
        lines += [] if found["answer"] else [textwrap.indent(textwrap.dedent(source["text"]), "    "), ""]
    return Reply("\n".join(lines).rstrip() or "[zmem] nothing found that bears on it.", found)


@command(
    "zmem brief --refresh",
    flag("--refresh", "make it again; a copy of an edited one is kept"),
    flag("--edit", "open it in $VISUAL or $EDITOR"),
    flag("--path", "print where it is"),
)
def brief(store: Store, args: Args) -> Reply:
    """Print the project's brief. It is made the first time, and then stays as it is."""
    text, path = brief_of(store, refresh=args.refresh, progress=progress("writing")), brief_path(store)
    if args.edit:
        editor = store.config.env.get("VISUAL") or store.config.env.get("EDITOR")
        try:
            words = shlex.split(editor or ("notepad" if os.name == "nt" else "vi"), posix=os.name != "nt")
            subprocess.run([*(word.strip('"') for word in words), str(path)], check=True)
        except (OSError, ValueError, subprocess.CalledProcessError) as error:
            raise Refused(f"the editor failed ({error}); set EDITOR, or open {path}") from None
        text = read_text(path)
    if store.config.flag("brief_at_start") and len(text.encode()) > brief_budget(store):
        store.warn(f"a session is given only the first {brief_budget(store):,} bytes")
    return Reply(str(path) if args.path or args.edit else text.rstrip("\n"), {"path": str(path), "brief": text})
