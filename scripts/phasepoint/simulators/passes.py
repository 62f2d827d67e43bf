"""A simulator counts each pass of a marker's address, even those at which no marker was met."""

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

import pandas as pd

from phasepoint.backends.native.binary import open_binary
from phasepoint.formats.blocks import notes_beside, read_blocks
from phasepoint.formats.markers import read_markers, split_address
from phasepoint.formats.streams import read_npz
from phasepoint.formats.survey import read_survey
from phasepoint.support.errors import InputError

Reasons = Iterator[tuple[str, str]]


def _by_counts(folder: Path, blocks: pd.DataFrame, markers: Collection[str]) -> Reasons:
    met = Counter(read_markers(folder / "markers.txt"))
    for stream in read_npz(folder / "vectors.npz"):
        own = blocks[(blocks["stream"] == stream.name) & (blocks["rank"] == 0)]
        totals = stream.counts.sum(axis=0)
        for marker in sorted(markers):
            module, offset = split_address(marker) or ("", -1)
            here = own[own["offset"] == offset]
            here = here.loc[[Path(path).name == module for path in here["module"]]]
            passes = round((totals[here["column"]] / here["instructions"]).sum())
            if passes > met[marker]:
                yield marker, f"{passes} times, but only {met[marker]} of them end a slice"


def _by_code(folder: Path, blocks: pd.DataFrame, markers: Collection[str]) -> Reasons:
    """Samples do not say how often an address runs, but its function shows what leads to it."""
    survey = folder / "survey.json"
    # These count every pass.
    found = {site.marker for site in read_survey(survey).sites} if survey.exists() else set()
    paths = blocks["module"].unique()
    for marker in sorted(set(markers) - found):
        module, offset = split_address(marker) or (None, -1)
        # A library is loaded by a name that its file's own only begins with.
        binaries = (open_binary(p) for p in paths if module and Path(p).name.startswith(module))
        if any(binary and binary.is_jumped_to(binary.base + offset) for binary in binaries):
            yield marker, "by a jump too, if that is taken (cpu_profiler: valgrind would tell)"


def other_passes(folder: Path, markers: Collection[str]) -> dict[str, str]:
    """A program may branch around a parallel region, to the address at which that ends.

    For each such marker: how its address is passed.
    """
    vectors = folder / "vectors.npz"
    notes = notes_beside(vectors)
    if not (notes and vectors.is_file() and (folder / "markers.txt").is_file()):
        return {}
    blocks = read_blocks(folder / "blocks.csv.gz")
    return dict((_by_code if notes.sampling else _by_counts)(folder, blocks, markers))


def refuse_other_passes(regions: Path, markers: Collection[str]) -> None:
    for marker, how in other_passes(regions.parent, markers).items():
        raise InputError(
            f"{regions}: the program passes {marker} {how}, so a simulator would count to another "
            "place. Select from a Pin or SDE profile, or profile one thread in fixed intervals "
            "(--threads 1 --interval N)."
        )
