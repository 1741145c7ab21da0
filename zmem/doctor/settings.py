"""The settings, read in spite of their faults, and those faults."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from difflib import get_close_matches

from zmem.config import TRUSTED, Config
from zmem.doctor.findings import Finding, failed, passed, warned
from zmem.errors import ZmemError
from zmem.namespace import migration_map
from zmem.settings import SETTINGS


class Lenient(Config):
    """A file that cannot be read counts as empty, and a wrong value as the default."""

    def __init__(self, env: Mapping[str, str] | None = None) -> None:
        self.unreadable = ""
        try:
            super().__init__(env)
        except (ZmemError, OSError) as error:
            self.unreadable, self.saved = str(error), {}
            if not hasattr(self, "store"):
                self.store = self._find_store({})
                self.data = self.store.parent
                self.file = self.data / "config.json"

    def get(self, name: str) -> str | float | bool:
        with suppress(ZmemError):
            return super().get(name)
        return SETTINGS[name].default

    @property
    def projects(self) -> dict[str, bool]:
        with suppress(ZmemError):
            return super().projects
        return {}

    def faults(self) -> list[str]:
        faults = [self.unreadable] if self.unreadable else []
        for name in (*SETTINGS, "projects"):
            try:
                value = super().projects if name == "projects" else super().get(name)
                if name == "ns_migration_map":
                    migration_map(str(value))
            except ZmemError as error:
                faults.append(str(error))
        return faults


def check(config: Lenient) -> Finding:
    faults = config.faults()
    if faults:
        files = " or ".join(dict.fromkeys(map(str, (config.machine_file, config.file))))
        return failed("; ".join(faults), f"correct or remove that in {files}, or in the environment", faults=faults)
    unknown = [name for name in config.saved if name not in SETTINGS and name not in ("projects", TRUSTED)]
    if unknown:
        guesses = [f"{name} to {near}" for name in unknown for near in get_close_matches(name[:40], SETTINGS, 1)]
        fix = f"rename {', '.join(guesses)}" if guesses else "remove them; `zmem config` lists the settings"
        return warned(f"{config.file} has keys that are no setting: {', '.join(unknown)}", fix, unknown=unknown)
    return passed("every setting is valid", file=str(config.file))
