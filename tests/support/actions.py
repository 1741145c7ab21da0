"""A reminder and a guard, and a session that meets them, for the tests of every real host."""

from support.scripted_model import text_in

REMINDER, GUARD = "The release script reads this output", "The deploy script has no undo"
COMMANDS = ("uname -s", "sh deploy.sh", "cat deploys.log", "sh deploy.sh")


def prepare(machine, store, namespace):
    store.add(REMINDER, signal="user", namespace=namespace, headline="Mind the system's name", commands=["uname"])
    store.add(
        GUARD, signal="user", namespace=namespace, headline="Deploy with care", commands=["sh deploy.sh"], guard=True
    )
    (machine.cwd / "deploy.sh").write_text("echo deployed-$((40 + 2)) >> deploys.log\n")
    (machine.cwd / "deploys.log").write_text("")


def check(machine, store, turn):
    """Check a turn that ran `COMMANDS`: the index, the reminder and the guard came, and only the retry deployed."""
    first, reminded, stopped, looked, _ = (
        text_in(request) for request in turn.requests if "<zmem-index>" in text_in(request)
    )
    assert "<zmem-index>" in first and "Mind the system's name" in first and "Deploy with care" in first
    assert REMINDER not in first and REMINDER in reminded
    assert GUARD not in reminded and GUARD in stopped and "zmem stopped this call once" in stopped
    assert "deployed-42" not in looked
    assert (machine.cwd / "deploys.log").read_text() == "deployed-42\n"
    assert store.candidates(None) == []
