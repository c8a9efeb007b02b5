"""A network for a Python function over a box."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.errors import CheckFailed, InputError
from rbfgen.model import Column, Network, Validation, describe_columns, metrics
from rbfgen.model.specification import MaxError
from rbfgen.train.dataset import Fold
from rbfgen.train.exact.builds import Requirement, as_trained
from rbfgen.train.exact.goal import goal_of_guide, in_unit_box
from rbfgen.train.exact.guides import Guide
from rbfgen.train.exact.max_error import Specification
from rbfgen.train.examples import Examples
from rbfgen.train.problem import Problem
from rbfgen.train.python_names import errors_in_python
from rbfgen.train.search import on_one_thread
from rbfgen.train.settings import Settings
from rbfgen.train.trained import Trained
from rbfgen.train.trials import Validated

MAX_BOX_INPUTS = 8
_FIRST_POINTS, _FINAL_POINTS = 512, 16384
_OUTPUT_MARGIN = 0.1  # in spans: the first points may miss the function's extremes
# Of the limit, tried in turn. Points that were never drawn can be worse than any that were.
_SAFETY_SHARES = (0.92, 0.7)
_MIN_RATIO_FOR_LOGARITHMS = 30


@errors_in_python()
def approximate(
    function: Callable[..., Any],
    box: Mapping[str, tuple[float, float]],
    max_error: MaxError,
    *,
    output_names: Sequence[str] | None = None,
    random_state: int = 0,
    **options: Any,
) -> Network:
    """The cheapest model whose C is within `max_error` of the function, anywhere in the box.

    The function takes one number for each input, in the order of `box`, and returns a number or a
    sequence of them. The options are those of RBFRegressor, such as target, precision, max_flash
    and monotone. Raises CheckFailed if no model is found that is close enough.
    """
    settings = Settings(max_error=max_error, seed=random_state, **options)
    if not 1 <= len(box) <= MAX_BOX_INPUTS:
        raise InputError(f"the box has {len(box)} inputs. Give 1 to {MAX_BOX_INPUTS}.")
    for name, limits in box.items():
        if np.shape(limits) != (2,) or not limits[0] < limits[1]:
            raise InputError(f"the box needs (low, high) for {name!r}, the lower one first.")
    inputs = tuple(Column(name, *limits, accepted=tuple(limits)) for name, limits in box.items())
    return on_one_thread(_approximate, function, inputs, output_names, settings)


def _approximate(
    function: Callable[..., Any],
    inputs: tuple[Column, ...],
    output_names: Sequence[str] | None,
    settings: Settings,
) -> Network:
    rng = np.random.default_rng(settings.seed)
    X = _fill_box(inputs, _FIRST_POINTS * 2 ** min(len(inputs), 3), rng)
    y = _evaluate(function, X)
    if output_names is not None and len(output_names) != y.shape[1]:
        raise InputError(f"output_names has {len(output_names)} names for {y.shape[1]} outputs.")
    outputs = tuple(
        replace(
            c,
            whole=False,
            accepted=(c.low - _OUTPUT_MARGIN * c.span, c.high + _OUTPUT_MARGIN * c.span),
        )
        for c in describe_columns(y, output_names, "y")
    )
    problem = Problem(Examples(X, y, inputs, outputs, is_imitation=True), settings)
    specification, axes = Specification(problem, settings), np.arange(len(inputs))

    def standardised(points: Floats) -> Floats:
        return problem.standardised_targets(_evaluate(function, problem.raw_inputs(points, axes)))

    rows = problem.rows
    guide = Guide(axes, standardised, False, Validated.of([Fold(rows, rows)], rows.targets, "rows"))
    for share in _SAFETY_SHARES:

        def allowances(targets: Floats, share: float = share) -> Floats:
            return share * specification.allowances(targets)

        found = specification.climb(
            goal_of_guide(problem, guide, allowances, allowances, exact_rows=True)
        )
        if found is None:
            break
        X = _fill_box(inputs, _FINAL_POINTS, rng)
        y = _evaluate(function, X)
        if Requirement(X, y, specification.raw_allowances(y)).worst(as_trained(found.network)) <= 1:
            answers = found.network.scores(X)
            errors = tuple(metrics.rmse(y, answers)), tuple(metrics.worst_error(y, answers))
            validation = Validation("rows", f"on {len(X):,} new points of the function", *errors)
            return replace(Trained.of(problem, settings, found).network, validation=validation)
    raise CheckFailed(
        "no model was found that is within --max-error all over the box. The function may "
        "jump, or be too steep or too noisy: split the box there, or raise --max-error."
    )


def _fill_box(inputs: Sequence[Column], count: int, rng: np.random.Generator) -> Floats:
    """Points all over the box. Where a side spans decades, most are even on a log scale."""
    shares = in_unit_box(len(inputs), count, rng)
    X: Floats = np.empty_like(shares)
    for column, values, share in zip(inputs, X.T, shares.T, strict=True):
        values[:] = column.low + share * column.span
        if 0 < _MIN_RATIO_FOR_LOGARITHMS * column.low < column.high:
            chosen = rng.random(count) < 0.7
            values[chosen] = column.low * (column.high / column.low) ** share[chosen]
        np.clip(values, column.low, column.high, out=values)
    return X


def _evaluate(function: Callable[..., Any], X: Floats) -> Floats:
    y: Floats = np.array([function(*row) for row in X.tolist()], np.float64).reshape(len(X), -1)
    if not np.isfinite(y).all():
        point = tuple(X[np.argmin(np.isfinite(y).all(axis=1))].tolist())
        raise InputError(f"the function gives NaN or infinity at {point}. Narrow the box.")
    return y
