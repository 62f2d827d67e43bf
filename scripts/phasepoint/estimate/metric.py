"""One metric's whole-run value, weighted as its kind demands."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np

from phasepoint.estimate.estimator import Estimate, estimate_ratio, estimate_total
from phasepoint.estimate.measured import Floats, Measured
from phasepoint.estimate.paired import Sample, design_ratio
from phasepoint.estimate.repeats import refuse_designs
from phasepoint.estimate.unmatched import after_start_up, widened
from phasepoint.formats.kinds import (
    REGION_INSTRUCTIONS,
    REGION_SLICES,
    Count,
    Kind,
    Level,
    Rate,
    Unknown,
    Unreadable,
)
from phasepoint.formats.statistics import find_statistic, matching_statistics
from phasepoint.support.errors import InputError

KINDS = "count, level, rate:COLUMN or inverse:COLUMN"


@dataclass(frozen=True)
class Result:
    metric: str
    value: Estimate | None
    """None for a count, if the regions do not say how long the run is."""
    sample: Sample
    kind: str
    weighted_by: str | None = None
    baseline: "Result | None" = None
    ratio: Estimate | None = None

    def content(self) -> dict[str, Any]:
        described = {"kind": self.kind, "weighted_by": self.weighted_by}
        content = {"metric": self.metric, **_figures(self.value), **described}
        if self.baseline:
            content |= {"baseline": _figures(self.baseline.value), "ratio": _figures(self.ratio)}
        return content


def _figures(value: Estimate | None) -> dict[str, Any]:
    return asdict(value) if value else {field.name: None for field in fields(Estimate)}


class Extrapolator:
    def __init__(self, measured: Measured, given: Mapping[str, str], repeats: bool) -> None:
        """`given` has the kinds that the user states, by metric."""
        self._measured, self._repeats = measured, repeats
        self._path = measured.files[0].path
        self._duration = next(filter(None, (file.duration for file in measured.files)), None)
        self.kinds: dict[str, Kind] = {}
        # A file may lack a statistic, or the one that it is a rate of, because that is 0 there.
        for file in measured.files:
            for name, kind in file.kinds.items():
                if name not in self.kinds and not file.simulated:
                    name = next(iter(matching_statistics(name, self.kinds)), name)
                if _doubt(kind) < _doubt(self.kinds.get(name)):
                    self.kinds[name] = kind
        for metric, text in given.items():
            self.kinds[self._find(metric)] = self._stated(text)
        if self._duration and not repeats and len(measured.runs) > 1:
            self._refuse_other_durations(self._duration)

    def _refuse_other_durations(self, name: str) -> None:
        try:
            runs = self._measured.count(name, Count())
        except InputError:
            return  # a gap in a column that was not asked for is no fault
        refuse_designs(self._measured, name, runs)

    def _find(self, metric: str) -> str:
        return find_statistic(self._path, metric, self.kinds)

    def _stated(self, text: str) -> Kind:
        kind, _, column = text.partition(":")
        if text in ("count", "level"):
            return Count() if text == "count" else Level()
        if kind not in ("rate", "inverse") or not column:
            raise InputError(f"--kind {text}: must be {KINDS}.")
        own = {"instructions": REGION_INSTRUCTIONS, "slices": REGION_SLICES}
        absent = column in own and not matching_statistics(column, self.kinds)
        name = own[column] if absent else self._find(column)
        return Rate((name,)) if kind == "rate" else Rate(of=name)

    def _operands(self, metric: str) -> list[str]:
        """A name may hold a / itself, so a ratio is split where both sides are names."""
        if "/" not in metric or matching_statistics(metric, self.kinds):
            return [self._find(metric)]
        cuts = [at for at, letter in enumerate(metric) if letter == "/"]
        pairs = [(metric[:at].strip(), metric[at + 1 :].strip()) for at in cuts]
        for pair in pairs:
            if len(pairs) == 1 or all(matching_statistics(side, self.kinds) for side in pair):
                return [self._find(side) for side in pair]
        raise InputError(
            f"--metric {metric!r}: give one column, or two with a / between them for a ratio."
        )

    def _checked(self, name: str, runs: Floats) -> Floats:
        if not self._repeats:
            refuse_designs(self._measured, name, runs)
        return runs

    def _count(self, name: str) -> Floats:
        kind = self.kinds[name]
        if isinstance(kind, Unreadable):
            raise InputError(kind.message)
        if isinstance(kind, Unknown) and kind.may_add_up:
            kind = Count()
        if not isinstance(kind, Count):
            raise InputError(
                f"{self._path}: {name} does not add up over regions, so it cannot be one side of "
                f"a ratio. If it does, add --kind {name + '=count'!r}."
            )
        return self._checked(name, self._measured.count(name, kind))

    def _ask(self, name: str, reason: str) -> InputError:
        return InputError(
            f"{self._path}: cannot tell how to weight {name}: {reason}. Say what it is with "
            "--kind: `count` if it adds up, `rate:COLUMN` if it is an amount for each of that "
            "column's (`rate:instructions` and `rate:slices` need no column), `inverse:COLUMN` "
            "if it is that column divided by something, or `level` for a mean over time."
        )

    def _rate(self, metric: str, name: str, kind: Rate) -> Result:
        above, below = self._measured.rate(name, kind)
        weight = " + ".join(kind.per) or f"{kind.of} ÷ {name}"
        self._checked(weight, below)
        self._checked(kind.of or f"{name} × {weight}", above)
        if not np.any(below):
            raise InputError(f"{name} is a rate of {weight}, which is 0 in every region.")
        # Both sides move with the divisor, so its scatter in a pilot is no error of the rate.
        value = estimate_ratio(self._measured.regions, above, below, (name, name))
        return Result(metric, value, Sample(above, below), "rate", weight)

    def estimate(self, metric: str) -> Result:
        regions = self._measured.regions
        name, *divisor = self._operands(metric)
        if divisor:
            sides = self._count(name), self._count(divisor[0])
            names = self._as_piloted(name), self._as_piloted(divisor[0])
            value = estimate_ratio(regions, *sides, names)
            return Result(metric, value, Sample(*sides), "rate", divisor[0])
        match self.kinds[name]:
            case Unknown(may_add_up=True) if self._as_piloted(name) == regions[0].metric:
                pass  # a pilot is summed over slices, so selecting for it said that it adds up
            case Unknown(reason):
                raise self._ask(name, reason)
            case Level() if self._duration:
                return replace(self._rate(metric, name, Rate((self._duration,))), kind="level")
            case Level():
                raise self._ask(name, "it is a mean over time, but no one column is the duration")
            case Rate() as rate:
                return self._rate(metric, name, rate)
        runs = self._count(name)
        total = estimate_total(regions, runs, self._as_piloted(name))
        total = widened(total, after_start_up(self._measured.files, name))
        return Result(metric, None if regions[0].unscaled else total, Sample(runs), "count")

    def compare(self, metric: str, baseline: "Extrapolator") -> Result:
        ours, theirs = self.estimate(metric), baseline.estimate(metric)
        if (ours.kind == "count") != (theirs.kind == "count"):
            raise InputError(
                f"{metric} is a {ours.kind} in {self._path}, but a {theirs.kind} in "
                f"{baseline._path}. Say which it is with --kind."
            )
        try:
            ratio = design_ratio(self._measured.regions, ours.sample, theirs.sample)
        except InputError as error:
            raise InputError(f"{baseline._path}: {metric}: {error}") from None
        return replace(ours, baseline=theirs, ratio=ratio)

    def _as_piloted(self, name: str) -> str:
        """The regions file's spelling, if this is the metric that they were selected for."""
        fitted = self._measured.regions[0].metric
        return fitted if fitted and matching_statistics(fitted, [name]) else name


def _doubt(kind: Kind | None) -> int:
    """Of the kinds that several files give one metric, the least doubtful holds."""
    if isinstance(kind, Unknown):
        # But fractions in one table are not explained by whole numbers in another.
        return -1 if kind.may_add_up else 2
    return 3 if kind is None else int(isinstance(kind, Rate) and kind.of is not None)
