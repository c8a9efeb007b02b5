"""What a ladder of networks is fitted to, and the points that check each of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import qmc

from rbfgen.arrays import Floats, Ints
from rbfgen.model.typical import rows_between
from rbfgen.train.dataset import Dataset, Fold, split
from rbfgen.train.exact.gaussians import Gaussians, Points, refine
from rbfgen.train.exact.guides import Guide
from rbfgen.train.exact.ladder import Rung, climb
from rbfgen.train.problem import Problem
from rbfgen.train.trials import Validated

# For some standardised targets, the error of each that counts as 1.
Allowances = Callable[[Floats], Floats]

_GUIDE_POINTS = (0, 512, 2048, 8192)  # by the number of inputs; the last holds for more
_BISECTIONS = 10
_MAX_ROWS = 20_000
_MIN_ROOM = 0.5  # of an allowance, left for the network where the guide itself is in doubt


@dataclass(frozen=True)
class Goal:
    axes: Ints  # the standardised inputs that are used
    points: Points
    checks: tuple[Points, ...]
    max_size: int
    validate: Callable[[Gaussians], Validated]
    draw: Callable[[], Points] | None = None  # new points, where a guide can give them

    def ladder(self, seed: int, *, linear: bool, for_worst: bool) -> Iterator[Rung]:
        def check(fit: Gaussians) -> float:
            errors = [points.errors(fit(points.inputs)) for points in self.checks]
            return float(max(e.max() if for_worst else np.sqrt(np.mean(e**2)) for e in errors))

        rng = np.random.default_rng(seed)
        return climb(
            self.points,
            check,
            rng,
            linear=linear,
            for_worst=for_worst,
            max_size=self.max_size,
            draw=self.draw if for_worst else None,
        )


def as_points(rows: Dataset, axes: Ints, allowances: Allowances) -> Points:
    return Points(rows.inputs[:, axes], rows.targets, allowances(rows.targets), rows.clip)


def goal_of_rows(problem: Problem, axes: Ints, allowances: Allowances, weighted: bool) -> Goal:
    """For rows that lie densely enough to speak for themselves. One fold checks the fit."""
    rows = problem.rows.sample(_MAX_ROWS, np.random.default_rng(0))
    hold_out = problem.hold_out.take(rows.places)
    train, held = rows.take(hold_out.trained[:, -1]), rows.take(hold_out.held[:, -1])
    points = as_points(train, axes, allowances)
    if weighted:
        points = replace(points, allowances=points.allowances / np.sqrt(train.weights)[:, None])

    def validate(fit: Gaussians) -> Validated:
        return Validated.of([Fold(train, held)], fit(held.inputs[:, axes]), hold_out.kind)

    checks = [as_points(held, axes, allowances)] + ([] if weighted else [points])
    return Goal(axes, points, tuple(checks), len(train) // (2 * len(axes) + 2), validate)


def held_out_errors(problem: Problem, axes: Ints, fit: Gaussians, allowances: Allowances) -> Floats:
    """Each row's error, in allowances, with the weights fitted again without its fold."""
    errors = np.zeros_like(problem.rows.targets)
    for fold in split(problem.rows.sample(_MAX_ROWS, np.random.default_rng(0)), problem.hold_out):
        train, held = (as_points(rows, axes, allowances) for rows in (fold.train, fold.held_out))
        refitted = refine(fit, train, np.ones(len(train)), steps=0)
        inside = (held.inputs >= train.inputs.min(0)) & (held.inputs <= train.inputs.max(0))
        errors[fold.held_out.places] = held.errors(refitted(held.inputs)) * inside.all(1)[:, None]
    return errors


