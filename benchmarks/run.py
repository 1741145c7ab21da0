"""Print the tables of docs/benchmarks.md. Run scripts/test first: it makes the environment and fetches the model."""

import argparse
import os
import runpy
import sys
from importlib import import_module
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path[1:1] = [str(HERE.parent), str(HERE.parent / "tests")]

FUNCTIONS = (
    "quality.injection",
    "quality.pairs",
    "speed.speed",
    "syncing.sync",
    "following.following",
    "serving.throughput",
    "episodes.episodes",
    "episodes.transcript_memory",
    "long_sessions.long_sessions",
    "scanning.scan",
    "scanning.code",
    "dashboard.dashboard",
    "team.postgres",
)
# These take the folder that an option names.
WITH_FOLDER = {
    "quality.locomo": "locomo",
    "episodes.locomo_episodes": "locomo",
    "serving.throughput_against": "against",
}
SCRIPTS = ("fit_gate", "fit_corrections")

if __name__ == "__main__":
    known = {name.rpartition(".")[2]: name for name in (*FUNCTIONS, *WITH_FOLDER, *SCRIPTS)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(known)}")
    parser.add_argument("--locomo", type=Path, help="a folder with LoCoMo's JSON, which is not part of zmem")
    parser.add_argument("--against", type=Path, help="another checkout of zmem, to compare the server with")
    args = parser.parse_args()
    if set(args.names) - set(known):
        parser.error(f"choose from {', '.join(known)}")
    os.environ.update(ZMEM_MODELS_DIR=str(HERE.parent / ".cache" / "models"), OPENBLAS_NUM_THREADS="1")
    for name in map(known.get, args.names or known):
        module, _, function = name.partition(".")
        if name in SCRIPTS:
            runpy.run_module(name, run_name="__main__")
        elif name not in WITH_FOLDER:
            getattr(import_module(module), function)()
        elif folder := getattr(args, WITH_FOLDER[name]):
            getattr(import_module(module), function)(folder)
        else:
            print(f"\n{function} is left out: it needs --{WITH_FOLDER[name]}")
