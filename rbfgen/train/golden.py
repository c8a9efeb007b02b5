"""--from: a model fitted to new rows with its shape kept, as `rbfgen pack` needs.

A production unit differs little from the golden one, and gets few points. So the golden model is
the prior, and validation chooses how the difference from it is fitted.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from rbfgen.arrays import Bools, Floats
from rbfgen.errors import InputError
from rbfgen.lower import probe_rows
from rbfgen.model import Network
from rbfgen.model.columns import clip_limits
from rbfgen.model.curve import through_curves
from rbfgen.model.ranges import covering
from rbfgen.train.dataset import Dataset, split
from rbfgen.train.exact.gaussians import Gaussians, Points
from rbfgen.train.exact.guides import observations, polynomial, validate
from rbfgen.train.exact.ladder import settle
from rbfgen.train.exact.polynomial import MAX_POLYNOMIAL_INPUTS
from rbfgen.train.examples import Examples
from rbfgen.train.problem import Problem
from rbfgen.train.search import on_one_thread
from rbfgen.train.settings import Settings
from rbfgen.train.summary import Finished
from rbfgen.train.trained import Trained
from rbfgen.train.trials import Validated

# How firmly a weight keeps its golden value, in rows; the firmest first, as it wins a tie.
_RIDGES = (100.0, 1.0, 1e-2, 1e-4, 1e-6)
_MAX_ROWS, _GUIDE_POINTS = 20_000, 2048
_EXTRAPOLATION = 0.1  # in spans of the new rows
# Centres move for up to 8 rounds, while each cuts the squared error below 0.9 of what it was.
_MAX_SETTLINGS, _MIN_GAIN = 8, 0.9
_MAX_MOVED_PARAMETERS = 1500
_ROWS_PER_MOVED_PARAMETER = 5


def refit(golden: Network, examples: Examples, settings: Settings) -> Trained:
    """The examples have the golden model's columns, in its order."""
    golden = getattr(golden, "network_", golden)
    settings.refuse_all_but(
        ("class_weight",),
        "--from, which keeps the model's shape",
        drop_inputs=False,
        linear=golden.linear is not None,
    )
    check_refittable(golden)
    same_labels = (golden.classes and golden.classes.labels) == (
        examples.classes and examples.classes.labels
    )
    if (
        not same_labels
        or examples.X.shape[1] != golden.n_inputs
        or examples.y.shape[1] != golden.n_outputs
    ):
        raise InputError("the rows must have the inputs, and the outputs or classes, of --from.")
    examples = replace(
        examples,
        y=np.asarray(golden.clipped(examples.y)) if golden.outputs else examples.y,
        inputs=covering(golden.inputs, examples.X),
        outputs=golden.outputs and covering(golden.outputs, examples.y),
        classes=golden.classes,
        curves=(golden.layer.curves, golden.output_curves),
        novelty_layer=golden.novelty_layer,
    )
    return on_one_thread(
        _refit,
        replace(golden, inputs=examples.inputs, outputs=examples.outputs),
        examples,
        settings,
    )


def check_refittable(golden: Network) -> None:
    if golden.lags or golden.window or golden.head not in ("regression", "argmax", "binary"):
        raise InputError(
            "--from takes a regressor or a classifier, but no anomaly model, and none with votes, "
            "--lags or --window."
        )


def _refit(golden: Network, examples: Examples, settings: Settings) -> Trained:
    problem = Problem(examples, settings)
    precision = settings.precision or golden.trained_for.precision
    golden = replace(golden, trained_for=replace(golden.trained_for, precision=precision))
    validated, fit = min(_ways(golden, problem), key=lambda way: way[0].loss)
    return Trained.of(problem, settings, Finished(fit(), validated))


def _ways(golden: Network, problem: Problem) -> Iterator[tuple[Validated, Callable[[], Network]]]:
    rows = problem.rows.sample(_MAX_ROWS, np.random.default_rng(0))
    folds = split(rows, problem.hold_out)

    def way(fit: Callable[[Dataset], Network]) -> tuple[Validated, Callable[[], Network]]:
        sums = [_fitted_sums(problem, fit(f.train), problem.X[f.held_out.places]) for f in folds]
        return Validated.of(folds, np.vstack(sums), problem.hold_out.kind), lambda: fit(rows)

    for ridge in _RIDGES:
        yield way(lambda part, ridge=ridge: _with_new_weights(golden, problem, part, ridge))  # type: ignore[misc]
    size = golden.layer.centers.size
    is_dense = golden.basis == "gaussian" and golden.weights.all()
    if golden.classes or not is_dense or not 0 < size <= _MAX_MOVED_PARAMETERS:
        return
    if len(rows) >= _ROWS_PER_MOVED_PARAMETER * (size + golden.weights.size):
        yield way(
            lambda part: _with_moved_centers(golden, problem.X[part.places], problem.y[part.places])
        )
    if len(problem.varying) <= MAX_POLYNOMIAL_INPUTS and problem.rows.clip is None:
        yield _corrected_by_a_polynomial(golden, problem)


def _fitted_sums(problem: Problem, network: Network, X: Floats) -> Floats:
    """A classifier's threshold is in its bias, and is no part of what is fitted."""
    shifts = network.classes.log_priors[-network.n_sums :] if network.classes else ()
    return np.asarray(problem.standardised_sums(network, X) + (shifts or 0))


