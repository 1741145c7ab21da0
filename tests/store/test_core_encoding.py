"""core.md is UTF-8. One that zmem 1.0 could read is converted by the upgrade, and any other is refused by name."""

import shutil

import pytest

from support.machine import ROOT
from zmem.store import core_rules, profile

RULES = "# Règles\r\nNever force-push \u2013 ever.\r\n"


@pytest.fixture
def core(machine):
    shutil.copytree(ROOT / "tests" / "formats" / "format-1", machine.data)
    return machine.data / "core.md"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "cp1252"])
def test_the_upgrade_converts_it_once_and_keeps_a_copy(machine, core, encoding):
    core.write_bytes(RULES.encode(encoding))

    machine.run("list")

    assert core.read_bytes() == RULES.encode()
    assert core.with_name("core.md.preupgrade").read_bytes() == RULES.encode(encoding)
    core.write_bytes(RULES.encode(encoding))
    machine.run("list")
    assert core.read_bytes() == RULES.encode(encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_the_upgrade_leaves_utf8_alone(machine, core, encoding):
    core.write_bytes(RULES.encode(encoding))

    machine.run("list")

    assert core.read_bytes() == RULES.encode(encoding) and not list(machine.data.glob("core.md.*"))
    assert core_rules.rules(core) == "# Règles\nNever force-push \u2013 ever."


def test_the_profile_refuses_another_encoding_and_changes_nothing(machine, core):
    machine.run("list")
    core.write_bytes(RULES.encode("cp1252"))

    assert f"{core} is not UTF-8" in machine.run("profile", "--add", "Writes Go", code=1).stderr
    assert core.read_bytes() == RULES.encode("cp1252")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_the_profile_is_read_with_any_line_ending(tmp_path, newline):
    core = tmp_path / "core.md"
    core.write_bytes(newline.join([profile.BEGIN, profile.HEADING, "- Likes tea", profile.END]).encode())

    assert profile.facts(core) == ["Likes tea"]
