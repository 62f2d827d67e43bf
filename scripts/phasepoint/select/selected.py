"""What `select` writes, whichever input and method it had."""

from typing import NamedTuple

from phasepoint.formats.regions import Region
from phasepoint.select.partition import Integers


class Selected(NamedTuple):
    regions: list[Region]
    labels: Integers
    """For each slice from `first_slice` on, the region that it is like."""
    first_slice: int
    summary: str = ""
