"""How near the ratio of two designs comes to the whole run's, and how often its interval holds.

Each folder has a program's cpu.bb.gz, and each slice's figures in small.csv.gz and large.csv.gz.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from phasepoint.cli import main
from phasepoint.estimate.estimator import region_totals
from phasepoint.estimate.paired import Sample, design_ratio
from phasepoint.formats.regions import read_regions

METRICS = ("cycles", "l2_misses", "instructions/cycles", "l2_misses/l1_misses")


def trials(folder: Path, size: int, seed: int, scratch: Path) -> Iterator[dict[str, object]]:
    flags = {"vectors": folder / "cpu.bb.gz", "regions": size, "seed": seed, "output": scratch}
    main(["select", *(f"--{flag}={value}" for flag, value in flags.items())])
    regions = read_regions(scratch)
    tables = [pd.read_csv(folder / f"{design}.csv.gz") for design in ("large", "small")]
    for metric in METRICS:
        sides = [table[metric.split("/")].to_numpy(float).T for table in tables]
        found = design_ratio(regions, *(Sample(*region_totals(regions, side)) for side in sides))
        large, small = (side[0].sum() / (side[1:].sum() or 1) for side in sides)
        truth = large / small
        row = {"metric": metric, "regions": size, "program": folder.name}
        row |= {"error %": 100 * abs(found.estimate / truth - 1), "given": found.low is not None}
        if found.low is not None and found.high is not None:
            row["held"] = float(found.low <= truth <= found.high)
            row["half-width %"] = 50 * (found.high - found.low) / truth
        yield row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=20)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        results = pd.DataFrame(
            row
            for folder in args.folders
            for size in (10, 30)
            for seed in range(args.seeds)
            for row in trials(folder, size, seed, Path(temporary, "regions.csv"))
        )
    for keys in (["metric", "regions", "program"], ["metric", "regions"]):
        print(results.groupby(keys).mean(numeric_only=True).round(2).to_string())
