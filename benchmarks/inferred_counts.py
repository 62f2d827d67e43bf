"""How far the GPU instructions that bursts infer are from exact counts.

    python benchmarks/inferred_counts.py results/in-bursts results/exact

The folders are of one program and input, the second with `gpu_counts: instructions`.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from phasepoint.formats.markers import call_counts, read_markers
from phasepoint.formats.streams import read_npz


def by_launch(folder: Path) -> pd.Series:
    """Streams may interleave differently, so a launch is known by its count within its kernel."""
    (stream,) = (s for s in read_npz(folder / "vectors.npz") if s.name == "gpu")
    kernels = read_markers(folder / "slices.parquet")
    counts = pd.Series(stream.instructions(), [kernels, call_counts(kernels)])
    return counts[counts > 0]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("bursts", type=Path)
    parser.add_argument("exact", type=Path)
    args = parser.parse_args()
    inferred, exact = by_launch(args.bursts).align(by_launch(args.exact), fill_value=0)
    misses = 100 * (inferred - exact) / exact.sum()
    print(f"{len(exact):,} launches. Errors, in percent of all instructions:")
    print(f"  of the total        {misses.sum():+.2f}")
    print(f"  summed by kernel    {np.abs(misses.groupby(level=0).sum()).sum():.2f}")
    print(f"  summed by launch    {np.abs(misses).sum():.2f}")


if __name__ == "__main__":
    main()
