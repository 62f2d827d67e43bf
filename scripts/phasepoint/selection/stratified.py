"""The default method."""

import numpy as np
from sklearn.cluster import KMeans

from phasepoint.core.projection import project
from phasepoint.selection.profile import Profile
from phasepoint.selection.sample import LEFT_OUT, Sample


def select_stratified(profile: Profile, regions: int, seed: int) -> Sample:
    work = profile.instructions.sum(axis=0)
    size = work if profile.pilots is None else profile.pilots.mean(axis=0)
    kept = np.flatnonzero((work > 0) & (size > 0))
    size = size[kept]
    points = np.column_stack([project(profile.streams, 16, seed)[kept], np.log(size) / 2])
    count = min(regions, len(np.unique(points, axis=0)))
    model = KMeans(count, random_state=seed).fit(points, sample_weight=size)
    distance = np.linalg.norm(points - model.cluster_centers_[model.labels_], axis=1)
    members = [np.flatnonzero(model.labels_ == label) for label in range(count)]
    chosen = np.array([rows[distance[rows].argmin()] for rows in members])
    totals = np.bincount(model.labels_, size)
    strata = np.full(len(work), LEFT_OUT)
    strata[kept] = model.labels_
    return Sample(kept[chosen], totals / totals.sum(), totals / size[chosen], strata).in_run_order()
