"""What importing and following notes costs, in processor time. The things that are compared take turns."""

import os
import statistics

from harness import load, row, scratch, synthetic, table

RUNS = 3
STARTS = 11


def processor_seconds(action, *args, **options):
    """Return the processor time that the programs of a call take."""
    before = os.times()
    action(*args, **options)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def texts(size):
    return [" ".join(memory["content"].split()) for memory in synthetic(size + 500)[-size:]]


def write_notes(path, notes):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join("## " + note.replace(": ", "\n\n", 1) + "\n\n" for note in notes))


def importing(size=1_000):
    notes, pairs = texts(size), []
    for _ in range(RUNS):
        with scratch(model=False) as first, scratch(model=False) as second:
            write_notes(first.cwd / "CLAUDE.md", notes)
            imported = processor_seconds(first.run, "import", "--yes")
            pairs.append((imported, processor_seconds(load, second, [{"content": note} for note in notes])))
            assert first.json("stats")["live"] >= size * 0.99
    report(f"import {size:,} notes", "as many JSONL rows", pairs)


def starting(size=3_000, files=30):
    notes = texts(size)
    with scratch(model=False) as following, scratch(model=False) as plain, scratch(model=False) as empty:
        for number in range(files):
            write_notes(following.cwd / f".cursor/rules/{number}.mdc", notes[number::files])
        following.run("import", "--yes")
        load(plain, [{"content": note} for note in notes])
        empty.run("init")
        times = [[start(machine) for machine in (following, plain, empty)] for _ in range(STARTS + 1)][1:]
    doing = f"start with {size:,} followed notes"
    report(doing, "as many memories, none followed", [(each[0], each[1]) for each in times])
    report(doing, "an empty store", [(each[0], each[2]) for each in times])


def start(machine):
    return processor_seconds(machine.hook, "session-start", host="claude", source="startup")


def report(doing, floor, pairs):
    own, base = (statistics.mean(side) for side in zip(*pairs))
    row(doing, floor, round(own * 1000), round(base * 1000), own / base)


def following():
    """Print what an import and the start of a session cost."""
    table("Doing", "Against", "ms", "its ms", "Ratio")
    importing()
    starting()
