"""Where every command starts, and where its bytecode is kept. A clone compiles this file each time, so it is short."""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader

TYPE_CHECKING = False  # without importing `typing`
if TYPE_CHECKING:
    from collections.abc import Sequence


class _BytecodeLoader(SourceFileLoader):
    """Keeps zmem's bytecode in the data directory, since a hook may not write in the plugin's folder."""

    folder = ""

    @classmethod
    def find_spec(cls, name: str, path: "Sequence[str] | None" = None, target: object = None) -> "ModuleSpec | None":
        spec = PathFinder.find_spec(name, path) if name.startswith("zmem.") else None
        if spec and spec.origin and type(spec.loader) is SourceFileLoader:
            spec.loader = cls(name, spec.origin)
        return spec

    def _cache_path(self) -> str:
        """Return where this module's bytecode is kept. Each copy of zmem has its own, named for the source's path."""
        copy = int.from_bytes(os.fsencode(self.path), "big") % 0xFFFFFFFB
        return os.path.join(self.folder, f"{self.name}.{copy:08x}.{sys.implementation.cache_tag}")

    def get_data(self, path: str) -> bytes:
        return super().get_data(
            self._cache_path() if path.endswith(".pyc") and os.path.exists(self._cache_path()) else path
        )

    def set_data(self, path: str, data: bytes, *, _mode: int = 0o600) -> None:  # type: ignore[override]
        try:
            for folder in (os.path.dirname(os.path.dirname(self.folder)), os.path.dirname(self.folder), self.folder):
                os.makedirs(folder, 0o700, exist_ok=True)
        except OSError:
            return  # it is only a cache
        super().set_data(self._cache_path(), data, _mode=0o600)


def _keep_bytecode_apart() -> None:
    data = os.path.expanduser(os.environ.get("ZMEM_DATA") or "~/.zmem")
    _BytecodeLoader.folder = os.path.join(data, "run", "bytecode")
    sys.meta_path.insert(0, _BytecodeLoader)


def run_hook(payload: bytes, launched: str) -> None:
    """Run the hook in `sys.argv` for hooks/client.py, which has read the payload and tried the daemon, and exit."""
    _keep_bytecode_apart()
    sys.dont_write_bytecode = False
    os.environ["ZMEM_LAUNCHED"] = launched
    from zmem.dispatch import run_hook_and_exit

    run_hook_and_exit(["hook", *sys.argv[1:]], payload)


def main() -> int:
    """Run the command line in `sys.argv`, and return its exit code."""
    argv = sys.argv[1:]
    if argv[:1] == ["hook"] or os.environ.get("ZMEM_DETACHED"):
        _keep_bytecode_apart()
    elif argv[:1] == ["mcp"]:
        from zmem.import_cache import MemoryLoader

        MemoryLoader.install()
    if argv[:1] == ["--json"] and argv[1:]:
        argv[:2] = argv[1], "--json"
    sys.dont_write_bytecode = argv[:1] == ["doctor"]
    from zmem.dispatch import dispatch

    return dispatch(argv)
