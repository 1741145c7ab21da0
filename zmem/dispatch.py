"""Sending a command line its way, with no more imports than that way needs: most of a hook's time is imports."""

import gc
import os
import sys

TYPE_CHECKING = False  # without importing `typing`
if TYPE_CHECKING:
    from zmem.system.config import Config

SANDBOX_MARKERS = ("CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED")
AGENT_MARKERS = ("CLAUDECODE", "CODEX_SESSION_ID", "CODEX_THREAD_ID", "HERMES_SESSION_ID", "GEMINI_CLI", "CURSOR_AGENT")
FORWARDED = ("add", "recall", "search")  # the commands that need the model, and are over at once


def dispatch(argv: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="replace", newline="\n")
    if argv[:1] == ["hook"]:
        _hook(argv)
    if argv[:1] == ["doctor"]:  # it reports on the very faults that stop other commands
        from zmem.cli.doctor import main as examine

        return examine(argv)
    from zmem.model.errors import ZmemError
    from zmem.system.config import Config

    if argv in ([], ["--version"], ["--help"], ["-h"], ["help"]):  # these answer even where the settings are broken
        from zmem.cli.main import introduce

        return introduce(argv)
    try:
        config = Config()
        config.env["ZMEM_AT_TERMINAL"] = "1" if _person_is_typing() else ""  # the daemon cannot see this terminal
        if {"-h", "--help"}.isdisjoint(argv) and not config.text("url"):
            _refuse_a_second_store(config)
        if argv and argv[0] in FORWARDED and config.flag("daemon") and {"-", "-h", "--help"}.isdisjoint(argv):
            from zmem.system.daemon_client import ask

            reply = ask(config, argv)
            if "out" in reply:
                sys.stdout.write(reply["out"])
                sys.stderr.write(reply["err"])
                return int(reply["code"])
        from zmem.system.interpreter import switch_to_recorded

        if argv[:1] not in (["setup"], ["uninstall"]):
            switch_to_recorded(config, argv)
    except (ZmemError, OSError) as error:
        from zmem.cli.terminal import tell

        tell(f"error: {error}")
        return getattr(error, "exit_code", 1)
    if argv == ["daemon", "run"]:
        from zmem.daemon.server import run

        return run()
    from zmem.cli.main import main as run_command

    return run_command(argv, config)


def _person_is_typing() -> bool:
    """Return whether the command was typed at a terminal. Some agents give their shell a terminal too."""
    in_agent = any(map(os.environ.get, (*AGENT_MARKERS, *SANDBOX_MARKERS)))
    return not in_agent and any(stream and stream.isatty() for stream in (sys.stdout, sys.stderr))


def _hook(argv: list[str]) -> None:
    gc.disable()
    import typing

    # A NamedTuple compiles each of its annotations, only to check it: a tenth of a hook's time.
    vars(typing)["_type_check"] = lambda hint, *_, **__: hint
    from zmem.hooks.direct import hook

    hook(argv[1:])
    os._exit(0)  # all is written; this and the idle collector save a hook a tenth of its time


def _refuse_a_second_store(config: "Config") -> None:
    """Refused a write, a sandboxed agent may point zmem at a folder that it can write, where no other agent looks."""
    from zmem.model.errors import Refused
    from zmem.system.config import Config

    if not any(map(config.env.get, SANDBOX_MARKERS)) or os.path.exists(config.store):
        return
    if config.store != Config(dict.fromkeys(("HOME", "USERPROFILE"), str(config.home))).store:
        raise Refused(
            f"there is no store at {config.store}, and zmem makes no second one from Codex's sandbox. "
            "Save with zmem's MCP tools (add, supersede), or run `zmem init` outside the sandbox"
        )
