"""An exact profile may have cost days, and exports rest on it, so `auto` never replaces one."""

import sys
from functools import cache
from pathlib import Path

from phasepoint.backends.native import Native
from phasepoint.backends.valgrind import Valgrind
from phasepoint.formats.origin import Origin, read_origin
from phasepoint.pipeline.plan import BACK_ENDS, DEFAULT_INTERVAL, Plan

_REPLACING = {"cpu_profiler": "--cpu-profiler native", "gpu_counts": "--gpu-counts bursts"}


def _same_work(one: Origin, other: Origin) -> bool:
    return (
        (one.command, one.stdin) == (other.command, other.stdin)
        and all(one.variables.get(name) == other.variables.get(name) for name in one.given)
        and all(other.files.get(name, state) == state for name, state in one.files.items())
    )


def _exact_settings(plan: Plan, folder: Path) -> dict[str, str]:
    """Those that are `auto`, and that would replace the counts of the profile in the folder."""
    surveyed, profiled = read_origin(folder / "survey.json"), read_origin(folder / "profile")
    if not profiled or (plan.survey and not (surveyed and _same_work(surveyed, profiled))):
        return {}
    settings, used, found = plan.settings, profiled.settings.get(BACK_ENDS, ""), {}
    is_free = settings.cpu_profiler == "auto" and (settings.markers == "auto" or plan.gpus)
    if is_free and plan.cpu_profiler == Native.name and Valgrind.name in used:
        interval = str(DEFAULT_INTERVAL) if plan.markers == Native.markers else None
        if (profiled.settings.get("interval") or None) == interval:
            found["cpu_profiler"] = Valgrind.name
    in_bursts = settings.gpu_counts == "auto" and plan.gpu_counts == "bursts"
    if in_bursts and settings.gpu_profiler in used and not profiled.settings.get("gpu_counts"):
        found["gpu_counts"] = "instructions"
    return found


@cache
def _tell(name: str, *kept: str) -> None:
    flags = " ".join(_REPLACING[key] for key in kept)
    print(f"{name} keeps its exact profile; `{flags}` replaces it.", file=sys.stderr)


def keeping_exact_profile(plan: Plan, folder: Path) -> Plan:
    if not (exact := _exact_settings(plan, folder)):
        return plan
    _tell(plan.settings.name, *exact)
    settings = plan.settings.model_copy(update=exact)
    return Plan.after(settings, plan.survey) if plan.survey else Plan(settings, plan.markers)
