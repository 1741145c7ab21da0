"""The check of the settings, and a configuration that can be read in spite of its faults."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

from zmem.model.errors import ZmemError
from zmem.model.findings import Finding, failed, passed
from zmem.system.config import Config
from zmem.system.settings import SETTINGS


class Lenient(Config):
    """A configuration in which an unreadable file counts as empty, and a wrong value as the default."""

    def __init__(self, env: Mapping[str, str] | None = None) -> None:
        self.unreadable = ""
        try:
            super().__init__(env)
        except (ZmemError, OSError) as error:
            self.unreadable, self.saved = str(error), {}
            self._files = {}
            if not hasattr(self, "store"):
                self.recorded_store = self._recorded_store({})
                self.store = self._find_store()
                self.data = self.store.parent
                self.file = self.data / "config.json"

    def get(self, name: str) -> str | float | bool:
        with suppress(ZmemError):
            return super().get(name)
        return SETTINGS[name].default

    def faults(self) -> list[str]:
        return [*filter(None, [self.unreadable]), *super().faults()]


def check(config: Lenient) -> Finding:
    """Fail if any setting cannot be understood, since nothing is captured then."""
    faults = config.faults()
    if faults:
        files = " or ".join(dict.fromkeys(map(str, (config.machine_file, config.file))))
        fix = f"correct or remove that in {files}, or in the environment; until then nothing is captured"
        return failed("; ".join(faults), fix, faults=faults)
    return passed("every setting is valid", file=str(config.file))
