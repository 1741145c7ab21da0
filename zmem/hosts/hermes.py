"""Hermes. It loads `hermes-plugin`, which sends its events in the common protocol.

Its sessions are in an SQLite database, and a cursor is the id of the next message. The column `api_content`, which
holds what zmem injected, is not read.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from zmem.hosts.common import protocol
from zmem.hosts.common.databases import Database, has_table, opened, seconds, stamp
from zmem.hosts.common.host import BY_TOOL, WHOLE, Host, Install, Plugin
from zmem.hosts.common.outcomes import found_nothing
from zmem.hosts.common.plans import plan_in
from zmem.hosts.common.prompts import typed_words
from zmem.hosts.common.rule_files import folders_up_to_root, lines_within
from zmem.hosts.common.settings import text_or_empty, without_comments
from zmem.model.errors import Refused, ZmemError
from zmem.model.json_values import Record, decoded, field, record_of, text_of
from zmem.model.transcript import Item, Reading, Session, Step
from zmem.system.config import Config

if TYPE_CHECKING:
    from zmem.hosts.common.host import RunHost


HOST_WRITTEN = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY", "[System", "[SYSTEM", "[IMPORTANT:")
UNATTENDED = ("subagent", "tool", "cron")
CARRIED_ON = ("compression", "branched", "session_reset")
COLUMNS = "role content tool_calls tool_call_id tool_name timestamp active compacted"
JSON_MARK = "\0json:"  # starts a message that is stored as a list of blocks
RULE_FILE_BYTES = 14_000  # Hermes keeps at least this much of the start of a long rule file


def home(config: Config) -> Path:
    local = config.env.get("LOCALAPPDATA") if os.name == "nt" else None
    return config.expand(config.env.get("HERMES_HOME") or (f"{local}/hermes" if local else "~/.hermes"))


def loaded_files(config: Config, folder: Path) -> dict[Path, int]:
    """Return the files that a session in this folder starts with: its rules, and Hermes' own memory if that is on."""
    section = _memory_settings(config)
    files = {"memory_enabled": "MEMORY.md", "user_profile_enabled": "USER.md"}
    on = [name for key, name in files.items() if not re.search(rf"(?i)\b{key}: +(false|no|off)\b", section)]
    rules = {path: lines_within(path, RULE_FILE_BYTES) for path in _rule_files(config, folder)}
    return rules | {home(config) / "memories" / name: WHOLE for name in on}


def _rule_files(config: Config, folder: Path) -> list[Path]:
    """Return a folder's rule files. Hermes loads only the first kind that it finds."""
    own = [each / name for each in folders_up_to_root(config, folder) for name in (".hermes.md", "HERMES.md")]
    others = [folder / name for name in ("AGENTS.md", "agents.md", "CLAUDE.md", "claude.md")]
    cursors = [folder / ".cursorrules", *folder.glob(".cursor/rules/*.mdc")]
    return [path for path in own + others if path.is_file()][:1] or [path for path in cursors if path.is_file()]


def _memory_settings(config: Config) -> str:
    """Return the text of the `memory` section of config.yaml, without its comments."""
    return "".join(re.findall(r"(?m)^memory:.*(?:\n(?:[ \t].*)?$)*", without_comments(home(config) / "config.yaml")))


# Transcripts


def database(config: Config) -> Path:
    return home(config) / "state.db"


def sessions(config: Config) -> Iterator[Session]:
    return iter(sessions_in(database(config)))


def locate(config: Config, session_id: str, transcript: str) -> Session | None:
    return next(iter(sessions_in(database(config), session_id)), None) if session_id else None


def sessions_in_file(path: Path) -> list[Session] | None:
    return sessions_in(path) if has_table(path, "messages") else None


