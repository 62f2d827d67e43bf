"""What one design measured in one region, or over the whole run."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

from phasepoint.support.files import read_json, write_json

FORMAT_VERSION = 1
INSTRUCTIONS = "instructions"
WHOLE = "whole"
"""In place of a slice's number."""
PRINTED = "printed.txt"
"""In a job's folder: all that the simulator printed in its latest run."""


@dataclass(frozen=True)
class Outcome:
    counts: dict[str, float]
    duration: str
    """The count that says which design is faster."""
    warmup: int = 0
    """The work before the region, in instructions."""
    rates: dict[str, tuple[float, float]] = field(default_factory=dict)
    """Each as its dividend and its divisor."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The metrics that cannot be estimated, each with the reason."""
    doubts: dict[str, float] = field(default_factory=dict)
    """By how much a count may be off for its start, where the simulator can tell. Signs cancel."""
    cold_share: float = 0
    """A further bias, as a share of a mean slice, that has the same sign in every design.

    One is the misses that a longer warm-up might save.
    """
    files: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file that a user's simulator read."""
    remedy: str = "Raise its max_warmup, or give a longer --interval."
    """What the user can do if the regions start too cold."""
    drift: float = 0
    """By how many slices the run that the region was captured in was longer than the profile."""


def outcome_file(folder: Path, place: int | str) -> Path:
    return folder / f"{place}.json"


def drift_file(capture: Path) -> Path:
    """Holds that region's `drift`, or 0 if the simulator cannot tell. It is written last."""
    return capture.with_name(f"{capture.name}.drift")


def write_outcome(path: Path, outcome: Outcome) -> None:
    write_json(path, FORMAT_VERSION, asdict(outcome))


def read_outcome(path: Path) -> Outcome:
    return Outcome(**read_json(path, FORMAT_VERSION))
