"""The transfer error of a run that has, in effect, one marker, whose own factor shows nothing."""

import numpy as np

from phasepoint.estimate.estimator import multipliers, region_totals
from phasepoint.estimate.scoring import TRANSFER_DRAWS
from phasepoint.formats.markers import numbered
from phasepoint.report.hot_code import HotCode
from phasepoint.report.results import Results

LEAST_SHARE = 0.9
"""Of the time, in slices that end at one marker."""


def transfer_by_function(results: Results, metric: str) -> float | None:
    """With a random factor for each function, by its share of each slice's vector."""
    if not results.markers or results.blocks is None:
        return None
    times = np.zeros(results.slices)
    times[results.window.rows] = results.steady_times[metric][results.window.rows]
    _, (markers,) = numbered(results.markers)
    if np.bincount(markers, times).max() < LEAST_SHARE * times.sum():
        return None
    stream, regions = results.streams[-1 if metric == "gpu_ns" else 0], results.regions_for(metric)
    code, sizes = HotCode(stream, results.blocks), stream.instructions()
    factors = np.ones(stream.counts.shape[1])
    random, errors = np.random.default_rng(0), []
    for _ in range(TRANSFER_DRAWS):
        factors[code.columns] = 2 ** random.uniform(-1, 1, len(code.functions))[code.functions]
        work = stream.counts @ factors
        scaled = times * np.divide(work, sizes, out=np.ones(len(sizes)), where=sizes > 0)
        errors.append(abs(region_totals(regions, scaled) @ multipliers(regions) / scaled.sum() - 1))
    return float(100 * np.mean(errors))
