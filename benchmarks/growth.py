"""Find readers that grow faster than their input: `python benchmarks/growth.py [READER ...]`.

Each reader of text_readers.py gets one fragment, repeated to a size and to four times that size. The fragments are the
single marks and the words of its valid inputs, at the start of a text and after a part of a valid input. A case is
printed if the longer input takes over eight times the processor time, and makes the exit code 1.
"""

import random
import re
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from text_readers import READERS

from zmem.model.errors import ZmemError

SIZES = (1_000, 4_000, 16_000, 64_000)  # characters
NOTICEABLE = 0.008  # seconds; a shorter time is mostly noise
PIECE = r"\w+|[\s\S]"


def cases(seeds):
    """Return each opening with the fragment that is repeated after it."""
    found = {("", mark + gap) for mark in " \t\n\"'`\\([{<*_#>-|,.:a1" for gap in ("", " ", "\n", "a")}
    for seed in seeds:
        pieces = re.findall(PIECE, seed)
        for at in range(len(pieces)):
            opening = "".join(pieces[:at])
            found |= {(opening, "".join(pieces[at : at + length])) for length in (1, 2, 3, 5)}
            found.add((opening, " "))
    return random.Random(1).sample(sorted(found), len(found))


def seconds(read, opening, fragment, size):
    """Return the processor time that one input takes. It ends in a character that completes no pattern."""
    text = opening + fragment * (size // len(fragment)) + "\u00a4"
    began = time.process_time()
    with suppress(ZmemError):
        read(text)
    return time.process_time() - began


def slow_case(measure):
    """Return a case's size and its times at that size and at four times that size, if it grows too fast.

    The size rises until the time is noticeable. A suspect is then measured once more, one size further.
    """
    shorter = measure(SIZES[0])
    for size in SIZES[1:]:
        taken = measure(size)
        if taken > NOTICEABLE:
            if taken > 5 * shorter and (longer := measure(4 * size)) > 8 * taken:
                return size, taken, longer
            break
        shorter = taken
    return None


def main(names):
    if not set(names) <= set(READERS):
        return f"the readers are {', '.join(READERS)}"
    found = 0
    for name in names or READERS:
        read, seeds = READERS[name]
        for opening, fragment in cases(seeds):
            if slow := slow_case(partial(seconds, read, opening, fragment)):
                found += 1
                times = "{:,} characters take {:.3f} s, four times as many {:.3f} s".format(*slow)
                print(f"SLOW {name}: {fragment!r} after {opening[-30:]!r}: {times}", flush=True)
        print(f"{name}: {len(cases(seeds)):,} cases", flush=True)
    return bool(found)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
