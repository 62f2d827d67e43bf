"""Time and peak memory of `phasepoint select` as the profile grows.

    python benchmarks/selection_scale.py FOLDER [--slices 100000 1000000] [--simpoint PATH]

It writes profiles of 100 entries a slice into FOLDER (1.1 GB for a million slices), and reuses
them. With --simpoint, stock SimPoint 3.2 clusters the smallest one too.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from phasepoint.support.files import atomic_path

ENTRIES = 100
KERNELS = 40
CHUNK = 10_000


def write_profile(folder: Path, slices: int, kinds: int = KERNELS) -> None:
    random = np.random.default_rng(0)
    blocks = np.sort([random.choice(20_000, ENTRIES, replace=False) + 1 for _ in range(kinds)])
    lines = ["T" + "".join(f":{block}:%d " for block in row) + "\n" for row in blocks]
    usual = random.lognormal(7, 1, (kinds, ENTRIES)) * random.lognormal(0, 1, (kinds, 1))
    rates = random.lognormal(0, 0.5, kinds)
    kernels = random.integers(kinds, size=slices)
    times = np.empty(slices)
    (folder / "markers.txt").write_text("".join(f"kernel{kernel}\n" for kernel in kernels))
    with atomic_path(folder / "cpu.bb") as scratch, scratch.open("w") as file:
        for start in range(0, slices, CHUNK):
            chunk = kernels[start : start + CHUNK]
            counts = usual[chunk] * random.lognormal(0, 0.2, (len(chunk), ENTRIES))
            counts = np.ceil(counts * random.lognormal(0, 0.3, (len(chunk), 1)))
            times[start : start + CHUNK] = counts.sum(axis=1) * rates[chunk]
            rows = zip(chunk, counts.astype(np.int64).tolist(), strict=True)
            file.writelines(lines[kernel] % tuple(row) for kernel, row in rows)
        times *= random.lognormal(0, 0.05, slices)
        rows_text = "".join(f"{at},{value:.0f}\n" for at, value in enumerate(times))
        (folder / "pilot.csv").write_text("slice,wall_ns\n" + rows_text)


def measure(command: list[str], folder: Path) -> tuple[float, float]:
    """Seconds and peak GiB of a whole process."""
    start = time.perf_counter()
    child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--slices", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--kernels", type=int, default=KERNELS, help="use a FOLDER for each")
    parser.add_argument("--simpoint", type=Path, help="stock SimPoint's executable")
    args = parser.parse_args()
    select = [sys.executable, "-m", "phasepoint", "select", "--vectors", "cpu.bb"]
    select += ["--markers", "markers.txt", "--pilot", "pilot.csv", "--metric", "wall_ns"]
    folders = {slices: args.folder / str(slices) for slices in sorted(args.slices)}
    for slices, folder in folders.items():
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / "cpu.bb").exists():
            write_profile(folder, slices, args.kernels)

    base = None
    for slices, folder in folders.items():
        seconds, gib = measure([*select, "--output", "regions.csv"], folder)
        base = base or (slices, seconds)
        print(
            f"select    {slices:>9,} slices  {seconds:6.1f} s  {gib:5.2f} GiB  "
            f"{seconds / base[1]:.1f}× the time for {slices / base[0]:g}× the slices",
            flush=True,
        )
    if args.simpoint and base:
        stock = [str(args.simpoint.resolve()), "-loadFVFile", "cpu.bb", "-maxK", "50"]
        seconds, gib = measure([*stock, "-saveSimpoints", "stock.simpoints"], folders[base[0]])
        print(
            f"SimPoint  {base[0]:>9,} slices  {seconds:6.1f} s  {gib:5.2f} GiB  "
            f"{seconds / base[1]:.1f}× select's time"
        )


if __name__ == "__main__":
    main()
