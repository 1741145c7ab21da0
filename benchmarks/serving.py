"""The server under 32 clients, which share its cores."""

import http.client
import itertools
import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from cases import SETS, read_set
from harness import load, load_embedded, percentiles, processor_ticks, row, scratch, synthetic, table

from support.machine import SHOP
from support.parts import ROOT
from support.postgres import Postgres
from support.server import Server

CLIENTS, WARM_UP, SECONDS = 32, 3, 15
PROTOCOL = "2026-07-28"  # what the SDK's client speaks
QUERIES = [cue for name in SETS for memory in read_set(name)[0] for cue in memory["cues"][:1]]
FACTS = [memory for name in SETS[1:] for memory in read_set(name)[0]]


def over_rest(post, tool, arguments):
    return post("/api/v1/recall" if tool == "recall" else "/api/v1/store/memories", arguments)


def over_mcp(post, tool, arguments):
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    about = {"protocolVersion": PROTOCOL, "clientCapabilities": {}}
    message["params"]["_meta"] = {f"io.modelcontextprotocol/{name}": value for name, value in about.items()}
    headers = {"MCP-Protocol-Version": PROTOCOL, "Mcp-Method": "tools/call", "Mcp-Name": tool}
    return json.loads(post("/mcp", message, **headers)["result"]["content"][0]["text"])


PROTOCOLS = {"MCP": over_mcp, "REST": over_rest}


def work(server, protocol, numbers, deadline):
    """Call the server until the deadline, and return each call's seconds and reply. Every fourth adds a memory."""
    headers = {
        "Authorization": f"Bearer {server.token}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
    }
    calls = []
    with closing(http.client.HTTPConnection(server.url.removeprefix("http://"))) as connection:

        def post(path, body, **more):
            connection.request("POST", path, json.dumps(body).encode(), headers | more)
            return json.load(connection.getresponse())

        while (start := time.perf_counter()) < deadline:
            n = next(numbers)
            fact = FACTS[n // 4 % len(FACTS)]
            new = {"content": f"In service {n}: {fact['content']}", "cues": fact["cues"], "signal": "user"}
            tool, arguments = ("recall", {"query": QUERIES[n % len(QUERIES)]}) if n % 4 else ("add", new)
            reply = protocol(post, tool, arguments | {"namespace": SHOP})
            calls.append((time.perf_counter() - start, reply))
    return calls


def measure(machine, protocol, numbers):
    """Start a server, load it with all the clients, and return one row of figures, the calls a second first."""
    with closing(Server(machine)) as server, ThreadPoolExecutor(CLIENTS) as pool:
        warm_until = time.perf_counter() + WARM_UP  # or one worker, the first to be ready, may get every connection
        list(pool.map(lambda _: work(server, protocol, numbers, warm_until), range(CLIENTS)))
        start, before = time.perf_counter(), processor_ticks()
        jobs = [pool.submit(work, server, protocol, numbers, start + SECONDS) for _ in range(CLIENTS)]
        times, replies = zip(*(call for job in jobs for call in job.result()))
        rate = len(times) / (time.perf_counter() - start)
        stolen, ticks = (now - then for now, then in zip(processor_ticks(), before))
    stored = {
        json.loads(line)["id"] for line in machine.run("export-jsonl", "--include-superseded").stdout.splitlines()
    }
    missing = {reply["id"] for reply in replies if "id" in reply} - stored
    errors = sum("error" in reply for reply in replies)
    return round(rate), round(percentiles(times)[1] * 1000), errors, len(missing), f"{stolen / ticks:.0%}"


def throughput():
    heads = ("calls a second", "p95, ms", "errors", "acknowledged adds missing", "time that the host took")
    table("32 clients, 10,000 memories", *heads)
    for mode in ("keywords", "embeddings"):
        with scratch(model=mode == "embeddings") as machine:
            load_embedded(machine, 10_000)
            numbers = itertools.count()
            for name, protocol in PROTOCOLS.items():
                row(f"{name}, {mode}", *measure(machine, protocol, numbers))
            if mode == "embeddings":
                with closing(Postgres(machine.home / "postgres")) as postgres:
                    machine.run("migrate", "--to", url := postgres.new_database())
                    machine.env["ZMEM_DATABASE"] = url
                    row("REST, embeddings, PostgreSQL", *measure(machine, over_rest, numbers))


def rate_by_keywords(checkout, protocol):
    """Return the calls a second of a checkout's server, on a new store of 10,000 memories."""
    with scratch(model=False) as machine:
        machine.checkout = checkout
        load(machine, synthetic(10_000))
        rate, _, errors, missing, _ = measure(machine, protocol, itertools.count())
    assert not (errors or missing)
    return rate


def throughput_against(other):
    """Compare this checkout's server with another's, in turns."""
    table("32 clients, keywords", "calls a second", "those of the other checkout", "ratio of the medians")
    for name, protocol in PROTOCOLS.items():
        rounds = [[rate_by_keywords(checkout, protocol) for checkout in (ROOT, other.resolve())] for _ in range(3)]
        ours, theirs = zip(*rounds)
        row(name, sorted(ours), sorted(theirs), statistics.median(ours) / statistics.median(theirs))