def _with_new_weights(golden: Network, problem: Problem, rows: Dataset, ridge: float) -> Network:
    """Only the weights, the linear term and the bias change. What is 0 stays so."""
    X, layer = problem.X[rows.places], golden.layer
    slopes = np.zeros((0, golden.n_sums)) if golden.linear is None else golden.linear
    design = np.hstack(
        [golden.activations(X), layer.transform(X)[:, : len(slopes)], np.ones((len(X), 1))]
    )
    start = np.vstack([golden.weights, slopes, golden.bias])
    free, sums = start != 0, _fitted_sums(problem, golden, X)
    free[-1] = True
    if golden.classes:
        change = _logistic_change(design, sums, rows, free, ridge)
    else:
        change, errors = np.zeros_like(start), rows.targets - rows.answers(sums)
        for output, moved in enumerate(free.T):
            weighted = design[:, moved].T * rows.weights
            gram = weighted @ design[:, moved] + ridge * np.diag(np.r_[np.ones(moved.sum() - 1), 0])
            change[moved, output] = np.linalg.solve(gram, weighted @ errors[:, output])
        change *= problem.output_unit
    weights, size = start + change, golden.n_centers
    linear = None if golden.linear is None else weights[size:-1]
    return replace(golden, weights=weights[:size], linear=linear, bias=weights[-1])


def _logistic_change(
    design: Floats, sums: Floats, rows: Dataset, free: Bools, ridge: float
) -> Floats:
    def loss(flat: Floats) -> tuple[float, Floats]:
        change = flat.reshape(free.shape)
        shares = rows.answers(sums + design @ change)
        errors = rows.weights[:, None] * (shares - rows.targets)
        errors = errors[:, 1:] - errors[:, :1] if rows.n_sums == 1 else errors
        value = -rows.weights @ (rows.targets * np.log(shares + 1e-300)).sum(axis=1)
        slopes = (design.T @ errors + ridge * change) * free
        return float(value + ridge / 2 * (flat @ flat)), slopes.ravel()

    found = minimize(
        loss, np.zeros(free.size), jac=True, method="L-BFGS-B", options={"maxiter": 200}
    )
    return np.asarray(found.x.reshape(free.shape))


def _corrected_by_a_polynomial(
    golden: Network, problem: Problem
) -> tuple[Validated, Callable[[], Network]]:
    """Offset, gain and drift are smooth, so few rows tell them better than the weights."""
    axes, at_rows = np.arange(len(problem.varying)), problem.standardised_sums(golden, problem.X)
    rows = replace(observations(problem, axes), targets=problem.rows.targets - at_rows)
    found = validate(problem, lambda kept: polynomial(rows.take(kept)), axes)
    X = np.vstack([probe_rows(golden, count=_GUIDE_POINTS), problem.X])
    # Far beyond the new rows, the correction keeps its last value.
    margin = _EXTRAPOLATION * np.ptp(rows.inputs, axis=0)
    reach = rows.inputs.min(axis=0) - margin, rows.inputs.max(axis=0) + margin
    correction = polynomial(rows)(np.clip(problem.standardised_inputs(X), *reach))
    y = problem.raw_outputs(problem.standardised_sums(golden, X) + correction)
    network = _with_moved_centers(golden, X, y)
    places = found.held_out.places
    found = replace(found, sums=found.sums + at_rows[places])
    return found.or_worse(problem.standardised_sums(network, problem.X[places])), lambda: network


def _with_moved_centers(golden: Network, X: Floats, y: Floats) -> Network:
    """The widths move too, unless several centres or inputs share one."""
    layer, targets = golden.layer, through_curves(golden.output_curves, y, backwards=True)
    mean, spread = targets.mean(axis=0), np.where(targets.std(axis=0), targets.std(axis=0), 1)
    used = layer.used_axes
    slopes = np.zeros((0, golden.n_sums)) if golden.linear is None else golden.linear[used]
    widths = np.broadcast_to(layer.inverse_widths, layer.centers.shape)[:, used]
    are_own = widths.all() and layer.inverse_widths.size >= widths.size
    weights = np.vstack([golden.weights, slopes, golden.bias - mean]) / spread
    fit = Gaussians(layer.centers[:, used], widths, weights)
    limits = (clip_limits(golden.outputs) - mean) / spread
    points = Points(layer.transform(X)[:, used], (targets - mean) / spread, 1 + 0 * y, limits)
    rng, error = np.random.default_rng(0), np.inf
    for _ in range(_MAX_SETTLINGS):
        fit = settle(fit, points, np.ones(len(X)), rng, for_worst=False, keep_widths=not are_own)[0]
        earlier, error = error, float(np.mean(np.square(points.errors(fit(points.inputs)))))
        if error > _MIN_GAIN * earlier:
            break

    slots, size = np.eye(layer.n_axes)[used], golden.n_centers
    layer = replace(layer, centers=fit.centers @ slots)
    if are_own:
        per_axis = layer.width_layout == "per_input"
        layer = replace(
            layer, inverse_widths=fit.inverse_widths @ slots if per_axis else fit.inverse_widths
        )
    weights = fit.weights * spread
    linear = None if golden.linear is None else slots.T @ weights[size:-1]
    return replace(
        golden, layer=layer, weights=weights[:size], linear=linear, bias=weights[-1] + mean
    )
