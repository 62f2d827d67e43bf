"""From the files that the flags name to points and starting centres."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from phasepoint.formats.vectors.parse import parse_vectors
from phasepoint.simpoint.algorithm import DIMENSIONS, PROJECTION_SEED
from phasepoint.simpoint.algorithm.kmeans import means
from phasepoint.simpoint.algorithm.points import (
    Part,
    Points,
    equal_weights,
    ordered_sum,
    project,
    random_matrix,
    row_totals,
    used_columns,
    zeros,
)
from phasepoint.simpoint.datasets import read_binary, read_text
from phasepoint.simpoint.flags import NO_PROJECTION
from phasepoint.support.errors import InputError, warn
from phasepoint.support.text import open_text


@dataclass(frozen=True)
class Intervals:
    points: Points
    """The intervals that are not empty."""
    kept: NDArray[np.bool_]
    """Which of the file's intervals those are."""
    matrix: Points | None
    """The projection matrix, if it was loaded or is to be saved."""

    def with_empty(self) -> Points:
        rows = np.zeros((len(self.kept), self.points.rows.shape[1]))
        weights = np.zeros(len(self.kept))
        rows[self.kept], weights[self.kept] = self.points.rows, self.points.weights
        return Points(rows, weights)


def _read_either(text: Path | None, binary: Path | None) -> Points | None:
    return read_text(text) if text else read_binary(binary) if binary else None


def _whole_matrix(args: argparse.Namespace, width: int) -> Points | None:
    if matrix := _read_either(args.loadProjMatrixTxtFmt, args.loadProjMatrixBinFmt):
        rows, columns = matrix.rows.shape
        if (rows, columns) != (width, args.dim or columns):
            raise InputError(
                f"{args.loadProjMatrixTxtFmt or args.loadProjMatrixBinFmt}: the matrix is {rows} "
                f"by {columns}, but the largest block id and -dim need {width} by "
                f"{args.dim or columns}."
            )
    elif args.saveProjMatrixTxtFmt or args.saveProjMatrixBinFmt:
        matrix = Points(_random_matrix(args, np.ones(width, dtype=np.bool_)), equal_weights(width))
    return matrix


def _random_matrix(args: argparse.Namespace, wanted: NDArray[np.bool_]) -> NDArray[np.float64]:
    seed = PROJECTION_SEED if args.seedproj is None else args.seedproj
    return random_matrix(wanted, args.dim or DIMENSIONS["stock"], seed)


def _from_frequencies(args: argparse.Namespace) -> tuple[Points, Points | None]:
    """The points, each weighing its instructions, and the whole matrix if there is one."""
    vectors = parse_vectors(args.loadFVFile)
    if args.numFVs and (args.numFVs, args.FVDim) != (len(vectors), vectors.width):
        raise InputError(
            f"{args.loadFVFile}: has {len(vectors)} intervals and ids up to {vectors.width}, but "
            f"-numFVs is {args.numFVs} and -FVDim is {args.FVDim}. Both flags can be left out."
        )
    parts = [Part(vectors.starts, vectors.columns, vectors.counts, vectors.width)]
    totals = row_totals(parts)
    divisors = np.where(totals > 0, totals, 1)
    matrix = None
    if args.dim == NO_PROJECTION:
        rows = zeros(len(vectors), vectors.width)
        intervals = np.repeat(np.arange(len(vectors)), np.diff(vectors.starts))
        np.add.at(rows, (intervals, vectors.columns), vectors.counts)
        rows /= divisors[:, np.newaxis]
    elif matrix := _whole_matrix(args, vectors.width):
        rows = project(parts, divisors, matrix.rows, np.ones(vectors.width, dtype=np.bool_))
    else:
        used = used_columns(parts)
        rows = project(parts, divisors, _random_matrix(args, used), used)
    return Points(rows, totals), matrix


def _words(path: Path, intervals: int, what: str) -> list[str]:
    with open_text(path) as file:
        words = file.read().split()
    mismatch = f"{path}: has {len(words)} {what} for {intervals} intervals."
    if len(words) < intervals:
        raise InputError(f"{mismatch} Give one for each interval.")
    if len(words) > intervals:
        warn(f"{mismatch} Like SimPoint, this uses the first {intervals}.")
    return words[:intervals]


def _read_weights(path: Path, intervals: int) -> NDArray[np.float64]:
    try:
        weights = np.array(_words(path, intervals, "weights"), dtype=np.float64)
    except ValueError as error:
        raise InputError(f"{path}: must hold only numbers ({error}).") from error
    if len(wrong := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        raise InputError(
            f"{path}: interval {wrong[0]} weighs {weights[wrong[0]]:g}; weights must be 0 or more."
        )
    return weights


def load_intervals(args: argparse.Namespace) -> Intervals:
    source = args.loadFVFile or args.loadVectorsTxtFmt or args.loadVectorsBinFmt
    matrix = None
    if points := _read_either(args.loadVectorsTxtFmt, args.loadVectorsBinFmt):
        kept = points.rows.any(axis=1) | (points.weights > 0)
    else:
        points, matrix = _from_frequencies(args)
        kept = points.weights > 0
    if not kept.any():
        raise InputError(f"{source}: the profile is empty: no interval has any instructions.")
    if len(empty := np.flatnonzero(~kept)):
        listed = ", ".join(map(str, empty[:5])) + (", ..." if len(empty) > 5 else "")
        warn(f"{source}: left out of clustering, as empty: interval {listed} ({len(empty)} in all)")

    weights = points.weights[kept]
    if args.loadVectorWeights:
        weights = _read_weights(args.loadVectorWeights, len(kept))[kept]
    elif args.fixedLength != "off":
        return Intervals(Points(points.rows[kept], equal_weights(len(weights))), kept, matrix)
    if not weights.any():
        raise InputError(f"{args.loadVectorWeights or source}: every weight is 0.")
    if args.loadVectorWeights or args.loadFVFile:
        weights = weights / ordered_sum(weights)
    return Intervals(Points(points.rows[kept], weights), kept, matrix)


def load_centres(args: argparse.Namespace, intervals: Intervals) -> NDArray[np.float64] | None:
    """The centres to start from, if the user gave any."""
    if args.loadInitLabels:
        words = np.array(_words(args.loadInitLabels, len(intervals.kept), "labels"))
        numbers: dict[str, int] = {}
        labels = [numbers.setdefault(word, len(numbers)) for word in words[intervals.kept]]
        return means(intervals.points, np.array(labels))
    if not args.loadInitCtrs:
        return None
    centres = read_text(args.loadInitCtrs).rows
    if centres.shape[1] != intervals.points.rows.shape[1]:
        raise InputError(
            f"{args.loadInitCtrs}: the centres have {centres.shape[1]} dimensions, but the vectors "
            f"have {intervals.points.rows.shape[1]}."
        )
    return centres
