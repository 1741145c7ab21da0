"""`zmem connect`, on files as people keep them."""

import json
import os
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from zmem.model.errors import InvalidInput
from zmem.model.jsonc import as_json
from zmem.setup.clients import CLIENTS, file_of, write
from zmem.system.config import Config

ENTRY = {"command": "/bin/python", "args": ["store.py", "mcp"]}
REMOTE = {"url": "https://example.com/mcp", "headers": {"Authorization": "Bearer ${ZMEM_TOKEN}"}}


def holds_in_order(whole, part):
    rest = iter(whole)
    return all(each in rest for each in part)


def test_the_entry_starts_a_server_on_the_same_store_without_this_shell(machine):
    entry = json.loads(machine.run("connect", "cursor", env={"ZMEM_DATA": "my data"}).stdout)["mcpServers"]["zmem"]
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello})

    assert entry["env"]["ZMEM_STORE"] == str(machine.cwd / "my data" / "store.sqlite")
    command, pipe = [entry["command"], *entry["args"]], subprocess.PIPE
    with subprocess.Popen(command, env=machine.env | entry["env"], stdin=pipe, stdout=pipe, text=True) as server:
        print(request, file=server.stdin, flush=True)
        assert "tools" in json.loads(server.stdout.readline())["result"]["capabilities"]


@pytest.mark.parametrize("client", CLIENTS)
def test_a_servers_entry_is_written_without_the_token(machine, client):
    done = machine.json("connect", client, "--url", "https://example.com/mcp/", "--write", env={"ZMEM_TOKEN": "hush"})
    text = (machine.home / done["file"]).read_text()

    assert done["file"].startswith(str(machine.home))
    assert "https://example.com" in text and "hush" not in text and "mcp/mcp" not in text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize(
    "text",
    [
        "// café",
        '{"a": "http://x/*,}" // café\n}',
        '// top\r\n{\r\n\t"context_servers": {\r\n\t\t"b": [1,], /* , */\r\n\t},\r\n}\r\n',
        '{"context_servers": {"zmem": {"timeout": 5 /* mine */}}}',
    ],
)
def test_jsonc_only_gains_characters_and_a_second_run_changes_nothing(tmp_path, text, encoding):
    file = tmp_path / "settings.json"
    file.write_bytes(text.encode(encoding))

    _, copy = write(CLIENTS["zed"], file, ENTRY)

    assert copy.read_bytes() == text.encode(encoding)
    assert holds_in_order(file.read_bytes().decode(encoding), text)
    assert write(CLIENTS["zed"], file, ENTRY) == (False, None)
    write(CLIENTS["zed"], file, REMOTE)
    write(CLIENTS["zed"], file, ENTRY)
    entry = json.loads(as_json(file.read_bytes().decode(encoding)))["context_servers"]["zmem"]
    assert entry == ENTRY | ({"timeout": 5} if "timeout" in text else {})


@pytest.mark.parametrize(
    "text",
    [
        "# only a comment",
        "mcp_servers:\n  zmem:\n    # mine\n    tools:\n      include: [recall]\n",
        "---\nmodel:   'x'  # mine\nlist:\n    - null\n",
        "mcp_servers:  # none\nother: True\n",
        "mcp_servers:\n    # first\n    a:\n        url: x\n# next\nother: True\n",
        "mcp_servers:\n  zmem:\n    timeout: 5  # mine\n\n# next\nother: True\n",
    ],
)
def test_yaml_keeps_every_value_and_comment(tmp_path, text):
    file = tmp_path / "config.yaml"
    file.write_text(text)

    write(CLIENTS["hermes"], file, ENTRY)
    write(CLIENTS["hermes"], file, REMOTE)

    before, after = YAML().load(text) or {}, YAML().load(file.read_text())
    servers = before.get("mcp_servers") or {}
    assert after == {**before, "mcp_servers": {**servers, "zmem": {**servers.get("zmem", {}), **REMOTE}}}
    assert "command" not in file.read_text() and file.read_text().count("#") == text.count("#")
    assert write(CLIENTS["hermes"], file, REMOTE) == (False, None)


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX links and modes")
def test_a_link_and_a_mode_stay(machine):
    real, link = machine.home / "dotfile", machine.home / "mcp.json"
    real.write_text("{}")
    real.chmod(0o640)
    link.symlink_to(real)

    machine.run("connect", "vscode", "--write", "--file", link)

    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert json.loads(real.read_text())["servers"]["zmem"]["type"] == "stdio"


