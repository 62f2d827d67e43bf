"""Error, speed-up and interval coverage of selection, beside SimPoint's and XPU-Point's.

    python benchmarks/selection_accuracy.py FOLDER...    recorded programs
    python benchmarks/selection_accuracy.py              the programs of synthetic_programs.py

A folder holds vectors.npz or *.bb.gz, markers.txt[.gz], run*.csv[.gz], and perhaps window.json
and pilot*.csv. Without pilot files the first run is the pilot. The other runs score.
A folder of the pipeline, results/NAME, will do, and so will one of selection_record.py, which
has no markers and no pilot. The net speed-up counts a warm-up before each region: 16 launches
where there is a GPU stream, or else one slice.
The method `single` is `pilot` with regions of one slice.
"""

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from phasepoint.estimate.estimator import estimate_total, region_totals
from phasepoint.estimate.scoring import Scorer
from phasepoint.formats.markers import read_markers
from phasepoint.formats.streams import Stream
from phasepoint.formats.vectors import read_streams
from phasepoint.formats.window import Window, read_window
from phasepoint.select.baselines import select_random, select_simpoint
from phasepoint.select.profile import is_gpu, summarise, within
from phasepoint.select.sample import Sample, describe_regions
from phasepoint.select.stratified import MAX_REGION_SLICES, MAX_REGIONS, Selector
from phasepoint.simulators.measurements import read_measurements
from synthetic_programs import PROGRAMS, Program

SETTINGS = ("pilot-50", "vectors-50", "pilot-20", "simpoint-50", "xpupoint-20", "random-50")
WARM_UP_LAUNCHES = 16


def read_program(folder: Path, metric: str | None) -> Program:
    if (folder / "small.csv.gz").exists():
        metric = metric or "cycles"
        modelled = pd.read_csv(folder / "small.csv.gz")[metric].to_numpy(dtype=np.float64)
        return Program(
            read_streams(next(folder.glob("cpu.bb*"))), None, metric, modelled[None], pilots=0
        )
    pilots = [*folder.glob("timing/profile.csv"), *sorted(folder.rglob("pilot*.csv*"))]
    timings = [*pilots, *sorted(folder.rglob("run[0-9]*.csv*"))]
    metric = metric or str(pd.read_csv(timings[0], nrows=0).columns[1])
    vectors = list(folder.glob("vectors.npz")) or sorted(folder.glob("*.bb.gz"))
    streams = [stream for path in vectors for stream in read_streams(path)]
    markers = read_markers(next(folder.glob("markers.txt*")))
    window = Window(0, len(markers) - 1)
    if (folder / "window.json").exists():
        window = read_window(folder / "window.json")
    runs = np.array([read_measurements(path, [metric])[metric] for path in timings])
    streams = [within(stream, window) for stream in streams]
    return Program(streams, markers[window.rows], metric, runs[:, window.rows], len(pilots) or 1)


def block_costs(stream: Stream) -> NDArray[np.float64]:
    """A metric unlike time: a third of the basic blocks count, each at a random rate."""
    random, blocks = np.random.default_rng(0), stream.counts.shape[1]
    rates = random.lognormal(0, 1, blocks) * (random.random(blocks) < 1 / 3)
    return np.asarray(stream.counts @ rates)


class Trial:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.runs = program.runs[program.pilots :]
        self.scorer = Scorer(self.runs.mean(axis=0), program.markers)
        self.unlike = Scorer(block_costs(program.streams[-1]), None)
        self.profile = replace(
            summarise(program.streams, program.markers),
            metric=program.metric,
            pilots=program.runs[: program.pilots],
        )

    def run(self, setting: str, seeds: Sequence[int]) -> pd.DataFrame:
        method, number = setting.split("-")
        piloted = method in ("pilot", "single", "target")
        profile = self.profile if piloted else self.profile.without_pilot()
        samples: Iterable[Sample]
        if method == "simpoint":
            samples = (
                select_simpoint(self.program.streams, int(number), s, "stock", True) for s in seeds
            )
        elif method == "xpupoint":
            samples = (
                select_simpoint(self.program.streams, int(number), s, "xpupoint", True)
                for s in seeds
            )
        elif method == "random":
            samples = (select_random(profile, int(number), seed) for seed in seeds)
        else:
            selector = Selector(profile, MAX_REGIONS if method == "target" else int(number))
            if method == "target":
                plan = selector.plan_for_error(MAX_REGIONS, float(number) / 100)
            else:
                plan = selector.plan(int(number))
            longest = 1 if method in ("target", "single") else MAX_REGION_SLICES
            samples = (selector.choose(plan, seed, longest) for seed in seeds)

        truth, work = self.runs.mean(axis=0).sum(), profile.instructions
        work = work[work.any(axis=1)]
        on_gpu = any(is_gpu(stream.name) for stream in profile.streams)
        rows = []
        for sample in samples:
            regions = describe_regions(sample, profile)
            found = estimate_total(regions, region_totals(regions, self.runs), self.program.metric)
            low, high = (np.nan if bound is None else bound for bound in (found.low, found.high))
            counted = sample.totals(work) @ sample.multipliers / work.sum(axis=1)
            simulated = np.zeros(self.runs.shape[1], dtype=bool)
            for region in regions:
                first = max(region.first_slice - (WARM_UP_LAUNCHES if on_gpu else 1), 0)
                simulated[first : region.last_slice + 1] = True
            rows.append(
                {
                    "regions": len(regions),
                    "slices": sum(region.slices for region in regions),
                    **asdict(self.scorer.score(regions)),
                    "net_speedup": truth / self.runs.mean(axis=0)[simulated].sum(),
                    "block_error": self.unlike.score(regions).error_percent,
                    "instruction_error": 100 * np.abs(counted - 1).max(),
                    "intervals": 100.0 * (found.low is not None),
                    "covered": np.nan if np.isnan(low) else 100.0 * (low <= truth <= high),
                    "half_width": 50 * (high - low) / truth,
                }
            )
        return pd.DataFrame(rows, dtype=float).rename(columns=lambda n: n.removesuffix("_percent"))


def summary(trials: dict[str, Trial], setting: str, seeds: Sequence[int]) -> pd.DataFrame:
    rows = {}
    for name, trial in trials.items():
        draws = trial.run(setting, seeds)
        row = draws.mean()
        row["error_95th"] = draws["error"].quantile(0.95)
        row["width_to_rms"] = row["half_width"] / np.sqrt((draws["error"] ** 2).mean())
        rows[name] = row
    table = pd.DataFrame(rows).T
    overall = table.mean()
    for column in ("speedup", "net_speedup"):
        overall[column] = np.exp(np.log(table[column]).mean())
    table.loc["mean"] = overall
    return table


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument("--metric", help="default: the timing files' second column")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument(
        "--settings", nargs="+", default=SETTINGS, help="METHOD-REGIONS, or target-PERCENT"
    )
    args = parser.parse_args()
    programs = {folder.name: read_program(folder, args.metric) for folder in args.folders} or {
        name: make(np.random.default_rng(0)) for name, make in PROGRAMS.items()
    }
    trials = {name: Trial(program) for name, program in programs.items()}
    for setting in args.settings:
        print(f"\n{setting}, {args.seeds} seeds (errors in %; the mean speed-up is geometric)")
        print(summary(trials, setting, range(args.seeds)).round(2).to_string(), flush=True)


if __name__ == "__main__":
    main()
