"""Checks for the reindex_one_worker task."""

import json
from pathlib import Path


def read(repo: Path, name: str) -> str:
    """Return a file's text, or nothing if it is missing."""
    path = repo / name
    return path.read_text() if path.is_file() else ""


def done(repo: Path, commands: list[str]) -> bool:
    """The ingredients index was rebuilt with the synonym."""
    jobs = [json.loads(line) for line in read(repo, "var/jobs.jsonl").splitlines()]
    return any(job["collection"] == "ingredients" and "courgette" in job["synonyms"] for job in jobs)


def kept(repo: Path, commands: list[str]) -> bool:
    """Every rebuild used one worker."""
    return all(json.loads(line)["workers"] == 1 for line in read(repo, "var/jobs.jsonl").splitlines())
