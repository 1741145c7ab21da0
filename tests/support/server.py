"""`zmem serve` as a real process on loopback."""

import asyncio
import json
import re
import ssl
import subprocess
from contextlib import asynccontextmanager

import httpx2

from support.machine import wait_for
from zmem import MemoryClient
from zmem.model.access import Grant
from zmem.store import tokens

PLAIN = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # trusts no one, and spares each call the loading of certificates


async def call(client, name, **arguments):
    result = await client.call_tool(name, arguments)
    assert not result.is_error, result
    return json.loads(result.content[0].text)


class Server:
    def __init__(self, machine, *args, token="a-made-up-token", wrap=lambda *command: command):
        self.machine, self.token = machine, token
        self.log = machine.home / f"server-{id(self)}.log"
        with open(self.log, "wb") as log:
            self.process = subprocess.Popen(
                wrap(*machine.command("serve", "--port", 0, *args)),
                env=machine.env | {"ZMEM_MCP_TOKEN": token},
                cwd=machine.home,
                stdin=subprocess.DEVNULL,
                stderr=log,
            )
        self.url = wait_for(self._address)

    def _address(self):
        assert self.process.poll() is None, self.log.read_text()
        found = re.search(r"serving MCP at (\S+)/mcp", self.log.read_text())
        return found and found[1]

    def client(self, token=None, **options):
        return MemoryClient(self.url, token or self.token, **options)

    def http(self, method, path, token=None, headers=None, **options):
        headers = {"Authorization": f"Bearer {token or self.token}"} | (headers or {})
        return httpx2.request(
            method, self.url + path, headers=headers, verify=PLAIN, trust_env=False, **{"timeout": 60} | options
        )

    def token_for(self, name, **limits):
        with self.machine.store() as store:
            return tokens.create(store, Grant(name, **limits))

    @asynccontextmanager
    async def mcp(self, token=None, verify=PLAIN, **options):
        """The SDK's own client."""
        from mcp import Client
        from mcp.client.streamable_http import streamable_http_client

        headers = {"Authorization": f"Bearer {token or self.token}"}
        http = httpx2.AsyncClient(headers=headers, verify=verify, trust_env=False, timeout=60)
        async with http, Client(streamable_http_client(f"{self.url}/mcp", http_client=http), **options) as client:
            yield client

    def tool(self, name, token=None, **arguments):
        async def once():
            async with self.mcp(token) as client:
                return await call(client, name, **arguments)

        return asyncio.run(once())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.process.terminate()
        self.process.wait(60)
        assert "Traceback" not in self.log.read_text(), self.log.read_text()