@pytest.mark.parametrize(("client", "text"), [("zed", '{\n"a": 1\n"b": 2}'), ("hermes", "a: 1\nb: 2\nc: d: e\n")])
def test_a_broken_file_is_named_with_its_line_and_left_alone(machine, client, text):
    file = machine.home / "settings"
    file.write_text(text)

    said = machine.run("connect", client, "--write", "--file", file, code=1).stderr

    assert str(file) in said and "line 3" in said
    assert file.read_text() == text


@pytest.mark.parametrize(("platform", "zed"), [("linux", "xdg"), ("darwin", ".config")])
def test_each_clients_own_rule_says_where_its_file_is(machine, monkeypatch, platform, zed):
    home = machine.home
    config = Config(machine.env | {"GEMINI_CLI_HOME": str(home / "moved"), "XDG_CONFIG_HOME": str(home / "xdg")})
    monkeypatch.setattr(sys, "platform", platform)

    assert file_of(CLIENTS["gemini"], config) == home / "moved/.gemini/settings.json"
    assert file_of(CLIENTS["zed"], config) == home / zed / "zed/settings.json"


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_file_that_is_not_utf_8_is_named_and_left_alone(machine, encoding):
    file, content = machine.home / "settings", "// café\n{}".encode(encoding)
    file.write_bytes(content)

    assert f"{file} is not UTF-8" in machine.run("connect", "zed", "--write", "--file", file, code=1).stderr
    assert file.read_bytes() == content


def test_on_windows_claude_desktops_packaged_folder_is_preferred_where_it_exists(machine, monkeypatch):
    client, config = CLIENTS["claude-desktop"], Config(machine.env)
    packaged = machine.home / "AppData/Local/Packages/Claude_abc123/LocalCache/Roaming/Claude"
    monkeypatch.setattr(sys, "platform", "win32")

    assert file_of(client, config).parent == machine.home / "AppData/Roaming/Claude"
    packaged.mkdir(parents=True)
    assert file_of(client, config) == packaged / "claude_desktop_config.json"


@pytest.mark.parametrize(
    ("client", "text"),
    [
        ("cursor", '{\n  "mcpServers": {\n    "other": {"command": "x"} // mine\n  }\n}\n'),
        ("gemini", '\ufeff{\r\n\t// mine\r\n\t"theme": "dark",\r\n}\r\n'),
        ("hermes", "# mine\nmodel: small\n"),
    ],
)
def test_uninstall_leaves_a_file_as_it_was_before_connect(machine, client, text):
    file = machine.cwd / "settings"
    file.write_bytes(text.encode())
    machine.run("connect", client, "--file", file, "--write")
    assert b"zmem" in file.read_bytes()

    assert f"removed zmem's entry from {file}" in machine.run("uninstall").stdout

    assert file.read_bytes() == text.encode()


@pytest.mark.parametrize(("folder", "stays"), [(".zmem/plugin", False), ("my-clone", True)])
def test_uninstall_removes_an_entry_made_by_hand_only_if_it_runs_setups_copy(machine, folder, stays):
    file = machine.home / ".cursor" / "mcp.json"
    file.parent.mkdir()
    entry = {"command": "python3", "args": [str(machine.home / folder / "store.py"), "mcp"]}
    file.write_text(json.dumps({"mcpServers": {"zmem": entry}}))

    machine.run("uninstall")

    assert file.exists() == stays


@pytest.mark.parametrize("text", ["port: !!int\n", "? a:\n    b: [c]\n"])
def test_yaml_on_which_the_parser_itself_fails_is_named_and_left_alone(tmp_path, text):
    file = tmp_path / "config.yaml"
    file.write_text(text)

    with pytest.raises(InvalidInput, match=r"config\.yaml: .*YAML.*left alone"):
        write(CLIENTS["hermes"], file, ENTRY)

    assert file.read_text() == text
