"""With no options: the better of the usual search, a guide, and a second-order fit to the rows."""

from collections.abc import Callable, Iterable

import numpy as np

from rbfgen.arrays import Floats, Ints
from rbfgen.train.exact.goal import Allowances, as_points, goal_of_guide, goal_of_rows
from rbfgen.train.exact.guides import Guide, best_guide
from rbfgen.train.exact.ladder import Rung, settle
from rbfgen.train.exact.networks import finished
from rbfgen.train.exact.polynomial import MAX_POLYNOMIAL_INPUTS
from rbfgen.train.problem import HANDFUL, Problem
from rbfgen.train.search import progress
from rbfgen.train.settings import Settings
from rbfgen.train.summary import Finished

# Errors are RMSEs in deviations of the output.
_FINEST_ERROR = 1e-5  # about what float32 resolves in a sum of a dozen terms
_CLEAN_ERROR = 0.02  # below this, a first-order search may have stalled above the noise
_SURE_ERROR = 0.003  # a guide this good is not worth a search beside it
_ERROR_AT_KNOWN_POINTS = 5e-5  # at rows so few that they are passed through
_SHARE_OF_GUIDE_ERROR = 0.33  # adds 5 % to the error, as the two are unrelated
_MAX_ERROR_BETWEEN_POINTS = 0.003  # from a guide that interpolates
_FEW_ROWS = 40
_DENSE_CURVE_ROWS = 150
_WITHIN_NOISE = 1.05  # errors within this factor of each other are a tie


def suits_exact_fit(problem: Problem, settings: Settings) -> bool:
    """A user who shapes the network, or gives it a budget, gets the usual search."""
    examples = problem.examples
    is_plain = not (examples.classes or examples.is_imitation)
    return is_plain and settings.leaves_shape_open and not settings.has_budget


def needs_guide(problem: Problem) -> bool:
    """Whether the rows leave gaps in which a network could do as it liked."""
    n_rows, n_axes = problem.rows.inputs.shape
    is_grid = n_axes > 1 and bool(problem.hold_out.design.grid)
    return is_grid or n_rows < _DENSE_CURVE_ROWS


def fit_clean(problem: Problem, settings: Settings, search: Callable[[], Finished]) -> Finished:
    guide = best_guide(problem, settings.drop_inputs)
    if guide:
        error = np.sqrt(guide.validated.loss)
        if needs_guide(problem) and (
            error < _SURE_ERROR or len(problem.rows) <= HANDFUL or _is_large_grid(problem, error)
        ):
            return follow_guide(problem, settings, guide)
        if not needs_guide(problem) and error < _SURE_ERROR:
            return _follow_rows(problem, settings, guide.axes)
    found = search()
    axes = np.flatnonzero(found.network.layer.used_inputs[problem.varying])
    is_clean = np.sqrt(found.validated.loss) < _CLEAN_ERROR and not needs_guide(problem)
    if is_clean and 0 < len(axes) <= MAX_POLYNOMIAL_INPUTS:
        exact = _follow_rows(problem, settings, axes)
        # It is validated on one fold, so compare the two on the same rows where there are such.
        shared = np.isin(found.validated.held_out.places, exact.validated.held_out.places)
        rival = found.validated.losses[shared].mean() if shared.any() else found.validated.loss
        found = exact if exact.validated.loss < rival / 2 else found
    if guide and guide.validated.loss * _WITHIN_NOISE**4 < found.validated.loss:
        guided = follow_guide(problem, settings, guide)
        return min(found, guided, key=lambda each: each.validated.loss)
    return found


def _is_large_grid(problem: Problem, error: float) -> bool:
    """A search on a large grid is slow, and has no better idea of what lies between its levels."""
    return bool(problem.hold_out.design.grid) and len(problem.rows) > 1000 and error < 0.1


def follow_guide(problem: Problem, settings: Settings, guide: Guide) -> Finished:
    between = max(_FINEST_ERROR, _SHARE_OF_GUIDE_ERROR * float(np.sqrt(guide.validated.loss)))
    at_rows = between
    if guide.interpolates:
        at_rows = between = min(between, _MAX_ERROR_BETWEEN_POINTS)
    if len(problem.rows) <= (_FEW_ROWS if guide.interpolates else HANDFUL):
        at_rows = min(between, _ERROR_AT_KNOWN_POINTS)
    goal = goal_of_guide(problem, guide, _constant(at_rows), _constant(between), exact_rows=False)
    ladder = goal.ladder(settings.seed, linear=bool(settings.linear), for_worst=False)
    return finished(problem, goal, _smallest_good(ladder).fit)


def _follow_rows(problem: Problem, settings: Settings, axes: Ints) -> Finished:
    goal = goal_of_rows(problem, axes, _constant(_FINEST_ERROR), weighted=True)
    fit = _smallest_good(
        goal.ladder(settings.seed, linear=bool(settings.linear), for_worst=False)
    ).fit
    points = as_points(problem.rows, axes, _constant(_FINEST_ERROR))
    rng = np.random.default_rng(settings.seed)
    return finished(
        problem, goal, fit, settle(fit, points, problem.rows.weights, rng, for_worst=False)[0]
    )


def _constant(error: float) -> Allowances:
    def allowances(targets: Floats) -> Floats:
        return np.full_like(targets, error)

    return allowances


def _smallest_good(ladder: Iterable[Rung]) -> Rung:
    """The first that is within its allowance, or else the first within noise of the best."""
    rungs = []
    for rung in ladder:
        progress.info("centres: %d, error: %.3g times the aim", len(rung.fit), rung.error)
        if rung.error <= 1:
            return rung
        rungs.append(rung)
    best = min(rung.error for rung in rungs)
    return next(rung for rung in rungs if rung.error <= _WITHIN_NOISE * best)
