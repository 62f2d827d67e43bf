"""What every method returns, and how it becomes regions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from phasepoint.formats.markers import EXIT, is_graph, is_launch, numbered, ranks_among_equals
from phasepoint.formats.regions import Region
from phasepoint.select.intervals import fixed_interval
from phasepoint.select.partition import Floats, Integers
from phasepoint.select.profile import Profile

LEFT_OUT = -1


@dataclass(frozen=True)
class ErrorModel:
    """What an interval needs. `Region` explains each field; `expected` is a share of the run."""

    expected: Floats
    deviations: Floats
    twins: Integers
    mismatch: float
    visible: float = 1.0
    """How much of the spread between kinds of work shows as a spread between regions."""
    instruction_shares: Floats | None = None


@dataclass(frozen=True)
class PeerModel:
    """What an interval needs where regions were chosen and not drawn. `Region` explains it."""

    expected: Floats
    peers: Sequence[dict[int, float]]
    leverages: Floats
    unseen: float


@dataclass(frozen=True)
class Sample:
    """The regions, in run order and numbered from the start of the window."""

    slices: Integers
    """Each region's first."""
    multipliers: Floats
    strata: Integers
    """For each slice of the window, the position in `slices` of the one that stands for it."""
    errors: ErrorModel | PeerModel | None = None
    weights: Floats | None = None
    """Only from a method that defines its own."""
    lengths: Integers | None = None
    """In slices, if they need not all be 1."""

    @property
    def last_slices(self) -> Integers:
        return self.slices if self.lengths is None else self.slices + self.lengths - 1

    def totals(self, values: Floats) -> Floats:
        """Sum each row of `values`, which has a column for each slice, over each region."""
        spans = zip(self.slices, self.last_slices + 1, strict=True)
        return np.column_stack([values[:, first:end].sum(axis=1) for first, end in spans])


def _weights(sample: Sample, profile: Profile, interval: int | None) -> Floats:
    if sample.weights is not None:
        return sample.weights
    # Simulators average the CPI of fixed intervals by weight, so there it must not mean time.
    if interval is not None:
        shares = sample.multipliers
    elif profile.pilots is not None and sample.totals(profile.pilots).any():
        shares = sample.multipliers * sample.totals(profile.pilots).mean(axis=0)
    else:
        totals = np.maximum(profile.instructions.sum(axis=1, keepdims=True), 1)
        shares = sample.multipliers * (sample.totals(profile.instructions) / totals).sum(axis=0)
    return np.asarray(shares / shares.sum())


def bare_regions(sample: Sample, profile: Profile, interval: int | None = None) -> list[Region]:
    """Regions with only the columns that an estimate needs."""
    ends = np.array([sample.slices, sample.last_slices]) + profile.window.first_slice
    columns = (*ends, _weights(sample, profile, interval), sample.multipliers)
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [Region(number, *row) for number, row in enumerate(rows)]


def _error_columns(sample: Sample, profile: Profile, number: int) -> dict[str, Any]:
    if (errors := sample.errors) is None:
        return {}
    if isinstance(errors, PeerModel):
        return {
            "expected": float(errors.expected[number]),
            "peers": tuple(errors.peers[number].items()) or None,
            "leverage": float(errors.leverages[number]),
            "unseen": errors.unseen,
        }
    columns = {
        "expected": float(errors.expected[number]),
        "deviation": float(errors.deviations[number]),
        "twin": int(errors.twins[number]) if errors.twins[number] >= 0 else None,
        "mismatch": errors.mismatch / errors.visible,
    }
    if errors.instruction_shares is not None:
        columns["instruction_share"] = float(errors.instruction_shares[number])
    if profile.pilots is None:
        return columns
    rows = slice(sample.slices[number], sample.last_slices[number] + 1)
    return columns | {
        "pilot": float(profile.pilots[:, rows].sum(axis=1).mean()),
        "expected": float(errors.expected[number] * profile.pilots.sum(axis=1).mean()),
    }


def _running_count(names: list[str], numbers: Integers, test: Callable[[str], bool]) -> Integers:
    return np.cumsum(np.array([test(name) for name in names], bool)[numbers], dtype=np.int64)


def describe_regions(sample: Sample, profile: Profile) -> list[Region]:
    """Regions with all that exporters and the interval need."""
    markers = profile.run_markers
    names, (numbers,) = numbered(markers or [])
    calls = ranks_among_equals(numbers) + 1
    others = _running_count(names, numbers, lambda name: name != EXIT and not is_launch(name))
    graphs = _running_count(names, numbers, is_graph)
    lengths = np.rint(profile.streams[0].run_instructions)
    before = np.cumsum(lengths.astype(np.uint64))
    interval = fixed_interval(lengths, markers)
    members = np.bincount(sample.strata[sample.strata != LEFT_OUT], minlength=len(sample.slices))
    regions = []
    for bare in bare_regions(sample, profile, interval):
        number, first, last = bare.region, bare.first_slice, bare.last_slice
        known: dict[str, Any] = vars(bare) | {
            "metric": profile.metric,
            "first_instruction": int(before[first - 1]) if first else 0,
            "instructions": int(lengths[bare.rows].sum()),
            "interval": interval,
            "stratum_slices": int(members[number]),
            "host_only": int(profile.run_host_only[bare.rows].all()),
        }
        if markers:
            known |= {"end_marker": markers[last], "end_count": int(calls[last])}
            known |= {"other_markers": int(others[last]), "graph_launches": int(graphs[last])}
            known["launches"] = sum(map(is_launch, markers[bare.rows]))
            known["end_passes"] = markers[bare.rows].count(markers[last])
        if profile.run_in_graph is not None:
            known["graph_kernels"] = int(np.count_nonzero(profile.run_in_graph[: last + 1]))
        if markers and first > 0:
            known |= {"start_marker": markers[first - 1], "start_count": int(calls[first - 1])}
        regions.append(Region(**known | _error_columns(sample, profile, number)))
    return regions
