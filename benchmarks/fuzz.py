"""Fuzz zmem's readers with atheris: `python benchmarks/fuzz.py TARGET [SECONDS [SEED_FILE ...]]`.

atheris is not among the development tools; install it yourself. All runs in this process and a scratch home; nothing
may start a program or open a socket. A fault is any exception but ZmemError, or an input that takes over two seconds of
processor time. Each kind is printed once with its input, and makes the exit code 1.
"""

import json
import os
import random
import shutil
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from pathlib import Path

import atheris

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]
with atheris.instrument_imports(include=["zmem"]):
    from zmem.system import daemon_client

    daemon_client.spawn = lambda *args, **options: None  # before the hooks import it

    from fuzz_targets import Targets

    from zmem.hooks import boundary, tool_call  # noqa: F401
    from zmem.hosts.catalog import all_hosts
    from zmem.model.errors import ZmemError
    from zmem.model.json_values import record_of
    from zmem.session import prompt, start, stop, subagent, tool_use  # noqa: F401

    all_hosts()

ODD = (None, True, 0, -1, 1 << 70, 1e999, "", "\0", "\ud800", "x" * 300, "~x", "\u0130\u017f\xb2", [], {}, [[]], [{}])
# Changed bytes are seldom valid UTF-8, or a number that is too long to convert.
ODD_TEXTS = ("\u0130", "\u017f", "\xb2", "\u0663", "\u2028", "\x85", "\xa0", "\ufeff", "\r", "\U0001f600", "9" * 4_400)


def changed(value, rng):
    """Return a JSON value with one random part replaced."""
    if isinstance(value, (dict, list)) and value and rng.random() < 0.93:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = changed(value[key], rng)
        return value
    if isinstance(value, str) and rng.random() < 0.6:
        raw = value.encode(errors="replace")
        return changed_bytes(raw, len(raw) + 50, rng).decode(errors="surrogateescape")
    return json.loads(json.dumps(rng.choice(ODD)))


def changed_bytes(data, size, rng):
    if rng.random() < 0.9:
        return atheris.Mutate(data, size)
    at = rng.randint(0, len(data))
    return data[:at] + rng.choice(ODD_TEXTS).encode() + data[at:]


def mutate(data, size, seed):
    """Return a changed input. Changed bytes are seldom still JSON, so mostly one value is changed."""
    rng, lines = random.Random(seed), data.split(b"\n")
    at = rng.randrange(len(lines))
    if (record := record_of(lines[at])) and rng.random() < 0.85:
        lines[at] = json.dumps(changed(record, rng)).encode()
        return b"\n".join(lines)[:size]
    return changed_bytes(data, size, rng)[:size]


def guard(event, arguments):
    """Fail if a reader starts a program or opens a socket. One that asks git is told that there is none."""
    if event == "subprocess.Popen" and arguments[0] == "git":
        raise FileNotFoundError("git")
    if event in ("subprocess.Popen", "os.exec", "os.fork", "os.posix_spawn", "socket.connect", "socket.getaddrinfo"):
        raise AssertionError(f"a reader reached {event}")


def reraise(path, doing, error):
    raise error


class Run:
    """One target's run, and what it has found."""

    def __init__(self, name, read, seconds, home):
        self.name, self.read, self.seconds, self.home = name, read, seconds, home
        self.started = time.monotonic()
        self.executions = 0
        self.faults = set()

    def attempt(self, data):
        """Run the target on one input, report any fault, and exit once the time is up."""
        began = time.process_time()
        self.executions += 1
        try:
            with suppress(ZmemError):
                self.read(data)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [f"{Path(each.filename).name}:{each.lineno}" for each in frames if str(ROOT) in each.filename]
            self.report(f"{type(error).__name__} in {' > '.join(own[-3:])}", f"{error!s:.200}\n  {data!r}")
        if time.process_time() - began > 2:
            self.report("slow", repr(data))
        if time.monotonic() - self.started > self.seconds:  # libFuzzer would exit without cleaning up
            print(f"{self.name}: {self.executions:,} executions, {len(self.faults)} kinds of fault", flush=True)
            shutil.rmtree(self.home)
            os._exit(bool(self.faults))

    def report(self, kind, details):
        if kind not in self.faults:
            self.faults.add(kind)
            print(f"FAULT {kind}\n  {details}", flush=True)


def main(name="", seconds="120", *seed_files):
    home = Path(tempfile.mkdtemp(prefix="zmem-fuzz-")).resolve()
    os.environ["HOME"], boundary.log_error = str(home), reraise
    targets = Targets(home).by_name()
    if name not in targets:
        shutil.rmtree(home)
        sys.exit(f"{__doc__}\nThe targets are {', '.join(targets)}.")
    read, seeds = targets[name]
    corpus = home / "corpus"
    corpus.mkdir()
    for number, seed in enumerate([*seeds(), *(Path(file).read_bytes() for file in seed_files)]):
        (corpus / str(number)).write_bytes(seed)
    sys.addaudithook(guard)
    options = ["-max_len=8192", "-timeout=60", "-verbosity=0", f"-artifact_prefix={home}/"]
    run = Run(name, read, int(seconds), home)
    atheris.Setup([sys.argv[0], str(corpus), *options], run.attempt, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
