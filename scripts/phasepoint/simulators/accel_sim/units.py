"""Each kernel's own value of a statistic, and its kind. All but a few run on between kernels."""

import re
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from phasepoint.formats.kinds import Count, Kind, Level, Rate, Unreadable

CYCLES = "gpu_sim_cycle"
_OWN: dict[str, Kind] = {
    CYCLES: Count(positive=True),
    "gpu_sim_insn": Count(),
    "gpu_ipc": Rate((CYCLES,)),
    "L2_BW": Rate((CYCLES,)),
    "partiton_level_parallism": Rate((CYCLES,)),
    "gpu_occupancy": Level(),
}
_SO_FAR = {
    "gpu_tot_ipc": "gpu_ipc",
    "L2_BW_total": "L2_BW",
    "partiton_level_parallism_total": "partiton_level_parallism",
}
_NOT_A_COUNT = re.compile(
    r"rate|ipc|occupancy|avg|average|util|bw|^max|^min|_per_|parall|locality|^gpgpu_si(m|lic)",
    re.IGNORECASE,
)


def _steps(totals: "pd.Series[float]") -> "pd.Series[float]":
    # A counter may be left out while it is still 0.
    totals = totals.where(totals.notna().cummax(), 0)
    return totals - totals.shift(fill_value=0)


def per_block(
    path: Path, printed: pd.DataFrame, repeated: Collection[str]
) -> tuple[pd.DataFrame, dict[str, Kind]]:
    columns = {}
    kinds: dict[str, Kind] = {}
    for name, values in ((str(name), values) for name, values in printed.items()):
        cache = name.removesuffix("_miss_rate")
        misses, accesses = f"{cache}_misses", f"{cache}_accesses"
        if (own := _SO_FAR.get(name, name)) in _OWN and own in printed:
            columns[name], kinds[name] = printed[own], _OWN[own]
        elif cache != name and misses in printed and accesses in printed:
            columns[name] = _steps(printed[misses]) / _steps(printed[accesses])
            kinds[name] = Rate((accesses,))
        elif name in repeated:
            kinds[name] = Unreadable(
                f"{path}: {name} is printed for each memory channel or other part of the GPU, and "
                "not for the whole. Use a total, such as `total dram reads`."
            )
        elif (
            _NOT_A_COUNT.search(name)
            or ((steps := _steps(values)) < 0).any()
            or (steps % 1 > 0).any()
        ):
            kinds[name] = Unreadable(
                f"{path}: {name} covers the simulation so far and is not a running count, so no "
                "kernel's own value follows from it. Use counts, as in gpu_sim_insn/gpu_sim_cycle."
            )
        else:
            columns[name], kinds[name] = steps, Count(positive=name == "gpu_tot_sim_cycle")
    return pd.DataFrame(columns), kinds
