"""`phasepoint estimate-designs`: the regions' outcomes in; `designs.json` out."""

import argparse
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from phasepoint.estimate.drift import Drift, reach
from phasepoint.estimate.estimator import (
    Estimate,
    Floats,
    estimate_ratio,
    estimate_total,
    multipliers,
)
from phasepoint.estimate.paired import Sample, design_ratio
from phasepoint.formats.designs import Comparison, DesignResult, Figure, write_comparison
from phasepoint.formats.outcomes import INSTRUCTIONS, WHOLE, Outcome, outcome_file, read_outcome
from phasepoint.formats.regions import Region, read_regions
from phasepoint.formats.reuse import Slices, read_slices
from phasepoint.formats.streams import read_npz
from phasepoint.select.terrain import event_counts
from phasepoint.simulate.designs import design_digest, parse_designs
from phasepoint.simulators.design import Design
from phasepoint.support.errors import InputError

MOST_COLD_START = 0.1
# Two runs of one program differ by a few instructions, if only through their environment.
_RERUN_SHARE = 1e-3


@dataclass(frozen=True)
class Simulated:
    design: Design
    outcomes: Sequence[Outcome]
    """One for each region."""
    whole: Outcome | None = None

    def samples(self) -> dict[str, Sample]:
        """Of the metrics that every region has."""
        first, every = self.outcomes[0], self.outcomes
        counts = (name for name in first.counts if all(name in o.counts for o in every))
        rates = (name for name in first.rates if all(name in o.rates for o in every))
        samples = {
            name: Sample(np.array([o.counts[name] for o in every], float)) for name in counts
        }
        sides = {name: np.array([o.rates[name] for o in every]).T for name in rates}
        return samples | {name: Sample(*pair) for name, pair in sides.items() if pair[1].any()}

    def left_out(self) -> dict[str, str]:
        named = {name for o in self.outcomes for name in (*o.counts, *o.rates)}
        partial = dict.fromkeys(sorted(named - self.samples().keys()), "some regions lack it")
        return partial | {name: why for o in self.outcomes for name, why in o.left_out.items()}

    def cold_share(self, regions: Sequence[Region], slices: Slices) -> float:
        return float(multipliers(regions) @ [o.cold_share for o in self.outcomes]) / len(slices)

    def full(self, metric: str) -> float | None:
        if not self.whole:
            return None
        above, below = self.whole.rates.get(metric, (0, 0))
        return above / below if below else self.whole.counts.get(metric)


def _widened(value: Estimate, cold_start: float, full: float | None, drift: float = 0) -> Figure:
    """A bias does not shrink as chance does, so it is added in full. Drift is chance."""
    if value.low is None or value.high is None:
        return Figure(value.estimate, None, None, value.interval_reason, cold_start, full)
    margin = (cold_start + _RERUN_SHARE) * value.estimate
    below, above = (
        math.hypot(bound - value.estimate, drift * value.estimate) + margin
        for bound in (value.low, value.high)
    )
    bounds = max(value.estimate - below, 0), value.estimate + above
    return Figure(value.estimate, *bounds, None, cold_start, full, drift)


def _metrics(
    regions: Sequence[Region], slices: Slices, found: Simulated, drift: Drift
) -> dict[str, Figure]:
    scale, cold_share = multipliers(regions), found.cold_share(regions, slices)
    figures = {}
    for name, sample in found.samples().items():
        above, *below = sample.sides()
        doubt = abs(float(scale @ [o.doubts.get(name, 0) for o in found.outcomes]))
        if name == INSTRUCTIONS:
            total = float(slices.instructions.sum())
            figures[name] = _widened(Estimate(total, total, total), 0, found.full(name))
            continue
        value = (
            estimate_ratio(regions, above, below[0], (name, name))
            if below
            else estimate_total(regions, above, name)
        )
        cold_start = cold_share + (doubt / value.estimate if value.estimate else 0)
        moved = reach(drift.changes(sample))
        figures[name] = _widened(value, cold_start, found.full(name), moved)
    return figures


