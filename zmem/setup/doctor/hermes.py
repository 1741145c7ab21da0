"""The trial for Hermes, which has a provider where other hosts have a hook command."""

from __future__ import annotations

import re
import sys
import tempfile
from pathlib import Path

from zmem.hosts.homes import hermes_home
from zmem.model.errors import ZmemError
from zmem.setup import trial
from zmem.setup.doctor.installs import text_at
from zmem.setup.doctor.processes import output
from zmem.system.config import Config

# Hermes' own steps: import the folder as a package, register, initialize, then a tool call and a turn.
DRIVER = """
import importlib.util, json, sys, types
path, memory, cue, prompt = sys.argv[1:]
spec = importlib.util.spec_from_file_location("zmem_provider", path)
module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(module)
providers = []
module.register(types.SimpleNamespace(register_memory_provider=providers.append))
provider = providers[0]
provider.initialize("trial", platform="cli")
saved = json.loads(provider.handle_tool_call("zmem_add", {"content": memory, "cues": [cue], "signal": "user"}))
if "error" in saved:
    sys.exit(saved["error"])
print(json.dumps(provider.prefetch(prompt)))
"""


def try_provider(config: Config, folder: Path) -> None:
    env = {name: value for name, value in config.env.items() if name == "ZMEM_HOME" or not name.startswith("ZMEM_")}
    named = re.search(r"(?m)^(?:export )?ZMEM_HOME=['\"]?([^'\"\r\n]+)", text_at(hermes_home(config) / ".env"))
    if named:
        env["ZMEM_HOME"] = named[1]
    elif not folder.is_symlink():  # it looks in the data directory, which the trial moves
        env.setdefault("ZMEM_HOME", str(config.data / "plugin"))
    with tempfile.TemporaryDirectory(prefix="zmem-") as data:
        env |= {"ZMEM_DATA": data, "ZMEM_DAEMON": "0", "ZMEM_MODELS_DIR": str(config.models)}
        env["ZMEM_PYTHON"] = config.text("python")
        words = (str(folder / "__init__.py"), trial.MEMORY, trial.CUE, trial.PROMPT)
        project = Path(data, "project")
        project.mkdir()
        if trial.MEMORY not in output(env, sys.executable, "-IBc", DRIVER, *words, cwd=str(project)):
            cause = text_at(Path(data, config.log.name))[-300:] or "it said nothing"
            raise ZmemError(f"the provider did not recall a trial memory: {cause}")
