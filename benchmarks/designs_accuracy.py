"""Score studies of designs against their whole runs, beside stock SimPoint's regions.

    python benchmarks/designs_accuracy.py results/NAME... [--configfile FILE] [--simpoint PATH]

Each folder is from `phasepoint run NAME --target designs --validate`, with any simulator. The first
table scores the regions that were really simulated. Where the whole run left each slice's figures,
as the model's does, the second takes each seed's regions from those, for sampling's error alone.
"""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
import yaml
from phasepoint.estimate.designs import Simulated, compare_designs
from phasepoint.formats.designs import Comparison, Figure, read_comparison
from phasepoint.formats.outcomes import Outcome, outcome_file, read_outcome
from phasepoint.formats.regions import Region, read_regions
from phasepoint.formats.reuse import Slices, read_slices
from phasepoint.formats.streams import read_npz
from phasepoint.select.partition import Floats
from phasepoint.select.terrain import PLACES, Terrain, code_places, event_counts
from phasepoint.simulate.choose import choose
from phasepoint.simulate.code import Code
from phasepoint.simulate.designs import DEFAULT_DESIGNS, read_designs, simulator_of
from phasepoint.simulators.design import Design

Row = dict[str, object]
SIMPOINT_DIMENSIONS, SIMPOINT_SEED = 15, 493575226
"""Its defaults."""


def score(study: Comparison, misses: str) -> Row:
    """Means over the designs."""
    designs = list(study.designs.values())
    figures = {
        "time": [design.metrics[study.duration] for design in designs],
        "misses": [design.metrics[misses] for design in designs if misses in design.metrics],
        "design": [design.ratios[study.duration] for design in designs[1:]],
    }

    def error(figure: Figure) -> float:
        return 100 * abs(figure.estimate / figure.full - 1) if figure.full else np.nan

    every = [figure for group in figures.values() for figure in group]
    held = [f.low <= f.full <= f.high for f in every if f.low is not None and f.high and f.full]
    widths = [(f.high - f.low) / f.estimate / 2 for f in figures["design"] if f.low and f.high]
    return {
        "regions": study.regions,
        **{f"{name} error %": fmean(map(error, group)) for name, group in figures.items() if group},
        # One that was not given has not held.
        "held %": 100 * sum(held) / len(every) if held else None,
        "design ± %": 100 * fmean(widths) if widths else None,
        "net speed-up": min(design.net_speedup for design in designs),
    }


def true_figures(folder: Path, design: str) -> tuple[Path, pd.DataFrame] | None:
    """The design's folder of simulations, the newest if there are several, and its slices."""
    tables = folder.glob(f"designs/simulations/{design}-{'?' * 12}/whole.files/slices.csv")
    newest = max(tables, key=os.path.getmtime, default=None)
    return (newest.parents[1], pd.read_csv(newest, index_col="slice")) if newest else None


def region_outcomes(simulations: Path, regions: Sequence[Region]) -> list[Outcome]:
    return [read_outcome(outcome_file(simulations, region.first_slice)) for region in regions]


def start_error(
    regions: Sequence[Region], outcomes: Sequence[Outcome], truth: pd.DataFrame, metric: str
) -> float:
    """How far the regions lie from the same slices of the whole run, in percent of its total."""
    bias = sum(
        region.multiplier * (outcome.counts[metric] - truth[metric][region.first_slice])
        for region, outcome in zip(regions, outcomes, strict=True)
    )
    return float(100 * abs(bias) / truth[metric].sum())


def as_simulated(folder: Path, misses: str) -> Row:
    study, errors = read_comparison(folder / "designs.json"), []
    regions = read_regions(folder / "designs/regions.csv")
    for simulations, truth in filter(None, (true_figures(folder, name) for name in study.designs)):
        outcomes = region_outcomes(simulations, regions)
        errors.append(start_error(regions, outcomes, truth, study.duration))
    row = score(study, misses) | {"worst start error %": max(errors, default=None)}
    return {"program": folder.name, **row}


def simpoint_points(folder: Path, slices: int, seeds: int) -> list[Floats]:
    """The code, projected for each seed as SimPoint would. As text, it may take gigabytes."""
    code = read_npz(folder / "designs/vectors.npz")[0]
    parts = Code(folder / "designs/profile", slices).vectors() if code.name == PLACES else [code]

    @cache
    def matrix(blocks: int) -> Floats:
        return np.random.default_rng(0).uniform(-1, 1, (blocks, seeds * SIMPOINT_DIMENSIONS))

    rows = [p.counts @ matrix(p.counts.shape[1]) / p.instructions().clip(1)[:, None] for p in parts]
    return list(np.hsplit(np.vstack(rows), seeds))


