"""The checkpoints that gem5 takes for simulation points: their numbers, and whose they are."""

import re
from collections.abc import Sequence
from pathlib import Path

from phasepoint.formats.regions import Region
from phasepoint.support.errors import InputError

_CHECKPOINT = re.compile(r"cpt\.simpoint_?(\d+)", re.IGNORECASE)
_PLACE = re.compile(r"_inst_(\d+)_weight_[^_]+_interval_(\d+)_warmup_(\d+)")
_AGAIN = "Take the checkpoints again, into an empty folder."


def restore_numbers(count: int) -> list[int]:
    """What `-r` takes for each. gem5 sorts the names as text, so 100 comes before 10 and 11."""
    ranks = {at: n for n, at in enumerate(sorted(range(count), key=lambda at: f"{at:02}_"), 1)}
    return [ranks[at] for at in range(count)]


def check_checkpoints(folder: Path, regions: Sequence[Region], interval: int | None) -> None:
    """`regions` are in the order of the run, in which gem5 numbers them from 0."""
    taken: dict[int, Path] = {}
    for path in sorted(folder.iterdir()):
        if match := _CHECKPOINT.match(path.name):
            if int(match[1]) in taken or int(match[1]) >= len(regions):
                raise InputError(
                    f"{path}: is one checkpoint too many for the {len(regions)} regions, so the "
                    f"folder holds some of another selection. {_AGAIN}"
                )
            taken[int(match[1])] = path
    whole = {at for at, path in taken.items() if (path / "m5.cpt").is_file()}
    if missing := [str(r.region) for at, r in enumerate(regions) if at not in whole]:
        raise InputError(
            f"{folder}: has no checkpoint for region {', '.join(missing)}. Check that gem5 ran the "
            "profiled program and input as far as the last region."
        )
    for at, region in enumerate(regions):
        if place := _PLACE.search(taken[at].name):
            start, length, warmup = map(int, place.groups())
            wanted = interval or length
            if (start + warmup, length) != (region.first_slice * wanted, wanted):
                raise InputError(
                    f"{taken[at]}: is for {length:,} instructions after {start + warmup:,}, but "
                    f"region {region.region} is {wanted:,} after {region.first_slice * wanted:,}. "
                    f"It is of another selection. {_AGAIN}"
                )
