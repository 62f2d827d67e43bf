"""Time `phasepoint simpoint` beside a SimPoint 3.2 program, and check that their files are equal.

python benchmarks/simpoint_speed.py PATH/TO/simpoint simpoint.bb.gz --max-k 100
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path


def timed_run(
    command: Sequence[str], environment: Mapping[str, str], folder: Path
) -> tuple[float, bytes]:
    """The whole process's seconds, and the simpoints and weights that it wrote."""
    files = [folder / "simpoints", folder / "weights"]
    for file in files:
        file.unlink(missing_ok=True)
    start = time.perf_counter()
    subprocess.run(
        [*command, "-saveSimpoints", files[0], "-saveSimpointWeights", files[1]],
        env={**os.environ, **environment},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return time.perf_counter() - start, b"".join(file.read_bytes() for file in files)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stock", help="the SimPoint 3.2 program")
    parser.add_argument("vectors", help="a .bb or .bb.gz file")
    parser.add_argument("--max-k", default="100")
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()

    flags = ["-loadFVFile", args.vectors, "-maxK", args.max_k]
    flags += ["-inputVectorsGzipped"] if args.vectors.endswith(".gz") else []
    ours = [sys.executable, "-m", "phasepoint", "simpoint", *flags]
    with tempfile.TemporaryDirectory() as folder:
        cache = {"NUMBA_CACHE_DIR": folder}
        contenders = {
            "SimPoint 3.2": ([args.stock, *flags], {}),
            "phasepoint": (ours, cache),
            "phasepoint, one thread": (ours, {**cache, "NUMBA_NUM_THREADS": "1"}),
        }
        first_run, expected = timed_run(ours, cache, Path(folder))
        seconds: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(args.repeats):
            for name, (command, environment) in contenders.items():
                elapsed, written = timed_run(command, environment, Path(folder))
                if written != expected:
                    sys.exit(f"{name} wrote other files than phasepoint's first run")
                seconds[name].append(elapsed)
    seconds["phasepoint, first run (compiles)"] = [first_run]

    stock = statistics.median(seconds["SimPoint 3.2"])
    print("| Program | Median seconds | Range | Speed-up |\n|---|---|---|---|")
    for name, times in seconds.items():
        median = statistics.median(times)
        print(
            f"| {name} | {median:.2f} | {min(times):.2f}–{max(times):.2f} | {stock / median:.1f}× |"
        )


if __name__ == "__main__":
    main()
