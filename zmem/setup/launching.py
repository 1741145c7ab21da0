"""The command and variables with which another program starts this zmem, without this shell's PATH or variables."""

from __future__ import annotations

from zmem import resources
from zmem.model.progress import Warn
from zmem.model.redaction import secret_kinds
from zmem.system.config import Config
from zmem.system.settings import SETTINGS

_PATHS = ("core_md", "models_dir", "backup_dir", "python", "ca_file", "mcp_token_file")


def launcher(config: Config, warn: Warn) -> list[str]:
    """Return the interpreter and the script that start zmem.

    Setup's copy is preferred: it stays in one place, while a package's folder may have a version in its name.
    """
    python, script = resources.program(config.text("python") and str(config.expand(config.text("python"))))
    for data in (config.data, config.machine_file.parent):
        if (data / "plugin" / "store.py").is_file():
            return [python, str(data / "plugin" / "store.py")]
    warn(f"this runs {script}; for a path that outlives upgrades, run `zmem setup` and then this again")
    return [python, script]


def variables(config: Config, warn: Warn) -> dict[str, str]:
    """Return the variables for the settings that only this shell's environment gives. Secrets are left out."""
    found = {}
    for name, setting in SETTINGS.items():
        variable = f"ZMEM_{name.upper()}"
        value = config.env.get(variable)
        if value and (setting.secret or secret_kinds(value)):
            warn(f"{variable} is secret and was left out; `zmem config {name} VALUE` records it")
        elif value and name not in ("data", "store", "host"):
            found[variable] = str(config.expand(value)) if name in _PATHS else value
    if config.store != Config({"HOME": str(config.home), "USERPROFILE": str(config.home)}).store:
        found["ZMEM_STORE"] = str(config.store)
    return found
