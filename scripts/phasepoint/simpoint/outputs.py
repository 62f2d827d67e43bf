"""The files that the flags ask for, each as a name and its pieces."""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from phasepoint.simpoint.algorithm.assignment import nearest
from phasepoint.simpoint.algorithm.points import ordered_sum
from phasepoint.simpoint.algorithm.search import Run, representatives
from phasepoint.simpoint.datasets import as_binary, as_text
from phasepoint.simpoint.load import Intervals
from phasepoint.support.errors import warn

Output = tuple[Path, Iterable[bytes]]


def interval_files(args: argparse.Namespace, intervals: Intervals) -> Iterator[Output]:
    for path, layout in ((args.saveVectorsTxtFmt, as_text), (args.saveVectorsBinFmt, as_binary)):
        if path:
            yield path, layout(intervals.with_empty())
    for path, layout in (
        (args.saveProjMatrixTxtFmt, as_text),
        (args.saveProjMatrixBinFmt, as_binary),
    ):
        if path and intervals.matrix:
            yield path, layout(intervals.matrix)
    if args.saveVectorWeights:
        yield args.saveVectorWeights, (b"%.20g\n" % w for w in intervals.with_empty().weights)


def _largest_clusters(weights: NDArray[np.float64], coverage: float) -> list[int]:
    order = np.argsort(weights, kind="stable")[::-1]
    covered_before = np.append(0, np.cumsum(weights[order])[:-1])
    return sorted(order[(covered_before < coverage) & (weights[order] > 0)].tolist())


def run_files(
    args: argparse.Namespace, intervals: Intervals, run: Run, suffix: str
) -> Iterator[Output]:
    for path, centres in ((args.saveInitCtrs, run.initial), (args.saveFinalCtrs, run.final)):
        if path:
            yield Path(f"{path}{suffix}"), as_text(centres)

    labels, squares = nearest(intervals.points.rows, run.final.rows)
    numbers = np.flatnonzero(intervals.kept).tolist()
    if args.saveLabels:
        lines = [b"-1 0\n"] * len(intervals.kept)
        for number, label, distance in zip(numbers, labels, np.sqrt(squares), strict=True):
            lines[number] = b"%d %g\n" % (label, distance)
        yield Path(f"{args.saveLabels}{suffix}"), lines

    chosen = [numbers[row] if row >= 0 else -1 for row in representatives(labels, squares, run.k)]
    weights = run.final.weights
    if any(row < 0 < weight for row, weight in zip(chosen, weights, strict=True)):
        warn(
            f"k-means had not converged for k = {run.k}, and a cluster has weight but no member. "
            "As in SimPoint, its simulation point is -1. Raise -iters."
        )
    coverages = {suffix: 1.0}
    if args.coveragePct is not None and args.coveragePct < 1:
        coverages[f".lpt{args.coveragePct:g}{suffix}"] = args.coveragePct
    for ending, coverage in coverages.items():
        clusters = _largest_clusters(weights, coverage)
        total = ordered_sum(weights[clusters])
        if args.saveSimpoints:
            lines = [b"%d %d\n" % (chosen[cluster], cluster) for cluster in clusters]
            yield Path(f"{args.saveSimpoints}{ending}"), lines
        if args.saveSimpointWeights:
            lines = [b"%g %d\n" % (weights[cluster] / total, cluster) for cluster in clusters]
            yield Path(f"{args.saveSimpointWeights}{ending}"), lines
