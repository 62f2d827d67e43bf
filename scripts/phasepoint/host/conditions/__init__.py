"""The conditions of timed runs. Timing imports `measure` alone, so new wording repeats no run."""

from phasepoint.host.conditions.judge import describe, doubts
from phasepoint.host.conditions.measure import SteadyRun
from phasepoint.host.conditions.record import Conditions, GpuConditions, read_settings

__all__ = ["Conditions", "GpuConditions", "SteadyRun", "describe", "doubts", "read_settings"]
