"""Definitions that run `zmem serve` at login."""

from __future__ import annotations

import getpass
import os
import plistlib
import subprocess
import sys
from argparse import Namespace
from pathlib import Path
from xml.sax.saxutils import escape

from zmem.model.errors import Refused
from zmem.setup.launching import launcher, variables
from zmem.store.store import Store

_UNIT = """[Unit]
Description=zmem server

[Service]
ExecStart={command}
{environment}
Restart=on-failure
RestartSec=5
UMask=0077

[Install]
WantedBy=default.target
"""
# With no XML declaration and only ASCII, it is valid in whichever encoding a Windows shell saves it.
_TASK = """<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>zmem server</Description></RegistrationInfo>
  <Triggers><LogonTrigger><UserId>{user}</UserId></LogonTrigger></Triggers>
  <Principals>
    <Principal id="Author"><UserId>{user}</UserId><LogonType>InteractiveToken</LogonType></Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <RestartOnFailure><Interval>PT1M</Interval><Count>10</Count></RestartOnFailure>
  </Settings>
  <Actions Context="Author">
    <Exec><Command>{program}</Command><Arguments>{arguments}</Arguments></Exec>
  </Actions>
</Task>
"""


def definition(store: Store, args: Namespace) -> str:
    """Return a systemd unit, a launchd job or a Windows task that runs `zmem serve` with these arguments."""
    config, kind = store.config, args.print_service
    if kind == "auto":
        kind = {"darwin": "launchd", "win32": "windows"}.get(sys.platform, "systemd")
    if args.port > 65535:
        raise Refused("a port is at most 65535")
    command = [*launcher(config, store.warn), "serve", *_flags(args)]
    env = variables(config, store.warn) | {"ZMEM_STORE": str(config.store)}
    if any(letter < " " for word in (*command, *env.values()) for letter in word):
        raise Refused("a service cannot carry a path or a setting that has a line break or a control character")
    if kind == "launchd":
        return _launchd(command, env, config.data / "zmem-serve.log")
    return _windows(command, env) if kind == "windows" else _systemd(command, env)


def _flags(args: Namespace) -> list[str]:
    """Return the parsed arguments of `zmem serve` as flags again, with absolute paths."""
    flags = ["--lan" if args.lan else f"--host={args.host}", f"--port={args.port}"]
    flags += [f"--allow-host={name}" for name in args.allow_host] + [f"--tools={group}" for group in args.tools]
    if args.workers:
        flags.append(f"--workers={args.workers}")
    if args.tls_keyfile:
        flags += [f"--tls-keyfile={args.tls_keyfile.absolute()}", f"--tls-certfile={args.tls_certfile.absolute()}"]
    if args.read_only:
        flags.append("--read-only")
    return flags


def _systemd(command: list[str], env: dict[str, str]) -> str:
    def quoted(word: str) -> str:
        return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'

    if any(letter in command[0] for letter in "\"'\\$"):  # systemd allows these only in arguments
        command = ["/usr/bin/env", *command]
    return _UNIT.format(
        command=" ".join(quoted(word).replace("$", "$$") for word in command),
        environment="\n".join(f"Environment={quoted(f'{name}={value}')}" for name, value in env.items()),
    )


def _launchd(command: list[str], env: dict[str, str], log: Path) -> str:
    job = {
        "Label": "zmem.serve",
        "ProgramArguments": command,
        "EnvironmentVariables": env,
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "StandardErrorPath": str(log),
        "Umask": 0o077,
    }
    return plistlib.dumps(job).decode()


def _windows(command: list[str], env: dict[str, str]) -> str:
    """Return the XML of a scheduled task.

    A task has no variables of its own, so a line of Python sets them. `%` is escaped, or the scheduler would expand it.
    """
    code = (
        f"import os, runpy, sys; os.environ.update({env!a}); sys.argv = {command[1:]!a}; "
        "sys.path[0] = os.path.dirname(sys.argv[0]); runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    arguments = subprocess.list2cmdline(["-c", code.replace("%", "\\x25")])
    user = "\\".join(filter(None, [os.environ.get("USERDOMAIN"), getpass.getuser()]))
    task = _TASK.format(user=escape(user), program=escape(command[0]), arguments=escape(arguments))
    return task.encode("ascii", "xmlcharrefreplace").decode()
