"""No token goes to a public address without TLS. These tests replace the resolver, and can open no connection."""

import importlib
import ipaddress
import socket

import pytest

from support.parts import ROOT
from zmem import MemoryClient
from zmem.model.errors import Refused, Unreachable
from zmem.setup.clients import CLIENTS, entry_for
from zmem.system import http
from zmem.system.config import Config

NAMES = {
    "wiki.corp.example": ["10.1.2.3"],
    "memory.example": ["203.0.113.7"],
    "both.example": ["10.0.0.1", "192.0.2.1"],
}
PUBLIC = ["203.0.113.7", "172.32.0.1", "[2001:db8::1]", "[::ffff:203.0.113.7]", "memory.example", "both.example"]
PUBLIC += ["unknown.example", "localhost.example", "10.0.0.1.example"]
PRIVATE = [
    "127.0.0.1",
    "localhost",
    "[::1]",
    "192.168.1.5",
    "172.16.0.9",
    "100.101.1.2",
    "[fd00::5]",
    "nas",
    "nas.local",
]
PRIVATE += ["wiki.corp.example"]


@pytest.fixture(autouse=True)
def attempts(monkeypatch):
    """The addresses to which a connection would have been opened."""
    tried = []

    def resolve(host, *_):
        try:
            return [(0, 0, 0, "", (str(ipaddress.ip_address(each)), 0)) for each in NAMES.get(host, [host])]
        except ValueError:
            raise socket.gaierror("unknown name") from None

    def connect(address, *_):
        tried.append(address)
        raise ConnectionRefusedError

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(socket, "create_connection", connect)
    return tried


@pytest.fixture
def hermes(monkeypatch):
    """Makes a call to an address as the Hermes plugin does, and returns why it failed."""
    monkeypatch.syspath_prepend(ROOT)
    remote = importlib.import_module("hermes-plugin.remote")

    def call(url):
        with pytest.raises(remote.Unavailable) as failure:
            remote.Remote(url, "made-up", "").tool("supersede", remote.Place("one", ROOT, {}), {"id": "abcd"})
        return str(failure.value)

    return call


@pytest.mark.parametrize("host", PUBLIC)
def test_a_public_http_address_is_refused_before_anything_is_sent(host, attempts, hermes):
    with pytest.raises(Refused, match="use https://"):
        MemoryClient(f"http://{host}:8765", "made-up").count()
    with pytest.raises(Refused, match="use https://"):
        entry_for(CLIENTS["cursor"], Config(), f"HTTP://{host}:8765", [], [])
    assert "needs https://" in hermes(f"http://{host}:8765")
    assert attempts == []


@pytest.mark.parametrize("host", PRIVATE)
def test_a_private_address_gets_the_token_and_no_proxy_does(host, attempts, hermes, monkeypatch):
    monkeypatch.setenv("http_proxy", "http://proxy.example:3128")
    with pytest.raises(Unreachable):
        http.call("GET", f"http://{host}:8765/", token="made-up", timeout=60)
    assert "ConnectionRefused" in hermes(f"http://{host}:8765")
    assert attempts == [(host.strip("[]"), 8765)] * 2


@pytest.mark.parametrize(("url", "token"), [("https://memory.example", "made-up"), ("http://memory.example", "")])
def test_tls_or_a_call_with_no_token_may_go_anywhere(url, token, attempts):
    with pytest.raises(Unreachable):
        http.call("GET", url, token=token, timeout=60)
    assert len(attempts) == 1
