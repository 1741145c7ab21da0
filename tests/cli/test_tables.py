import io
import json
import os
import re
import struct
import subprocess
import sys
import uuid
from contextlib import suppress

import pytest
from rich.cells import cell_len as width

from zmem.cli.commands import Column, Table
from zmem.cli.groups import HELP
from zmem.cli.main import captured, run
from zmem.cli.tables import show

COLOUR = re.compile(r"\x1b\[[\d;]+m")
HOSTILE = "Redis \x1b]0;title\x07\x1b[2J\x9b31m evicts\rkeys \u202egnp\x08"


class Terminal(io.StringIO):
    def isatty(self):
        return True


def shown(machine, *argv, **env):
    machine.env |= env
    out, err = Terminal(), io.StringIO()
    assert run(argv, machine.store(), out, err) == 0, err.getvalue()
    return out.getvalue()


def drawn(table, columns):
    out = io.StringIO()
    show([table], out, {"COLUMNS": str(columns), "NO_COLOR": "1"})
    return [line.rstrip() for line in out.getvalue().splitlines()]


@pytest.fixture(autouse=True)
def a_terminal_with_colour(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)


@pytest.fixture
def edited(machine, store):
    store.add("部署之前先运行数据库迁移 🚀 " * 9, signal="test", namespace="project:example.com/團隊/" + "long-" * 12)
    old = store.add("Use npm to install a package", signal="user", cues=["install a package"])
    new = store.edit(old.id, "Use pnpm to install a package, " + "and never npm " * 9, reason="one lockfile")
    machine.run("hook", "recall", stdin='{"session_id": "one", "prompt": "install a package with pnpm"}')
    return new


def test_tables_fit_any_width_and_keep_what_matters(machine, edited):
    wanted = {
        ("list",): "部署",
        ("history", edited.id): "lockfile",
        ("why",): edited.short_id,
        ("stats",): "superseded",
        ("namespaces",): "/shop",
    }
    for columns in (40, 60, 120):
        for argv, word in wanted.items():
            text = shown(machine, *argv, COLUMNS=str(columns))
            assert COLOUR.search(text) and word in text
            assert max(map(width, COLOUR.sub("", text).splitlines())) <= columns


@pytest.mark.parametrize("sign", ["漢", "🚀", "❤️", "👍🏽", "👩‍💻", "🇯🇵", "e\u0301e", "\u1112\u1161\u11ab", "ab"])
def test_a_sign_of_two_cells_is_aligned_and_never_cut_in_half(sign):
    table = Table((Column(fit="cut"), Column()), [(sign, "x"), (sign * 9, "y")])
    assert drawn(table, 10) == [
        f"{sign}       x",
        f"{sign * 3}…  y",
    ]


def test_stored_control_characters_do_not_reach_the_terminal():
    table = Table((Column(fit="cut"), Column(fit="wrap")), [(HOSTILE, HOSTILE)], HOSTILE)
    lines = drawn(table, 120)
    assert all(line.isprintable() and "evicts keys" in line for line in lines) and len(lines) == 2


def test_json_on_a_terminal_spells_out_control_characters(machine, store):
    memory = store.add(HOSTILE)
    for argv in (["get", memory.id, "--json"], ["list", "--json"]):
        text = shown(machine, *argv)
        assert "\x9b" not in text and "\\u009b" in text
        assert json.loads(text) == json.loads(captured(argv, store)["out"])
    assert "\x9b" not in shown(machine, "get", memory.id)
    assert "\x9b" not in captured(["search", "redis", "--json"], store)["out"]  # the daemon cannot see the terminal


@pytest.mark.parametrize("env", [{"NO_COLOR": "1"}, {"TERM": "dumb"}])
def test_colour_can_be_switched_off(machine, store, env):
    store.add("Use pnpm")
    text = shown(machine, "list", **env)
    assert text.startswith("ID ") and "\x1b" not in text


