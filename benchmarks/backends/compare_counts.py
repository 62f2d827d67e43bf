"""Set two profiles of one program side by side: each kernel's GPU instructions, summed."""

import argparse
from pathlib import Path

import pandas as pd
from phasepoint.formats.markers import read_markers
from phasepoint.formats.streams import read_npz


def kernel_totals(results: Path) -> "pd.Series[float]":
    (gpu,) = (stream for stream in read_npz(results / "vectors.npz") if stream.name == "gpu")
    totals = pd.Series(gpu.instructions(), read_markers(results / "markers.txt"))
    return totals[totals > 0].groupby(level=0).sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path, help="results/NAME of one profiler")
    parser.add_argument("other", type=Path, help="results/NAME of the other")
    args = parser.parse_args()
    table = pd.DataFrame(
        {"reference": kernel_totals(args.reference), "other": kernel_totals(args.other)}
    ).fillna(0)
    table.loc["all kernels"] = table.sum()
    difference = 100 * (table["other"] / table["reference"] - 1)
    print(table.astype(int).assign(difference_percent=difference.round(4)).to_string())


if __name__ == "__main__":
    main()
