"""Bad input gets one clear line, and loses nothing."""

import sqlite3
from contextlib import closing

import pytest

from zmem.storage.location import file_system

REFUSED = [
    (("add", " \n"), 1, "empty"),
    (("add", "x" * 65_537), 1, "the limit is 65,536"),
    (("add", "caf\udce9"), 1, "not valid UTF-8"),
    (("add", "x", "--cue", "caf\udce9"), 1, "not valid UTF-8"),
    (("add", "x", "--confidence", "7"), 1, "from 0 to 1"),
    (("add", "x", "--confidence", "nan"), 1, "from 0 to 1"),
    (("add", "x", "--valid-from", "soon"), 1, "not a date"),
    (("add", "x", "--replaces", ""), 1, "no memory has the id"),
    (("add", "x", "--replaces", "zzzzzzzz"), 1, "no memory has the id"),
    (("add", "x", "--namespace", "global"), 2, "user:global"),
    (("add", "x", "--namespace", "*"), 2, "never be recalled"),
    (("add", "x", "--type", "rumour"), 2, "invalid choice"),
    (("add", "two", "words"), 2, "put quotes around"),
    (("add",), 2, "give the content"),
    (("search", "caf\udce9"), 1, "not valid UTF-8"),
    (("recall", "x", "--as-of", ""), 1, "not a date"),
    (("list", "--limit", "-1"), 2, "0 or more"),
    (("get", "zzzzzzzz"), 1, "no memory has the id"),
    (("supersede", "%"), 1, "no memory has the id"),
    (("serch", "x"), 2, "did you mean `search`"),
    (("ingest-jsonl", "--in", "missing.jsonl"), 2, "not a file"),
    (("queue-clear",), 2, "give one of"),
    (("review", "--text", "Use uv"), 2, "--accept"),
    (("review", "--accept", ""), 1, "no candidate"),
]


def test_a_bad_command_is_refused_and_changes_nothing(cli):
    cli.add("Use uv")
    before = cli.run("export-jsonl", "--include-superseded").out
    for command, code, cause in REFUSED:
        assert cause in cli.error(*command, code=code)
    assert cli.run("export-jsonl", "--include-superseded").out == before


def test_content_at_the_limit_is_kept_whole(cli):
    text = "é" * 65_536
    assert cli.json("get", cli.add(text))["content"] == text


def test_bad_standard_input_is_refused(machine):
    assert "not valid UTF-8 at byte 4" in machine.run("add", "-", stdin=b"caf\xe9 noir", code=1).stderr
    assert "the limit" in machine.run("add", "-", stdin="x" * 300_000, code=1).stderr


def test_search_syntax_is_only_text(cli):
    cli.add("Redis evicts keys")
    for query in ('"redis', "redis AND (", "NEAR(redis", "redis*", "tokens:redis", "^redis -", "redis'; --"):
        assert cli.contents("search", query) == ["Redis evicts keys"]
    assert cli.contents("search", '*"()') == cli.contents("search", "") == []


def test_a_file_of_bad_lines_fails_and_an_ambiguous_prefix_names_its_matches(cli, machine):
    file = machine.home / "rows.jsonl"
    file.write_text('nonsense\n{"id": 1}\n')
    done = cli.run("ingest-jsonl", file, code=1)
    assert "malformed=2" in done.out and "line 2" in done.err

    row = '{"id": "abcd%s", "namespace": "project:x", "type": "fact", "content": "x"}\n'
    file.write_text(row % ("0" * 32) + row % ("1" * 32))
    cli.run("ingest-jsonl", file)
    assert "several ids" in cli.error("supersede", "abcd")
    assert len(cli.contents()) == 2


@pytest.mark.parametrize(("fault", "code", "cause"), [("newer", 2, "Upgrade zmem"), ("corrupt", 1, "is damaged")])
def test_a_store_that_cannot_be_used_is_left_as_it_is(cli, machine, fault, code, cause):
    store = machine.store()
    store.add("Use uv")
    store.close()
    path = store.config.store
    if fault == "newer":
        with closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA user_version = 99")
    else:
        path.write_bytes(b"not a database" * 100)
    before = path.read_bytes()
    for command in (("add", "x"), ("recall", "uv"), ("init",), ("stats",)):
        assert cause in cli.error(*command, code=code)
    assert path.read_bytes() == before


def test_a_place_that_cannot_hold_a_store_is_refused(machine):
    (machine.home / "file").touch()
    drive = machine.home / "OneDrive"
    for env, cause in (
        ({"ZMEM_DATA": "//localhost/share"}, "a network path"),
        ({"ZMEM_DATA": str(drive / "zmem"), "OneDrive": str(drive)}, "OneDrive"),
        ({"ZMEM_STORE": str(machine.cwd)}, "is a folder"),
        ({"ZMEM_DATA": str(machine.home / "file")}, "is a file"),
    ):
        (line,) = machine.run("add", "x", env=env, code=2).stderr.splitlines()
        assert cause in line
    assert not drive.exists()


def test_the_innermost_mount_decides_the_file_system():
    mounts = "/dev/sda / ext4 rw\nnas:/ /mnt/my\\040nas nfs4 rw\ntmpfs /mnt/my\\040nas/tmp tmpfs rw\n"
    kinds = [file_system(f"/mnt/{path}/s", mounts) for path in ("my nas", "my nas/tmp", "my nasty")]
    assert kinds == ["nfs4", "tmpfs", "ext4"]


def test_a_password_in_an_address_is_refused_and_not_repeated(machine):
    address = "http://bob:hunter2pw@127.0.0.1"
    told = machine.run("list", env={"ZMEM_URL": address}, code=2).stderr
    told += machine.run("model", "download", "--from", address, code=2).stderr

    assert told.count("a password") == 2 and "hunter2pw" not in told
