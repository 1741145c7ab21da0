"""Stored text steers no terminal, includes no file, and goes no wider than it was meant to."""

import pytest

from zmem.cli.groups import MODULE_OF
from zmem.cli.main import parser_of
from zmem.model.includes import without_includes


def test_terminal_escapes_are_shown_as_text(machine):
    text = "The gateway \x1b]0;title\x07 \x1b[2J \x9b2J \rrestarts"
    key = machine.add(text)

    for args in (
        ["list"],
        ["recall", "gateway"],
        ["get", key],
        ["export-jsonl"],
        ["purge", key],
        ["import", "\x1b[2J"],
    ):
        done = machine.run(*args, code=None)
        assert "2J" in done.stdout + done.stderr and not set(done.stdout + done.stderr) & set("\x1b\x07\x9b\r"), args
    assert machine.contents() == [text]


@pytest.mark.parametrize("name", MODULE_OF)
def test_every_command_has_help(name, capsys):
    with pytest.raises(SystemExit) as ended:
        parser_of(name).parse_intermixed_args(["--help"])

    shown = capsys.readouterr().out
    assert ended.value.code == 0 and f"zmem {name}" in shown and "SUPPRESS" not in shown


def test_a_pack_has_global_memories_only_on_request(machine):
    machine.add("Deploy with make ship")
    machine.add("I live in Oslo", "--global")

    pack = machine.run("export-pack").stdout
    assert "make ship" in pack and "Oslo" not in pack
    assert "Oslo" in machine.run("export-pack", "--global-limit", "5").stdout


def test_packs_and_skills_include_no_file(machine):
    key = machine.add("Settings live in @.env", cues=["read @~/.netrc"])

    for text in (machine.run("export-pack").stdout, machine.run("promote", "--id", key, "--dry-run").stdout):
        assert "in \\@.env" in text and " @" not in text


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("@.env", r"\@.env"),
        ("**@.env** and _@.env_", r"**\@.env** and _\@.env_"),
        (r"a \@.env and \\@.env", r"a \@.env and \\\@.env"),
        ("`a`@.env and `cat @.env`", r"`a`\@.env and `cat \@.env`"),
        ("an odd `@.env", r"an odd `\@.env"),
        ("mail me@example.com about `@types/node` @ noon", "mail me@example.com about `@types/node` @ noon"),
    ],
)
def test_only_what_could_be_an_include_is_escaped(text, written):
    assert without_includes(text) == written
