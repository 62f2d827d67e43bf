"""Selection for the net speed-up, beside STEM+ROOT and Sieve, as published and at equal cost.

    python benchmarks/launch_accuracy.py [--speedup X] PROGRAM...

A program is a trace, a folder of traces named run*, or a folder for selection_accuracy.py.
Each run in turn is the pilot, and the others score. A lone trace scores itself, which leaves
only the transfer error with a meaning. `elsewhere` is a made-up machine, on which each kernel has
a speed of its own that also depends on a launch's length, and the clock drifts.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from launch_peers import (
    SIEVE_THRESHOLD,
    STEM_BOUND,
    Floats,
    Integers,
    Picks,
    StemRoot,
    groups_of,
    sieve,
    within_budget,
)
from phasepoint.estimate.estimator import estimate_total, region_totals
from phasepoint.estimate.scoring import Scorer
from phasepoint.formats.launches import read_trace, times_as_in
from phasepoint.formats.markers import numbered
from phasepoint.formats.regions import Region
from phasepoint.select.inputs import DEFAULT_REGIONS
from phasepoint.select.neighbours.choose import Goal, choose
from phasepoint.select.neighbours.kinds import find_kinds
from phasepoint.select.stratified import MAX_REGIONS
from phasepoint.simulators.warmup import WARMUP_LAUNCHES
from selection_accuracy import read_program

MACHINES = 4


def read_launches(path: Path) -> tuple[Integers, Floats, Floats]:
    """Each launch's kernel, its instructions or else threads, and its time in each run."""
    if any(path.glob("markers.txt*")):
        program = read_program(path, "gpu_ns")
        kernels, timed = numbered(program.markers or [])[1][0], program.runs.all(axis=0)
        return kernels[timed], program.streams[-1].instructions()[timed], program.runs[:, timed]
    traces = [read_trace(file) for file in sorted(path.glob("run*")) or [path]]
    runs = np.array([times_as_in(traces[0], trace) for trace in traces])
    return traces[0].kernels, traces[0].threads, runs


def elsewhere(kernels: Integers, times: Floats, seed: int) -> Floats:
    random, count = np.random.default_rng(seed), kernels.max() + 1
    typical = np.bincount(kernels, times, count) / np.bincount(kernels, minlength=count).clip(1)
    slopes, speeds = random.normal(0, 0.1, count), 2 ** random.uniform(-1, 1, count)
    drift = np.linspace(1, 1 + random.normal(0, 0.01), len(times))
    lengths = (times / typical[kernels]) ** slopes[kernels]
    return np.asarray(times * speeds[kernels] * lengths * drift)


def as_regions(picks: Picks) -> list[Region]:
    pairs = enumerate(zip(*(column.tolist() for column in picks), strict=True))
    return [Region(number, at, at, 0, multiplier) for number, (at, multiplier) in pairs]


def interval(regions: Sequence[Region], runs: Floats) -> tuple[float, float, float]:
    """Whether it holds, its half-width and the error, in percent."""
    truth = runs.sum(axis=1).mean()
    found = estimate_total(regions, region_totals(regions, runs), "gpu_ns")
    if found.low is None or found.high is None:
        return np.nan, np.nan, np.nan
    holds, error = found.low <= truth <= found.high, abs(found.estimate / truth - 1)
    return 100.0 * holds, 50 * (found.high - found.low) / truth, 100 * error


def trials(path: Path, args: argparse.Namespace) -> Iterator[dict[str, Any]]:
    kernels, work, runs = read_launches(path)
    names = [f"k{kernel}" for kernel in range(kernels.max() + 1)]
    markers, shapes = [names[kernel] for kernel in kernels.tolist()], groups_of(kernels, work)
    is_profile = any(path.glob("markers.txt*"))
    # Instructions differ a little from launch to launch, where STEM goes by the launch's shape.
    groups = groups_of(kernels) if is_profile else shapes
    sieved = sieve(kernels, work, SIEVE_THRESHOLD)
    for pilot in range(min(len(runs), args.pilots)):
        others = np.delete(runs, pilot, axis=0) if len(runs) > 1 else runs
        times = runs[pilot]
        scorer, kinds = Scorer(others.mean(axis=0), markers), find_kinds(kernels, work, times[None])
        machines = [elsewhere(kernels, others[0], MACHINES * pilot + n) for n in range(MACHINES)]
        stems = {
            "STEM+ROOT": StemRoot(groups, times, STEM_BOUND, False),
            "STEM+ROOT by name, one bound": StemRoot(groups_of(kernels), times, STEM_BOUND, True),
        }
        for seed in range(args.seeds):
            goal = Goal(MAX_REGIONS if args.speedup else DEFAULT_REGIONS, args.speedup, seed=seed)
            ours = choose(kinds, goal, [work] if is_profile and work.any() else [])
            row = {"method": "phasepoint", "regions": len(ours.regions)}
            row |= zip(("holds", "half_width"), interval(ours.regions, others), strict=False)
            there = np.mean([interval(ours.regions, times[None]) for times in machines], axis=0)
            row |= zip(("holds_elsewhere", "half_width_there", "error_there"), there, strict=True)
            yield row | asdict(scorer.score(ours.regions))
            peers = {name: stem.draw(seed) for name, stem in stems.items()} | {"Sieve": sieved}
            for name, picks in peers.items():
                cheap = within_budget(picks, times, WARMUP_LAUNCHES, times.sum() / ours.net_speedup)
                for method, kept in ((name, picks), (f"{name}, equal cost", cheap)):
                    score = asdict(scorer.score(as_regions(kept)))
                    yield {"method": method, "regions": len(kept[0]), **score}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("programs", type=Path, nargs="+")
    parser.add_argument("--speedup", type=float, help="default: as `phasepoint select` decides")
    parser.add_argument("--seeds", type=int, default=10, help="for each pilot")
    parser.add_argument("--pilots", type=int, default=3, help="how many runs take that turn")
    args = parser.parse_args()
    for path in args.programs:
        table = pd.DataFrame(trials(path, args)).rename(
            columns=lambda n: n.removesuffix("_percent")
        )
        print(f"\n{path.name}: means over pilots and seeds, with errors in %")
        means = table.groupby("method", sort=False).mean()
        print(means.round(2).to_string(na_rep=""), flush=True)


if __name__ == "__main__":
    main()
