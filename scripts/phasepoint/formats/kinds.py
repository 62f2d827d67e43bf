"""What kind of quantity a metric is, which decides how its regions' values combine."""

from dataclasses import dataclass

# Weights that come from the regions file, for a table that has no such column.
REGION_INSTRUCTIONS = "the regions' instructions"
REGION_SLICES = "the regions' slices"


@dataclass(frozen=True)
class Count:
    """Adds up over the run."""

    positive: bool = False
    """Whether 0 can only be a mistake, as for the time that work took."""


@dataclass(frozen=True)
class Rate:
    """A quotient of two counts. The run's value is the quotient of their totals."""

    per: tuple[str, ...] = ()
    """The metrics whose sum is the divisor."""
    of: str | None = None
    """Or else the dividend, from which the divisor follows: IPC is `of` instructions."""


@dataclass(frozen=True)
class Level:
    """A state, such as a frequency or a queue's length. The run's value is its mean over time."""


@dataclass(frozen=True)
class Unknown:
    """The user has to say."""

    reason: str
    may_add_up: bool = False
    """Whether nothing speaks against a count, so that using it as one is saying so."""


@dataclass(frozen=True)
class Unreadable:
    """The file holds no value for each row, whatever the kind."""

    message: str


Kind = Count | Rate | Level | Unknown | Unreadable

EXTREME = Unknown("it is an extreme, a spread or a point in time, which a sample cannot estimate")


def rate_needs(divisor: str) -> Unknown:
    return Unknown(f"it is a rate of {divisor}, which the file does not have")
