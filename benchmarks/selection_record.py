"""Record a CPU program's vectors and modelled cycles, as ground truth for selection.

    python benchmarks/selection_record.py FOLDER [--blocks N] -- COMMAND...

The program runs once under Callgrind's cache and branch models, cut every N basic blocks.
FOLDER gains cpu.bb.gz (instructions for each 32 bytes of code) and small.csv.gz, whose cycles are
instructions + 10 × L1 misses + 100 × L2 misses + 10 × branch misses, with an L2 of 256 KiB.
"""

import argparse
import gzip
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

CALLGRIND = (
    "valgrind -q --tool=callgrind --cache-sim=yes --branch-sim=yes --I1=32768,8,64 "
    "--D1=32768,8,64 --LL=262144,8,64 --dump-instr=yes --dump-line=no --compress-pos=no "
    "--combine-dumps=yes"
)


def read_dumps(lines: Iterable[str]) -> Iterator[tuple[Counter[int], Counter[str]]]:
    """For each dump, the instructions of each piece of code, and the total of each event."""
    ids: dict[tuple[str, int], int] = {}
    counts: Counter[int] = Counter()
    events, module, is_call = [], "", False
    for line in lines:
        if line.startswith("0x"):
            # The line after `calls=` holds the callee's cost, which its own lines hold too.
            if not is_call and len(words := line.split(maxsplit=2)) > 1:
                piece = module, int(words[0], 16) // 32
                counts[ids.setdefault(piece, len(ids) + 1)] += int(words[1])
            is_call = False
        elif line.startswith("calls="):
            is_call = True
        elif line.startswith("ob="):
            module = line.split()[0]
        elif line.startswith("events:"):
            events = line.split()[1:]
        elif line.startswith("totals:") and counts:
            yield +counts, Counter(dict(zip(events, map(int, line.split()[1:]), strict=False)))
            counts = Counter()


def figures(events: Counter[str]) -> dict[str, int]:
    l1 = events["I1mr"] + events["D1mr"] + events["D1mw"]
    l2 = events["ILmr"] + events["DLmr"] + events["DLmw"]
    branches = events["Bcm"] + events["Bim"]
    return {
        "instructions": events["Ir"],
        "l1_misses": l1,
        "l2_misses": l2,
        "branch_misses": branches,
        "cycles": events["Ir"] + 10 * l1 + 100 * l2 + 10 * branches,
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--blocks", type=int, default=1_000_000)
    parser.add_argument("command", nargs="+")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        dumps = Path(scratch) / "dumps"
        flags = [f"--dump-every-bb={args.blocks}", f"--callgrind-out-file={dumps}"]
        command = [*CALLGRIND.split(), *flags, *args.command]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        with dumps.open() as lines, gzip.open(args.folder / "cpu.bb.gz", "wt") as vectors:
            for counts, events in read_dumps(lines):
                print("T" + " ".join(f":{at}:{counts[at]}" for at in sorted(counts)), file=vectors)
                rows.append(figures(events))
    pd.DataFrame(rows).to_csv(args.folder / "small.csv.gz", index_label="slice")


if __name__ == "__main__":
    main()
