"""Estimate the whole run from its regions, and score the estimate (docs/method.md)."""

from phasepoint.core.commands import Command

COMMANDS = {
    "extrapolate": Command(
        "phasepoint.extrapolation.extrapolate", "Estimate a whole run from its measured regions"
    ),
    "score": Command(
        "phasepoint.extrapolation.score", "Compare a selection's estimate with whole timing runs"
    ),
}
