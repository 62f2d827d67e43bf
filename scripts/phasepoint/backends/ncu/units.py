"""Nsight Compute's units, and the kind of each metric, as its raw or details page names it."""

import re
from collections.abc import Collection

from phasepoint.formats.kinds import Count, Kind, Level, Rate, Unknown, rate_needs
from phasepoint.support.errors import InputError

DURATION = "gpu__time_duration.sum"
DURATIONS = (DURATION, "gpu__time_duration", "Duration", "gpu__time_duration.avg")
RAW_NAME = re.compile(r"(?:\w+\.)*([a-z][a-z\d]*)__\w+(?:\.\w+)*")

_SECONDS = {"n": 1, "u": 1e3, "m": 1e6, "": 1e9}
_PREFIXES = {"": 1, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_SCALES = {
    **{prefix + unit: scale for prefix, scale in _SECONDS.items() for unit in ("s", "second")},
    **{p + unit: scale for p, scale in _PREFIXES.items() for unit in ("byte", "B", "hz", "Hz")},
}

_SM_ACTIVE = ("sm__cycles_active.avg", "sm__cycles_active.sum", "SM Active Cycles")
_ELAPSED = ("gpc__cycles_elapsed.max", "sm__cycles_elapsed.avg", "Elapsed Cycles")
_EXECUTED = ("smsp__inst_executed.sum", "sm__inst_executed.sum", "Executed Instructions")
_ISSUED = ("smsp__inst_issued.sum", "sm__inst_issued.sum", "Issued Instructions")
# Quotients of two counters. The divisor's first name is one that `--metrics` takes.
_DIVISORS = {
    r"L2 Hit Rate": ("lts__t_sectors.sum",),
    r"L1(/TEX)? Hit Rate": ("l1tex__t_sectors.sum",),
    r"(lts|l1tex)__t_(sector|request)(\w*)_hit_rate\..*": (r"\1__t_\2s\3.sum",),
    r"Branch Efficiency|smsp__sass_average_branch_targets_threads_uniform\..*": (
        "smsp__sass_branch_targets.sum",
        "Branch Instructions",
    ),
    r"Warp Cycles Per Issued Instruction|.*_per_inst_issued\..*": _ISSUED,
    r"Warp Cycles Per Executed Instruction|Avg\. .*Threads Per Warp|Branch Instructions Ratio"
    r"|.*_per_inst_executed\..*": _EXECUTED,
    r".*_per_issue_active\..*|Warp Cycles Per Issue Active|Instructions Per Active Issue Slot": (
        "smsp__issue_active.sum",
        *_ISSUED,
    ),
    r"l1tex__average_t_sectors_per_request(\w*)\.ratio": (r"l1tex__t_requests\1.sum",),
}
_WHILE_ACTIVE = re.compile(
    r"Achieved (Occupancy|Active Warps Per SM)|(Executed|Issued) Ipc Active|Issue Slots Busy"
    r"|SM Busy|L1/TEX Cache Throughput|SOL TEX|(One or More|No) Eligible|.* Warps? Per Scheduler"
    r"|.*\.(per_cycle|pct_of_peak_\w+)_active"
)
_SETTING = re.compile(
    r"(launch|device|profiler|numa|nvlink|c2clink)__(?!thread_count).*|.*\.peak_\w+"
    r"|(Block|Grid|Cluster|Stack|.* Configuration) Size|Block Limit .*|Theoretical .*|# .*"
    r"|.* Per (Thread|Block|SM)|Max (Active Clusters|Cluster Size)"
)
_ADDS_UP = re.compile(r"[KMGT]?(byte|B)|[num]?s(econd)?|cycle|inst|sector|request|thread")


def scale(unit: str) -> float:
    """To bytes, hertz and nanoseconds. Rates become per second."""
    above, _, below = unit.partition("/")
    per = _SCALES[below] / 1e9 if below in _SCALES and below.endswith(("s", "second")) else 1
    return _SCALES.get(above, 1) / per


def _divisors(name: str) -> list[str]:
    """What the metric is a rate of, under each name that this goes by. Time is not listed."""
    for pattern, divisors in _DIVISORS.items():
        if match := re.fullmatch(pattern, name):
            return [match.expand(divisor) for divisor in divisors]
    return []


def _cycles(name: str, unit: str) -> list[str]:
    raw = RAW_NAME.fullmatch(name)
    if _WHILE_ACTIVE.fullmatch(name):
        own = [f"{raw[1]}__cycles_active.{over}" for over in ("avg", "sum")] if raw else []
        return [*own, *(_SM_ACTIVE if not raw or raw[1] in ("sm", "smsp", "l1tex") else ())]
    if (unit.endswith("/cycle") or "per_cycle_elapsed" in name) and not _SETTING.fullmatch(name):
        return [f"{raw[1]}__cycles_elapsed.avg", *_ELAPSED] if raw else list(_ELAPSED)
    return []


def metric_kind(name: str, unit: str, names: Collection[str]) -> Kind:
    """`unit` is empty for a raw name in a table, which tells enough."""
    if divisors := _divisors(name):
        found = next((divisor for divisor in divisors if divisor in names), None)
        return Rate((found,)) if found else rate_needs(divisors[0])
    if cycles := next((cycles for cycles in _cycles(name, unit) if cycles in names), None):
        return Rate((cycles,))
    if _WHILE_ACTIVE.fullmatch(name) or _SETTING.fullmatch(name):
        return Level()
    if re.search(r"(?i)\.(ratio|pct|max_rate)$|\b(ratio|hit rate|success rate|efficiency)\b", name):
        return Unknown("it is a ratio of two counters, and which they are is not known")
    if re.search(r"\.(per_|pct_)|_pct$|_per_", name) or re.search(r"(?i)%|hz$|/", unit):
        if re.search(r"/(?![num]?s(econd)?$|cycle$)", unit):
            return Unknown(f"its unit is {unit}, and what it is a rate of is not known")
        return Level()
    # .avg, .min and .max are over the GPU's units, not over time, so they add up like .sum.
    if re.search(r"\.(sum|avg|min|max)$", name) or _ADDS_UP.fullmatch(unit) or name in DURATIONS:
        return Count(positive=name in DURATIONS or "cycles_elapsed" in name)
    if name == "launch__thread_count":
        return Count()
    return Unknown("neither its name nor its unit shows that it adds up", may_add_up=True)


def with_divisors(metrics: Collection[str]) -> list[str]:
    """What to collect so that each metric, or ratio of two, can be extrapolated."""
    names = [name.strip() for metric in metrics for name in metric.split("/")]
    needed = []
    for name in names:
        if isinstance(metric_kind(name, "", ()), Level):
            needed += _cycles(name, "")[:1] or [DURATION]
        needed += _divisors(name)[:1]
    for name in set(metrics) & set(names):
        if isinstance(kind := metric_kind(name, "", needed), Unknown) and not kind.may_add_up:
            raise InputError(
                f"{name} cannot be extrapolated: {kind.reason}. Ask for the two counters that it "
                "is made of, as in lts__t_sectors_lookup_hit.sum/lts__t_sectors.sum."
            )
    return list(dict.fromkeys([*names, *needed]))
