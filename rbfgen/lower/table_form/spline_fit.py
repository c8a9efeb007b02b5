"""The coefficients of a spline with given cells that keep it closest to the middle of its band."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.lower.piecewise.knots import FLOAT
from rbfgen.lower.table_form.goal import Lattice, least_from_here_on, spread_along
from rbfgen.lower.table_form.spline import Axis, Spline, quanta_for
from rbfgen.portable import cholesky, cholesky_solve, matmul

# On smooth and kinked maps, the worst error has all but stopped falling after this many steps.
_MAX_STEPS, _MAX_IDLE_STEPS = 40, 5
_HOPELESS = 2.2  # the steps seldom gain as much as this factor on least squares
_LONGEST_STEP = 40.0


class Fit(NamedTuple):
    spline: Spline
    miss: float  # the worst error, as a share of the slack
    first_miss: float  # that of the plain least-squares fit


def fit_spline(
    axes: Sequence[Axis], lattice: Lattice, directions: Sequence[int], aim: float
) -> Fit:
    """Least squares, then steps that pull in the worst points, until the miss is down to `aim`.

    Each step fits a spline to the part of the errors that lies outside a narrower band, and
    takes as much of it as would remove them (projection onto convex sets, with Polyak's step).
    """
    projector = _Projector(axes, lattice.positions)
    over_points = tuple(range(len(axes)))
    stored_bits = _stored_bits(axes[0].bits, lattice)
    exact = _monotone(projector.solve(projector.gather(lattice.targets)), directions)
    best, idle = None, 0
    for _ in range(_MAX_STEPS):
        spline = Spline.rounded(axes, exact, stored_bits)
        errors = spline.ideal(lattice.positions) - lattice.targets
        noise = spline.noise(lattice.positions)
        miss, idle = float(((np.abs(errors) + noise) / lattice.slack).max()), idle + 1
        if best is None or miss < best.miss:
            idle *= best is not None and miss > 0.99 * best.miss
            best = Fit(spline, miss, miss if best is None else best.first_miss)
        if best.miss <= aim or best.miss > _HOPELESS or idle > _MAX_IDLE_STEPS:
            break
        room = np.maximum(max(0.93 * aim, 0.85 * best.miss) * lattice.slack - noise, 0)
        outside = errors - np.clip(errors, -room, room)
        pull = projector.gather(outside)
        move = projector.solve(pull)
        length = np.square(outside).sum(over_points) / ((pull * move).sum(over_points) + 1e-300)
        exact = _monotone(exact - np.minimum(length, _LONGEST_STEP) * move, directions)
    assert best
    return best


def cell_misses(axis: Axis, index: int, lattice: Lattice) -> Floats:
    """The worst miss in each cell of one axis, if the other axes had no error."""
    positions = lattice.positions[index]
    targets, slack = (np.moveaxis(each, index, 0) for each in (lattice.targets, lattice.slack))
    projector = _Projector([axis], [positions])
    fitted = axis.blend(projector.solve(projector.gather(targets)), positions, 0)
    misses = (np.abs(fitted - targets) / slack).reshape(len(positions), -1).max(axis=1)
    firsts = np.searchsorted(positions, axis.knots.starts)
    return np.asarray(np.maximum.reduceat(np.maximum(misses[:-1], misses[1:]), firsts))


def _stored_bits(bits: int, lattice: Lattice) -> int:
    """The fewest with which rounding the coefficients takes at most half of the slack."""
    over_points = tuple(range(len(lattice.positions)))
    spans, slack = np.ptp(lattice.targets, axis=over_points), lattice.slack.min(axis=over_points)
    widths = (8, 16) if spans.max() < 2**22 else (16,)  # a byte's gain must fit 16 bits
    enough = (n for n in widths if (quanta_for(1.1 * spans, n) / 2 <= slack / 2).all())
    return 32 if bits == FLOAT else next(enough, bits)


def _monotone(coefficients: Floats, directions: Sequence[int]) -> Floats:
    """Midway between the nearest monotone ones above and below. Other axes keep their order."""
    for axis, direction in enumerate(directions):
        if direction:
            rising = direction * coefficients
            above = np.maximum.accumulate(rising, axis=axis)
            coefficients = direction * (above + least_from_here_on(rising, axis)) / 2
    return coefficients


class _Projector:
    """Least squares on a lattice, which separates into one small problem for each axis."""

    def __init__(self, axes: Sequence[Axis], positions: Sequence[Floats]) -> None:
        self.axes = axes
        self.weights = [a.ideal_weights(along) for a, along in zip(axes, positions, strict=True)]
        self.inverses = []
        for axis, (cell, weights) in zip(axes, self.weights, strict=True):
            gram = np.zeros((axis.n_coefficients,) * 2)
            near = cell[:, None] + np.arange(axis.degree + 1)
            np.add.at(gram, (near[:, None], near[..., None]), weights[:, None] * weights[..., None])
            self.inverses.append(cholesky_solve(cholesky(gram), np.eye(len(gram))))

    def gather(self, values: Floats) -> Floats:
        """For each coefficient, the sum of the values times its weight in them."""
        for index, (axis, (cell, weights)) in enumerate(zip(self.axes, self.weights, strict=True)):
            firsts = np.searchsorted(cell, np.arange(len(axis.knots)))
            along = np.moveaxis(values, index, 0)
            totals = np.zeros((axis.n_coefficients, *along.shape[1:]))
            for offset, weight in enumerate(weights.T):
                weighted = along * spread_along(weight, 0, along.ndim)
                totals[offset : offset + len(firsts)] += np.add.reduceat(weighted, firsts)
            values = np.moveaxis(totals, 0, index)
        return values

    def solve(self, gathered: Floats) -> Floats:
        for index, inverse in enumerate(self.inverses):
            along = np.moveaxis(gathered, index, -1)
            gathered = np.moveaxis(matmul(along, inverse), -1, index)
        return gathered
