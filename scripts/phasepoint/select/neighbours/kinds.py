"""Sort a run's launches into kinds, and forecast each one's time in another run."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from phasepoint.select.partition import Floats, Integers

KERNEL_SPREAD, KIND_SPREAD = 0.2, 0.05
"""How much the machine under study is taken to favour one kernel, and one kind within a kernel."""
PERIODS = 32
_LEAST_NOISE, _LEAST_DRIFT = 0.01, 0.1
_LEAST_PEERS = 4
"""A group counts as having this many more launches, of its kind's usual scatter."""


@dataclass(frozen=True)
class Kinds:
    """A kind is a kernel's launches of about one size and duration."""

    total: float
    """The pilots' mean time."""
    of_launch: Integers
    kernels: Integers
    """For each kind, as are `octaves` and `shares`."""
    octaves: Integers
    shares: Floats
    pilot: Floats
    """For each launch, as a share of the run, as are the next three."""
    calm: Floats
    """The pilot without the part of its spikes that is not expected to recur."""
    of_place: Floats
    """The mean of the launches with the same kernel, size and neighbours."""
    usual: Floats
    """The mean of those of them that are about as long as this one."""
    noise: Floats
    """The relative variance of each launch about its forecast."""
    forecast: Floats
    drifts: Floats
    """For each kind, the relative variance that its launches in one of the `PERIODS` share."""


def number_alike(*columns: Integers) -> Integers:
    """One number, from 0, for each distinct row."""
    numbers = np.zeros(len(columns[0]), dtype=np.int64)
    for column in columns:
        codes, distinct = pd.factorize(column)
        numbers = pd.factorize(numbers * len(distinct) + codes)[0]
    return numbers


def _means(groups: Integers, values: Floats) -> Floats:
    return np.asarray((np.bincount(groups, values) / np.bincount(groups))[groups])


def _steps(values: Floats, per_octave: float) -> Integers:
    return np.rint(per_octave * np.log2(values)).astype(np.int64)


def _places(kernels: Integers, sizes: Floats) -> Integers:
    """Launches at one place in the program's loop, as far as a trace shows that."""
    shapes = number_alike(kernels, _steps(sizes + 1, 8))
    return number_alike(shapes, np.roll(shapes, 1), np.roll(kernels, -1))


def _jumps(pilots: Floats, places: Integers, usual: Floats) -> Floats:
    """The variance from a place's launches being far longer in one run than in another.

    That happens where streams overlap. One pilot cannot tell it from a difference in the work.
    """
    between = _means(places, (usual - _means(places, usual)) ** 2)
    if len(pilots) == 1:
        return between / 4
    return np.minimum(between, _means(places, pilots.var(axis=0, ddof=1)))


def _scatter(groups: Integers, kinds: Integers, pilot: Floats, usual: Floats) -> Floats:
    """Each group's relative variance."""
    squares, members = (pilot / usual - 1) ** 2, np.bincount(groups)[groups]
    freedom = np.bincount(kinds, 1 - 1 / members)
    of_kind = (np.bincount(kinds, squares) + squares.mean()) / (freedom + 1)
    own = np.bincount(groups, squares)[groups]
    return np.asarray((own + _LEAST_PEERS * of_kind[kinds]) / (members - 1 + _LEAST_PEERS))


def _persistence(pilots: Floats, kinds: Integers, usual: Floats) -> Floats | float:
    """How much of a launch's difference from its group recurs. One pilot cannot tell."""
    if len(pilots) == 1:
        return 0.5
    chance = np.bincount(kinds, pilots.var(axis=0, ddof=1)) / len(pilots)
    seen = np.bincount(kinds, (pilots.mean(axis=0) - usual) ** 2)
    return np.asarray(1 - chance / np.maximum(seen, chance + 1e-300))[kinds]


def _drifts(kinds: Integers, rates: Floats, noise: Floats) -> Floats:
    cells = number_alike(kinds, np.arange(len(kinds)) * PERIODS // len(kinds))
    members = np.bincount(kinds)
    seen = np.bincount(kinds, (_means(cells, rates) - 1) ** 2 - noise / np.bincount(cells)[cells])
    return np.asarray(np.maximum(seen, _LEAST_DRIFT * np.bincount(kinds, noise)) / members)


def find_kinds(kernels: Integers, sizes: Floats, pilots: Floats) -> Kinds:
    """`sizes` are threads or instructions. `pilots` has a row of positive times for each run."""
    times = pilots.mean(axis=0)
    tick = np.gcd.reduce(pilots[0, :10_000].astype(np.int64))
    places = _places(kernels, sizes)
    # Where the data decide the work, one place has launches of very different lengths.
    groups = number_alike(places, _steps(times / np.exp(_means(places, np.log(times))), 0.5))
    usual = _means(groups, times)
    octaves = _steps(usual, 1)
    kinds = number_alike(kernels, _steps(_means(groups, sizes) + 1, 1), octaves)
    persistence, scatter = _persistence(pilots, kinds, usual), _scatter(groups, kinds, times, usual)
    forecast = usual + persistence * (times - usual)
    # The search shuns spikes, so its launches would have to be slow ones to meet the pilot's total.
    calm = times - (1 - persistence) * np.maximum(times - usual * (1 + 2 * np.sqrt(scatter)), 0)
    noise = scatter / 2 + _LEAST_NOISE**2
    noise += ((times - usual) ** 2 / 4 + _jumps(pilots, places, usual) + tick**2 / 12) / forecast**2
    example = np.empty(kinds.max() + 1, dtype=np.int64)
    example[kinds] = np.arange(len(kinds))
    total = times.sum()
    return Kinds(
        total=float(total),
        of_launch=kinds,
        kernels=number_alike(kernels[example]),
        octaves=number_alike(octaves[example]),
        shares=np.bincount(kinds, forecast) / forecast.sum(),
        pilot=times / total,
        calm=calm / total,
        of_place=_means(places, times) / total,
        usual=usual / total,
        noise=noise,
        forecast=forecast / forecast.sum(),
        drifts=_drifts(kinds, times / usual, noise),
    )
