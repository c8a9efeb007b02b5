"""Keeping weights small and widths wide enough for the number format."""

from dataclasses import replace

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.emit import ExportOptions, Generated
from rbfgen.emit.generate import generate_anyway
from rbfgen.emit.options import DEFAULT_TOLERANCE
from rbfgen.errors import CheckFailed, InputError
from rbfgen.lower import measure_accuracy
from rbfgen.model.ranges import with_output_ranges
from rbfgen.train.problem import Problem
from rbfgen.train.search import Search, progress
from rbfgen.train.settings import Settings
from rbfgen.train.summary import Finished
from rbfgen.train.trials import LADDER, Trial

_MAX_BOUND = 0.02  # the guaranteed fixed-point error, as a share of an output's range
_MARGIN = 0.8  # other rows than these will be tried
_MAX_SACRIFICE = 0.1  # of the variance, for a format that the user did not ask for
_ATTEMPTS = 8
_ROWS = 2000


def finish_exportable(problem: Problem, search: Search, trial: Trial) -> Finished:
    """Fit the trial to all rows, and stiffen it until it exports within the tolerance."""
    settings = search.settings
    first = finished = _finish(problem, search, trial)
    precision = _promised_precision(settings, trial)
    if precision is None:
        return first
    options = ExportOptions(settings.target or "cortex-m", precision)
    worst = np.inf if settings.precision else trial.loss + _MAX_SACRIFICE
    for attempt in range(_ATTEMPTS + 1):
        try:
            excess = _excess(problem, generate_anyway(finished.network, options))
        except (CheckFailed, InputError) as error:
            return replace(first, notes=(f"This network does not export in {precision}: {error}",))
        if excess <= 1:
            return replace(finished, notes=_sacrifice(first.trial, trial, precision))
        if attempt == _ATTEMPTS or not np.isfinite(excess):
            break
        progress.info("holding the network back for %s: %.1f times too inexact", precision, excess)
        trial = search.regularised(trial, finished.scaled, excess)
        if trial.loss > worst:
            break
        finished = _finish(problem, search, trial)
    remedy = "Export with --precision auto" + (
        "." if settings.precision else f", or train with --precision {precision}."
    )
    note = f"Smaller weights would cost accuracy, so {precision} may be too coarse. {remedy}"
    return replace(first, notes=(note,))


def _sacrifice(free: Trial, regularised: Trial, precision: str) -> tuple[str, ...]:
    if precision != "q15" or regularised.loss <= 1.2 * free.loss + 1e-5:
        return ()
    return (
        "To suit q15, the weights and widths were held back, which raised the validation error "
        f"by {np.sqrt(regularised.loss / (free.loss + 1e-12)) - 1:.0%}. If you will not export in "
        "q15, train with --precision float32.",
    )


def _finish(problem: Problem, search: Search, trial: Trial) -> Finished:
    net = search.finish(trial)
    network = problem.network(net)
    if not (network.classes or problem.examples.is_imitation):
        errors = problem.worst_errors(trial.held_out, trial.sums)
        outputs = with_output_ranges(network.outputs, problem.y, errors, problem.hold_out)
        network = replace(network, outputs=outputs)
    return Finished(trial, net, network)


def _promised_precision(settings: Settings, trial: Trial) -> str | None:
    if settings.ridge != "auto":
        return None
    if settings.basis != "gaussian":
        return "float32"
    if settings.precision or settings.has_budget:
        return {None: "float32", "auto": "q15"}.get(settings.precision, settings.precision)
    return "q15" if settings.method == "refined" and trial.size <= LADDER[-1] else None


def _sample(problem: Problem) -> Floats:
    X = problem.examples.X
    return X[:: -(-len(X) // _ROWS)]


def _excess(problem: Problem, generated: Generated) -> float:
    """How many times too inexact the code is, on probe points, on the table, or by its bound."""
    program = generated.program
    errors = [generated.accuracy.figure, measure_accuracy(program, _sample(problem)).figure]
    excess = max(errors) / (_MARGIN * DEFAULT_TOLERANCE)
    bound = generated.accuracy.bound
    if bound is not None and not program.network.classes:
        spans = [column.span for column in program.network.outputs]
        excess = max(excess, float((bound / spans).max()) / (0.95 * _MAX_BOUND))
    return excess


def quantisation_loss(problem: Problem, generated: Generated) -> float:
    """What the number format adds to a validation loss, as its error is unrelated to the fit's."""
    rows = _sample(problem)
    program, network = generated.program, generated.program.network
    result = program.run_float(rows)
    if network.classes:
        return float(np.mean(result.labels != network.classes.choose(network.sums(rows))) / 2)
    exact = np.clip(network.sums(rows), *program.ranges.outputs.T)
    spread = np.where(problem.output_spread, problem.output_spread, np.inf)
    return float(np.mean(np.square((result.outputs - exact) / spread)))