def test_a_pipe_gets_plain_lines_without_importing_the_tables(machine, store):
    memory = store.add("Use pnpm", namespace="project:x")
    done = machine.execute([sys.executable, "-v", *machine.command("list")[1:]])
    assert done.stdout == f"[{memory.id}] live ns=project:x type=lesson conf=0.2 sig=none :: Use pnpm\n"
    assert "zmem.cli.reading" in done.stderr and "zmem.cli.tables" not in done.stderr


def test_json_and_empty_results_are_the_same_on_a_terminal(machine, store):
    for argv in (["list"], ["why"], ["episodes"], ["namespaces"], ["stats", "--json"]):
        assert shown(machine, *argv) == captured(argv, store)["out"]


def test_an_author_is_shown_where_there_is_one(machine, store):
    plain = store.add("Use pnpm", signal="user")
    assert "AUTHOR" not in shown(machine, "list") + shown(machine, "history", plain.id)
    row = json.loads(captured(["export-jsonl"], store)["out"])
    signed = row | {"id": str(uuid.uuid4()), "content": "Redis evicts keys", "author": "build-bot"}
    (machine.home / "team.jsonl").write_text(json.dumps(signed))
    assert captured(["ingest-jsonl", "--in", str(machine.home / "team.jsonl")], store)["code"] == 0
    for argv in (["list"], ["recall", "redis"], ["history", signed["id"]]):
        assert "build-bot" in shown(machine, *argv, COLUMNS="60")
        assert "build-bot" in captured(argv, store)["out"]


@pytest.mark.skipif(os.name == "nt", reason="needs a pty")
def test_a_real_terminal_sets_the_width(machine, store):
    import fcntl
    import termios

    store.add("Use pnpm " + "and never npm " * 20)
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 60, 0, 0))
    with subprocess.Popen(machine.command("list"), stdout=theirs, env=machine.env, cwd=machine.cwd):
        os.close(theirs)
        raw = b""
        with suppress(OSError):  # how Linux reports the end
            while chunk := os.read(ours, 4096):
                raw += chunk
    os.close(ours)
    heading, row = COLOUR.sub("", raw.decode()).splitlines()
    assert heading.index("MEMORY") == row.index("Use pnpm") and len(row) == 60 and row.endswith("…")


def test_the_help_fits_one_screen():
    assert len(HELP.splitlines()) <= 24 and max(map(len, HELP.splitlines())) <= 100


def test_stored_text_is_not_read_as_markup(machine, store):
    store.add("Close [/bold] and [red]keep[/red] :smile:")
    assert "Close [/bold] and [red]keep[/red] :smile:" in shown(machine, "list", COLUMNS="160")


def test_without_rich_a_terminal_gets_the_lines_of_a_pipe(machine, store, monkeypatch):
    store.add("Use pnpm")
    monkeypatch.setitem(sys.modules, "rich", None)
    assert shown(machine, "list") == captured(["list"], store)["out"]


def test_doctor_lists_the_checks_that_do_not_apply_only_in_a_pipe(machine, store, monkeypatch):
    assert "[SKIP] zcode-hook" in captured(["doctor", "--quick"], store)["out"]
    monkeypatch.setattr(sys, "stdout", Terminal())
    on_a_terminal = shown(machine, "doctor", "--quick")
    assert "[PASS] settings" in on_a_terminal and "[SKIP]" not in on_a_terminal


def test_get_lists_the_fields_that_have_a_value_on_a_terminal_and_is_json_in_a_pipe(machine, store):
    memory = store.add("Use pnpm\nNever npm", signal="user", cues=["add a package", "the lockfile changed"])

    rows = [" ".join(line.split()) for line in shown(machine, "get", memory.id, NO_COLOR="1").splitlines()]

    assert rows[:3] == ["content Use pnpm", "Never npm", f"id {memory.id}"]
    assert {"cues add a package", "the lockfile changed"} <= set(rows)
    assert not any(row.startswith("superseded") for row in rows)
    assert json.loads(captured(["get", memory.id], store)["out"])["content"] == memory.content
