"""The real parts that scripts/test installs."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CACHE = (ROOT / ".cache").resolve()
MODELS = CACHE / "models"


def need(found, what):
    """Return `found`. Where it is missing the test is skipped, except under CI, where that would hide a fault."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is missing; `scripts/test --all` installs it")
    return found


def model_folder():
    need((MODELS / "tokenizer.json").exists(), "the embedding model")
    return MODELS


def conda_program(environment, name):
    return Path(need(shutil.which(name, path=CACHE / environment / "env" / "bin"), f"{name} from conda-forge"))


def npm_program(name):
    return Path(need(shutil.which(name, path=CACHE / "npm" / "node_modules" / ".bin"), name))
