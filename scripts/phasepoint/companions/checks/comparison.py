"""Is a candidate's output the reference's? If not, where and by how much does it differ?"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phasepoint.companions.checks.outputs import Output
from phasepoint.companions.checks.status import Result, Status, worst

DEFAULT_ATOL = 1e-5
_WORST_SHOWN = 5


@dataclass(frozen=True)
class Tolerance:
    """A value passes if |c − r| ≤ atol + rtol·|r|, or if it is within `max_ulp`."""

    atol: float | None = None
    """None: DEFAULT_ATOL, or 0 beside `max_ulp`, which it would swamp for small values."""
    rtol: float = 0.0
    max_ulp: int | None = None
    mode: str = "auto"
    threshold_dbfs: float = -96.0

    @property
    def absolute(self) -> float:
        if self.atol is None:
            return DEFAULT_ATOL if self.max_ulp is None else 0.0
        return self.atol

    def __str__(self) -> str:
        parts = [f"atol {self.absolute:g}"] * bool(self.absolute)
        parts += [f"rtol {self.rtol:g}"] * bool(self.rtol)
        parts += [f"{self.max_ulp} ULP"] * (self.max_ulp is not None)
        return ", ".join(parts) or "exact"


def ulp_distance(one: NDArray[Any], other: NDArray[Any]) -> NDArray[np.uint64]:
    """How many representable numbers apart two arrays of one floating type are; −0 is +0."""

    def rank(values: NDArray[Any]) -> NDArray[np.int64]:
        magnitude = np.abs(values).view(f"i{values.itemsize}").astype(np.int64)
        return np.asarray(np.where(np.signbit(values), -magnitude, magnitude), np.int64)

    a, b = rank(one), rank(other)
    distance: NDArray[np.uint64] = (np.maximum(a, b) - np.minimum(a, b)).view(np.uint64)
    return distance


def _plain(value: Any) -> float | int | str:
    """For JSON, which has neither NaN nor infinity."""
    if not np.isfinite(value):
        return str(float(value))
    return int(value) if 2**53 <= abs(int(value)) < 2**64 else float(value)


def _emptiness(output: Output) -> str | None:
    if output.values.size == 0:
        return "holds no numbers"
    if not np.isfinite(output.values).any():
        return f"holds only NaN or infinity ({output.values.size:,} values)"
    return None


def compare(reference: Output, candidate: Output, tolerance: Tolerance) -> Result:
    if problem := _emptiness(reference):
        return Result(Status.ERROR, f"the reference's output {problem}, so nothing can be checked")
    if problem := _emptiness(candidate):
        return Result(Status.FAIL, f"the candidate's output {problem}")
    if tolerance.mode == "audio" or (tolerance.mode == "auto" and reference.rate is not None):
        result = _compare_audio(reference, candidate, tolerance.threshold_dbfs)
    else:
        result = _compare_arrays(reference, candidate, tolerance)
    if result.ok and not reference.values.any():
        result.limitations.append("Every reference value is 0, so this input tests little.")
    return result


def _compare_arrays(reference: Output, candidate: Output, tolerance: Tolerance) -> Result:
    r, c = reference.values, candidate.values
    if r.size != c.size:
        return Result(Status.FAIL, f"the candidate has {c.size:,} values, the reference {r.size:,}")
    if r.squeeze().ndim > 1 and c.squeeze().ndim > 1 and r.squeeze().shape != c.squeeze().shape:
        return Result(Status.FAIL, f"the candidate's shape is {c.shape}, the reference's {r.shape}")
    shape, r, c = r.shape, r.ravel(), c.ravel()
    with np.errstate(all="ignore"):
        # Equal values pass whatever the tolerance; leaving them out keeps large outputs cheap.
        places = np.flatnonzero((r != c) & ~(np.isnan(r) & np.isnan(c)))
        wanted, found = r[places].astype(np.longdouble), c[places].astype(np.longdouble)
        finite = np.isfinite(wanted) & np.isfinite(found)
        error = np.where(finite, np.abs(found - wanted), np.inf)
        within = error <= tolerance.absolute + tolerance.rtol * np.abs(wanted)
        evidence: dict[str, Any] = {"mode": "array", "values": r.size, "tolerance": str(tolerance)}
        evidence["max_abs_error"] = _plain(error.max(initial=0))
        if tolerance.max_ulp is not None:
            typed = [o.values.dtype for o in (reference, candidate) if o.typed]
            floats = [dtype for dtype in typed if dtype.kind == "f" and dtype.itemsize <= 8]
            if not floats:
                return Result(Status.ERROR, "a ULP limit needs a floating type: give the dtype")
            coarser = min(floats, key=lambda dtype: dtype.itemsize)
            ulps = ulp_distance(wanted.astype(coarser), found.astype(coarser))
            within |= ulps <= tolerance.max_ulp
            evidence["max_ulp_error"] = int(ulps[finite].max(initial=0))
    bad = np.flatnonzero(~(within & finite))
    evidence["mismatches"] = bad.size
    in_ulp = f", {evidence['max_ulp_error']:,} ULP" if "max_ulp_error" in evidence else ""
    if not bad.size:
        size = f"largest error {float(error.max()):.3g}{in_ulp}" if places.size else "all equal"
        result = Result(Status.OK, f"{r.size:,} values, {size} ({tolerance})", evidence)
        if count := r.size - np.count_nonzero(np.isfinite(r)):
            result.limitations.append(f"{count:,} values are NaN or infinite in both outputs.")
        return result

    def index(position: int) -> list[int]:
        return [int(i) for i in np.unravel_index(places[position], shape)]

    evidence["first_mismatch"] = index(bad[0])
    evidence["worst"] = [
        {
            "index": index(position),
            "reference": _plain(r[places[position]]),
            "candidate": _plain(c[places[position]]),
            "error": _plain(error[position]),
        }
        for position in bad[np.argsort(-error[bad], kind="stable")[:_WORST_SHOWN]]
    ]
    top = evidence["worst"][0]
    summary = (
        f"{bad.size:,} of {r.size:,} values differ ({tolerance}), first at {index(bad[0])}; "
        f"worst at {top['index']}: {top['candidate']} for {top['reference']}, "
        f"off by {float(top['error']):.3g}{in_ulp and f' (at most{in_ulp[1:]})'}"
    )
    return Result(Status.FAIL, summary, evidence)


def _compare_audio(reference: Output, candidate: Output, threshold_dbfs: float) -> Result:
    r, c, rate = reference.values, candidate.values, reference.rate
    if rate is None or not np.isfinite(r).all():
        return Result(Status.ERROR, "the reference's output is not a WAV file of finite samples")
    if candidate.rate != rate or c.shape != r.shape:
        found, wanted = (
            f"{len(o.values):,} frames of {o.values.shape[1]} channels at {o.rate} Hz"
            if o.rate is not None
            else "no WAV file"
            for o in (candidate, reference)
        )
        return Result(Status.FAIL, f"the candidate wrote {found}, the reference {wanted}")
    residual = np.where(np.isfinite(c), np.abs(c.astype(np.float64) - r), np.inf)
    frame, channel = (int(i) for i in np.unravel_index(residual.argmax(), residual.shape))
    peak = float(residual[frame, channel])
    evidence: dict[str, Any] = {"mode": "audio", "values": r.size, "rate": rate}
    evidence["threshold_dbfs"] = threshold_dbfs
    if peak == 0:
        return Result(Status.OK, f"{r.size:,} samples, bit-exact", evidence | {"bit_exact": True})
    dbfs = 20 * math.log10(peak)
    evidence |= {"residual_peak_dbfs": _plain(dbfs), "frame": frame, "channel": channel}
    level = f"residual peak {dbfs:.1f} dBFS (limit {threshold_dbfs:g})"
    if dbfs <= threshold_dbfs:
        return Result(Status.OK, f"{r.size:,} samples, {level}", evidence)
    evidence["mismatches"] = int(np.count_nonzero(residual > 10 ** (threshold_dbfs / 20)))
    summary = (
        f"{level if math.isfinite(peak) else 'a sample is not finite'} at frame {frame:,} "
        f"({frame / max(rate, 1):.4f} s) of channel {channel}: {c[frame, channel]:.9g} for "
        f"{r[frame, channel]:.9g}; {evidence['mismatches']:,} of {r.size:,} samples are over"
    )
    hint = ["The peak is one step of 16-bit audio. Write float WAV."] * (peak == 2.0**-15)
    return Result(Status.FAIL, summary, evidence, hint)


def over_inputs(results: dict[str, Result]) -> Result:
    """One result from those of several inputs, by name. The worst status is the whole's."""
    status = worst(result.status for result in results.values())
    shown = [
        f"{name}: {result.summary}" if name else result.summary
        for name, result in results.items()
        if result.status == status
    ]
    cases = [
        {"input": name or None, "status": result.status, "summary": result.summary}
        | result.evidence
        for name, result in results.items()
    ]
    limitations = [note for result in results.values() for note in result.limitations]
    return Result(status, "; ".join(shown), {"cases": cases}, list(dict.fromkeys(limitations)))
