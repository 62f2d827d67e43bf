"""Where the slices of several cores may end, from the workload's profile by markers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from phasepoint.formats.markers import call_counts, read_markers, split_address, stride_of
from phasepoint.formats.streams import Stream, read_npz
from phasepoint.simulators.gem5.loading import link_address, profiled_program
from phasepoint.simulators.passes import other_passes
from phasepoint.support.errors import InputError

TOO_FEW = (
    "With several cores, a region ends where an OpenMP region of the executable itself does, and "
    "this run has too few of those. Simulate one core, with --threads 1."
)
_MOST = 100_000  # gem5 pauses at each


def _addresses(marked: Path, markers: set[str]) -> dict[str, int]:
    """Of those markers that gem5 can count: it says nothing of where it loads a library."""
    program = profiled_program(marked / "regions.csv")
    if not program or (base := link_address(program)) is None:
        return {}
    names = {program.name, program.resolve().name}
    usable = {m: split_address(m) for m in markers - other_passes(marked, markers).keys()}
    return {marker: base + at[1] for marker, at in usable.items() if at and at[0] in names}


def marker_places(marked: Path) -> dict[int, list[int]]:
    """An address and its count, by the number of the marked profile's slices before it."""
    markers = read_markers(marked / "markers.txt")
    known = _addresses(marked, set(markers))
    places = [
        (number, [known[marker], call * stride_of(marker)])
        for number, (marker, call) in enumerate(zip(markers, call_counts(markers), strict=True), 1)
        if marker in known
    ]
    if not places:
        raise InputError(TOO_FEW)
    return dict(places[:: len(places) // _MOST + 1])


def joined_code(marked: Path, firsts: Sequence[int]) -> list[Stream]:
    """The marked profile's vectors, added up from each of its slices `firsts` to the next."""
    streams = []
    for stream in read_npz(marked / "vectors.npz"):
        own = np.arange(stream.slices)
        rows = np.searchsorted(firsts, own, "right") - 1
        joining = csr_array((np.ones_like(own, np.uint64), (rows, own)), (len(firsts), len(own)))
        streams.append(Stream(stream.name, joining @ stream.counts))
    return streams