def sessions_in(path: Path, only: str = "") -> list[Session]:
    """Return the sessions in a database, or only the one with this id."""
    if not path.is_file():
        return []
    with opened(path) as db:
        ending = "parent.end_reason" if "end_reason" in db.columns("sessions") else "NULL"
        columns = db.pick("sessions", "id source user_id parent_session_id started_at model_config")
        rows = db.rows(
            f"""SELECT s.*, m.id AS last, m.timestamp AS modified, {ending} AS parent_ended
            FROM (SELECT {columns} FROM sessions) s
            LEFT JOIN messages m ON m.id = (SELECT max(id) FROM messages WHERE session_id = s.id)
            LEFT JOIN sessions parent ON parent.id = s.parent_session_id {"WHERE s.id = ?" if only else ""}""",
            *([only] if only else []),
        )
    return [_session(path, row) for row in rows]


def _session(path: Path, row: Record) -> Session:
    modified, subagent = seconds(row["modified"] or row["started_at"]), _is_subagent(row)
    guest = bool(row["user_id"]) or row["source"] not in (None, "cli", "tui", "desktop", "acp", *UNATTENDED)
    return Session("hermes", str(row["id"]), path, modified, str(row["last"]), subagent, guest)


def _is_subagent(row: Record) -> bool:
    """Return whether no person typed a session's prompts.

    A session also has a parent when it carries on from one that the person compressed, branched or reset. Hermes marks
    in `model_config` where a session came from; for older ones there is only the reason for which the parent ended.
    """
    origins = [key for key in record_of(text_of(row["model_config"])) or () if re.fullmatch(r"_\w+_from", key)]
    if row["source"] in UNATTENDED or "_delegate_from" in origins:
        return True
    return bool(row["parent_session_id"]) and not origins and row["parent_ended"] not in CARRIED_ON


def read(session: Session, cursor: int = 0) -> Reading:
    def steps(reading: Reading) -> Iterator[Step]:
        with opened(session.path) as db:
            reading.directory = text_of(db.one("sessions", "id", session.id).get("cwd"))
            calls: dict[str, tuple[str, str]] | None = None
            for row in db.stream("messages", db.pick("messages", COLUMNS), session.id, reading.cursor):
                if calls is None:
                    calls = _calls(_last_calls(db, session.id, row["after"]))
                calls = _calls(row["tool_calls"]) or calls
                if row["role"] not in ("user", "assistant", "tool", "system", "session_meta"):
                    reading.skipped += 1
                undone = row["active"] == 0 and not row["compacted"]
                yield row["after"], [] if undone else _items(row, calls, session)
            yield max(reading.cursor, 0), ()

    return Reading(steps, cursor)


def _last_calls(db: Database, session: str, before: int) -> object:
    """Return the tool calls of the last message before a cursor that made any."""
    sql = "SELECT tool_calls FROM messages WHERE session_id = ? AND id < ? AND tool_calls != '' ORDER BY id DESC"
    return next((row["tool_calls"] for row in db.rows(f"{sql} LIMIT 1", session, before)), None)


def _calls(column: object) -> dict[str, tuple[str, str]]:
    """Return the tool and command of each call in a message, by the call's id."""
    calls, found = decoded(column), {}
    for call in calls if isinstance(calls, list) else ():
        arguments = field(call, "function", "arguments")
        command = text_of(field(record_of(arguments) or arguments, "command"))
        found[text_of(field(call, "id"))] = text_of(field(call, "function", "name")), command
    return found


def _items(row: Record, calls: dict[str, tuple[str, str]], session: Session) -> list[Item]:
    """Return the prompt, reply or end of a tool call that a message holds, if any."""
    text, at = text_of(row["content"]), stamp(row["timestamp"])
    if text.startswith(JSON_MARK):
        text = text_of(decoded(text.removeprefix(JSON_MARK)))
    if row["role"] == "tool":
        call_id = text_of(row["tool_call_id"])
        tool, command = calls.get(call_id, (text_of(row["tool_name"]), ""))
        ended = _outcome(text, command)
        plan = plan_in(tool, record_of(text)) if tool == "todo" else None  # its result is the whole list
        return [Item(*ended, at, tool, command, call_id, plan=plan)] if ended else []
    if not text.strip() or text.lstrip().startswith(HOST_WRITTEN):
        return []
    if row["role"] == "user" and not session.subagent:
        typed = typed_words(text)
        return [Item("prompt", typed, at)] if typed else []
    return [Item("reply", text, at)] if row["role"] == "assistant" else []


