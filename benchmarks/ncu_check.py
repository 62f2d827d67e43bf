"""Check results/NAME/ncu-cold/estimates.csv against Nsight Compute on every launch of the run."""

import argparse
import time
from pathlib import Path

import pandas as pd
from phasepoint.formats.markers import is_launch, read_markers
from phasepoint.formats.runs import read_run
from phasepoint.formats.window import read_window
from phasepoint.formats.workload import read_private_workload
from phasepoint.host.toolchain import run_tool
from phasepoint.simulators.measurements import read_measurements


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="such as results/graph-short")
    parser.add_argument("--ncu", default="ncu")
    args = parser.parse_args()
    table = pd.read_csv(args.results / "ncu-cold/estimates.csv", index_col="metric")
    if "kind" in table:
        table = table[table.pop("kind") == "count"].drop(columns="weighted_by")
    workload = read_private_workload(args.results / "workload.json")
    everything = (args.results / "ncu-cold/every-launch.csv").absolute()

    started = time.monotonic()
    run_tool(
        [
            *(args.ncu, "--clock-control", "none", "--cache-control", "all"),
            *("--metrics", ",".join(table.index), "--csv", "--page", "raw"),
            *("--print-units", "base", "--log-file", str(everything), *workload.command),
        ],
        Path(workload.directory or everything.parent),
        workload.environment,
    )
    every_s = time.monotonic() - started
    regions_s = read_run(args.results / "ncu-cold/run").duration.wall_ns / 1e9
    print(f"every launch {every_s:.1f} s, regions {regions_s:.1f} s: {every_s / regions_s:.1f}×")

    markers = read_markers(args.results / "markers.txt")
    window = read_window(args.results / "window.json")
    launches = [number for number, marker in enumerate(markers) if is_launch(marker)]
    counters = read_measurements(everything, list(table.index)).set_axis(launches)
    table["measured"] = counters.loc[window.first_slice : window.last_slice].sum()
    table["error_percent"] = 100 * (table["estimate"] / table["measured"] - 1)
    print(f"{len(launches)} launches")
    print(table.drop(columns="format_version").to_string())


if __name__ == "__main__":
    main()
