"""A simulator as users bring them: it skips, starts with empty caches, warms up and measures.

Usage: BACKEND CONFIG INTERVAL SKIP WARMUP INSTRUCTIONS OUTPUT PROGRAM...
CONFIG holds the L2's bytes, or `include FILE`.
"""

import csv
import os
import subprocess
import sys
from array import array
from pathlib import Path

HEADER_WORDS, END_OF_SLICE = 16906, 7

backend, config, interval, *counts, output = sys.argv[1:8]
skip, warmup, length = (round(int(count) / int(interval)) for count in counts)
folder, last = Path(output).parent, skip + warmup + int(counts[2]) // (int(interval) - 100)
tool = [f"{backend}/valgrind", "--tool=phasepoint", "-q", "--px-file-backed=sp-at-mem-access"]
tool += [f"--traces={folder}", f"--interval={interval}", "--depth=1", f"--region={skip},{last}"]
subprocess.run([*tool, *sys.argv[8:]], env=os.environ | {"VALGRIND_LIB": backend}, check=True)

(captured,) = folder.glob("*.region")
words = array("Q", captured.read_bytes())
captured.unlink()
empty = array("Q", [words[0]] + [0] * (HEADER_WORDS - 1))
events = words[HEADER_WORDS + sum(words[1:5]) :]
kinds, ends = events.tobytes()[::8], [0]
while end := kinds.find(END_OF_SLICE, ends[-1]) + 1:
    ends.append(end)


def setting(path):
    text = Path(path).read_text()
    return setting(text.split()[1]) if text.startswith("include ") else text


def simulate(slices):
    design = ["32768", "8", "32768", "8", setting(config), "16", "0", "0", "16384"]
    given = (empty + events[: ends[min(slices, len(ends) - 1)]]).tobytes()
    done = subprocess.run([f"{backend}/replay", *design], input=given, capture_output=True)
    return next(csv.DictReader(done.stdout.decode().splitlines()))


# The run's last slice is longer than the others.
slices = length + (int(counts[2]) - length * int(interval) > 100)
before, after = simulate(warmup), simulate(warmup + slices)
own = {name: int(after[name]) - int(before[name]) for name in after}
cycles = own["instructions"] + 100 * own["l2_misses"]
cycles += 10 * (own["l1i_misses"] + own["l1d_misses"] + own["branch_misses"])
row = f"{own['instructions']},{cycles},{own['l2_misses']},{own['instructions'] / cycles}"
Path(output).write_text(f"instructions,cycles,l2_misses,ipc\n{row}\n")
