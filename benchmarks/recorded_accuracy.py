"""Score studies in ChampSim or gem5 against whole runs that were recorded once, as each is slow.

    python benchmarks/recorded_accuracy.py {champsim,gem5} results/NAME... [--seeds N] [--record]

designs/README.md says how the studies are made. The first table scores the regions that were really
simulated. The second takes each seed's regions from the whole run, for sampling's error alone.
"""

import argparse
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from designs_accuracy import Replay, Row, region_outcomes, score, start_error
from phasepoint.estimate.designs import Simulated, compare_designs
from phasepoint.formats.outcomes import PRINTED, WHOLE, outcome_file, read_outcome, write_outcome
from phasepoint.formats.regions import read_regions
from phasepoint.formats.reuse import Slices, read_slices, require_same_run
from phasepoint.formats.streams import read_npz
from phasepoint.select.terrain import Terrain, code_places, event_counts
from phasepoint.simulate.choose import choose
from phasepoint.simulate.designs import read_designs
from phasepoint.simulators.design import Design

DATA = Path(__file__).with_name("designs")
MISSES = {"champsim": "l2c_misses", "gem5": "l2_misses"}
HEARTBEAT = re.compile(r"^Heartbeat CPU 0 instructions: (\d+) cycles: (\d+)", re.MULTILINE)


def between_heartbeats(printed: Path, slices: Slices, cycles: float) -> pd.DataFrame:
    """ChampSim's figures for each slice. Its heartbeat must be no longer than one."""
    ends = slices.instructions.cumsum()
    beats = [(0, 0), *HEARTBEAT.findall(printed.read_text()), (ends[-1], cycles)]
    so_far = np.interp(ends, *np.array(beats, float).T).round().astype(int)
    table = {"instructions": slices.instructions, "cycles": np.diff(so_far, prepend=0)}
    return pd.DataFrame(table).rename_axis("slice")


class Study:
    def __init__(self, folder: Path, simulator: str, designs: Mapping[str, Design]) -> None:
        self._folder, self._simulator, self._designs = folder, simulator, designs
        self._slices = read_slices(folder / "designs/slices.npz")

    def _recorded(self, design: str, suffix: str) -> Path:
        return DATA / f"recorded/{self._simulator}-{self._folder.name}-{design}{suffix}"

    def _simulations(self, design: str) -> Path:
        found = self._folder.glob(f"designs/simulations/{design}-{'?' * 12}")
        return max(found, key=os.path.getmtime)

    def _true_slices(self, design: str) -> pd.DataFrame:
        return pd.read_csv(self._recorded(design, ".csv.gz"), index_col="slice")

    def record(self) -> None:
        for design in self._designs:
            simulations = self._simulations(design)
            whole = read_outcome(outcome_file(simulations, WHOLE))
            write_outcome(self._recorded(design, ".json"), replace(whole, files={}))
            files = simulations / f"{WHOLE}.files"
            table = (
                between_heartbeats(files / PRINTED, self._slices, whole.counts["cycles"])
                if self._simulator == "champsim"
                else pd.read_csv(files / "slices.csv", index_col="slice")
            )
            table.to_csv(self._recorded(design, ".csv.gz"))

    def as_simulated(self) -> Row:
        regions = read_regions(self._folder / "designs/regions.csv")
        simulated, starts = {}, []
        for name, design in self._designs.items():
            outcomes = region_outcomes(self._simulations(name), regions)
            whole = read_outcome(self._recorded(name, ".json"))
            require_same_run(np.array([whole.counts["instructions"]]), self._slices)
            simulated[name] = Simulated(design, outcomes, whole)
            starts.append(start_error(regions, outcomes, self._true_slices(name), "cycles"))
        study = compare_designs(self._folder.name, regions, self._slices, simulated)
        row = score(study, MISSES[self._simulator]) | {"worst start error %": max(starts)}
        return {"program": self._folder.name, **row}

    def replays(self, seeds: int, count: int | None) -> Iterator[Row]:
        slices, streams = self._slices, read_npz(self._folder / "designs/vectors.npz")
        lengths = slices.instructions.astype(float)
        terrain = Terrain(lengths, code_places(streams), event_counts(streams), slices.unit)
        replay = Replay(
            slices,
            {n: (d, self._true_slices(n)) for n, d in self._designs.items()},
            event_counts(streams),
        )
        for seed in range(seeds):
            study = replay.study(choose(terrain, slices, list(self._designs.values()), seed, count))
            yield {"program": self._folder.name, **score(study, MISSES[self._simulator])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulator", choices=MISSES)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--regions", type=int, help="for the seeds; default: as in a study")
    parser.add_argument("--record", action="store_true", help="keep the whole runs of --validate")
    args = parser.parse_args()
    config = yaml.safe_load((DATA / f"{args.simulator}.yaml").read_text())
    studies = [Study(f, args.simulator, read_designs(config["designs"])) for f in args.folders]
    for study in studies if args.record else ():
        study.record()
    print(pd.DataFrame(study.as_simulated() for study in studies).round(3).to_string(index=False))
    if rows := [row for study in studies for row in study.replays(args.seeds, args.regions)]:
        print(pd.DataFrame(rows).groupby("program", sort=False).mean().round(2).to_string())


if __name__ == "__main__":
    main()
