"""Score the `model` simulator's regions against its whole runs, beside stock SimPoint's.

    python benchmarks/designs_accuracy.py results/NAME... [--seeds N] [--regions N]

Each folder is from `phasepoint run NAME --target designs --validate`; benchmarks/designs/ has the
designs and a database workload. Each seed's regions take their figures from the whole run, slice by
slice. The last table shows how far the regions that were really simulated lie from those figures,
and the cost of their warm-up.
"""

import argparse
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd
from phasepoint.cli import main as phasepoint
from phasepoint.estimate.designs import Simulated, compare_designs
from phasepoint.formats.designs import Figure, read_comparison
from phasepoint.formats.outcomes import Outcome, outcome_file, read_outcome
from phasepoint.formats.regions import Region, read_regions
from phasepoint.formats.reuse import read_slices
from phasepoint.pipeline.study import selection_flags
from phasepoint.simulators.design import Design

Row = dict[str, object]


def whole_runs(folder: Path) -> dict[str, Path]:
    """Each design's folder of simulations: the newest, if its settings have changed."""
    return {
        name: max(
            folder.glob(f"designs/simulations/{name}-{'?' * 12}/whole.json"),
            key=lambda path: path.stat().st_mtime,
        ).parent
        for name in read_comparison(folder / "designs.json").designs
    }


def true_figures(simulations: Path) -> pd.DataFrame:
    return pd.read_csv(simulations / "whole.files/slices.csv", index_col="slice")


def select(folder: Path, method: str, regions: int, seed: int) -> list[Region]:
    stock = ["--stream=cpu", "--method=simpoint", f"--regions={regions}", f"--seed={seed}"]
    flags = {
        "phasepoint": selection_flags(regions, seed),
        "phasepoint, code only": [*selection_flags(regions, seed), "--stream=cpu"],
        "SimPoint": stock,
    }[method]
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "regions.csv")
        files = [f"--vectors={folder}/designs/vectors.npz", f"--output={output}"]
        assert phasepoint(["select", *flags, *files]) == 0
        return read_regions(output)


def score(folder: Path, truths: Mapping[str, pd.DataFrame], regions: Sequence[Region]) -> Row:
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
    slices = read_slices(folder / "designs/slices.npz")
    designs = list(compare_designs(folder.name, regions, slices, simulated).designs.values())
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
    for seed in range(seeds):
        stock = select(folder, "SimPoint", most, seed)
        chosen = {
            "phasepoint": select(folder, "phasepoint", most, seed),
            "phasepoint, code only": select(folder, "phasepoint, code only", most, seed),
            "SimPoint": stock,
            "phasepoint, at SimPoint's cost": select(folder, "phasepoint", len(stock), seed),
        }
        for method, regions in chosen.items():
            yield {"program": folder.name, "method": method, **score(folder, truths, regions)}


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
    print(pd.DataFrame(r for f in args.folders for r in starts(f)).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
