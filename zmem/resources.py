"""Finding zmem's own files, in a clone, an installed wheel or a bundle."""

from __future__ import annotations

import os
import sys
from pathlib import Path

PACKAGE = Path(os.path.abspath(__file__)).parent
COMMAND_RECORD = "command-path"  # the file, in setup's copy of the plugin, that has the path of the `zmem` command


def data(name: str) -> str:
    """Return the text of a file inside the package, which may lie in a zip."""
    raw: bytes = globals()["__loader__"].get_data(os.path.join(os.path.dirname(__file__), *name.split("/")))
    return raw.decode()


def module_names(folder: str) -> set[str]:
    """Return the names of the modules in one of the package's folders, which may lie in a zip."""
    if (PACKAGE / folder).is_dir():  # pkgutil can do this too, but is slow for a hook to import
        return {name.removesuffix(".py") for name in os.listdir(PACKAGE / folder) if name.endswith(".py")}
    import pkgutil

    return {module.name for module in pkgutil.iter_modules([str(PACKAGE / folder)]) if not module.ispkg}


def plugin_root() -> Path:
    """Return the folder that holds the manifests, hooks, skills and templates."""
    return PACKAGE / "plugin" if (PACKAGE / "plugin").is_dir() else PACKAGE.parent


def program(python: str = "") -> list[str]:
    """Return the command that runs this copy of zmem, with the given Python or else this one."""
    if PACKAGE.parent.is_file():
        return [python or sys.executable, str(PACKAGE.parent)]
    in_clone = plugin_root() == PACKAGE.parent
    return [python or sys.executable, str(PACKAGE.parent / "store.py" if in_clone else PACKAGE / "__main__.py")]


def shell_command(search_path: str) -> str:
    """Return the command that runs this zmem as one line for a POSIX shell, which agents use on Windows too.

    It is plain `zmem` where this PATH finds the command that setup recorded, since users' permission rules name that.
    """
    import shlex

    record = PACKAGE.parent / COMMAND_RECORD
    if record.is_file():
        import shutil

        found = shutil.which("zmem", path=search_path)
        if found and os.path.realpath(found) == os.path.realpath(os.fsdecode(record.read_bytes())):
            return "zmem"
    return shlex.join(Path(word).as_posix() for word in program())


def enable_site_packages() -> None:
    """Make installed packages importable. A hook's Python is started without them, which is quicker."""
    if sys.flags.no_site and "site" not in sys.modules:
        import site

        site.main()
