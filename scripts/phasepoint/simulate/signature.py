"""`phasepoint signature`: what selection may know of a study's slices, whatever the designs.

Code cannot tell a slice that fits a cache from one that does not. So each slice also gets its
misses in a fixed ladder of caches, from 32 KiB to 32 MiB, as one more stream.
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from phasepoint.aggregate.aggregate import from_traces
from phasepoint.formats.reuse import (
    CLASSES,
    MOST_SLICES,
    RUNGS,
    Counts,
    Slices,
    folded,
    read_busiest,
    write_slices,
)
from phasepoint.formats.runs import read_run
from phasepoint.formats.streams import Stream, write_npz
from phasepoint.select.terrain import EVENTS
from phasepoint.support.errors import InputError
from phasepoint.support.files import atomic_files

# For an instruction, a wrong prediction, and a miss that gets as far as each level. The rungs share
# the cost of memory, as nobody knows where a design's last cache will lie.
_CYCLES = np.array([1, 10, *(10 + 20 * np.arange(RUNGS + 1))])


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--profile", type=Path, required=True, help="made with observe=--reuse")
    parser.add_argument(
        "--output", type=Path, required=True, help="gets vectors.npz and slices.npz"
    )


def _code_stream(code: Stream, lengths: Counts) -> Stream:
    """Each of the profile's vectors joins the slice in which its middle lies."""
    own = code.instructions()
    slices = np.searchsorted(np.cumsum(lengths)[:-1], np.cumsum(own) - own / 2)
    joining = csr_array((np.ones(code.slices, np.uint64), (slices, np.arange(code.slices))))
    return Stream(code.name, joining @ code.counts)


def memory_streams(events: Counts) -> list[Stream]:
    """From instructions, wrong predictions, L1 misses and the misses on each rung."""
    # A miss counts only at the last level that it misses, so that each kind has a price of its own.
    kinds = events.copy()
    kinds[:, 2:-1] -= events[:, 3:]
    return [Stream(EVENTS, csr_array(kinds * _CYCLES))]


def run(args: argparse.Namespace) -> None:
    if (args.profile / "slices.npz").exists():
        # A simulator has described its own slices.
        with atomic_files(args.output) as scratch:
            for name in ("vectors.npz", "slices.npz"):
                shutil.copyfile(args.profile / name, scratch(name))
        return
    interval = read_run(args.profile).interval
    assert interval is not None
    rows = read_busiest(args.profile)[1]
    if len(rows) > MOST_SLICES:
        raise InputError(
            f"The run has {len(rows):,} slices of {interval:,} instructions, and a study takes "
            f"{MOST_SLICES:,}. Give a longer --interval."
        )
    # The run's remainder joins the last whole slice, so that no region is tiny.
    count = max(1, len(rows) - 1)
    events, new_lines, reused, _ = np.split(
        folded(rows, count), np.cumsum([len(_CYCLES), 1, CLASSES]), axis=1
    )
    (code,), _, _, notes = from_traces(args.profile, interval)
    streams = [_code_stream(code, events[:, 0]), *memory_streams(events)]
    younger = rows[:count, -CLASSES:]
    slices = Slices(interval, notes.threads or 1, events[:, 0], new_lines[:, 0], reused, younger)
    with atomic_files(args.output) as scratch:
        write_npz(scratch("vectors.npz"), streams)
        write_slices(scratch("slices.npz"), slices)
