"""Keeping zmem's own files in memory, since an upgrade deletes them under a running MCP server."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from typing import ClassVar


class MemoryLoader(SourceFileLoader):
    """Imports zmem's modules from a copy of its files in memory. It reads and writes no bytecode."""

    package = os.path.dirname(os.path.abspath(__file__))
    files: ClassVar[dict[str, bytes]] = {}

    @classmethod
    def install(cls) -> None:
        """Read all of zmem's files into memory, and import from there from now on."""
        for folder, inner, names in os.walk(cls.package):
            inner[:] = set(inner) - {"__pycache__", "plugin"}
            for name in names:
                with open(os.path.join(folder, name), "rb") as file:
                    cls.files[file.name] = file.read()
        sys.meta_path.insert(0, cls)
        if "plugins" in cls.package.split(os.sep) and os.getcwd() == os.path.dirname(cls.package):
            os.chdir(os.path.abspath(os.sep))  # Codex starts it in the folder that will go

    @classmethod
    def find_spec(cls, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        stem = os.path.join(os.path.dirname(cls.package), *name.split("."))
        for file in (f"{stem}.py", os.path.join(stem, "__init__.py")):
            if file in cls.files:
                return spec_from_file_location(name, file, loader=cls(name, file))
        return None

    def get_data(self, path: str) -> bytes:
        return self.files[path] if path in self.files else super().get_data(path)

    def path_stats(self, path: str) -> dict[str, float]:
        raise OSError  # how a loader declines to read or write bytecode