def stock_regions(
    program: Path, points: Floats, slices: Slices, count: int, seed: int
) -> list[Region]:
    lengths = slices.instructions
    with tempfile.TemporaryDirectory() as scratch:
        vectors, places, weights = (Path(scratch, name) for name in "vpw")
        rows = (f"{SIMPOINT_DIMENSIONS}: {' '.join(map(str, row))}\n" for row in points.tolist())
        vectors.write_text(f"{len(points)}:\n{''.join(rows)}")
        words = ["-loadVectorsTxtFmt", vectors, "-k", count, "-seedkm", SIMPOINT_SEED + 10 * seed]
        words += ["-fixedLength", "on", "-saveSimpoints", places, "-saveSimpointWeights", weights]
        subprocess.run([program, *map(str, words)], stdout=subprocess.DEVNULL, check=True)
        chosen = [np.loadtxt(path, ndmin=2)[:, 0].tolist() for path in (places, weights)]
    return [
        Region(number, int(at), int(at), weight, weight * lengths.sum() / lengths[int(at)])
        for number, (at, weight) in enumerate(zip(*chosen, strict=True))
    ]


class Replay:
    """A study whose regions take their figures from the whole run."""

    def __init__(
        self,
        slices: Slices,
        truths: Mapping[str, tuple[Design, pd.DataFrame]],
        events: Floats | None,
    ) -> None:
        self._slices, self._truths, self._events = slices, truths, events
        self._warmups = {n: simulator_of(d).warmups(slices, d) for n, (d, _) in truths.items()}

    def _simulated(self, name: str, places: Sequence[int]) -> Simulated:
        design, truth = self._truths[name]
        rows = zip(
            truth.iloc[np.minimum(places, len(truth) - 1)].to_numpy(),
            self._warmups[name][places],
            strict=True,
        )
        drift = (
            truth["instructions"].sum() - self._slices.instructions.sum()
        ) / self._slices.interval
        outcomes = [
            Outcome(
                dict(zip(truth.columns, counts.tolist(), strict=True)),
                "cycles",
                int(warmup),
                drift=drift,
            )
            for counts, warmup in rows
        ]
        totals = dict(zip(truth.columns, truth.sum().tolist(), strict=True))
        return Simulated(design, outcomes, Outcome(totals, "cycles"))

    def study(self, regions: Sequence[Region]) -> Comparison:
        places = [region.first_slice for region in regions]
        simulated = {name: self._simulated(name, places) for name in self._truths}
        return compare_designs("", regions, self._slices, simulated, self._events)


def replays(folder: Path, designs: Mapping[str, Design], args: argparse.Namespace) -> Iterator[Row]:
    found = {name: true_figures(folder, name) for name in designs}
    truths = {name: (designs[name], table[1]) for name, table in found.items() if table}
    if len(truths) < len(designs):
        return
    slices = read_slices(folder / "designs/slices.npz")
    streams = read_npz(folder / "designs/vectors.npz")
    replay = Replay(slices, truths, event_counts(streams))
    lengths, code = slices.instructions.astype(np.float64), code_places(streams)
    terrains = {"phasepoint": Terrain(lengths, code, event_counts(streams), slices.unit)}
    if args.code_only:
        terrains["phasepoint, code only"] = Terrain(lengths, code, None, slices.unit)
    peer_seeds = args.simpoint_seeds or args.seeds
    points = simpoint_points(folder, len(slices), peer_seeds) if args.simpoint else []
    for seed in range(args.seeds):
        chosen = {
            method: choose(terrain, slices, list(designs.values()), seed, args.regions)
            for method, terrain in terrains.items()
        }
        if seed < len(points):
            count = len(chosen["phasepoint"])
            chosen["SimPoint"] = stock_regions(args.simpoint, points[seed], slices, count, seed)
        for method, regions in chosen.items():
            row = score(replay.study(regions), args.misses)
            yield {"program": folder.name, "method": method, **row}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--configfile", type=Path, help="the studies' own, if they had one")
    parser.add_argument("--simpoint", type=Path, help="the SimPoint 3.2 program")
    parser.add_argument("--code-only", action="store_true", help="also select without the events")
    parser.add_argument("--misses", default="l2_misses", metavar="METRIC")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--simpoint-seeds", type=int, help="default: as many")
    parser.add_argument("--regions", type=int)
    args = parser.parse_args()
    given = yaml.safe_load(args.configfile.read_text())["designs"] if args.configfile else None
    designs = read_designs(given or DEFAULT_DESIGNS)
    if simulated := [folder for folder in args.folders if (folder / "designs.json").exists()]:
        table = pd.DataFrame(as_simulated(folder, args.misses) for folder in simulated)
        print(table.round(3).to_string(index=False))
    if rows := [row for folder in args.folders for row in replays(folder, designs, args)]:
        means = pd.DataFrame(rows).groupby(["program", "method"], sort=False).mean()
        print(means.round(2).to_string())


if __name__ == "__main__":
    main()