def _outcome(text: str, command: str) -> tuple[str, str] | None:
    """Return how a tool call ended, as an item's kind and text, or None if it was interrupted."""
    result = record_of(text) or record_of(text.partition("\n\n")[0])  # the host may append advice
    if result is None:
        return None if text.startswith(("[Tool execution cancelled", "[Tool execution skipped")) else ("success", text)
    code, error = result.get("exit_code"), text_of(result.get("error"))
    output = "\n".join(filter(None, (text_of(result.get("output")), error)))
    if error.startswith("BLOCKED") and "denied" in error and "user" in error.lower():
        return "rejection", ""
    if code == 130 or result.get("status") == "interrupted":
        return None
    if code and not found_nothing(command, code, output):
        return "failure", f"Exit code {code}\n{output}"
    if error or result.get("success") is False:
        return "failure", output or text
    return "success", output if "output" in result else text


# Setup and doctor


# Hermes' own steps: import the folder as a package, register, initialize, then a tool call and a turn.
# The turn is in a second session, since a session is not given what it has saved itself.
TRIAL = """
import importlib.util, json, sys, types
folder, memory, cue, prompt = sys.argv[1:]
spec = importlib.util.spec_from_file_location("zmem_provider", f"{folder}/__init__.py")
module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(module)
providers = []
module.register(types.SimpleNamespace(register_memory_provider=providers.append))
provider = providers[0]
provider.initialize("trial", platform="cli")
saved = json.loads(provider.handle_tool_call("zmem_add", {"content": memory, "cues": [cue], "signal": "user"}))
if "error" in saved:
    sys.exit(saved["error"])
provider.initialize("next trial", platform="cli")
print(json.dumps(provider.prefetch(prompt)))
"""


def provider_folder(config: Config) -> Path:
    """Return the folder from which Hermes loads zmem."""
    return home(config) / "plugins" / "zmem"


def find_install(config: Config) -> Install | None:
    """Return zmem's provider among Hermes' plugins, if it is there or in ZMem 0.8's place."""
    folder, earlier = provider_folder(config), home(config) / "plugins/memory/zmem"
    if os.path.lexists(folder):
        is_chosen = re.search(r"\bprovider:\s*['\"]?zmem(?![\w-])", _memory_settings(config))
        return Install(folder, "" if is_chosen else "run `hermes config set memory.provider zmem`")
    if earlier.exists():
        return Install(earlier, "Hermes does not look there; run `zmem setup --host hermes`")
    return None


def register(config: Config, plugin: Path, run: RunHost) -> str:
    """Put the provider among Hermes' plugins and enable it, and return what to tell the user.

    Hermes has no command that installs from a folder. Its config.yaml is changed only through its own commands.
    """
    import shutil

    provider, folder = _chosen_provider(config, run), provider_folder(config)
    settings = home(config) / "config.yaml"
    kept = settings.with_name("config.yaml.before-zmem")
    note = ""
    try:
        _place_provider(plugin / "hermes-plugin", folder)
        if "#" in text_or_empty(settings) and not kept.exists():
            shutil.copy(settings, kept)
            note = f" Hermes drops comments when it saves its settings; the earlier file is {kept}."
    except OSError as error:
        raise ZmemError(f"the provider could not be put in {folder}: {error}") from error
    _hermes(config, run, "plugins enable zmem --no-allow-tool-override")
    if not provider:
        _hermes(config, run, "config set memory.provider zmem")
    if provider not in ("", "zmem"):
        switch = "`hermes config set memory.provider zmem`"
        return f"Hermes has one memory provider at a time, and still uses {provider}; to switch, run {switch}.{note}"
    return PLUGIN.afterwards + note


