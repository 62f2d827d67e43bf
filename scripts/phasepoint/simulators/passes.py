"""A simulator counts each pass of a marker's address, even those at which no marker was met."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

from phasepoint.formats.blocks import notes_beside, read_blocks
from phasepoint.formats.markers import read_markers, split_address
from phasepoint.formats.streams import read_npz
from phasepoint.support.errors import InputError


def other_passes(folder: Path, markers: Collection[str]) -> dict[str, tuple[int, int]]:
    """A program may branch around a parallel region, to the address at which that ends.

    For each such marker: how often its address runs, and how often that ends a slice.
    """
    vectors, listed = folder / "vectors.npz", folder / "markers.txt"
    if not (notes_beside(vectors) and vectors.is_file() and listed.is_file()):
        return {}
    blocks = read_blocks(folder / "blocks.csv.gz")
    met, found = Counter(read_markers(listed)), {}
    for stream in read_npz(vectors):
        own = blocks[(blocks["stream"] == stream.name) & (blocks["rank"] == 0)]
        totals = stream.counts.sum(axis=0)
        for marker in sorted(markers):
            module, offset = split_address(marker) or ("", -1)
            here = own[own["offset"] == offset]
            here = here.loc[[Path(path).name == module for path in here["module"]]]
            passes = round((totals[here["column"]] / here["instructions"]).sum())
            if passes > met[marker]:
                found[marker] = passes, met[marker]
    return found


def refuse_other_passes(regions: Path, markers: Collection[str]) -> None:
    for marker, (passes, met) in other_passes(regions.parent, markers).items():
        raise InputError(
            f"{regions}: the program passes {marker} {passes} times, but only {met} of them end a "
            "slice, so a simulator would count to another place. Select from a Pin or SDE "
            "profile, or profile one thread in fixed intervals (--threads 1 --interval N)."
        )
