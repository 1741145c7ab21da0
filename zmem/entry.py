"""Where every command starts. It imports no more than the command needs: most of a hook's time is imports."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader

TYPE_CHECKING = False  # without importing `typing`
if TYPE_CHECKING:
    from zmem.config import Config

SANDBOX_MARKERS = ("CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED")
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


class _Snapshot(SourceFileLoader):
    """Serves zmem's files from memory, and writes no bytecode. An upgrade deletes them under a running MCP server."""

    package = os.path.dirname(os.path.abspath(__file__))
    files: "dict[str, bytes]" = {}  # noqa: RUF012

    @classmethod
    def take(cls) -> None:
        for folder, inner, names in os.walk(cls.package):
            inner[:] = set(inner) - {"__pycache__", "plugin"}
            for name in names:
                with open(os.path.join(folder, name), "rb") as file:
                    cls.files[file.name] = file.read()
        sys.meta_path.insert(0, cls)
        if "plugins" in cls.package.split(os.sep) and os.getcwd() == os.path.dirname(cls.package):
            os.chdir(os.path.abspath(os.sep))  # Codex starts it in the folder that will go

    @classmethod
    def find_spec(cls, name: str, path: "Sequence[str] | None" = None, target: object = None) -> "ModuleSpec | None":
        stem = os.path.join(os.path.dirname(cls.package), *name.split("."))
        for file in (f"{stem}.py", os.path.join(stem, "__init__.py")):
            if file in cls.files:
                from importlib.util import spec_from_file_location

                return spec_from_file_location(name, file, loader=cls(name, file))
        return None

    def get_data(self, path: str) -> bytes:
        return self.files[path] if path in self.files else super().get_data(path)

    def path_stats(self, path: str) -> "dict[str, float]":
        raise OSError  # how a loader declines to read or write bytecode


def _refuse_a_second_store(config: "Config") -> None:
    """Refused a write, a sandboxed agent may point zmem at a folder that it can write, where no other agent looks."""
    from zmem.config import Config
    from zmem.errors import Refused

    if not any(map(config.env.get, SANDBOX_MARKERS)) or os.path.exists(config.store):
        return
    if config.store != Config(dict.fromkeys(("HOME", "USERPROFILE"), str(config.home))).store:
        raise Refused(
            f"there is no store at {config.store}, and zmem makes no second one from Codex's sandbox. "
            "Save with zmem's MCP tools (add, supersede), or run `zmem init` outside the sandbox"
        )


def main() -> int:
    argv = sys.argv[1:]
    if argv[:1] == ["hook"] or os.environ.get("ZMEM_DETACHED"):
        _Bytecode.folder = os.path.join(os.path.expanduser(os.environ.get("ZMEM_DATA") or "~/.zmem"), "run", "bytecode")
        sys.meta_path.insert(0, _Bytecode)
    elif argv[:1] == ["mcp"]:
        _Snapshot.take()
    if argv[:1] == ["--json"] and argv[1:]:
        argv[:2] = argv[1], "--json"
    sys.dont_write_bytecode = argv[:1] == ["doctor"]
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="replace", newline="\n")
    if argv[:1] == ["hook"]:
        gc.disable()
        import typing

        # A NamedTuple compiles each of its annotations, only to check it: a tenth of a hook's time.
        vars(typing)["_type_check"] = lambda hint, *_, **__: hint
        from zmem.hosts.direct import hook

        hook(argv[1:])
        os._exit(0)  # all is written; this and the idle collector save a hook a tenth of its time
    if argv[:1] == ["doctor"]:  # it reports on the very faults that stop other commands
        from zmem.cli.doctor import main as examine

        return examine(argv)
    from zmem.config import Config
    from zmem.errors import ZmemError

    if argv in ([], ["--version"], ["--help"], ["-h"], ["help"]):  # these answer even where the settings are broken
        from zmem.cli.main import introduce

        return introduce(argv)
    try:
        config = Config()
        if {"-h", "--help"}.isdisjoint(argv) and not config.text("url"):
            _refuse_a_second_store(config)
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
