"""The docs are true of the code."""

import re
import shlex

from scripts import abilities, reference
from support.parts import ROOT
from zmem.cli.groups import MODULE_OF
from zmem.cli.main import parser_of
from zmem.hosts.catalog import all_hosts

TEXTS = sorted({*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("skills/*/*.md"), *ROOT.glob("templates/*")})


def test_the_reference_is_current():
    assert reference.PAGE.read_text("utf-8") == reference.page(), "run scripts/reference.py"


def test_the_table_of_hosts_is_current():
    assert abilities.PAGE.read_text("utf-8") == abilities.page(), "run scripts/abilities.py"


def test_each_host_names_the_version_that_is_tested_and_only_abilities_of_the_table():
    pins = re.findall(r'(?:@|==)([\d.]+)"', (ROOT / "scripts" / "test").read_text("utf-8"))
    for host in all_hosts():
        assert host.tested_with in ("", *pins), host.name
        assert set(host.limits) <= {*abilities.ABILITIES, "saving"}, host.name


def test_every_command_in_a_code_block_parses():
    blocks = [block for path in TEXTS for block in re.findall(r"(?s)```sh\n(.*?)```", path.read_text("utf-8"))]
    lines = [line.strip() for block in blocks for line in block.replace("\\\n", " ").split("\n")]
    commands = [re.split(r" [|>&]", line)[0] for line in lines if re.match(r"zmem [a-z]", line)]

    assert len(commands) > len(MODULE_OF)
    for command in commands:
        _, name, *words = shlex.split(command, comments=True)
        parser_of(name).parse_intermixed_args(words)


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for path in TEXTS:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", path.read_text("utf-8")):
            assert (path.parent / target).exists(), f"{path}: {target}"
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [path for path in ROOT.glob("docs/**/*.md") if path.relative_to(ROOT).as_posix() not in readme] == []


def anchors_of(path):
    prose = re.sub(r"(?ms)^```.*?^```", "", path.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in re.findall(r"(?m)^#+ (.+)", prose)}


def test_every_link_to_a_section_names_a_heading_of_its_page():
    for path in TEXTS:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", path.read_text("utf-8")):
            assert anchor in anchors_of(path.parent / target if target else path), f"{path}: {target}#{anchor}"
