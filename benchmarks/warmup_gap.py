"""How much of the gap between cold and warm caches each length of warm-up closes.

Run it in the pipeline's folder, with results/NAME/gpu_ns/regions.csv and the ncu back end.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from phasepoint.formats.regions import read_regions
from phasepoint.host.toolchain import run_tool

METRICS = ["gpu__time_duration.sum", "dram__bytes.sum"]


def estimate(results: Path, backend: Path, *start: str) -> "pd.Series[float]":
    regions = results / "gpu_ns/regions.csv"
    with TemporaryDirectory() as scratch:
        run_tool(
            [
                *(sys.executable, "-m", "phasepoint", "count", *start, "--metrics", *METRICS),
                *("--workload", results / "workload.json", "--backends", backend),
                *("--regions", regions, "--markers", results / "markers.txt"),
                *("--program-log", f"{scratch}/log", "--output", f"{scratch}/run"),
            ]
        )
        counters = pd.read_csv(f"{scratch}/run/counters.csv", index_col="slice")
    terms = [
        r.multiplier * counters.loc[r.first_slice : r.last_slice].sum()
        for r in read_regions(regions)
    ]
    return pd.DataFrame(terms).sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="such as results/graph-short")
    parser.add_argument("--backend", type=Path, default=Path(".phasepoint/native/ncu"))
    parser.add_argument("--launches", nargs="+", default=["0", "1", "2", "4", "8", "16", "32"])
    args = parser.parse_args()
    warm = estimate(args.results, args.backend, "--caches=warm")
    print(f"--caches=warm  {warm.iloc[0] / 1e6:.2f} ms  {warm.iloc[1] / 1e9:.3f} GB")
    for start in ["--caches=cold", *(f"--warmup={launches}" for launches in args.launches)]:
        time, traffic = estimate(args.results, args.backend, start)
        gap = 100 * (time / warm.iloc[0] - 1)
        print(f"{start:14} {time / 1e6:.2f} ms ({gap:+.1f}%)  {traffic / 1e9:.3f} GB", flush=True)


if __name__ == "__main__":
    main()
