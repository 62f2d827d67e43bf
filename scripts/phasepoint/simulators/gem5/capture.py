"""A checkpoint before each region's warm-up, all from one run."""

import os
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from phasepoint.formats.reuse import Slices
from phasepoint.simulators.design import Invocation, Source
from phasepoint.simulators.gem5.places import read_places
from phasepoint.simulators.gem5.settings import Gem5Design
from phasepoint.simulators.gem5.tasks import invocation, read_result
from phasepoint.simulators.gem5.warmup import warmup_starts
from phasepoint.support.files import atomic_directory, read_json, write_json

FORMAT_VERSION = 1
CHECKPOINT, _START = "checkpoint", "start.json"


def warmup_terms(designs: Sequence[Gem5Design]) -> tuple[int, int | None]:
    """The cache to warm and the limit. The designs share checkpoints, so the largest count."""
    limits = [design.max_warmup for design in designs]
    most = None if None in limits else max(limit or 0 for limit in limits)
    return max(design.cache_bytes() for design in designs), most


def start_of(capture: Path) -> int:
    """The slice at which its simulation begins. Slice 0 needs no checkpoint."""
    return int(read_json(capture / _START, FORMAT_VERSION)["slice"])


def capture(
    designs: Sequence[Gem5Design],
    source: Source,
    slices: Slices,
    wanted: Mapping[int, Path],
    run: Callable[[Invocation], Path],
) -> None:
    ideal = warmup_starts(slices, *warmup_terms(designs))
    starts = sorted({int(ideal[number]) for number in wanted} - {0})
    beside = next(iter(wanted.values())).parent.parent
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=beside) as scratch:
        if starts:
            places = read_places(source.folder)
            edges = [places.edges[start] for start in starts]
            task = {"do": "capture", "places": edges, "addresses": places.addresses()}
            run(invocation(designs[0], source, Path(scratch), task))
            read_result(Path(scratch))
        folders = {start: Path(scratch, str(at)) for at, start in enumerate(starts)}
        taken = [start for start, folder in folders.items() if folder.exists()]
        for number, path in wanted.items():
            # Where no checkpoint was possible, an earlier one only makes the warm-up longer.
            start = max((start for start in taken if start <= ideal[number]), default=0)
            with atomic_directory(path) as folder:
                write_json(folder / _START, FORMAT_VERSION, {"slice": start})
                if start:
                    target = folder / CHECKPOINT
                    shutil.copytree(folders[start], target, symlinks=True, copy_function=os.link)
