"""What a curve or a map does between its rows.

Few rows, or the coarse levels of a grid, leave a network free to swing between them. A *guide* is
the polynomial or spline that validates best. The network is then fitted to many points of that.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy.interpolate import NdBSpline, PchipInterpolator, RBFInterpolator, make_interp_spline

from rbfgen.arrays import Floats, Ints
from rbfgen.train.dataset import split
from rbfgen.train.exact.polynomial import MAX_POLYNOMIAL_INPUTS, fit_polynomial
from rbfgen.train.problem import HANDFUL, Problem
from rbfgen.train.summary import Finished
from rbfgen.train.trials import Validated

Function: TypeAlias = Callable[[Floats], Floats]

_MAX_MISS = 0.002  # how far a guide may miss such a row, in deviations of the output
_MAX_SWING = 0.002  # how far it may fall between rows that only rise, or the reverse
_MAX_SCATTERED_ROWS = 500  # the time for a spline through them grows with their cube
_MAX_POLYNOMIAL_ROWS, _MAX_VALIDATED_ROWS = 5000, 200_000
_EXACT = 1e-11  # a squared error that is only rounding
_TIE = 1.1  # of the squared error: an input that gains less is dropped


@dataclass(frozen=True)
class Guide:
    axes: Ints  # the standardised inputs that `function` takes
    function: Function
    interpolates: bool
    validated: Validated  # by the same method, without the held-out rows


@dataclass(frozen=True)
class Observations:
    """In standardised units."""

    inputs: Floats
    targets: Floats
    weights: Floats
    levels: dict[int, Ints]  # of the planned inputs

    def take(self, rows: np.ndarray) -> "Observations":
        levels = {axis: found[rows] for axis, found in self.levels.items()}
        return Observations(self.inputs[rows], self.targets[rows], self.weights[rows], levels)


def best_guide(problem: Problem, drop_inputs: bool) -> Guide | None:
    """None for too many inputs, or for outputs that saturate, which a guide would round off."""
    n_axes = len(problem.varying)
    if n_axes > MAX_POLYNOMIAL_INPUTS or problem.rows.clip is not None:
        return None
    best = _best_along(problem, np.arange(n_axes))
    for axis in range(n_axes if drop_inputs else 0):
        if best and len(best.axes) > 1 and _is_idle(problem, best, axis):
            fewer = _best_along(problem, best.axes[best.axes != axis])
            if fewer and fewer.validated.loss < _TIE * best.validated.loss + _EXACT:
                best = fewer
    return best


def network_as_guide(problem: Problem, found: Finished) -> Guide:
    """A fitted network, as the guide for another."""
    directions = np.array([column.monotone for column in problem.inputs])
    axes = np.flatnonzero((found.network.layer.used_inputs | (directions != 0))[problem.varying])

    def function(inputs: Floats) -> Floats:
        return problem.standardised_sums(found.network, problem.raw_inputs(inputs, axes))

    return Guide(axes, function, False, found.validated)


def _is_idle(problem: Problem, guide: Guide, axis: int) -> bool:
    """Whether the guide changes by less than its error when this input is held at its mean."""
    inputs = problem.rows.inputs[:_MAX_POLYNOMIAL_ROWS, guide.axes]
    change = guide.function(inputs * (guide.axes != axis)) - guide.function(inputs)
    return bool(np.mean(np.square(change)) < guide.validated.loss + _EXACT)


def observations(problem: Problem, axes: Ints) -> Observations:
    planned, data = problem.hold_out.design.levels, problem.rows
    levels = {n: planned[slot] for n, slot in enumerate(problem.varying[axes]) if slot in planned}
    return Observations(data.inputs[:, axes], data.targets, data.weights, levels)


def _best_along(problem: Problem, axes: Ints) -> Guide | None:
    rows, guides = observations(problem, axes), []
    for method, interpolates in _methods(rows):
        with suppress(ValueError, np.linalg.LinAlgError):  # the rows do not suit the method
            function = method(rows)
            if (
                len(rows.inputs) <= HANDFUL
                and np.abs(function(rows.inputs) - rows.targets).max() > _MAX_MISS
            ):
                continue
            if not _swings(function, rows):
                validated = validate(problem, partial(_on_part, method, rows), axes)
                guides.append(Guide(axes, function, interpolates, validated))
    return min(guides, key=lambda guide: guide.validated.loss, default=None)


def _methods(rows: Observations) -> Iterator[tuple[Callable[[Observations], Function], bool]]:
    n_rows, n_inputs = rows.inputs.shape
    yield polynomial, False
    if n_inputs == 1:
        yield _monotone_cubic, True
    if n_inputs == 1 or len(rows.levels) == n_inputs:
        for degree in (3, 5) if n_inputs == 1 else (1, 3):
            yield partial(_grid_spline, degree=degree), True
    if n_inputs > 1 and n_rows <= _MAX_SCATTERED_ROWS:
        yield _scattered_spline, True


def _on_part(
    method: Callable[[Observations], Function], rows: Observations, kept: Ints
) -> Function:
    return method(rows.take(kept))


def validate(problem: Problem, fit: Callable[[Ints], Function], axes: Ints) -> Validated:
    """`fit` gives the function of the rows at some places."""
    sample = problem.rows.sample(_MAX_VALIDATED_ROWS, np.random.default_rng(0))
    folds = split(sample, problem.hold_out)
    sums = [fit(fold.train.places)(fold.held_out.inputs[:, axes]) for fold in folds]
    return Validated.of(folds, np.vstack(sums), problem.hold_out.kind)


def _swings(function: Function, rows: Observations) -> bool:
    """Whether a curve turns back between rows that only rise, or only fall."""
    if rows.inputs.shape[1] > 1:
        return False
    x, y = _on_grid(rows)
    between = np.interp(np.arange(0, len(x[0]) - 1, 1 / 8), np.arange(len(x[0])), x[0])
    values, steps = function(between[:, None]), np.diff(y, axis=0)
    for way in (1, -1):
        setbacks = (np.maximum.accumulate(way * values) - way * values).max(axis=0)
        if ((way * steps >= 0).all(axis=0) & (setbacks > _MAX_SWING)).any():
            return True
    return False


def polynomial(rows: Observations) -> Function:
    rows = rows.take(np.arange(0, len(rows.inputs), 1 + len(rows.inputs) // _MAX_POLYNOMIAL_ROWS))
    # Three levels say nothing of a cubic, however their readings scatter.
    counts = [len(np.unique(rows.levels.get(axis, x))) for axis, x in enumerate(rows.inputs.T)]
    return fit_polynomial(rows.inputs, rows.targets, rows.weights, np.array(counts) - 1)


def _on_grid(rows: Observations) -> tuple[list[Floats], Floats]:
    """The levels along each input, and the mean targets at every combination of them."""
    index = [
        np.unique(rows.levels.get(axis, x), return_inverse=True)[1]
        for axis, x in enumerate(rows.inputs.T)
    ]
    axes = [np.bincount(i, x) / np.bincount(i) for i, x in zip(index, rows.inputs.T, strict=True)]
    shape = list(map(len, axes))
    if np.prod(shape, dtype=float) > len(rows.inputs):
        raise ValueError("the grid is incomplete")
    cells = np.ravel_multi_index(index, shape)
    totals = np.bincount(cells, rows.weights, int(np.prod(shape)))
    if not totals.all():
        raise ValueError("the grid is incomplete")
    means = [np.bincount(cells, rows.weights * y) / totals for y in rows.targets.T]
    return axes, np.stack(means, axis=-1).reshape(*shape, -1)


def _monotone_cubic(rows: Observations) -> Function:
    (x,), y = _on_grid(rows)
    curve = PchipInterpolator(x, y)
    return lambda inputs: np.asarray(curve(inputs[:, 0]))


def _grid_spline(rows: Observations, degree: int) -> Function:
    axes, coefficients = _on_grid(rows)
    knots, degrees = [], []
    for axis, levels in enumerate(axes):
        spline = make_interp_spline(levels, coefficients, min(degree, len(levels) - 1), axis=axis)
        coefficients = np.moveaxis(spline.c, 0, axis)
        knots.append(spline.t)
        degrees.append(spline.k)
    function: Function = NdBSpline(tuple(knots), coefficients, tuple(degrees))
    return function


def _scattered_spline(rows: Observations) -> Function:
    # A trace of smoothing, as two rows may have the same inputs.
    function: Function = RBFInterpolator(rows.inputs, rows.targets, kernel="cubic", smoothing=1e-9)
    return function
