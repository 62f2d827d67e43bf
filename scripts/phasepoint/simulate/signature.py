"""`phasepoint signature`: what selection may know of a study's slices, whatever the designs.

Code cannot tell a slice that fits a cache from one that does not. So each slice also gets its
misses in a fixed ladder of caches, from 32 KiB to 32 MiB, as one more stream.
"""

import argparse
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from phasepoint.formats.reuse import LINE_BYTES, RUNGS, Counts, Slices, write_slices
from phasepoint.formats.streams import Stream, write_npz
from phasepoint.select.partition import Floats
from phasepoint.select.terrain import EVENTS, PLACES, code_places
from phasepoint.simulate.code import Code
from phasepoint.simulators.reuse import read_observed
from phasepoint.support.files import atomic_files

# For an instruction, a wrong prediction, and a miss that gets as far as each level. The rungs share
# the cost of memory, as nobody knows where a design's last cache will lie.
_CYCLES = np.array([1, 10, *(10 + 20 * np.arange(RUNGS + 1))])
_LOWEST_RUNG = 128 << 10


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--profile", type=Path, required=True, help="made with observe=--reuse")
    parser.add_argument(
        "--output", type=Path, required=True, help="gets vectors.npz and slices.npz"
    )


def _misses_by_age(slices: Slices, cache_bytes: int) -> Floats:
    """In a fully associative cache, if the lines of one class of age were used at even steps."""
    least = slices.younger
    most = np.column_stack([least[:, 1:], least[:, -1]])
    beyond = (most - cache_bytes // LINE_BYTES) / np.maximum(most - least, 1)
    return np.asarray(slices.new_lines + (slices.reused * beyond.clip(0, 1)).sum(axis=1))


def _halves(misses: Floats, slices: Slices, rung_bytes: int) -> list[Floats]:
    """Of those that the next rung holds: the ones that half of it would miss, and the others."""
    small, middle, large = (_misses_by_age(slices, times * rung_bytes) for times in (1, 2, 4))
    share = (middle - large + 1) / (small - large + 2)
    return [misses * share, misses * (1 - share)]


def memory_streams(events: Counts, slices: Slices | None = None) -> list[Stream]:
    """From instructions, wrong predictions, L1 misses and the misses on each rung."""
    # A miss counts only at the last level that it misses, so that each kind has a price of its own.
    kinds = events.copy()
    kinds[:, 2:-1] -= events[:, 3:]
    columns = list((kinds * _CYCLES).T)
    # The ages of lines tell of the sizes between rungs, but only of caches that outlast a slice.
    if slices:
        for rung in reversed(range(1, RUNGS - 1)):
            at = 3 + rung
            columns[at : at + 1] = _halves(columns[at], slices, _LOWEST_RUNG << 2 * rung)
    return [Stream(EVENTS, csr_array(np.column_stack(columns)))]


def run(args: argparse.Namespace) -> None:
    if (args.profile / "slices.npz").exists():
        # A simulator has described its own slices.
        with atomic_files(args.output) as scratch:
            for name in ("vectors.npz", "slices.npz"):
                shutil.copyfile(args.profile / name, scratch(name))
        return
    slices, events = read_observed(args.profile)
    code = Code(args.profile, len(slices))
    places = np.vstack([code_places([some]) for some in code.vectors()])
    streams = [
        Stream(PLACES, csr_array(places.astype(np.float32))),
        *memory_streams(events, slices),
    ]
    with atomic_files(args.output) as scratch:
        write_npz(scratch("vectors.npz"), streams)
        write_slices(scratch("slices.npz"), replace(slices, threads=code.threads))
