"""Allow in an interval for the work that a timing run and the profile do not share."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from phasepoint.estimate.estimator import Estimate
from phasepoint.formats.differences import START_UP, Difference, difference_of
from phasepoint.formats.statistics import Measurements


def after_start_up(files: Sequence[Measurements], metric: str) -> list[Difference]:
    tables = [
        file.table[[metric]].join(file.differences)
        for file in files
        if START_UP in file.differences and metric in file.table
    ]
    return [difference_of(table[table[START_UP] == 0], metric) for table in tables]


def widened(value: Estimate, differences: Iterable[Difference]) -> Estimate:
    """The next run may differ as much as these did, and either way."""
    more = value.estimate * max((abs(one.surplus) for one in differences), default=0)

    def moved(bound: float | None, by: float) -> float | None:
        return None if bound is None else max(bound + by, 0)

    return replace(
        value,
        low=moved(value.low, -more),
        high=moved(value.high, more),
        rerun_low=moved(value.rerun_low, -more),
        rerun_high=moved(value.rerun_high, more),
    )
