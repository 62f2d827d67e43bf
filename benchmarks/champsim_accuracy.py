"""Score ChampSim studies against whole runs that were recorded, as each takes most of an hour.

    python benchmarks/champsim_accuracy.py results/sqlite results/bzip2 [--seeds N]

benchmarks/designs/champsim/README.md says how the studies and the whole runs are made. The first
table scores the regions that were really simulated. The second takes each seed's regions from the
whole run's slices, for sampling's error alone.
"""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from designs_accuracy import Replay, Row, score
from phasepoint.estimate.designs import Simulated, compare_designs
from phasepoint.formats.outcomes import outcome_file, read_outcome
from phasepoint.formats.regions import read_regions
from phasepoint.formats.reuse import read_slices, require_same_run
from phasepoint.formats.streams import read_npz
from phasepoint.select.terrain import Terrain, code_places, event_counts
from phasepoint.simulate.choose import choose
from phasepoint.simulators.champsim.settings import ChampSimDesign
from phasepoint.simulators.champsim.simulation import read_figures

RECORDED = Path(__file__).parent / "designs/champsim"
DESIGNS = {
    name: ChampSimDesign.model_validate({"simulator": "champsim", "binary": f"champsim_{name}"})
    for name in ("base", "large")
}
MISSES = "l2c_misses"


def true_slices(folder: Path, design: str) -> pd.DataFrame:
    table = pd.read_csv(RECORDED / f"{folder.name}.csv", index_col="slice")
    return pd.DataFrame({"instructions": table["instructions"], "cycles": table[design]})


def as_simulated(folder: Path) -> Row:
    regions = read_regions(folder / "designs/regions.csv")
    slices, simulated, starts = read_slices(folder / "designs/slices.npz"), {}, []
    for name, design in DESIGNS.items():
        newest = max(folder.glob(f"designs/simulations/{name}-{'?' * 12}"), key=os.path.getmtime)
        outcomes = [read_outcome(outcome_file(newest, region.first_slice)) for region in regions]
        whole = read_figures(RECORDED / f"{folder.name}-{name}.json")
        require_same_run(np.array([whole.counts["instructions"]]), slices)
        simulated[name] = Simulated(design, outcomes, whole)
        cycles = true_slices(folder, name)["cycles"]
        bias = sum(
            region.multiplier * (outcome.counts["cycles"] - cycles[region.first_slice])
            for region, outcome in zip(regions, outcomes, strict=True)
        )
        starts.append(100 * abs(bias) / cycles.sum())
    study = compare_designs(folder.name, regions, slices, simulated)
    return {"program": folder.name, **score(study, MISSES), "worst start error %": max(starts)}


def replays(folder: Path, seeds: int) -> Iterator[Row]:
    slices = read_slices(folder / "designs/slices.npz")
    streams, lengths = read_npz(folder / "designs/vectors.npz"), slices.instructions.astype(float)
    terrain = Terrain(lengths, code_places(streams), event_counts(streams), slices.unit)
    replay = Replay(slices, {name: (d, true_slices(folder, name)) for name, d in DESIGNS.items()})
    for seed in range(seeds):
        regions = choose(terrain, slices, list(DESIGNS.values()), seed)
        yield {"program": folder.name, **score(replay.study(regions), MISSES)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    print(pd.DataFrame(map(as_simulated, args.folders)).round(3).to_string(index=False))
    if rows := [row for folder in args.folders for row in replays(folder, args.seeds)]:
        print(pd.DataFrame(rows).groupby("program", sort=False).mean().round(2).to_string())


if __name__ == "__main__":
    main()
