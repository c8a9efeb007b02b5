"""The classic ways to place centres and to choose their widths."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist
from sklearn.cluster import KMeans

from rbfgen.arrays import Floats
from rbfgen.train.dataset import Dataset
from rbfgen.train.growth import grow
from rbfgen.train.scaled_network import Family, ScaledNetwork
from rbfgen.train.settings import Settings

_ROWS_PER_CLUSTER = 200  # places a mean to 7 % of its cluster's spread
# Restarts and late rounds matter for a few clusters; among many, luck averages out.
_CELLS_FOR_RESTARTS = 1_000_000


def place_centers(
    family: Family, rows: Dataset, size: int, settings: Settings, rng: np.random.Generator
) -> Floats:
    """`size` distinct centres, or every distinct row if there are no more than that."""
    rows = rows.sample(max(20_000, _ROWS_PER_CLUSTER * size), rng)
    points, group = np.unique(rows.inputs @ family.axes, axis=0, return_inverse=True)
    weights = np.bincount(group.ravel(), rows.weights)
    if len(points) <= size:
        return np.asarray(points)
    if settings.init in ("random", "grow"):
        drawn: Floats = rng.choice(points, size, replace=False, p=weights / weights.sum())
        if settings.init == "random":
            return drawn
        width = 1.5 * np.median(widths_by_rule("neighbors", drawn))
        return grow(
            ScaledNetwork.placed(family, drawn, width, rows.n_sums).emptied(), rows, size, rng
        ).centers
    starts = settings.n_init
    if starts == "auto":
        starts = int(np.clip(_CELLS_FOR_RESTARTS // (size * len(points)), 1, 10))
    rounds = 300 if size * len(points) < _CELLS_FOR_RESTARTS else 20
    clusters = KMeans(size, n_init=starts, max_iter=rounds, random_state=rng.integers(2**32))
    return np.asarray(clusters.fit(points, sample_weight=weights).cluster_centers_)


def widths_by_rule(rule: float | str, centers: Floats) -> Floats:
    """One width, or under the neighbours rule one for each centre."""
    if not isinstance(rule, str):
        return np.array([float(rule)])
    if len(centers) == 1:  # no distances to go by, so the spread of standardised rows
        return np.sqrt([centers.shape[1]])
    if rule == "neighbors":
        distances, _ = KDTree(centers).query(centers, k=min(3, len(centers)))
        widths = np.sqrt(np.square(distances[:, 1:]).mean(axis=1))
    else:
        widths = np.array([(np.median if rule == "median" else np.mean)(pdist(centers))])
    return np.asarray(np.maximum(widths, 1e-6))
