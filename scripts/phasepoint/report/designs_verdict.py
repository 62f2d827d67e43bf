"""Which design is faster, in a sentence, for one workload or as the mean of several."""

import math
from collections.abc import Sequence

from phasepoint.formats.designs import Comparison, Figure


def geometric_mean(ratios: Sequence[Figure]) -> Figure:
    """Each workload's regions were drawn apart, so chance partly cancels. Cold starts may not."""

    def mean(values: Sequence[float]) -> float:
        return math.prod(value ** (1 / len(values)) for value in values)

    estimate = mean([ratio.estimate for ratio in ratios])
    fulls = [ratio.full for ratio in ratios if ratio.full is not None]
    full = mean(fulls) if len(fulls) == len(ratios) else None
    bounds = [(r.estimate / r.low, r.high / r.estimate) for r in ratios if r.low and r.high]
    if len(bounds) < len(ratios):
        return Figure(estimate, None, None, "a workload has no interval", full=full)
    biases = [math.log1p(ratio.cold_start) for ratio in ratios]

    def factor(side: Sequence[float]) -> float:
        chances = (max(math.log(f) - bias, 0) for f, bias in zip(side, biases, strict=True))
        return math.exp((math.hypot(*chances) + sum(biases)) / len(ratios))

    below, above = map(factor, zip(*bounds, strict=True))
    cold_start = math.expm1(sum(biases) / len(ratios))
    return Figure(estimate, estimate / below, estimate * above, None, cold_start, full)


def overall_ratio(studies: Sequence[Comparison], design: str) -> Figure:
    ratios = [study.designs[design].ratios[study.duration] for study in studies]
    return geometric_mean(ratios) if len(ratios) > 1 else ratios[0]


def _percentages(*shares: float) -> list[str]:
    """With the decimals that keep the smallest from reading as 0."""
    decimals = 1 if min(map(abs, shares)) >= 0.001 else 2
    return [f"{100 * share:.{decimals}f}" for share in shares]


def _what_would_settle(ratio: Figure, half_width: float, studies: Sequence[Comparison]) -> str:
    """Chance shrinks with the square root of the number of regions."""
    from phasepoint.select.stratified import MAX_REGIONS  # slow to import, and rarely needed

    regions, slices = sum(s.regions for s in studies), sum(s.slices for s in studies)
    room = abs(ratio.estimate - 1) - ratio.cold_start
    needed = regions * ((half_width - ratio.cold_start) / room) ** 2 if room > 0 else math.inf
    if regions == slices:
        return "Every slice was simulated, so the two are as good as equal."
    if needed >= slices:
        return "Only the whole run would settle it."
    if needed > MAX_REGIONS * len(studies):
        return "It would take more regions than a study can have, or a longer --interval."
    more = max(1, math.ceil(needed - regions))
    each = math.ceil((regions + more) / len(studies))
    return f"If the estimate holds, about {more:,} more regions would settle it (--regions {each})."


def verdict(studies: Sequence[Comparison], design: str) -> str:
    ratio, baseline = overall_ratio(studies, design), studies[0].baseline
    if not ratio.low or not ratio.high:
        return (
            f"{design} takes {ratio.estimate:.3f} times the {studies[0].duration} of {baseline}, "
            f"with no interval: {ratio.interval_reason}."
        )
    if ratio.low == ratio.high == 1:
        return f"{design} is exactly as fast as {baseline}."
    if ratio.high < 1:
        gain, least, most = _percentages(
            *(1 / r - 1 for r in (ratio.estimate, ratio.high, ratio.low))
        )
        return f"{design} is {gain}% faster than {baseline}, between {least} and {most}."
    if ratio.low > 1:
        loss, least, most = _percentages(*(r - 1 for r in (ratio.estimate, ratio.low, ratio.high)))
        return f"{design} is {loss}% slower than {baseline}, between {least} and {most}."
    slower, faster = _percentages(ratio.high - 1, 1 / ratio.low - 1)
    return (
        f"{design} and {baseline} are too close to call: {design} is between {slower}% slower and "
        f"{faster}% faster. {_what_would_settle(ratio, (ratio.high - ratio.low) / 2, studies)}"
    )
