"""A simulator counts each pass of a marker's address, even those at which no marker was met."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

from phasepoint.formats.blocks import notes_beside, read_blocks
from phasepoint.formats.markers import read_markers, split_address
from phasepoint.formats.streams import read_npz
from phasepoint.support.errors import InputError


def refuse_other_passes(regions: Path, markers: Collection[str]) -> None:
    """A program may branch around a parallel region, to the address at which that ends."""
    vectors, listed = regions.with_name("vectors.npz"), regions.with_name("markers.txt")
    if not (notes_beside(regions) and vectors.is_file() and listed.is_file()):
        return
    blocks = read_blocks(regions.with_name("blocks.csv.gz"))
    met = Counter(read_markers(listed))
    for stream in read_npz(vectors):
        own = blocks[(blocks["stream"] == stream.name) & (blocks["rank"] == 0)]
        totals = stream.counts.sum(axis=0)
        for marker in sorted(markers):
            module, offset = split_address(marker) or ("", -1)
            here = own[own["offset"] == offset]
            here = here.loc[[Path(path).name == module for path in here["module"]]]
            passes = round((totals[here["column"]] / here["instructions"]).sum())
            if passes > met[marker]:
                raise InputError(
                    f"{regions}: the program passes {marker} {passes} times, but only "
                    f"{met[marker]} of them end a slice, so a simulator would count to another "
                    "place. Select from a Pin or SDE profile, or profile one thread in fixed "
                    "intervals (--threads 1 --interval N)."
                )
