"""A model of how the slices' measurements may vary, from which a selection's error follows.

A slice measures its forecast, times a factor for its kind of work, plus noise. The factors are
unknown, since the regions will be measured on another machine, but like slices have like factors.
Slices are gathered in a few hundred atoms, so that what follows does not grow with the run.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from phasepoint.formats.metrics import is_gpu_metric
from phasepoint.select.forecast import Forecast, forecast_from_length, forecast_from_pilots
from phasepoint.select.partition import Floats, Integers, partition, sum_by
from phasepoint.select.phases import Phases
from phasepoint.select.profile import Profile, is_gpu
from phasepoint.select.thinning import Thinned

FACTOR_SPREAD = 0.35
"""The factors' standard deviation. Half their variance goes by marker and half by code."""
SIDE_TOTAL = 0.1
"""What an error in a stream's instruction total counts for, beside one in the metric."""

# What each difference between two slices counts for. Code with no block in common counts 1.4.
LOG_LENGTH = 0.5
PREVIOUS_MARKER = 0.2
WHOLE_RUN_APART = 0.05
OWN_MARKER = 2.0
PLAIN_RUN_APART = 0.3
"""With no marker or pilot to go by, the place in the run is the best clue to the data."""

# The columns of a slice's point. A marker is four random numbers, and its own comes after _CODE.
_CODE, _BEFORE, _WHEN, _LASTING = slice(None, -10), slice(-6, -2), -2, -1


@dataclass(frozen=True)
class Model:
    """Covers only the slices that are not empty, or those that were kept of a long run."""

    weights: Floats
    """How many slices each stands for. Its amounts below are those of them all."""
    forecast: Forecast
    sizes: Floats
    """In its stratum, a slice's chance of being drawn is proportional to this."""
    totals: Floats
    """A column for each quantity whose total is known, and which regions should reproduce."""
    work: Floats
    """A column for each stream's instruction shares, whose totals the regions must meet."""
    per_instruction: Floats | None
    """Without a pilot: the forecast, were all of the cost per instruction."""
    atoms: Integers
    """For each slice, its atom. The rest has a row and a column for each atom."""
    likeness: Floats
    """The correlation of two atoms' factors."""
    covariance: Floats
    """Of two atoms' totals, without the noise."""
    context: Floats
    """What is left of a likeness, given that the marker before and the time of the run matter a
    little too. It shapes the strata but not the multipliers, so that exact repeats stay exact."""
    phases: Phases
    places: NDArray[np.float32] | None
    """For each slice of a plain profile: its signature, its lengths and when it ran."""


def _points(profile: Profile, kept: Integers) -> NDArray[np.float32]:
    """A row for each slice. `_WHEN` and `_LASTING` are left at 0."""
    markers = profile.marker_ids
    codes = np.random.default_rng(0).normal(0, 0.5, (markers.max() + 1, 4)).astype(np.float32)
    scale = np.float32(len(profile.streams) ** -0.5)
    signatures = profile.streams[0].signatures(kept)
    for stream in profile.streams[1:]:
        signatures += stream.signatures(kept)
    signatures *= scale
    lengths = np.log1p(profile.instructions[:, kept].T).astype(np.float32) * (LOG_LENGTH * scale)
    before = PREVIOUS_MARKER * codes[markers[np.maximum(kept - 1, 0)]]
    spare = np.zeros((len(kept), 2), dtype=np.float32)
    own = OWN_MARKER * codes[markers[kept]]
    return np.hstack([signatures, lengths, own, before, spare])


def _shares(profile: Profile, thinned: Thinned) -> tuple[Floats, NDArray[np.bool_]]:
    """A column of instruction shares for each stream that works, and which the metric measures."""
    totals = profile.instructions.sum(axis=1)
    working = totals > 0
    shares = profile.instructions[:, thinned.slices][working].T / totals[working]
    shares *= thinned.weights[:, None]
    measured = np.array([is_gpu(stream.name) for stream in profile.streams])[working]
    if not (is_gpu_metric(profile.metric) and measured.any()):
        measured[:] = True
    return shares, measured