def goal_of_guide(
    problem: Problem, guide: Guide, at_rows: Allowances, between: Allowances, *, exact_rows: bool
) -> Goal:
    """With `exact_rows`, the network is held to the rows themselves, and not to the guide's
    values there, and it leaves room for the guide's own error between them."""
    rng, axes = np.random.default_rng(0), guide.axes
    rows = problem.rows.sample(_MAX_ROWS, rng)
    real = as_points(rows, axes, at_rows)
    if not exact_rows:
        real = replace(real, targets=guide.function(real.inputs))
    fills_box = (
        len(axes) == 1 or bool(problem.hold_out.design.grid) or problem.examples.is_imitation
    )
    doubts = guide_errors(problem, guide)
    nearest_row = KDTree(problem.rows.inputs[:, axes]).query

    def draw() -> Points:
        inputs = _spread(real.inputs, fills_box, rng)
        if len(axes) > 1:
            inputs = _within_sweep(problem, guide, inputs)
        targets = guide.function(inputs)
        allowances = between(targets)
        if exact_rows and (guide.interpolates or problem.hold_out.kind == "levels"):
            left = allowances**2 - doubts[nearest_row(inputs)[1]] ** 2
            allowances = np.sqrt(np.maximum(left, (_MIN_ROOM * allowances) ** 2))
        points = Points(inputs, targets, allowances, rows.clip)
        if fills_box or not exact_rows:
            return points
        # A mix of two rows at the edge of a sample may lie outside it, where the C accepts nothing.
        held = targets if rows.clip is None else np.clip(targets, *rows.clip)
        beyond = held - np.clip(held, rows.targets.min(axis=0), rows.targets.max(axis=0))
        return points.take(np.flatnonzero((np.abs(beyond) <= allowances).all(axis=1)))

    def validate(fit: Gaussians) -> Validated:
        return guide.validated.or_worse(fit(guide.validated.held_out.inputs[:, axes]))

    return Goal(axes, real.joined(draw()), (real, draw()), 256, validate, draw)


def guide_errors(problem: Problem, guide: Guide) -> Floats:
    """Around each row, as far as holding it out shows. Leaving out a level doubles the step there,
    and an interpolation's error at least doubles with it."""
    errors, found = np.zeros_like(problem.rows.targets), guide.validated
    np.maximum.at(errors, found.held_out.places, np.abs(found.sums - found.held_out.targets))
    return errors / 2 if guide.interpolates and problem.hold_out.kind == "levels" else errors


def _within_sweep(problem: Problem, guide: Guide, inputs: Floats) -> Floats:
    """Where a rig set an output and read an input, it never reached some corners of the box.
    Points there move inwards to the edge of the sweep, where the error of a fit is largest."""
    n_inputs = len(problem.inputs)
    swept = [column - n_inputs for column in problem.hold_out.design.grid if column >= n_inputs]
    if not swept:
        return inputs
    levels = problem.rows.targets[:, swept]
    middle = problem.rows.inputs[:, guide.axes].mean(axis=0)
    reach = np.zeros((len(inputs), 1))  # the share of the way out to each point, by bisection
    for step in 0.5 ** np.arange(_BISECTIONS):
        tried = np.minimum(reach + step, 1)
        values = guide.function(middle + tried * (inputs - middle))[:, swept]
        inside = (values >= levels.min(axis=0)) & (values <= levels.max(axis=0))
        reach = np.where(inside.all(axis=1, keepdims=True), tried, reach)
    return np.asarray(middle + reach * (inputs - middle))


def in_unit_box(n_axes: int, count: int, rng: np.random.Generator) -> Floats:
    """Evenly spread points. Some fall on the faces, where the error of a fit is largest."""
    return np.asarray(np.clip(qmc.Sobol(n_axes, seed=rng).random(count) * 1.04 - 0.02, 0, 1))


def _spread(inputs: Floats, fills_box: bool, rng: np.random.Generator) -> Floats:
    """Points between the rows: as dense as those are, and also all over the box that they fill."""
    n_axes = inputs.shape[1]
    count = _GUIDE_POINTS[min(n_axes, len(_GUIDE_POINTS) - 1)]
    if not fills_box:
        return rows_between(inputs, count, rng)
    shares = in_unit_box(n_axes, count, rng)
    spread = inputs.min(axis=0) + shares * np.ptp(inputs, axis=0)
    for axis, column in enumerate(inputs.T):
        levels = np.unique(column)
        spread[::2, axis] = np.interp(shares[::2, axis], np.linspace(0, 1, len(levels)), levels)
    return np.asarray(spread)
