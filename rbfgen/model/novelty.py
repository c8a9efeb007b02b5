"""Covering the training data with the ellipsoids from which novelty is measured."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from rbfgen.arrays import Floats, Ints
from rbfgen.errors import InputError
from rbfgen.model.cover import Cover, Mixture
from rbfgen.model.ellipsoids import Ellipsoids, from_blocks, whiten
from rbfgen.model.hold_out import HoldOut, find_hold_out
from rbfgen.model.limits import MAX_INPUTS, check_count
from rbfgen.model.thresholds import threshold_for

_FLAGGED_SHARE = 0.008  # under the promised 1 %, because a sample's tail is noisy
_TIE_MARGIN = 1.02  # rows on a grid share a distance, and rounding must not flag them all
_MAX_SAMPLE_ROWS = 10_000
_MAX_SAMPLE_CELLS = 300_000
_SMALL_TABLE = 40
_BOX_MARGIN = 0.05  # of a span, beyond each end of a small table
_MAX_CELLS = 500  # into which a box is cut, to prove it covered
# Deviations that are added along each axis, in spans. With the least, 16 bits resolve a radius.
_MIN_DEVIATION = 1e-3
_DEVIATION_PER_STEP = 1 / 6  # of a column in steps: a neighbouring value is not infinitely novel
_CONSTANT_DEVIATION = 0.02
_DIGITS = 7  # that are kept of each number, which halves the model file


@dataclass(frozen=True)
class Survey:
    """A random sample of rows, scaled to spans of 1 and ready to be covered."""

    offset: Floats
    scale: Floats
    chosen: Ints  # the rows of the table
    cover: Cover

    @classmethod
    def of(
        cls, rows: Floats, seed: int, labels: Ints | None = None, slack: Floats | None = None
    ) -> "Survey":
        """Each row of `slack` is a deviation to add. If it is given, constants are read too."""
        low, high = _extremes(rows)
        if not np.isfinite([low, high]).all():
            raise InputError("X holds NaN or infinity. Remove those rows.")
        varies = high - low > np.maximum(1e-14 * np.abs(low), 1e-300)
        used = varies | (slack is not None or not varies.any())
        scale = used / np.where(varies, high - low, np.where(np.abs(low) > 1e-300, np.abs(low), 1))
        count = min(len(rows), _MAX_SAMPLE_ROWS, _MAX_SAMPLE_CELLS // len(low))
        chosen = np.random.default_rng(seed).choice(len(rows), count, False)
        points = ((rows[chosen] - low) * scale)[:, used]
        floors = np.where(varies[used], _DEVIATION_PER_STEP * _steps(points), _CONSTANT_DEVIATION)
        floors = np.hypot(floors, _MIN_DEVIATION)
        slack = np.zeros((0, used.sum())) if slack is None else slack * scale
        labels = np.zeros(count, np.int64) if labels is None else labels[chosen]
        return cls(low, scale, chosen, Cover.sized(points, labels, floors, slack))

    def radii(self, gaussians: Mixture) -> Floats:
        return np.asarray(np.sqrt(gaussians.distances(self.cover.points).min(axis=1)))

    def held_out_radii(self, hold_out: HoldOut) -> Floats:
        """Each held-out row's distance, in deviations, from a cover that was fitted without it."""
        hold_out, points = hold_out.take(self.chosen), self.cover.points
        distances = [
            self.cover.fit(trained).distances(points[held]).min(axis=1)
            for trained, held in zip(hold_out.trained.T, hold_out.held.T, strict=True)
            if trained.any()
        ]
        found = np.sqrt(np.concatenate([np.zeros(0), *distances]))
        return found if len(found) else np.zeros(1)

    def ellipsoids(self, gaussians: Mixture, radius: float) -> Ellipsoids:
        """Those that reach `radius` deviations."""
        radii = self.radii(gaussians)
        has_ties = len(np.unique(radii.round(9))) < len(radii)
        matrices = gaussians.matrices / max(radius * (_TIE_MARGIN if has_ties else 1.001), 1.0)
        centers = np.round(gaussians.centers, _DIGITS)
        return Ellipsoids.of(self.offset, self.scale, centers, _rounded(matrices))


def fit_novelty_layer(
    X: ArrayLike, seed: int = 0, hold_out: HoldOut | None = None, labels: Ints | None = None
) -> Ellipsoids:
    """Ellipsoids that under 1 % of new rows like X's lie outside. Each class gets its own.

    New rows are those that `hold_out` holds out. Under 40 rows it may flag more, but then only
    outside X's ranges.
    """
    rows = np.asarray(X, dtype=np.float64)
    if rows.ndim != 2 or not rows.size:
        raise InputError(f"X has shape {rows.shape}; it must have rows and columns.")
    check_count("inputs", rows.shape[1], MAX_INPUTS)
    survey = Survey.of(rows, seed, labels)
    with threadpool_limits(1):  # the order of a threaded sum would reach the model's hash
        gaussians = survey.cover.fit()
        held_out = survey.held_out_radii(hold_out or find_hold_out(rows, seed=seed))
        radius = max(threshold_for(r, _FLAGGED_SHARE) for r in (held_out, survey.radii(gaussians)))
    fitted = survey.ellipsoids(gaussians, radius)
    if len(rows) >= _SMALL_TABLE:
        return fitted
    # So few rows show no tail, and the guess at one can swallow every accepted input.
    # They are mostly a planned sweep, so take the ellipsoid around their box if it is smaller.
    around_box = 1 / ((0.5 + _BOX_MARGIN) * np.sqrt(fitted.n_axes))
    used = fitted.used_inputs
    if np.log(fitted.inverse_widths[:, used] / around_box).sum(axis=1).min() >= 0:
        return fitted
    return Ellipsoids(survey.offset, survey.scale, used[None] / 2, around_box * used[None])


def covers_box(ellipsoids: Ellipsoids, limits: Floats) -> bool:
    """Whether it is proven that nothing between these (low, high) of each input is novel."""
    cells = [ellipsoids.points(limits.T)]
    shapes = list(zip(ellipsoids.block_centers, ellipsoids.matrices, strict=True))
    for _ in range(_MAX_CELLS):
        cell = cells.pop()
        middle, half = cell.mean(axis=0, keepdims=True), np.abs(np.diff(cell, axis=0)) / 2
        farthest = [
            np.square(np.abs(whiten(middle - center, matrix)) + whiten(half, np.abs(matrix))).sum()
            for center, matrix in shapes
        ]
        if min(farthest) > 1:  # no one ellipsoid holds the cell, but several may share it
            sides = half * np.abs(ellipsoids.matrices[np.argmin(farthest)]).sum(axis=1)
            axis = divmod(int(from_blocks(sides, ellipsoids.n_axes).argmax()), ellipsoids.block)
            lower, upper = cell.copy(), cell.copy()
            lower[1][axis] = upper[0][axis] = middle[0][axis]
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


def _steps(points: Floats) -> Floats:
    """The usual step between each column's distinct values. A sample may miss a rare one."""
    steps = (np.diff(np.unique(column)) for column in points.T)
    return np.array([np.median(each) if len(each) else 1.0 for each in steps])


def _rounded(values: Floats) -> Floats:
    return np.array([float(f"{value:.{_DIGITS}g}") for value in values.flat]).reshape(values.shape)
