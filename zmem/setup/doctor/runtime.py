"""Checks of the programs that zmem runs on: Python with its SQLite, Node, and the embedder."""

from __future__ import annotations

import json
import shutil
import sys
import tempfile
from pathlib import Path

from zmem.model.errors import ZmemError
from zmem.model.findings import LEFT_OUT, Finding, failed, passed, skipped, warned
from zmem.resources import PACKAGE
from zmem.search.embedders.embedder import is_configured, is_endpoint, load_embedder
from zmem.setup import ownership
from zmem.setup.doctor.case import Case
from zmem.setup.doctor.processes import caches_aside, output
from zmem.setup.doctor.settings import Lenient

VERSION = (
    "import sys; print('%d.%d.%d' % sys.version_info[:3]); sys.exit(sys.version_info < (3, 9) and 'older than 3.9')"
)
FTS5 = (
    "import sqlite3; sqlite3.connect(':memory:').execute('CREATE VIRTUAL TABLE t USING fts5(x)');"
    "print(sqlite3.sqlite_version)"
)
EMBED = "import sys; sys.path[0] = sys.argv[1]; from zmem.setup.doctor.runtime import try_embedder; try_embedder()"
RECORD_ANOTHER = "run `zmem setup`, or name another with `zmem config python PATH`; unset ZMEM_PYTHON if it is set"


def _which(case: Case, name: str) -> str | None:
    return shutil.which(name, path=case.config.env.get("PATH"))


def _hooks_python(case: Case) -> str | None:
    """Return the interpreter that the launcher would choose for a hook."""
    names = (case.config.text("python"), "python3", "python", "py")
    return next(filter(None, (_which(case, name) for name in names if name)), None)


def python(case: Case) -> Finding:
    """Check that hooks find a Python of version 3.9 or later."""
    recorded = case.config.text("python")
    chosen = recorded or _hooks_python(case)
    install = "install Python 3.9 or later as `python3`"
    if not chosen:
        return failed("hooks find no Python on the PATH", f"{install}, or {RECORD_ANOTHER}")
    try:
        version = output(case.config.env, chosen, "-ISBc", VERSION)
    except ZmemError as error:
        which = "the recorded interpreter" if recorded else "the interpreter"
        summary = f"{which} {chosen} cannot be used: {error}"
        return failed(summary, RECORD_ANOTHER if recorded else install, path=chosen)
    return passed(f"{version} at {chosen}", path=chosen, version=version, recorded=bool(recorded))


def fts5(case: Case) -> Finding:
    """Check that the SQLite of the hooks' Python has full-text search."""
    chosen = _hooks_python(case) or sys.executable
    try:
        version = output(case.config.env, chosen, "-ISBc", FTS5)
    except ZmemError as error:
        return failed(f"{chosen} has no working SQLite with FTS5: {error}", RECORD_ANOTHER)
    return passed(f"SQLite {version} has FTS5", version=version)


def node(case: Case) -> Finding:
    """Check that Node runs. Only a bare plugin's hooks use it, and setup's start Python themselves."""
    path, fix = _which(case, "node"), "run `zmem setup`, whose hooks need no Node"
    if not path:
        if not _has_bare_plugin(case):
            return skipped("Node is not on the PATH, and the hooks that setup writes need none")
        return warned("Node is not on the PATH, so a bare plugin's hooks are slower, and on Windows do not run", fix)
    try:
        version = output(case.config.env, path, "--version")
    except ZmemError as error:
        return warned(f"{path} does not run: {error}", fix)
    return passed(f"{version} at {path}", path=path, version=version)


def _has_bare_plugin(case: Case) -> bool:
    """Return whether some host runs hooks from a copy of the plugin that setup did not make."""
    folders = (install.folder for install in case.installs.values())
    return any((folder / "hooks").is_dir() and not ownership.is_ours(folder) for folder in folders)


def try_embedder() -> None:
    """Embed a short text, and print the model's name and dimensions. Doctor runs this in the hooks' interpreter."""
    settings = Lenient()
    config = settings.with_settings(models_dir=str(settings.models))
    with tempfile.TemporaryDirectory(prefix="zmem-") as folder:
        config.data = Path(folder)  # an endpoint keeps notes there
        embedder = load_embedder(config)
        print(json.dumps([embedder.name, len(embedder.embed(["a trial"])[0])]))


def embeddings(case: Case) -> Finding:
    """Check that recall by meaning works, by loading the embedder in another process."""
    config = case.config
    if not config.flag("embeddings"):
        return skipped("switched off by the embeddings setting")
    if not is_configured(config):
        return warned(f"recall is by keywords only: there is no model in {config.models}", "run `zmem setup`")
    if not case.slow:
        return LEFT_OUT
    try:
        with caches_aside(config.env) as env:
            del env["PYTHONPYCACHEPREFIX"]  # -B writes none, and may as well read what there is
            said = output(env, _hooks_python(case) or sys.executable, "-Bc", EMBED, str(PACKAGE.parent))
    except ZmemError as error:
        endpoint = "start the endpoint, or correct embedder_url, embedder_model and embedder_key with `zmem config`"
        cause = str(error).rpartition("EmbedderError: ")[2]
        return warned(f"recall is by keywords only: {cause}", endpoint if is_endpoint(config) else "run `zmem setup`")
    name, dimensions = json.loads(said.rpartition("\n")[2])
    return passed(f"{name} answers, with {dimensions} dimensions", model=name, dimensions=dimensions)
