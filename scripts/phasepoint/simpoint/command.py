"""`phasepoint simpoint`: SimPoint 3.2's flags in; the same files out."""

import argparse
import atexit
import gc
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace

from phasepoint.simpoint.algorithm.kmeans import furthest_first_centres
from phasepoint.simpoint.algorithm.points import sample
from phasepoint.simpoint.algorithm.search import Settings, best_run, search, warn_if_near_max_k
from phasepoint.simpoint.flags import add_flags, check_flags
from phasepoint.simpoint.load import Intervals, load_centres, load_intervals
from phasepoint.simpoint.outputs import Output, interval_files, run_files
from phasepoint.support.errors import InputError
from phasepoint.support.files import atomic_path

SAMPLE_SEED = 385089224


def register_parser(parser: argparse.ArgumentParser) -> None:
    add_flags(parser)


def _settings(args: argparse.Namespace, intervals: Intervals) -> Settings:
    given = {
        "max_k": args.maxK,
        "k_values": args.k,
        "trials": args.numInitSeeds,
        "iterations": 2**31 - 1 if args.iters == "off" else args.iters,
        "threshold": args.bicThreshold,
        "seed": args.seedkm,
        "initial_centres": furthest_first_centres if args.initkm == "ff" else None,
    }
    settings = Settings(**{name: value for name, value in given.items() if value is not None})
    centres = load_centres(args, intervals)
    if centres is None:
        return settings
    return replace(settings, k_values=[len(centres)], trials=1, initial_centres=lambda *_: centres)


def _write_all(outputs: Iterable[Output]) -> None:
    """No file takes its name until all are written."""
    with ExitStack() as pending:
        for path, pieces in outputs:
            if path.is_dir():
                raise InputError(f"{path}: is a folder. Give the name of a file to write.")
            with pending.enter_context(atomic_path(path)).open("wb") as file:
                file.writelines(pieces)


def run(args: argparse.Namespace) -> None:
    check_flags(args)
    # Collecting numba's objects at exit would take a sixth of a typical run's time.
    atexit.register(gc.freeze)
    intervals = load_intervals(args)
    points = intervals.points
    settings = _settings(args, intervals)
    seed = SAMPLE_SEED if args.seedsample is None else args.seedsample
    print(f"Clustering {len(points)} intervals in {points.rows.shape[1]} dimensions")

    runs = []
    for found in search(points, sample(points, args.sampleSize or 0, seed), settings):
        runs.append(found)
        scores = found.trial_scores
        spread = [f"{s:g}" for s in (scores if args.verbose else (min(scores), max(scores)))]
        print(
            f"Run number {len(runs)}, k = {found.k}: BIC score: {found.score:g} "
            f"(over seeds: {(', ' if args.verbose else ' to ').join(spread)})",
            flush=True,
        )
    best = best_run(runs, settings)
    # Scripts look for this line in SimPoint's log.
    print(f"  For the BIC threshold, the best clustering was run {best + 1} (k = {runs[best].k})")
    warn_if_near_max_k(runs[best], settings, len(points), "-maxK")

    outputs = list(interval_files(args, intervals))
    for place in range(len(runs)) if args.saveAll else [best]:
        suffix = f".run_{place + 1}_k_{runs[place].k}" if args.saveAll else ""
        outputs += run_files(args, intervals, runs[place], suffix)
    _write_all(outputs)
