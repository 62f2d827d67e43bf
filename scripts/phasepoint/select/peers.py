"""What the interval of plain intervals needs: how each region is foretold by others like it.

How badly they foretell it, once all are measured, shows how badly all foretell the run.
"""

import numpy as np

from phasepoint.select.model import Model
from phasepoint.select.partition import Floats, Integers
from phasepoint.select.sample import PeerModel
from phasepoint.select.typical import Landscape

# Rougher than what selection assumes, which flatters the regions that it chose.
SMOOTHNESS, SCATTER = 1.4, 0.01
MOST_PEERS = 6
UNSEEN_DISTANCE = 0.8
_UNKNOWN_LEVEL = 1e4


def describe_peers(
    model: Model, land: Landscape, phases: Integers, slices: Integers, multipliers: Floats
) -> PeerModel:
    sizes, atoms = land.sizes[slices], land.atoms[slices]
    masses = multipliers * sizes
    among, with_atoms = land.likeness(slices, SMOOTHNESS)
    variance = masses @ among @ masses - 2 * masses @ with_atoms @ land.shares
    variance = max(variance + land.run_variance(SMOOTHNESS), 0)
    variance += SCATTER * masses @ (masses - sizes).clip(0)

    related = (phases[atoms, None] == phases[atoms]) & ~np.eye(len(slices), dtype=bool)
    checked = related.any(axis=1)
    peers: list[dict[int, float]] = [{} for _ in slices]
    leverages = np.zeros(len(slices))
    for region in np.flatnonzero(checked):
        others = np.flatnonzero(related[region])
        group = np.r_[region, others[np.argsort(-among[region, others])[:MOST_PEERS]]]
        covariance = among[np.ix_(group, group)] + SCATTER * np.eye(len(group)) + _UNKNOWN_LEVEL
        precision = np.linalg.inv(covariance)[0]
        weights = precision[1:] / precision[1:].sum()
        peers[region] = dict(zip(group[1:].tolist(), weights.tolist(), strict=True))
        leverages[region] = variance * precision[0] * masses[region] / masses[checked].sum()
    unseen = model.phases.distances[atoms].min(axis=0) > UNSEEN_DISTANCE
    return PeerModel(sizes, peers, leverages, float(land.shares[unseen].sum()))