def unregister(config: Config, run: RunHost) -> list[str]:
    """Disable and remove the provider, and return the steps that failed."""
    folder, failures = provider_folder(config), []
    if not _is_our_provider(folder):
        return []
    try:
        if _chosen_provider(config, run) == "zmem":
            _hermes(config, run, "config unset memory.provider")
        if folder.exists():
            _hermes(config, run, "plugins disable zmem")
    except ZmemError as error:
        failures.append(str(error))
    try:
        _remove_provider(folder)
    except OSError as error:
        failures.append(f"{folder} could not be removed: {error}")
    return failures


def trial(config: Config, folder: Path) -> tuple[str, dict[str, str]]:
    """Return the code that tries the provider, and the variable with which Hermes would let it find zmem."""
    named = re.search(r"(?m)^(?:export )?ZMEM_HOME=['\"]?([^'\"\n]+)", text_or_empty(home(config) / ".env"))
    zmem_home = named[1] if named else config.env.get("ZMEM_HOME")
    if not zmem_home and not folder.is_symlink():  # it looks in the data directory, which the trial moves
        zmem_home = str(config.data / "plugin")
    return TRIAL, {"ZMEM_HOME": zmem_home} if zmem_home else {}


def _is_our_provider(folder: Path) -> bool:
    """Return whether a folder is zmem's provider. ZMem 0.8's counts, and so does a link to a clone that is gone."""
    if (folder / "plugin.yaml").is_file():
        return bool(re.search(r"(?m)^name:\W*zmem\W*$", without_comments(folder / "plugin.yaml")))
    return folder.is_symlink() and not folder.exists()


def _remove_provider(folder: Path) -> None:
    import shutil

    if folder.is_symlink():
        folder.unlink()
    else:
        shutil.rmtree(folder)


def _place_provider(source: Path, folder: Path) -> None:
    """Link `folder` to the provider's source, or copy it there, in place of an earlier one."""
    import shutil

    if _is_our_provider(folder):
        _remove_provider(folder)
    elif os.path.lexists(folder):
        raise Refused(f"{folder} is not zmem's provider; move it away, and run setup again")
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        folder.symlink_to(source, target_is_directory=True)
    except OSError:  # on Windows, links need a privilege
        shutil.copytree(source, folder, ignore=shutil.ignore_patterns("__pycache__"))


def _chosen_provider(config: Config, run: RunHost) -> str:
    """Return the name of the memory provider that Hermes uses, or an empty string."""
    output, errors = _hermes(config, run, "config get memory.provider")
    if "Failed to parse" in errors:  # asked to save a setting now, Hermes would start the file afresh
        raise Refused(f"{home(config) / 'config.yaml'} is not valid YAML; mend it, and run this again")
    name = output.strip().rpartition("\n")[2]
    return "" if name.lower() in ("null", "none") else name


def _hermes(config: Config, run: RunHost, arguments: str) -> tuple[str, str]:
    """Run `hermes` on the home that zmem looks at, and return its output and its errors."""
    done = run(arguments.split(), config.env | {"HERMES_HOME": str(home(config))})
    return done.stdout, done.stderr


PLUGIN = Plugin(files=("hermes-plugin",), find=find_install, register=register, unregister=unregister, trial=trial)


HOST = Host(
    "hermes",
    "Hermes",
    home=home,
    parse=protocol.parse,
    render=protocol.render,
    sessions=sessions,
    locate=locate,
    sessions_in_file=sessions_in_file,
    read=read,
    loaded_files=loaded_files,
    saver="the tool `zmem_add`",
    reader="the tool `zmem_get`",
    usage=BY_TOOL,
    embedded=True,
    plugin=PLUGIN,
    session_variables=("HERMES_SESSION_ID",),
    renames_sessions=True,
    shell_markers=("HERMES_SESSION_ID",),
    personal_notes=("memories",),
    tested_with="0.19.0",
)
