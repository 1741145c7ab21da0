"""`zmem doctor`, which must answer where no other command can."""

from __future__ import annotations

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from zmem.cli.commands import REGISTERED, Args, Reply, command, flag, option, path
from zmem.cli.terminal import displayed, tell
from zmem.model.errors import ZmemError
from zmem.store.store import Store
from zmem.system.config import Config


@command(
    "zmem doctor --format json",
    option("--project", "the project's folder (default: the current one)", type=path),
    option("--repo-root", "the copy of zmem whose plugin files are checked (default: this one)", type=path),
    option("--format", "`both` is the text, then the JSON", choices=("human", "json", "both"), default="human"),
    flag("--quick", "leave out the hooks' trial, the model, the server and the store's integrity"),
)
def doctor(store: Store, args: Args) -> Reply:
    """Check the store, the interpreters and each host's hooks, and say how to fix what fails. It changes nothing."""
    return _reply(store.config, args)


def _text(report: dict[str, Any]) -> str:
    counts = " ".join(f"{status}={count}" for status, count in report["summary"].items())
    lines = [f"zmem doctor: {'OK' if report['ok'] else 'BLOCKED'} ({counts})"]
    for check in report["checks"]:
        lines.append(f"[{check['status'].upper()}] {check['id']}: {check['summary']}")
        lines += [f"       fix: {check['fix']}"] if check["fix"] else []
    return displayed("\n".join(lines))


def _show_progress(name: str) -> None:
    if sys.stderr.isatty():
        print(f"\r{name and 'checking ' + name:<50}\r", end="", file=sys.stderr, flush=True)


def _reply(config: Config, args: Args) -> Reply:
    from zmem.setup.doctor.report import examine

    report = examine(config, args.project or Path(), slow=not args.quick, root=args.repo_root, starting=_show_progress)
    _show_progress("")
    shown = "json" if args.json else args.format
    parts = [_text(report)] * (shown != "json") + [json.dumps(report, indent=2)] * (shown != "human")
    return Reply("\n".join(parts), report, 0 if report["ok"] else 1)


def main(argv: list[str]) -> int:
    """Run with no Config or Store, either of which may refuse to be made. `argv` may start with `doctor`."""
    sys.dont_write_bytecode = True  # this copy may be the one in the data directory
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    from zmem.cli.main import Parser
    from zmem.setup.doctor.settings import Lenient

    parser = Parser(prog="zmem doctor", description=doctor.__doc__, epilog=f"example: {REGISTERED['doctor'].example}")
    for names, settings in (*REGISTERED["doctor"].arguments, flag("--json", "print JSON")):
        parser.add_argument(*names, **settings)
    try:
        reply = _reply(Lenient(), parser.parse_args(argv[1:] if argv[:1] == ["doctor"] else argv))
    except (ZmemError, OSError) as error:
        tell(f"error: {error}")
        return getattr(error, "exit_code", 1)
    except KeyboardInterrupt:
        print("\n[zmem] interrupted", file=sys.stderr)
        return 130
    with suppress(BrokenPipeError):
        print(reply.text, flush=True)
    return reply.code
