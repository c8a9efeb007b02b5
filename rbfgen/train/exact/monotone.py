"""A guide that only rises or falls with the inputs that the user names."""

from dataclasses import replace

import numpy as np
from scipy.interpolate import RegularGridInterpolator
from scipy.optimize import isotonic_regression

from rbfgen.arrays import Floats
from rbfgen.errors import CheckFailed, InputError
from rbfgen.model import TrainedFor
from rbfgen.train.exact.builds import MAX_TABLE_INPUTS
from rbfgen.train.exact.clean import follow_guide
from rbfgen.train.exact.guides import Guide, network_as_guide
from rbfgen.train.exact.max_error import Specification
from rbfgen.train.problem import Problem
from rbfgen.train.settings import Settings
from rbfgen.train.summary import Finished

_GRID_LEVELS = (0, 1000, 80, 24)  # along each input, by the number of inputs
_ROUNDS = 20
_NEGLIGIBLE_CHANGE = 1e-4  # in deviations: far within the tolerance of a table
# Rows contradict the direction if following it multiplies the validation error by this much, and
# adds this many deviations of the output.
_MAX_ERROR_GROWTH, _MAX_ADDED_ERROR = 3.0, 0.05


def fit_monotone(
    problem: Problem, settings: Settings, free: Finished, specification: Specification | None
) -> Finished:
    """`free` was fitted regardless of the directions. Only a table can hold them to the bit."""
    guide = network_as_guide(problem, free)
    if len(guide.axes) > MAX_TABLE_INPUTS:
        raise InputError(
            f"--monotone needs the table form, which takes up to {MAX_TABLE_INPUTS} inputs, and "
            f"this model uses {len(guide.axes)}. Choose some with --features."
        )
    guide, change = _made_monotone(problem, guide)
    if specification:
        return specification.meet([guide])
    found = free if change < _NEGLIGIBLE_CHANGE else follow_guide(problem, settings, guide)
    return replace(found, network=replace(found.network, trained_for=TrainedFor(form="table")))


def _made_monotone(problem: Problem, guide: Guide) -> tuple[Guide, float]:
    """The nearest monotone function, and the most that it differs from the guide by."""
    inputs = problem.rows.inputs[:, guide.axes]
    count = _GRID_LEVELS[len(guide.axes)]
    levels = [np.linspace(column.min(), column.max(), count) for column in inputs.T]
    points = np.stack(np.meshgrid(*levels, indexing="ij"), axis=-1)
    free = guide.function(points.reshape(-1, len(levels))).reshape(*points.shape[:-1], -1)
    columns = [problem.inputs[slot] for slot in problem.varying[guide.axes]]
    directions = {axis: column.monotone for axis, column in enumerate(columns) if column.monotone}
    held = free
    for _ in range(_ROUNDS if len(directions) > 1 else 1):  # each pass undoes a little of the last
        for axis, direction in directions.items():
            held = np.apply_along_axis(_isotonic, axis, held, direction > 0)
    change = RegularGridInterpolator(levels, held - free, bounds_error=False, fill_value=None)

    before = guide.validated
    after = replace(before, sums=before.sums + change(before.held_out.inputs[:, guide.axes]))
    if np.sqrt(after.loss) > _MAX_ERROR_GROWTH * np.sqrt(before.loss) + _MAX_ADDED_ERROR:
        wanted = [
            f"{'rise' if c.monotone > 0 else 'fall'} with {c.name!r}" for c in columns if c.monotone
        ]
        raise CheckFailed(
            f"the outputs do not {' and '.join(wanted)}. Check --monotone against the table."
        )
    function = guide.function
    monotone = replace(guide, function=lambda rows: function(rows) + change(rows), validated=after)
    return monotone, float(np.abs(held - free).max())


def _isotonic(values: Floats, rising: bool) -> Floats:
    return np.asarray(isotonic_regression(values, increasing=rising).x)
