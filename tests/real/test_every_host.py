"""What every real host does with zmem, as setup installs it. A host starts slowly, so each session shows much.

To add a host, put its driver in `DRIVERS`. A driver has `name`, `rule_file` and `turn`, and the steps `shell`, `touch`
(of a file) and `save`. It has `trust` if the user must approve the hooks, and may name `users_files`.
"""

import sys

import pytest

from support import actions
from support.claude import Claude
from support.codex import Codex
from support.copilot import Copilot
from support.gemini import Gemini
from support.hermes import Hermes
from support.machine import SHOP
from support.opencode import OpenCode
from support.scripted_model import say, text_in

pytestmark = pytest.mark.real

DRIVERS = (
    Claude,
    Codex,
    Copilot,
    Gemini,
    Hermes,
    OpenCode,
)

PROMPT = "the invoice integration tests fail on my machine, can you look?"
REPLY = "The lock file is stale."
PIN = "Write commit subjects in the imperative"
FOR_PROMPT = "Run the integration tests with TZ=UTC, or the invoice date assertions fail"
FOR_FILE = "Regenerate the API client with make client after editing the specification"
FOR_FAILURE = "When the build reports that vendor.lock is stale, delete vendor.lock: the build writes a new one"
OWN_RULE, OTHER_RULE = "Name React components in PascalCase", "Keep SQL keywords in upper case"
BUILD = "echo 'Error: vendor.lock is stale (checksum mismatch)' >&2; exit 1\n"
CORRECTIONS = (
    "Don't use npm here, always use pnpm",
    "Don't indent with tabs, always use four spaces",
    "Don't merge branches, always rebase them",
    "Don't log with print, always use structlog",
    "Don't store prices as floats, always use cents",
    "Don't write raw colours, always use the theme",
)


@pytest.fixture
def zmem(machine, network):
    """Run the command that setup installed, where it can call the hosts."""
    return lambda *args, **options: machine.execute(network.inside("zmem", *args), **options).stdout


@pytest.fixture
def set_up(machine, network, model, clone):
    """Put these hosts on the machine, run plain setup, and return their drivers."""

    def set_up(*drivers):
        hosts = [driver(machine, network, model) for driver in drivers]
        for host in hosts:
            host.before_setup = users_files(host)
        machine.run("config", "python", sys.executable)  # it has the packages
        said = machine.execute(network.inside("python3", clone / "store.py", "setup", "--yes", "--keywords-only"))
        for host in hosts:
            assert f"{host.name}: registered" in said.stdout, said.stdout
            if hasattr(host, "trust"):
                host.trust()
        return hosts

    return set_up


def users_files(host):
    """The bytes of the files that uninstall must leave as they were, with None for one that is missing."""
    return [path.read_bytes() if path.exists() else None for path in getattr(host, "users_files", ())]


def texts_of(turn):
    """The text of each request of a turn, without the host's side requests."""
    return [text_in(request) for request in turn.requests if request.get("tools")]


def prepare(machine, host):
    """Save a memory for each way of arriving. The index has only their headlines."""
    store = machine.store()
    actions.prepare(machine, store, SHOP)
    lesson = {"type": "lesson", "signal": "user", "namespace": SHOP}
    store.add(PIN, signal="user", namespace=SHOP, pinned=True)
    cues = ["invoice tests fail on my machine", "run the integration tests", "dates are off by one day in the tests"]
    store.add(FOR_PROMPT, headline="Mind the time zone", cues=cues, **lesson)
    store.add(FOR_FILE, headline="The client is generated", files=["api/*.yaml"], **lesson)
    cues = ["the build fails with a checksum mismatch", "stale lock file", "build is broken after a pull"]
    store.add(FOR_FAILURE, headline="A build that stops early", cues=cues, **lesson)
    (machine.cwd / "api").mkdir()
    files = {"api/v1.yaml": "paths:\n", "build.sh": BUILD, host.rule_file: f"- {OWN_RULE}\n"}
    for name, text in (files | {"RULES.md": f"- {OTHER_RULE}\n"}).items():
        (machine.cwd / name).write_text(text)
    machine.run("import", host.rule_file, "RULES.md", "--yes")


@pytest.mark.parametrize("driver", DRIVERS, ids=lambda driver: driver.name)
def test_each_memory_reaches_the_model_once_and_when_it_is_due(machine, set_up, zmem, driver):
    [host] = set_up(driver)
    prepare(machine, host)
    steps = [*map(host.shell, actions.COMMANDS), host.touch(machine.cwd / "api/v1.yaml"), host.shell("sh build.sh")]

    turn = host.turn(PROMPT, *steps, say(REPLY))

    texts = texts_of(turn)
    assert (turn.answer, len(texts)) == (REPLY, 7)
    for opening in ("/zmem-index", PIN, FOR_PROMPT, OWN_RULE, OTHER_RULE):
        assert [text.count(opening) for text in texts] == [1] * 7, opening
    assert "Mind the system's name" in texts[0] and "Deploy with care" in texts[0]
    assert [text.count(actions.REMINDER) for text in texts] == [0, 1, 1, 1, 1, 1, 1]
    assert [text.count(actions.GUARD) for text in texts] == [0, 0, 1, 1, 1, 1, 1]
    assert "zmem stopped this call once" in texts[2] and "deployed-42" not in texts[3]
    assert (machine.cwd / "deploys.log").read_text() == "deployed-42\n"
    assert [text.count(FOR_FILE) for text in texts] == [0, 0, 0, 0, 0, 1, 1]
    assert [text.count(FOR_FAILURE) for text in texts] == [0, 0, 0, 0, 0, 0, 1]
    assert machine.store().candidates(None) == []

    machine.run("history", "import")
    [episode] = machine.json("episodes")
    kept = [each["text"] for each in machine.json("episodes", episode["id"])["verbatim"]]
    assert (episode["host"], episode["namespace"], kept[0], kept[-1]) == (host.name, SHOP, PROMPT, REPLY)
    assert any("checksum mismatch" in text for text in kept)
    assert not any(memory in text for text in kept for memory in (PIN, FOR_PROMPT, FOR_FAILURE, actions.GUARD))

    checks = {check["id"]: check for check in machine.json("doctor", code=None)["checks"]}
    assert checks[f"{host.name}-hook"]["status"] == "pass", checks[f"{host.name}-hook"]
    assert f"{host.name}: unregistered" in zmem("uninstall")
    checks = {check["id"]: check for check in machine.json("doctor", code=None)["checks"]}
    assert checks[f"{host.name}-hook"]["status"] == "skip"
    assert users_files(host) == host.before_setup


def test_a_correction_saved_in_one_host_opens_a_session_in_each_other_and_work_is_handed_on(machine, set_up):
    hosts = set_up(*DRIVERS)
    rules = CORRECTIONS[: len(hosts)]
    for host, rule in zip(hosts, rules):
        host.turn(f"No. {rule}", host.save(content=rule, signal="user"), say("Noted."))
    assert {row["content"]: row["checked"] for row in machine.json("list")} == dict.fromkeys(rules, "verified")

    def reply(host):
        return say(f"I added the refund model and its migration.\n\nStill to do:\n- wire up the {host.name} webhook")

    constraint = "Do not touch the public API."
    hosts[-1].turn(f"Add refunds to the billing service. {constraint}", reply(hosts[-1]))
    for earlier, host in zip([hosts[-1], *hosts], hosts):
        [opening] = texts_of(host.turn("continue", reply(host)))
        assert all(rule in opening for rule in rules), host.name
        assert constraint in opening and f"wire up the {earlier.name} webhook" in opening, host.name
