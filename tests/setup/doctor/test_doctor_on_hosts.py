"""The report on hosts. `patient` proves each time that nothing was changed."""

import json
import re
import shutil

import pytest

from zmem import __version__
from zmem.model import clock
from zmem.system.log import log

pytestmark = pytest.mark.slow

CODEX_COPY = f".codex/plugins/cache/zmem/zmem/{__version__}"


def test_the_hook_is_run_from_the_copy_that_the_host_runs(patient):
    plugin = patient.install_in_claude(patient.plugin())
    checks = patient.by_id(json.loads(patient.run("--json", root=plugin).stdout))

    assert checks["claude-hook"]["status"] == "pass"
    assert checks["claude-hook"]["details"] == {"folder": str(plugin), "last_success": None}
    assert checks["codex-hook"]["status"] == "skip"


def test_a_dead_hook_and_a_lost_interpreter_are_reported_with_the_last_success(patient, store):
    machine = patient.machine
    store.add("Deploy with make ship", signal="user", cues=["how do I deploy"])
    assert "make ship" in machine.prompt("how do I deploy with make ship")
    (patient.install_in_claude(patient.plugin("Ada Example/zmem")) / "store.py").unlink()
    checks = patient.checks(slow=True, ZMEM_PYTHON=str(machine.home / "gone/python"))

    assert [checks[name]["status"] for name in ("python", "claude-hook", "sqlite-fts5")] == ["fail", "fail", "pass"]
    assert re.search(r"last successful run: \d{4}-", checks["claude-hook"]["summary"])
    assert checks["last-injection"]["details"]["chars"] > len("Deploy with make ship")


def test_drift_and_a_disabled_plugin_are_told(patient):
    patient.install_in_claude(patient.write("old/plugin.json", {"version": "0.8.4"}).parent)
    patient.write(".claude/settings.json", {"enabledPlugins": {"zmem@zmem": False}, "cleanupPeriodDays": 3})
    checks = patient.checks(CLAUDE_CODE_DISABLE_AUTO_MEMORY="")

    assert "claude has 0.8.4" in checks["version-drift"]["summary"]
    assert "claude-native-memory" not in checks
    assert checks["claude-hook"]["fix"] == "run `claude plugin enable zmem@zmem`"
    assert checks["session-retention"]["status"] == "warn"
    shutil.rmtree(patient.machine.home / "old")
    assert "is gone" in patient.checks()["claude-hook"]["summary"]


def test_codex_needs_trust_and_a_run_since_the_install(patient):
    hooks = {event: [{"hooks": [{}]}] for event in ("UserPromptSubmit", "Stop")}
    patient.write(f"{CODEX_COPY}/hooks/codex.json", {"hooks": hooks})
    table = '[hooks.state."zmem@zmem:hooks/codex.json:{}:0:0"]\ntrusted_hash = "sha256:00"\n'
    patient.write(".codex/config.toml", table.format("stop"))
    assert patient.checks()["codex-hook-trust"]["details"] == {"untrusted": ["UserPromptSubmit"]}

    patient.write(".codex/config.toml", table.format("stop") + table.format("user_prompt_submit"))
    assert patient.checks()["codex-hook-trust"]["status"] == "warn"
    patient.machine.prompt("how do I deploy", host="codex")
    assert patient.checks()["codex-hook-trust"]["status"] == "pass"


def test_the_hooks_of_codex_and_zcode_are_run(patient):
    patient.write(".zcode/cli/config.json", {"plugins": {"dirs": [str(patient.plugin(CODEX_COPY))]}})
    checks = patient.checks(slow=True)
    assert [checks[f"{host}-hook"]["status"] for host in ("codex", "zcode")] == ["pass", "pass"], checks


def test_a_hermes_that_would_not_load_the_provider_fails(patient):
    patient.write(".hermes/plugins/memory/zmem/__init__.py", "")
    assert "does not look there" in patient.checks()["hermes-hook"]["fix"]
    patient.write(".hermes/plugins/zmem/__init__.py", "")
    patient.write(".hermes/config.yaml", "model:\n  provider: zmem\nmemory:\n  # provider: zmem\n")
    assert "memory.provider" in patient.checks()["hermes-hook"]["fix"]
    patient.write(".hermes/config.yaml", "memory:\n\n  provider: 'zmem'  # ours\n")
    assert patient.checks()["hermes-hook"]["status"] == "skip"


def test_the_hermes_provider_is_run(patient):
    plugin = patient.plugin()
    shutil.copytree(plugin / "hermes-plugin", patient.machine.home / ".hermes/plugins/zmem")
    patient.write(".hermes/config.yaml", "memory:\n  provider: zmem\n")
    found = patient.checks(slow=True)["hermes-hook"]
    assert found["status"] == "pass", found

    (plugin / "zmem/hooks/boundary.py").unlink()
    assert patient.checks(slow=True)["hermes-hook"]["status"] == "fail"


def test_an_error_from_before_an_upgrade_is_no_warning(patient):
    patient.write(".zmem/zmem-bg.log", f"{clock.now(-60)} error in hook recall: StoreTooNew: Upgrade zmem.\n")
    assert patient.checks()["last-error"]["status"] == "warn"

    patient.write(".zmem/plugin/store.py", "")

    assert patient.checks()["last-error"]["status"] == "pass"


def test_the_last_error_is_shown_without_secrets_or_escapes(patient):
    secret = "ghp_" + "a1B2" * 9
    path = patient.write(".zmem/zmem-bg.log", f"2999-01-01T00:00:00Z error in launcher: \x1b[2Jno {secret}\n")
    log(path, "session-cadence: fine")
    text = patient.run("--quick").stdout

    assert "[WARN] last-error: 2999-01-01T00:00:00Z error in launcher" in text
    assert secret not in text
    assert "\x1b" not in text
