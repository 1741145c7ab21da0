"""`zmem serve` as a real process on loopback."""

import re
import subprocess

from support.machine import wait_for
from zmem import MemoryClient


class Server:
    def __init__(self, machine, *args, token="a-made-up-token", wrap=lambda *command: command):
        self.machine, self.token = machine, token
        self.log = machine.home / f"server-{id(self)}.log"
        with open(self.log, "wb") as log:
            self.process = subprocess.Popen(
                wrap(*machine.command("serve", "--port", 0, *args)),
                env=machine.env | {"ZMEM_MCP_TOKEN": token}, cwd=machine.home, stdin=subprocess.DEVNULL, stderr=log,
            )  # fmt: skip
        self.url = wait_for(self._address)

    def _address(self):
        assert self.process.poll() is None, self.log.read_text()
        found = re.search(r"serving MCP at (\S+)/mcp", self.log.read_text())
        return found and found[1]

    def client(self, token=None, **options):
        return MemoryClient(self.url, token or self.token, **options)

    def close(self):
        self.process.terminate()
        self.process.wait(60)
        assert "Traceback" not in self.log.read_text(), self.log.read_text()