def _ratio(
    regions: Sequence[Region],
    samples: tuple[Sample, Sample],
    ours: Figure,
    theirs: Figure,
    shared_bias: float,
    drift: Drift,
) -> Figure:
    full = ours.full / theirs.full if ours.full is not None and theirs.full else None
    value = design_ratio(regions, *samples)
    # Regions that agree exactly show no scatter to pair, which leaves the two totals' own.
    if value.low is None and ours.low is not None and ours.high and theirs.low and theirs.high:
        return Figure(value.estimate, ours.low / theirs.high, ours.high / theirs.low, full=full)
    moved = reach(drift.changes(samples[0]) - drift.changes(samples[1]))
    return _widened(value, ours.cold_start + theirs.cold_start - shared_bias, full, moved)


def _require_one_build(name: str, found: Simulated) -> None:
    first: dict[str, str] = {}
    for path, digest in (item for outcome in found.outcomes for item in outcome.files.items()):
        if first.setdefault(path, digest) != digest:
            raise InputError(f"{path} changed while design {name} ran. Run the same command again.")


def compare_designs(
    workload: str,
    regions: Sequence[Region],
    slices: Slices,
    simulated: Mapping[str, Simulated],
    events: Floats | None = None,
) -> Comparison:
    """`events` are the profile's, with a row for each slice."""
    off = np.abs([[o.drift for o in found.outcomes] for found in simulated.values()]).max(axis=0)
    known = np.column_stack([slices.instructions, *([] if events is None else [events])])
    drift = Drift(regions, off, known.astype(np.float64))
    metrics = {name: _metrics(regions, slices, found, drift) for name, found in simulated.items()}
    baseline_name, baseline = next(iter(simulated.items()))
    duration, total = baseline.outcomes[0].duration, int(slices.instructions.sum())
    designs = {}
    for name, found in simulated.items():
        _require_one_build(name, found)
        if duration not in metrics[name]:
            raise InputError(f"Design {name} does not give {duration} for every region.")
        if (cold := metrics[name][duration].cold_start) > MOST_COLD_START:
            raise InputError(
                f"Design {name} starts its regions so cold that {duration} could be off by "
                f"{cold:.0%}, so there is no estimate. {found.outcomes[0].remedy}"
            )
        ratios, samples, base_samples = {}, found.samples(), baseline.samples()
        # Of two biases with one sign, only the larger can show in a ratio.
        shared_bias = min(each.cold_share(regions, slices) for each in (found, baseline))
        for metric, ours in metrics[name].items():
            if not (theirs := metrics[baseline_name].get(metric)) or not theirs.estimate:
                continue
            if (
                found is baseline
                or metric == INSTRUCTIONS
                or found.design.has_same(metric, baseline.design)
            ):
                ratios[metric] = Figure(1, 1, 1, full=1 if found.whole else None)
            else:
                pair = samples[metric], base_samples[metric]
                ratios[metric] = _ratio(regions, pair, ours, theirs, shared_bias, drift)
        measured = sum(o.counts[INSTRUCTIONS] for o in found.outcomes)
        designs[name] = DesignResult(
            found.design.simulator,
            found.design.describe(),
            design_digest(name, found.design),
            metrics[name],
            ratios,
            found.left_out(),
            speedup=total / measured,
            net_speedup=total / (measured + sum(o.warmup for o in found.outcomes)),
        )
    return Comparison(
        workload,
        duration,
        total,
        slices.interval,
        len(slices),
        len(regions),
        slices.threads,
        designs,
        slices.unit,
    )


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--name", required=True, help="the workload's")
    parser.add_argument("--designs", required=True, metavar="JSON", help="the baseline first")
    parser.add_argument(
        "--simulations", type=Path, nargs="+", required=True, help="a folder for each design"
    )
    parser.add_argument("--regions", type=Path, required=True, metavar="regions.csv")
    parser.add_argument("--slices", type=Path, required=True, metavar="slices.npz")
    parser.add_argument("--vectors", type=Path, required=True, metavar="vectors.npz")
    parser.add_argument("--validate", action="store_true", help="add the whole run's figures")
    parser.add_argument("--output", type=Path, required=True, metavar="designs.json")


def run(args: argparse.Namespace) -> None:
    regions, designs = read_regions(args.regions), parse_designs(args.designs)
    simulated = {
        name: Simulated(
            design,
            [read_outcome(outcome_file(folder, region.first_slice)) for region in regions],
            read_outcome(outcome_file(folder, WHOLE)) if args.validate else None,
        )
        for (name, design), folder in zip(designs.items(), args.simulations, strict=True)
    }
    events = event_counts(read_npz(args.vectors))
    comparison = compare_designs(args.name, regions, read_slices(args.slices), simulated, events)
    write_comparison(args.output, comparison)
