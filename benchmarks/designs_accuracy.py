"""Score the `model` simulator's regions against its whole runs, beside stock SimPoint's.

    python benchmarks/designs_accuracy.py results/NAME... [--seeds N] [--regions N]

Each folder is from `phasepoint run NAME --target designs --validate`; benchmarks/designs/ has the
designs and a database workload. Each seed's regions take their figures from the whole run, slice by
slice. The last table shows how far the regions that were really simulated lie from those figures,
and the cost of their warm-up.
"""

import argparse
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from phasepoint.estimate.designs import Simulated, compare_designs
from phasepoint.formats.designs import Figure, read_comparison
from phasepoint.formats.outcomes import Outcome, outcome_file, read_outcome
from phasepoint.formats.regions import Region, read_regions
from phasepoint.formats.reuse import Slices, read_slices
from phasepoint.formats.streams import Stream, read_npz
from phasepoint.select.terrain import Terrain, code_places, event_counts
from phasepoint.simpoint.algorithm import pick_simpoints
from phasepoint.simulate.choose import choose
from phasepoint.simulate.designs import DEFAULT_DESIGNS, read_designs
from phasepoint.simulators.design import Design

Row = dict[str, object]


def whole_runs(folder: Path) -> dict[str, Path]:
    """Each design's folder of simulations: the newest, if its settings have changed."""
    found = sorted(folder.glob("designs/simulations/*/whole.files"), key=os.path.getmtime)
    newest = {path.parent.name.rpartition("-")[0]: path.parent for path in found}
    return {"small": newest["small"]} | newest


def true_figures(simulations: Path) -> pd.DataFrame:
    return pd.read_csv(simulations / "whole.files/slices.csv", index_col="slice")


def stock_regions(code: Sequence[Stream], most: int, seed: int) -> list[Region]:
    picks = pick_simpoints(code, most, seed, "stock", True)
    rows = zip(picks.slices.tolist(), np.bincount(picks.labels).tolist(), strict=True)
    return [Region(n, at, at, 0, members) for n, (at, members) in enumerate(rows)]


def score(slices: Slices, truths: Mapping[str, pd.DataFrame], regions: Sequence[Region]) -> Row:
    def outcome(counts: "pd.Series[float]") -> Outcome:
        return Outcome({str(name): float(count) for name, count in counts.items()}, "cycles")

    simulated = {
        name: Simulated(
            Design(simulator="model", timeout=None),
            [outcome(truth.iloc[region.first_slice]) for region in regions],
            outcome(truth.sum()),
        )
        for name, truth in truths.items()
    }
    designs = list(compare_designs("", regions, slices, simulated).designs.values())
    figures = {
        "cycles": [design.metrics["cycles"] for design in designs],
        "L2 misses": [design.metrics["l2_misses"] for design in designs],
        "design": [design.ratios["cycles"] for design in designs[1:]],
    }

    def error(figure: Figure) -> float:
        return 100 * abs(figure.estimate / (figure.full or 1) - 1)

    row: Row = {f"{k} error %": sum(map(error, v)) / len(v) for k, v in figures.items()}
    every = [figure for group in figures.values() for figure in group]
    held = [f.low <= f.full <= f.high for f in every if f.low is not None and f.high and f.full]
    widths = [(f.high - f.low) / f.estimate / 2 for f in figures["design"] if f.low and f.high]
    return row | {
        "held %": 100 * sum(held) / len(every) if held else None,
        "design ± %": 100 * sum(widths) / len(widths) if widths else None,
        "regions": len(regions),
    }


def selections(folder: Path, seeds: int, most: int) -> Iterator[Row]:
    truths = {name: true_figures(path) for name, path in whole_runs(folder).items()}
    slices = read_slices(folder / "designs/slices.npz")
    streams = read_npz(folder / "designs/vectors.npz")
    designs = list(read_designs(DEFAULT_DESIGNS).values())
    lengths, code = slices.instructions.astype(np.float64), code_places(streams)
    ours = Terrain(lengths, code, event_counts(streams), slices.unit)
    blind = Terrain(lengths, code, None, slices.unit)
    for seed in range(seeds):
        stock = stock_regions(streams[:1], most, seed)
        chosen = {
            "phasepoint": choose(ours, slices, designs, seed, most),
            "phasepoint, code only": choose(blind, slices, designs, seed, most),
            "phasepoint, at SimPoint's cost": choose(ours, slices, designs, seed, len(stock)),
            "SimPoint": stock,
        }
        for method, regions in chosen.items():
            yield {"program": folder.name, "method": method, **score(slices, truths, regions)}


def starts(folder: Path) -> Iterator[Row]:
    regions = read_regions(folder / "designs/regions.csv")
    designs = read_comparison(folder / "designs.json").designs
    for name, path in whole_runs(folder).items():
        cycles, bias = true_figures(path)["cycles"], 0.0
        for region in regions:
            simulated = read_outcome(outcome_file(path, region.first_slice)).counts["cycles"]
            bias += region.multiplier * (simulated - cycles[region.first_slice])
        yield {
            "program": folder.name,
            "design": name,
            "cold-start error %": 100 * bias / cycles.sum(),
            "allowed for %": 100 * designs[name].metrics["cycles"].cold_start,
            "speed-up": designs[name].speedup,
            "net speed-up": designs[name].net_speedup,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--regions", type=int, default=50)
    args = parser.parse_args()
    scores = pd.DataFrame(r for f in args.folders for r in selections(f, args.seeds, args.regions))
    print(scores.groupby(["program", "method"], sort=False).mean().round(2).to_string())
    simulated = [folder for folder in args.folders if (folder / "designs.json").exists()]
    print(pd.DataFrame(r for f in simulated for r in starts(f)).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
