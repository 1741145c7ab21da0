"""A Windows user's machine under Wine: conda-forge's Python and Node for Windows, and the pins' wheels."""

import json
import os
import shutil
import subprocess
import threading
from pathlib import Path

from support.parts import CACHE, ROOT, model_folder, need

# NumPy needs Microsoft's own C runtime, which comes with that Python. Mono, Gecko and menu entries are switched off.
LIBRARIES = "mscoree,mshtml,winemenubuilder.exe=;ucrtbase,msvcp140,msvcp140_1,vcruntime140,vcruntime140_1=n,b"
# Rust's standard library, in tokenizers and pydantic, needs this function, which Wine 8 lacks.
RANDOM_BYTES = "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"
USER = "Zoë Müller"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
# It gives the command Windows' pipes, as a host does. Wine hands this system's pipes on to every child, even a daemon.
RUN_COMMAND = """
import json, subprocess, sys
command, stdin = json.loads(sys.stdin.readline())
done = subprocess.run(command, input=stdin.encode(), capture_output=True)
print(json.dumps([done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")]))
"""


def windows_path(path):
    """Return a path of this machine as programs under Wine name it."""
    return "Z:" + str(Path(path).resolve()).replace("/", "\\")


class Windows:
    """It has no git, no network settings, and a space and accents in the home's name."""

    def __init__(self, folder):
        self.wine = need(shutil.which("wine"), "Wine")
        python, node, wheels = CACHE / "windows-python/env", CACHE / "windows-node/env", CACHE / "windows-wheels"
        need((python / "python.exe").exists() and (node / "node.exe").exists() and wheels.exists(), "Windows' programs")
        self.python = windows_path(python / "python.exe")
        self.env = {
            "PATH": os.defpath,
            "HOME": str(folder),
            "USER": USER,
            "LC_ALL": "C.UTF-8",
            "WINEPREFIX": str(folder / "wine"),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": LIBRARIES,
            "WINEPATH": ";".join(map(windows_path, (python, python / "Library/bin", node))),
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": windows_path(wheels),
            "PIP_COMPILE": "0",
            "OPENBLAS_NUM_THREADS": "1",
        }
        self.drive = folder / "wine/drive_c"
        self.home = self.drive / "users" / USER
        self.data, self.cwd = self.home / ".zmem", self.home / "shop"
        self._boot(folder)
        (self.cwd / ".git").mkdir(parents=True)
        (self.cwd / ".git/HEAD").write_text("ref: refs/heads/main\n")
        (self.cwd / ".git/config").write_text('[remote "origin"]\n\turl = git@github.com:acme/shop.git\n')

    def _boot(self, folder):
        """Start Wine's services with no pipe to inherit, since they outlive the command that starts them."""
        (folder / "wine").mkdir(exist_ok=True)
        quiet = {"env": self.env, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "timeout": 300}
        subprocess.run(["wineserver", "--persistent=600"], check=True, **quiet)
        subprocess.run([self.wine, "wineboot", "--init"], check=True, **quiet)
        subprocess.run([self.wine, "winecfg", "-v", "win10"], check=True, **quiet)
        # Wine's desktop is started by the first program that needs it, and ends with the last. This one keeps it.
        keep = "import ctypes, time; ctypes.windll.user32.GetDesktopWindow(); print(flush=True); time.sleep(3600)"
        self._desktop = subprocess.Popen([self.wine, self.python, "-c", keep], env=self.env, **PIPES)
        self._desktop.stdout.readline()
        library = self.drive / "windows/system32/bcryptprimitives.dll"
        if not library.exists():
            (folder / "random.def").write_text(RANDOM_BYTES)
            link = ["ld", "-m", "i386pep", "--shared", "-e", "0", folder / "random.def", "-o", library]
            subprocess.run(link, check=True)

    def path(self, path):
        """Return a path on drive C as Windows names it."""
        return "C:\\" + str(path.relative_to(self.drive)).replace("/", "\\")

    def execute(self, command, *, code=0, stdin="", env=None):
        """Run a list of words, or a whole command line, as a Windows program would start it."""
        runner = [self.wine, self.python, "-I", "-S", "-c", RUN_COMMAND]
        with subprocess.Popen(runner, cwd=self.cwd, env=self.env | (env or {}), **PIPES) as process:
            limit = threading.Timer(900, self.close)
            limit.start()
            process.stdin.write(json.dumps([command, stdin]).encode() + b"\n")
            process.stdin.flush()
            result = process.stdout.readline()
            limit.cancel()
        assert result, f"{command} could not be started, or did not end"
        done = subprocess.CompletedProcess(command, *json.loads(result))
        assert "Traceback (most recent" not in done.stderr, done.stderr
        assert code in (None, done.returncode), f"exit {done.returncode}: {done.stdout}{done.stderr}"
        return done

    def set_up(self):
        """Run setup from the clone, and return what it says."""
        setup = ["setup", "--host", "none", "--model-from", windows_path(model_folder())]
        return self.execute([self.python, windows_path(ROOT / "store.py"), *setup]).stdout

    def run(self, *args, **options):
        """Run the `zmem` command that setup wrote."""
        return self.execute(["cmd", "/c", "call", self.path(self.home / ".local/bin/zmem.cmd"), *args], **options)

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).stdout)

    def close(self):
        """End this machine's own Wine, with whatever still runs in it."""
        subprocess.run(["wineserver", "--kill"], env=self.env, timeout=60)
        subprocess.run(["wineserver", "--wait"], env=self.env, timeout=60)
        self._desktop.wait(60)
