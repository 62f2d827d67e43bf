"""The sentences that open a report, and that `summary.json` repeats."""

from collections.abc import Mapping
from typing import Any

from phasepoint.report.names import amount, counted, metric_name, work_name
from phasepoint.report.verdict import steady

NOTABLE_STALL_PERCENT = 0.5
# An interval that reaches this far below its estimate says next to nothing.
USELESS_INTERVAL_SHARE = 0.5


def has_stalls(figures: Mapping[str, Any]) -> bool:
    return bool((figures.get("stall_percent") or 0) >= NOTABLE_STALL_PERCENT)


def _interval(metric: str, figures: Mapping[str, Any]) -> str:
    if figures.get("low") is None:
        reason = figures.get("interval_reason")
        return f"There is no interval: {reason.rstrip('.')}." if reason else ""
    if figures["low"] < (1 - USELESS_INTERVAL_SHARE) * figures["estimate"]:
        return "The regions or the runs differ too much for an interval that would say anything."
    low, high = (amount(metric, figures[key]) for key in ("low", "high"))
    return f"The 95% interval is {low} to {high}."


def metric_headline(metric: str, regions: int, figures: Mapping[str, Any]) -> tuple[str, str]:
    """The main sentence, and those that qualify it."""
    if reason := figures.get("no_score_reason"):
        verdict, _, rest = reason.partition(". ")
        mean = amount(metric, figures["measured"])
        return f"{verdict}.", f"{rest} The {metric_name(metric)} measured {mean}."
    shown = steady(figures)
    lead = (
        f"{counted(regions, 'region')} put{'s' * (regions == 1)} the {metric_name(metric)} "
        f"at {amount(metric, shown['estimate'])}"
    )
    if "measured" in shown:
        lead += f"; it measured {amount(metric, shown['measured'])}"
    if has_stalls(figures):
        lead += ", both without the machine's stalls"
    return f"{lead}.", _interval(metric, shown)


def _share(percent: float) -> str:
    return "over 99.9%" if 99.9 < percent < 100 else f"{percent:.3g}%"


def coverage(summary: Mapping[str, Any]) -> str:
    first, last = summary["window"]
    instructions = summary["window_instructions_percent"]
    if last - first + 1 == summary["slices"] and all(share > 99 for share in instructions.values()):
        return f"This covers the whole run (100%), which has {counted(summary['slices'], 'slice')}."
    shares = [
        f"{_share(figures['window_percent'])} of the run's {metric_name(metric)}"
        for metric, figures in summary["metrics"].items()
        if "window_percent" in figures
    ] + [
        f"{_share(percent)} of the {work_name(stream, summary.get('cpu_unit', 'instructions'))}"
        for stream, percent in instructions.items()
    ]
    listed = " and ".join(filter(None, [", ".join(shares[:-1]), *shares[-1:]]))
    slices = f"slices {first:,} to {last:,} of {summary['slices']:,}"
    return f"This covers {': '.join(filter(None, [listed, slices]))}."


def headlines(summary: Mapping[str, Any]) -> dict[str | None, tuple[str, str]]:
    """By metric, or under None for a run that was not timed."""
    if summary["metrics"]:
        return {
            metric: metric_headline(metric, figures.get("regions", summary["regions"]), figures)
            for metric, figures in summary["metrics"].items()
        }
    if reason := summary["no_score_reason"]:
        verdict, _, rest = reason.partition(". ")
        return {None: (f"{verdict}.", rest)}
    first, last = summary["window"]
    regions, slices = counted(summary["regions"], "region"), counted(last - first + 1, "slice")
    return {None: (f"{regions} stand{'s' * (summary['regions'] == 1)} for {slices}.", "")}
