"""A connection that sends no request is closed, and many of them do not stop the server."""

import shutil
import socket
import ssl
import sys
from contextlib import ExitStack, suppress
from http.client import HTTPConnection, HTTPSConnection
from urllib.parse import urlsplit

import pytest
import trustme

from support.parts import need
from support.server import Server

pytestmark = pytest.mark.slow

HALF = b"GET /health HTTP/1.1\r\nHost: local"


def test_a_connection_that_owes_a_header_is_closed_with_or_without_tls(machine):
    authority, trust = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(trust)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(machine.home / "both.pem")
    with ExitStack() as stack:
        plain = urlsplit(stack.enter_context(Server(machine)).url)
        tls = stack.enter_context(Server(machine, "--tls-keyfile", "both.pem", "--tls-certfile", "both.pem"))
        secure = urlsplit(tls.url)
        owing = [socket.create_connection((url.hostname, url.port), 40) for url in (plain, secure)]
        for finished_one in (False, True):
            for each in (
                HTTPConnection(plain.netloc, timeout=40),
                HTTPSConnection(secure.netloc, timeout=40, context=trust),
            ):
                each.connect()
                if finished_one:
                    each.request("GET", "/health")
                    assert b"ok" in each.getresponse().read()
                each.sock.sendall(HALF)
                owing.append(each.sock)

        for connection in owing:
            with connection, suppress(ConnectionError):
                assert connection.recv(1) == b""


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_more_idle_connections_than_the_server_has_files_do_not_stop_it(machine):
    import resource

    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    limited = [need(shutil.which("prlimit"), "prlimit"), "--nofile=1024"]
    with Server(machine, wrap=lambda *command: [*limited, *command]) as server, ExitStack() as stack:
        url = urlsplit(server.url)
        for _ in range(2_100):
            stack.enter_context(socket.create_connection((url.hostname, url.port), 60)).sendall(HALF)

        assert server.client().add("Deploy with make ship", namespace="user:global")["id"]
        assert "Too many open files" not in server.log.read_text()
