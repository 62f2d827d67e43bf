"""A CPU simulator counts the instructions that it ran, which shows whether it ran the region."""

from collections.abc import Sequence
from math import isnan

from phasepoint.estimate.measured import Run
from phasepoint.estimate.placement import Placed
from phasepoint.formats.markers import EXIT, INTERVAL
from phasepoint.formats.regions import Region
from phasepoint.support.errors import InputError

BY_COUNT_PERCENT = 1.0
BY_MARKER_PERCENT = 20.0
"""Between two markers, tools count differently, and threads spin for different times."""
_WHOLE_DUMP = 50
"""Fewer statistics than this are an excerpt, which can agree with another by chance."""
_COMMIT_WIDTH = 16
"""A core can overshoot its stop by the instructions of one cycle."""


def _is_near(found: float, wanted: float, region: Region, percent: float | None) -> bool:
    by_count = {region.start_marker, region.end_marker} <= {None, INTERVAL, EXIT}
    if percent is None:
        percent = BY_COUNT_PERCENT if by_count else BY_MARKER_PERCENT
    return abs(found - wanted) <= wanted * percent / 100 + _COMMIT_WIDTH


def _lengths(region: Region) -> list[int]:
    """A simulator is told the nominal length, which the profile's own only comes close to."""
    return [n for n in (region.instructions, (region.interval or 0) * region.slices) if n]


def _counts(part: Placed) -> list[float]:
    return part.file.table[part.file.instructions].tolist() if part.file.instructions else []


def _refuse_lone_warmups(parts: Sequence[Placed], regions: Sequence[Region]) -> None:
    """A warm-up may be as long as a region, so only the other regions' files show one."""
    own = [(part, _counts(part)) for part in parts if part.own_file]
    warmups = {counts[-2] for _, counts in own if len(counts) > 1}
    by_number = {region.region: region for region in regions}
    for part, counts in own:
        region = by_number[part.numbers[-1]]
        lone = len(counts) == 1 and region.first_slice > 0
        if lone and any(_is_near(counts[0], n, region, BY_COUNT_PERCENT) for n in warmups):
            raise InputError(
                f"{part.file.path}: has one dump, as long as the other regions' warm-up "
                f"({counts[0]:,.0f} instructions), so the simulation ended before region "
                f"{region.region} did. Run it again."
            )


def _refuse_one_checkpoint(parts: Sequence[Placed]) -> None:
    """Regions lie at different simulated times, so equal dumps are of one and the same."""
    seen: dict[bytes, Placed] = {}
    for part in parts:
        last = part.file.table.iloc[-1].filter(regex=r"^(?!host)")
        if (
            part.own_file
            and len(last) >= _WHOLE_DUMP
            and {"finalTick", "final_tick"} & {*last.index}
        ) and (first := seen.setdefault(last.to_numpy().tobytes(), part)) is not part:
            raise InputError(
                f"{first.file.path} and {part.file.path} end at the same tick with the same "
                "statistics, so both restored one checkpoint. Restore each region's own."
            )


def _subtract_warmups(run: Run, percent: float | None) -> None:
    """Where only the difference between two dumps is the region's length, the count ran on."""
    by_number = {region.region: region for region in run.regions}
    for part in run.parts:
        if part.own_file and part.file.may_run_on and len(counts := _counts(part)) > 1:
            region, step = by_number[part.numbers[-1]], counts[-1] - counts[-2]
            if any(
                _is_near(step, n, region, percent) and abs(step - n) < abs(counts[-1] - n)
                for n in _lengths(region)
            ):
                table, names = part.file.table, list(part.file.may_run_on)
                table[names] = table[names].diff()


def _refuse_uneven(run: Run, counts: Sequence[float], percent: float | None) -> None:
    """SimPoint's intervals have one length, even where the import was not told which."""
    longest = max((count for count in counts if not isnan(count)), default=0)
    for region, found in zip(run.regions, counts, strict=True):
        unknown = region.unscaled and not _lengths(region) and not isnan(found)
        if unknown and not _is_near(found, longest, region, percent):
            raise InputError(
                f"{run.place(region.region if run.key == 'region' else region.first_slice)}: has "
                f"{found:,.0f} instructions, but another region has {longest:,.0f}. This one may "
                "have ended early, or that one include its warm-up. If SimPoint's intervals did "
                "differ in length, raise --instruction-tolerance."
            )


def check_lengths(run: Run, tolerance_percent: float | None) -> None:
    name = next(filter(None, (part.file.instructions for part in run.parts)), None)
    if name is None:
        return
    _refuse_lone_warmups(run.parts, run.regions)
    _refuse_one_checkpoint(run.parts)
    _subtract_warmups(run, tolerance_percent)
    counts = run.unchecked(name).tolist()
    _refuse_uneven(run, counts, tolerance_percent)
    for region, found in zip(run.regions, counts, strict=True):
        lengths = _lengths(region)
        if not lengths or isnan(found):
            continue
        if any(_is_near(found, n, region, tolerance_percent) for n in lengths):
            continue
        place = run.place(region.region if run.key == "region" else region.first_slice)
        cause = (
            "The simulation may have ended early, or after its warm-up"
            if found < min(lengths)
            else "The dump may include the warm-up"
        )
        raise InputError(
            f"{place}: {name} is {found:,.0f}, but region {region.region} has {lengths[0]:,} "
            f"instructions. {cause}, or be of another selection. Run it again; if the tools only "
            "count differently, raise --instruction-tolerance."
        )
