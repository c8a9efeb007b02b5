"""A few ellipsoids that cover the training data, against which novelty is measured."""

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from rbfgen.arrays import Floats, Ints
from rbfgen.errors import InputError
from rbfgen.model.columns import Column
from rbfgen.model.hold_out import HoldOut, find_hold_out
from rbfgen.model.layer import Layer
from rbfgen.model.limits import MAX_INPUTS, check_count

MAX_ELLIPSOIDS = 16
# Radii from a centre to the far corner of the accepted box. 16 bits still resolve the threshold.
MAX_REACH = 1000.0

_FLAGGED_SHARE = 0.008  # under the promised 1 %, because a sample's tail is noisy
_TIE_MARGIN = 1.02  # rows on a grid share a distance, and rounding must not flag them all
_ROWS_PER_ELLIPSOID = 20
_MAX_SAMPLE_ROWS = 3000
_MAX_SAMPLE_CELLS = 80_000
_BOX_MARGIN = 0.05  # of a span, beyond each end of a small table
_MAX_CELLS = 500  # into which a box is cut, to prove it covered
_CLUSTER_ROUNDS = 4
_RIM_ROUNDS = 3
# Each cluster's variance leans on the pooled one: by this many rows, and by this much on top.
_PRIOR_ROWS = 5
_POOLED_SHARE = 0.3


