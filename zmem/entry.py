"""Where every command starts. It imports no more than the command needs: most of a hook's time is imports."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader

FORWARDED = ("add", "recall", "search")  # the commands that need the model, and are over at once


class _Bytecode(SourceFileLoader):
    """Keeps zmem's bytecode in the data directory, since a hook may not write in the plugin's folder."""

    folder = ""

    @classmethod
    def find_spec(cls, name: str, path: "Sequence[str] | None" = None, target: object = None) -> "ModuleSpec | None":
        spec = PathFinder.find_spec(name, path) if name.startswith("zmem.") else None
        if spec and spec.origin and type(spec.loader) is SourceFileLoader:
            spec.loader = cls(name, spec.origin)
        return spec

    def _moved(self) -> str:
        copy = int.from_bytes(os.fsencode(self.path), "big") % 0xFFFFFFFB
        return os.path.join(self.folder, f"{self.name}.{copy:08x}.{sys.implementation.cache_tag}")

    def get_data(self, path: str) -> bytes:
        return super().get_data(self._moved() if path.endswith(".pyc") and os.path.exists(self._moved()) else path)

    def set_data(self, path: str, data: bytes, *, _mode: int = 0o600) -> None:  # type: ignore[override]
        try:
            for folder in (os.path.dirname(os.path.dirname(self.folder)), os.path.dirname(self.folder), self.folder):
                os.makedirs(folder, 0o700, exist_ok=True)
        except OSError:
            return  # it is only a cache
        super().set_data(self._moved(), data, _mode=0o600)


def main() -> int:
    argv = sys.argv[1:]
    if argv[:1] == ["hook"] or os.environ.get("ZMEM_DETACHED"):
        _Bytecode.folder = os.path.join(os.path.expanduser(os.environ.get("ZMEM_DATA") or "~/.zmem"), "run", "bytecode")
        sys.meta_path.insert(0, _Bytecode)
    sys.dont_write_bytecode = False
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="replace", newline="\n")
    if argv[:1] == ["hook"]:
        gc.disable()
        from zmem.hosts.direct import hook

        hook(argv[1:])
        os._exit(0)  # all is written; this and the idle collector save a hook a tenth of its time
    from zmem.config import Config
    from zmem.errors import ZmemError

    if argv in ([], ["--version"], ["--help"], ["-h"], ["help"]):  # these answer even where the settings are broken
        from zmem.cli.main import introduce

        return introduce(argv)
    try:
        config = Config()
        if argv and argv[0] in FORWARDED and config.flag("daemon") and {"-", "-h", "--help"}.isdisjoint(argv):
            from zmem.daemon.client import ask

            reply = ask(config, argv)
            if "out" in reply:
                sys.stdout.write(reply["out"])
                sys.stderr.write(reply["err"])
                return int(reply["code"])
        from zmem.interpreter import switch_to_recorded

        if argv[:1] not in (["setup"], ["uninstall"]):
            switch_to_recorded(config, argv)
    except (ZmemError, OSError) as error:
        print(f"[zmem] error: {error}", file=sys.stderr)
        return getattr(error, "exit_code", 1)
    if argv == ["daemon", "run"]:
        from zmem.daemon.server import run

        return run()
    from zmem.cli.main import main as run_command

    return run_command(argv, config)