def _likeness(centres: Floats, markers: Integers) -> Floats:
    """Half for the same marker, and half by a Matérn kernel of the distance."""
    distance = np.sqrt(3) * cdist(centres, centres)
    return np.asarray(((markers[:, None] == markers) + (1 + distance) * np.exp(-distance)) / 2)


def build_model(profile: Profile, thinned: Thinned, atom_count: int) -> Model:
    kept, weights = thinned.slices, thinned.weights
    markers = profile.marker_ids[kept]
    points = _points(profile, kept)
    shares, measured = _shares(profile, thinned)
    if profile.pilots is None:
        # Passing a marker has a cost of its own. Ending an interval has none.
        per_slice = 0 if profile.plain else 0.5
        forecast = forecast_from_length(shares[:, measured], per_slice, weights)
        # The cost per slice and that per instruction each have a factor of their own.
        known = np.column_stack([weights / weights.sum(), shares[:, measured]])
        parts = known * np.r_[per_slice, np.full(measured.sum(), (1 - per_slice) / measured.sum())]
        side = shares[:, ~measured]
    else:
        forecast = forecast_from_pilots(profile.pilots[:, kept], points, markers, weights)
        known = parts = forecast.expected[:, None]
        side = shares
    sizes = np.sqrt(forecast.expected**2 + ((SIDE_TOTAL * side) ** 2).sum(axis=1))
    sizes += 1e-12 / len(sizes)

    # Slices that are alike in all else are told apart by when they ran and by the pilot.
    if np.ptp(points, axis=0).any() or np.ptp(sizes) > 0:
        apart = PLAIN_RUN_APART if profile.plain else WHOLE_RUN_APART / FACTOR_SPREAD
        points[:, _WHEN] = np.linspace(0, apart, len(points))
    points[:, _LASTING] = forecast.lasting / sizes / FACTOR_SPREAD
    atoms = partition(points, atom_count, weights=sizes)

    mass = sum_by(atoms, sizes)[:, None]
    centres = np.column_stack([sum_by(atoms, column * sizes) for column in points.T]) / mass
    by_size = np.argsort(sizes, kind="stable")
    atom_markers = np.empty(len(mass), dtype=np.int64)
    atom_markers[atoms[by_size]] = markers[by_size]
    telling = np.arange(points.shape[1])[_CODE]
    if profile.plain:
        telling, atom_markers[:] = np.r_[telling, _WHEN], 0
    likeness = _likeness(centres[:, telling], atom_markers)
    columns = [*parts.T, *(SIDE_TOTAL * side.T)]
    scaled = FACTOR_SPREAD * np.column_stack([sum_by(atoms, column) for column in columns])
    lasting = sum_by(atoms, forecast.lasting)
    covariance = likeness * (scaled @ scaled.T) + (1 + likeness) / 2 * np.outer(lasting, lasting)
    totals = np.column_stack([known, side, forecast.lasting])
    setting = np.column_stack([centres[:, _BEFORE], FACTOR_SPREAD * centres[:, _WHEN]])
    context = (1 + np.exp(-cdist(setting, setting, "sqeuclidean"))) / 2
    # A pilot shows which code matters, so then no region is set aside for any.
    signatures = centres[:, : profile.streams[0].dimensions] * (profile.pilots is None)
    own_work = shares[:, measured].mean(axis=1)
    phases = Phases(signatures, sum_by(atoms, own_work))
    places = points.take(telling, axis=1) if profile.plain else None
    return Model(
        weights,
        forecast,
        sizes,
        totals,
        shares,
        own_work if profile.pilots is None else None,
        atoms,
        likeness,
        covariance,
        context,
        phases,
        places,
    )
