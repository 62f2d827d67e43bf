"""An exact profile may have cost days, and exports rest on it, so `auto` never replaces one."""

import sys
from functools import cache
from pathlib import Path

from phasepoint.backends.native import Native
from phasepoint.backends.valgrind import Valgrind
from phasepoint.formats.origin import Origin, read_origin
from phasepoint.formats.survey import read_survey
from phasepoint.pipeline.plan import BACK_ENDS, DEFAULT_INTERVAL, Plan
from phasepoint.pipeline.workloads import WorkloadSettings


def _same_work(one: Origin, other: Origin) -> bool:
    return (
        (one.command, one.stdin) == (other.command, other.stdin)
        and all(one.variables.get(name) == other.variables.get(name) for name in one.given)
        and all(other.files.get(name, state) == state for name, state in one.files.items())
    )


def _is_made(exact: Plan, survey_file: Path) -> bool:
    surveyed, profiled = map(read_origin, (survey_file, survey_file.with_name("profile")))
    if not (surveyed and profiled and Valgrind.name in profiled.settings.get(BACK_ENDS, "")):
        return False
    interval = None if exact.source else str(DEFAULT_INTERVAL)
    return profiled.settings.get("interval") == interval and _same_work(surveyed, profiled)


@cache
def _tell(name: str) -> None:
    print(f"{name} keeps its exact profile; `--cpu-profiler native` replaces it.", file=sys.stderr)


def plan_after(settings: WorkloadSettings, survey_file: Path) -> Plan:
    survey = read_survey(survey_file)
    plan = Plan.after(settings, survey)
    if settings.cpu_profiler == settings.markers == "auto" and plan.cpu_profiler == Native.name:
        exact = Plan.after(settings.model_copy(update={"cpu_profiler": Valgrind.name}), survey)
        if _is_made(exact, survey_file):
            _tell(settings.name)
            return exact
    return plan