def fit_novelty_layer(X: ArrayLike, seed: int = 0, hold_out: HoldOut | None = None) -> Layer:
    """A Layer whose smallest squared distance is above 1 for under 1 % of new rows like X's.

    New rows are those that `hold_out` holds out. Under 40 rows it may flag more, but then only
    outside X's ranges.
    """
    rows = np.asarray(X, dtype=np.float64)
    if rows.ndim != 2 or not rows.size:
        raise InputError(f"X has shape {rows.shape}; it must have rows and columns.")
    check_count("inputs", rows.shape[1], MAX_INPUTS)
    low, high = _extremes(rows)
    if not np.isfinite([low, high]).all():
        raise InputError("X holds NaN or infinity. Remove those rows.")
    varies = high > low
    scale = np.divide(1, high - low, out=np.zeros_like(low), where=varies)
    if not varies.any():
        return Layer(low, scale, np.zeros((1, len(low))), np.ones((1, 1)))

    count = min(len(rows), _MAX_SAMPLE_ROWS, _MAX_SAMPLE_CELLS // len(low))
    # In random order, so that any few rows are a fair sample.
    chosen = np.random.default_rng(seed).choice(len(rows), count, False)
    points = (rows[chosen] - low) * scale
    hold_out = (hold_out or find_hold_out(rows, seed=seed)).take(chosen)
    with threadpool_limits(1):  # the order of a threaded sum would reach the model's hash
        cover = _cover(points)
        radius = max(
            _threshold(_held_out_radii(points, hold_out)), _threshold(_radii(cover, points))
        )

    corners = np.array(Column("unit", 0, 1).default_accepted)
    farthest = np.abs(corners[:, None, None] - cover.centers).max(axis=0)
    narrowest = MAX_REACH / (farthest * np.sqrt(varies.sum()))
    inverse_widths = cover.inverse_widths / max(radius * _TIE_MARGIN, 1e-9)
    inverse_widths = np.minimum(inverse_widths, narrowest)
    if len(rows) < 2 * _ROWS_PER_ELLIPSOID:
        # So few rows show no tail, and the guess at one can swallow every accepted input.
        # They are mostly a planned sweep, so take the ellipsoid around their box if it is smaller.
        around_box = 1 / ((0.5 + _BOX_MARGIN) * np.sqrt(varies.sum()))
        if np.log(inverse_widths[:, varies] / around_box).sum() < 0:
            axes = varies[None].astype(np.float64)
            return Layer(low, scale, axes / 2, around_box * axes)
    return Layer(low, scale, cover.centers, inverse_widths * varies)


def covers_box(layer: Layer, limits: Floats) -> bool:
    """Whether it is proven that nothing between these (low, high) of each input is novel."""
    if layer.projection is not None:
        return False
    cells = [layer.transform(limits.T)]
    for _ in range(_MAX_CELLS):
        cell = cells.pop()
        reach = np.abs(cell[:, None] - layer.centers).max(axis=0) * layer.inverse_widths
        farthest = np.square(reach).sum(axis=1)
        if farthest.min() > 1:  # no one ellipsoid holds the cell, but several may share it
            sides = np.abs(cell[1] - cell[0]) * layer.inverse_widths
            axis = np.broadcast_to(sides, reach.shape)[farthest.argmin()].argmax()
            lower, upper = cell.copy(), cell.copy()
            lower[1, axis] = upper[0, axis] = cell[:, axis].mean()
            cells += [lower, upper]
        if not cells:
            return True
    return False


def _extremes(rows: Floats) -> tuple[Floats, Floats]:
    """Each column's minimum and maximum. NumPy is slow down a narrow table, so widen it first."""
    if rows.flags.c_contiguous and len(rows) > 4096:
        head, tail = np.split(rows, [len(rows) // 64 * 64])
        wide = head.reshape(-1, 64, rows.shape[1])
        rows = np.vstack([wide.min(axis=0), wide.max(axis=0), tail])
    return rows.min(axis=0), rows.max(axis=0)


def _cover(points: Floats) -> Layer:
    """Ellipsoids along the axes, by hard-assignment EM that starts from the first few points."""
    n_points, n_axes = points.shape
    count = int(np.clip(n_points // _ROWS_PER_ELLIPSOID, 1, MAX_ELLIPSOIDS))
    identity = np.zeros(n_axes), np.ones(n_axes)
    squares = np.square(points)
    # As if one more row lay a quarter of the span away: a rare value is not infinitely novel.
    unseen = 0.25**2 / n_points

    def fit(nearest: Ints, weights: Floats) -> Layer:
        members = (np.flatnonzero(np.bincount(nearest))[:, None] == nearest) * weights
        sizes = members.sum(axis=1, keepdims=True)
        centers = members @ points / sizes
        scatter = np.maximum(members @ squares - sizes * np.square(centers), 0)
        pooled = scatter.sum(axis=0) / n_points + unseen
        own = (scatter + _PRIOR_ROWS * pooled) / (sizes + _PRIOR_ROWS)
        return Layer(*identity, centers, (own + _POOLED_SHARE * pooled) ** -0.5)

    inverse_widths = np.tile((points.var(axis=0) + unseen) ** -0.5, (count, 1))
    cover, weights = Layer(*identity, points[:count], inverse_widths), np.ones(n_points)
    for _ in range(_CLUSTER_ROUNDS):
        costs = cover.squared_distances(points) - 2 * np.log(cover.inverse_widths).sum(axis=1)
        cover = fit(costs.argmin(axis=1), weights)
    # The rim sets the threshold, so move the weight there, as for a least-volume ellipsoid.
    for _ in range(_RIM_ROUNDS):
        distances = cover.squared_distances(points)
        nearest = distances.min(axis=1) + 1e-9
        weights = weights * np.clip(nearest / np.quantile(nearest, 0.99), 1e-3, 1)
        cover = fit(distances.argmin(axis=1), weights / weights.mean())
    return cover


def _radii(cover: Layer, points: Floats) -> Floats:
    return np.asarray(np.sqrt(cover.squared_distances(points).min(axis=1)))


def _held_out_radii(points: Floats, hold_out: HoldOut) -> Floats:
    """Each held-out point's distance from a cover that was fitted without it."""
    folds = zip(hold_out.trained.T, hold_out.held.T, strict=True)
    radii = [
        _radii(_cover(points[trained]), points[held]) for trained, held in folds if trained.any()
    ]
    found = np.concatenate([np.zeros(0), *radii])
    return found if len(found) else np.zeros(1)


def _threshold(radii: Floats) -> float:
    """The k-th largest of n radii is passed by a share k / (n + 1) of new ones, on average."""
    descending = np.sort(radii)[::-1]
    rank = _FLAGGED_SHARE * (len(radii) + 1)
    if rank >= 1:
        return float(descending[int(rank) - 1])
    # Too few rows to have seen that far out: extend their tail as an exponential one. Err long,
    # because a short guess flags many more rows than a long one spares, and ties hide a tail.
    tail = descending[: max(2, len(radii) // 5)]
    decay = 1.5 * np.mean(tail[:-1] - tail[-1]) if len(radii) >= 20 else 2 * descending[0]
    return float(descending[0] - max(decay, np.ptp(radii) / 2) * np.log(rank))
