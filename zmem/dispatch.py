"""Sending a command line to a hook, the daemon or a command. Each path imports only what it needs, to start quickly."""

import gc
import os
import sys

TYPE_CHECKING = False  # without importing `typing`
if TYPE_CHECKING:
    from zmem.system.config import Config

FORWARDED = ("add", "recall", "search")  # the commands that need the model, and are over at once
IN_THIS_PYTHON = ("setup", "uninstall", "doctor")  # they must work when the recorded interpreter does not
HELP_REQUESTS: list[list[str]] = [[], ["help"], ["--help"], ["-h"], ["help", "--all"], ["--help", "--all"]]


def dispatch(argv: list[str]) -> int:
    """Run a command line, and return its exit code."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="replace", newline="\n")
    if argv[:1] == ["hook"]:
        run_hook_and_exit(argv)
    if argv == ["--version"] or argv in HELP_REQUESTS:  # these answer even where the settings are broken
        from zmem.cli.main import print_help_or_version

        return print_help_or_version(argv)
    from zmem.model.errors import ZmemError

    try:
        config = _configuration(argv)
        if (code := _run_in_daemon(argv, config)) is not None:
            return code
        if argv[0] not in IN_THIS_PYTHON:
            from zmem.system.interpreter import switch_to_recorded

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


def _configuration(argv: list[str]) -> "Config":
    """Return the configuration for a command. Doctor's is read in spite of its faults, which doctor then reports."""
    if argv[0] == "doctor":
        from zmem.setup.doctor.settings import Lenient

        return Lenient()
    from zmem.system.config import Config

    # It is a variable so that it reaches the daemon, which cannot see this terminal.
    config = Config({**os.environ, "ZMEM_AT_TERMINAL": "1" if _person_is_typing() else ""})
    if not _asks_for_help(argv) and not config.text("url"):
        _refuse_a_second_store(config)
    return config


def _run_in_daemon(argv: list[str], config: "Config") -> "int | None":
    """Have the daemon run a command, and print its output. Returns the exit code, or None if it must be run here."""
    reads_stdin = any(word == "-" or word.endswith("=-") for word in argv)  # which the daemon cannot read
    if argv[0] not in FORWARDED or reads_stdin or _asks_for_help(argv) or not config.flag("daemon"):
        return None
    from zmem.system.daemon_client import ask

    reply = ask(config, argv)
    if "out" not in reply:
        return None
    sys.stdout.write(reply["out"])
    sys.stderr.write(reply["err"])
    return int(reply["code"])


def _asks_for_help(argv: list[str]) -> bool:
    return "-h" in argv or "--help" in argv


def _person_is_typing() -> bool:
    """Return whether the command was typed at a terminal. Some agents give their shell a terminal too."""
    if not any(stream and stream.isatty() for stream in (sys.stdout, sys.stderr)):
        return False
    from zmem.hosts.catalog import calling_agent

    return not calling_agent(os.environ)


def run_hook_and_exit(argv: list[str], payload: bytes = b"") -> None:
    """Run a hook, and end the process without the interpreter's clean-up."""
    gc.disable()
    from zmem.hooks.direct import hook

    hook(argv[1:], payload)
    os._exit(0)  # all is written; this and the idle collector save a hook a tenth of its time


def _refuse_a_second_store(config: "Config") -> None:
    """Refuse to create a store in an unusual place from inside a host's sandbox.

    An agent that was refused a write may point zmem at a folder that it can write, where no other agent looks.
    """
    if os.path.exists(config.store):
        return
    from zmem.hosts.catalog import sandboxing_host
    from zmem.model.errors import Refused
    from zmem.system.config import Config

    host = sandboxing_host(config.env)
    if host and config.store != Config(dict.fromkeys(("HOME", "USERPROFILE"), str(config.home))).store:
        raise Refused(
            f"there is no store at {config.store}, and zmem makes no second one from {host.title}'s sandbox. "
            "Save with zmem's MCP tools (add, supersede), or run `zmem init` outside the sandbox"
        )
