"""Score Accel-Sim's regions against whole runs that were recorded once.

    python benchmarks/accel_sim_accuracy.py NAME=kernelslist.g... [--seeds N] [--simulate]

The designs are in designs/accel-sim.yaml, and the figures of each launch in designs/recorded/.
Their 5,000 cycles of launch latency are most of a small launch and easy to estimate, so each run
is also recorded without them. Each seed's regions take their figures from the whole run. With
--simulate, those of the first seed are also really simulated.
"""

import argparse
import resource
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from phasepoint.estimate.designs import Simulated, compare_designs
from phasepoint.formats.designs import Figure
from phasepoint.formats.outcomes import INSTRUCTIONS, Outcome
from phasepoint.formats.regions import Region
from phasepoint.formats.reuse import Slices
from phasepoint.select.terrain import Terrain, code_places, event_counts
from phasepoint.simulate.choose import choose
from phasepoint.simulators.accel_sim import AccelSim, reader
from phasepoint.simulators.accel_sim.capture import from_trace
from phasepoint.simulators.accel_sim.profile import from_traces
from phasepoint.simulators.accel_sim.settings import AccelSimDesign
from phasepoint.simulators.design import Job, Source
from phasepoint.support.arguments import key_and_value

Row = dict[str, object]
DATA = Path(__file__).with_name("designs")
L2_BYTES = 8 << 20
APART = ("cycles", INSTRUCTIONS)


def designs_with(latency: int) -> dict[str, AccelSimDesign]:
    given = yaml.safe_load((DATA / "accel-sim.yaml").read_text())["designs"]
    more = ["-gpgpu_kernel_launch_latency", str(latency)]
    return {
        name: AccelSimDesign(**settings | {"arguments": settings["arguments"] + more})
        for name, settings in given.items()
    }


def error(figure: Figure) -> float:
    return 100 * abs(figure.estimate / (figure.full or 1) - 1)


def width(figure: Figure) -> float:
    return 50 * ((figure.high or np.nan) - (figure.low or 0)) / figure.estimate


def held(figures: Sequence[Figure]) -> float:
    """A figure that has no interval counts as a miss."""
    return 100 * float(np.mean([(f.low or 0) <= (f.full or 0) <= (f.high or -1) for f in figures]))


def score(regions: Sequence[Region], slices: Slices, simulated: Mapping[str, Simulated]) -> Row:
    designs = list(compare_designs("", regions, slices, simulated).designs.values())
    cycles, ratio = [design.metrics["cycles"] for design in designs], designs[1].ratios["cycles"]
    others = [f for d in designs for k, f in d.metrics.items() if f.full and k not in APART]
    return {
        "regions": len(regions),
        "cycles error %": np.mean([*map(error, cycles)]),
        "cycles ± %": np.mean([*map(width, cycles)]),
        "design error %": error(ratio),
        "design ± %": width(ratio),
        "held %": held([*cycles, ratio]),
        "L2 misses error %": np.mean([error(d.metrics["L2_total_cache_misses"]) for d in designs]),
        "other counts held %": held(others),
        "net speed-up": min(design.net_speedup for design in designs),
    }


def simulate(design: AccelSimDesign, job: Job) -> tuple[Outcome, float]:
    """Also returns the cycles of the job, with its warm-up."""
    job.folder.mkdir()
    subprocess.run(AccelSim().command(design, job).words, check=True)
    with (log := job.folder / "accel-sim.log").open() as lines:
        return AccelSim().outcome(design, job), reader.read(log, lines).table.gpu_sim_cycle.sum()


def rows(name: str, trace: Path, scratch: Path, args: argparse.Namespace) -> Iterator[Row]:
    streams, slices = from_traces(trace, scratch)
    lengths = slices.instructions.astype(np.float64)
    terrain = Terrain(lengths, code_places(streams), event_counts(streams), slices.unit)
    warmups = AccelSim().warmups(slices, None)
    stock = list(designs_with(5000).values())
    chosen = [choose(terrain, slices, stock, seed, args.regions) for seed in range(args.seeds)]
    captures = {r.first_slice: scratch / str(r.first_slice) for r in chosen[0]}
    from_trace(trace, captures, L2_BYTES)

    def recorded(table: pd.DataFrame, at: Sequence[int]) -> Outcome:
        counts = {str(metric): float(total) for metric, total in table.iloc[list(at)].sum().items()}
        return Outcome(counts | {INSTRUCTIONS: lengths[at].sum()}, "cycles", warmups[at].sum())

    whole = pd.read_csv(DATA / f"recorded/accel-sim-{name}.csv.gz", index_col="slice")
    for latency in (5000, 0):
        designs = designs_with(latency)
        own = whole[whole.latency == latency]
        true = {d: own[own.design == d].drop(columns=["latency", "design"]) for d in designs}
        totals = {design: recorded(table, range(len(slices))) for design, table in true.items()}
        case: Row = {"trace": name, "launch latency": latency}
        for regions in chosen:
            places = [[region.first_slice] for region in regions]
            found = {
                d: Simulated(design, [recorded(true[d], at) for at in places], totals[d])
                for d, design in designs.items()
            }
            yield case | {"figures": f"{args.seeds} seeds"} | score(regions, slices, found)
        if not args.simulate:
            continue
        found, by_cycles, gaps = {}, [], []
        for d, design in designs.items():
            began = resource.getrusage(resource.RUSAGE_CHILDREN)
            jobs = (
                Job(name, Source(scratch, 1, trace), slices, n, Path(f"{c}-{d}-{latency}"), c, {})
                for n, c in captures.items()
            )
            outcomes, cycles = zip(*(simulate(design, job) for job in jobs), strict=True)
            seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(began[:2])
            print(f"{name}, {d}, latency {latency}: the regions took {seconds:.1f} CPU-seconds.")
            found[d] = Simulated(design, outcomes, totals[d])
            by_cycles.append(true[d].cycles.sum() / sum(cycles))
            gaps += list(
                [o.counts["cycles"] for o in outcomes] / true[d].cycles[list(captures)] - 1
            )
        more: Row = {"in cycles": min(by_cycles), "a region's error %": 100 * np.abs(gaps).mean()}
        yield case | {"figures": "simulated"} | score(chosen[0], slices, found) | more


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", type=key_and_value, nargs="+", metavar="NAME=kernelslist.g")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--regions", type=int, help="default: as in a study")
    parser.add_argument("--simulate", action="store_true")
    args = parser.parse_args()
    found: list[Row] = []
    for name, trace in args.traces:
        with tempfile.TemporaryDirectory() as scratch:
            found += rows(name, Path(trace), Path(scratch), args)
    cases = pd.DataFrame(found).groupby(["trace", "launch latency", "figures"], sort=False)
    print(cases.mean().round(2).to_string(na_rep=""))


if __name__ == "__main__":
    main()
