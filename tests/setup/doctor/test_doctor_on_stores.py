"""The report on stores and settings in every state. `patient` proves each time that nothing was changed."""

import json
import re
import sqlite3
from contextlib import closing

import pytest

from support.machine import SHOP
from support.server import Server
from zmem.maintenance.backup import back_up

OLD_SCHEMA = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT);
    CREATE TABLE memory (id TEXT, namespace TEXT, content TEXT, superseded_at TEXT);
    INSERT INTO meta VALUES ('schema_version', '8');
    INSERT INTO memory VALUES ('a', 'user:global', 'Use uv', NULL), ('b', 'global', 'Use ruff', NULL);
"""


def old_store(path):
    path.parent.mkdir(parents=True)
    db = sqlite3.connect(path, isolation_level=None)
    db.executescript(OLD_SCHEMA)
    return db


@pytest.fixture
def stored(machine, store):
    store.add("Deploy with make ship", signal="user")
    back_up(store)
    store.close()
    return machine.data / "store.sqlite"


def test_a_new_machine_gets_text_then_json_and_no_store(patient):
    text, brace, rest = patient.run("--format", "both").stdout.partition("\n{")
    report = json.loads(brace + rest)

    assert re.match(r"zmem doctor: OK \(pass=\d+ warn=\d+ fail=0 skip=\d+\)\n", text)
    assert re.findall(r"(?m)^\[[A-Z]{4}\] ([\w-]+): ", text) == list(patient.by_id(report))
    assert (report["doctor_version"], report["ok"], report["namespace"]) == (1, True, SHOP)
    assert "run `zmem setup`" in report["recommendations"]
    assert not patient.machine.data.exists()


def test_broken_settings_still_get_a_report(patient):
    patient.write(".zmem/config.json", '{"daemon": ')
    report = json.loads(patient.run("--json", code=1, env={"ZMEM_CTX_BUDGET": "lots"}).stdout)
    checks = patient.by_id(report)

    assert checks["settings"]["status"] == "fail"
    assert "config.json" in checks["settings"]["summary"]
    assert "'lots'" in checks["settings"]["summary"]
    assert checks["python"]["status"] == "pass"


def test_a_misspelt_setting_is_named(patient):
    patient.write(".zmem/config.json", {"deamon": False})
    assert (
        "rename it to daemon" in patient.by_id(json.loads(patient.run("--json", code=1).stdout))["settings"]["summary"]
    )


@pytest.mark.parametrize("in_use", [False, True])
def test_a_store_of_0_8_is_read_and_not_upgraded(patient, in_use):
    with closing(old_store(patient.machine.data / "store.sqlite")) as db:
        if not in_use:
            db.close()
        checks = patient.checks(slow=True)

    assert "ZMem 0.8's format, with 2 live" in checks["schema-version"]["summary"]
    assert checks["store-integrity"]["status"] == "pass"
    assert checks["ns-migration"]["fix"] == "run `zmem namespaces merge global user:global`"
    assert checks["operational-health-backup"]["status"] == "warn"


def test_a_missing_store_is_not_rebuilt_from_its_backups(patient, stored):
    assert patient.checks(slow=True)["operational-health-backup"]["status"] == "pass"
    stored.unlink()
    assert "fix: run `zmem restore`" in patient.run().stdout


@pytest.mark.parametrize(("offset", "check"), [(0, "schema-version"), (-4096, "store-integrity")])
def test_a_damaged_store_fails_with_the_way_back(patient, stored, offset, check):
    with open(stored, "r+b") as file:
        file.seek(offset, 2 if offset else 0)
        file.write(b"\xff" * 4096)
    found = patient.checks(slow=True)[check]
    assert (found["status"], found["fix"]) == ("fail", "run `zmem restore --force`")


def test_a_damaged_backup_is_noticed(patient, stored):
    next(stored.parent.glob("backups/*.sqlite")).write_text("not a database " * 99)
    assert "cannot be used" in patient.checks()["operational-health-backup"]["summary"]


def test_a_newer_store_asks_for_an_upgrade(patient, stored):
    with closing(sqlite3.connect(stored)) as db:
        db.execute("PRAGMA user_version = 99")
    assert patient.checks()["schema-version"]["fix"].startswith("upgrade zmem")


def test_a_refused_place_still_gets_a_report(patient):
    drive = str(patient.machine.home / "OneDrive")
    text = patient.run(code=1, env={"ONEDRIVE": drive, "ZMEM_DATA": drive}).stdout
    assert text.startswith("zmem doctor: BLOCKED")
    assert re.search(r"\[FAIL\] store-location-safety: .*OneDrive.*\n +fix: ", text)


def test_split_stores_are_found(patient, stored):
    assert patient.checks()["store-resolution"]["status"] == "pass"
    stray = patient.machine.home / ".claude/plugins/data/zmem-zmem/store.sqlite"
    old_store(stray).close()
    patient.write(".claude/settings.json", {"pluginConfigs": {"zmem@zmem": {"options": {"storeDirectory": "~/other"}}}})
    details = patient.checks()["store-resolution"]["details"]

    assert details["other_stores"] == [str(stray)]
    assert list(details["other_views"].values()) == [str(patient.machine.home / "other/store.sqlite")]
    assert "this shell's variables" in patient.checks(ZMEM_DATA="~/mine")["store-resolution"]["summary"]


def test_long_rules_and_a_project_that_is_off_are_told(patient):
    patient.write(".zmem/core.md", "- Never force-push.\n" * 500)
    checks = patient.checks(ZMEM_OPT_IN="1")
    assert [checks[name]["status"] for name in ("tier0-size", "canonical-namespace")] == ["warn", "warn"]


def test_the_model_is_really_loaded(patient):
    patient.machine.with_model()
    assert patient.checks(slow=True)["embeddings"]["details"]["dimensions"] == 384
    for name in ("tokenizer.json", "model.onnx"):
        folder = patient.write(f"broken/{name}", "junk").parent
    assert "does not load" in patient.checks(slow=True, ZMEM_MODELS_DIR=str(folder))["embeddings"]["summary"]


def test_the_server_and_its_token_are_tried(patient, new_machine):
    with Server(new_machine("server")) as server:
        good = patient.checks(slow=True, ZMEM_URL=server.url, ZMEM_TOKEN=server.token)
        wrong = patient.checks(slow=True, ZMEM_URL=server.url, ZMEM_TOKEN="another-token")
    gone = patient.checks(slow=True, ZMEM_URL=server.url, ZMEM_TOKEN=server.token)

    assert [each["server"]["status"] for each in (good, wrong, gone)] == ["pass", "fail", "fail"]
    assert "zmem token create" in wrong["server"]["fix"]
    assert "zmem serve" in gone["server"]["fix"]
    assert server.token not in json.dumps([good, gone])
    assert patient.checks(ZMEM_URL=server.url)["server"]["status"] == "skip"


def test_a_database_that_cannot_be_used_is_a_failure(machine):
    report = machine.json("doctor", env={"ZMEM_DATABASE": "not-an-address"}, code=1)

    assert [check["id"] for check in report["checks"] if check["status"] == "fail"] == ["database"]
