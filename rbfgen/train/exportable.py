"""Keeping weights small and widths wide enough for the number format."""

from dataclasses import replace

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.emit import ExportOptions, Generated
from rbfgen.emit.generate import generate_anyway
from rbfgen.emit.options import DEFAULT_TOLERANCE
from rbfgen.errors import CheckFailed, InputError
from rbfgen.lower import measure_accuracy
from rbfgen.train.problem import Problem
from rbfgen.train.rare_faults import with_threshold
from rbfgen.train.scaled_network import ScaledNetwork
from rbfgen.train.search import Search, progress
from rbfgen.train.settings import Settings
from rbfgen.train.summary import Finished
from rbfgen.train.trials import LADDER, Trial

_MAX_BOUND = 0.02  # the guaranteed fixed-point error, as a share of an output's range
_MARGIN = 0.8  # of the tolerance, as export will try other rows than these
_MAX_SACRIFICE = 1.2  # times the squared error, so a tenth more error
_ATTEMPTS = 8
_ROWS = 2000


def finish_exportable(problem: Problem, search: Search, trial: Trial) -> Finished:
    """Fit the trial to all rows, and regularise it until it exports within the tolerance.

    For a precision that the user did not ask for, that must cost no more than noise.
    """
    settings, precision = search.settings, _promised_precision(search.settings, trial)

    def finish(trial: Trial) -> tuple[ScaledNetwork, Finished]:
        net = search.finish(trial)
        # The last fit, or pruning to a budget, may end worse than the folds did on rows that they
        # never saw. Then their figure would flatter it.
        own = replace(trial, sums=net.sums(trial.held_out.inputs))
        validated = max(trial, own, key=lambda each: each.loss)
        finished = Finished.of(problem, problem.network(net), validated)
        return net, with_threshold(problem, settings, finished)

    net, first = finish(trial)
    finished = first
    if precision is None:
        return first
    is_asked = bool(settings.precision) or precision == "float32"
    options = ExportOptions(settings.target or "cortex-m", precision)
    note = f"Smaller weights would cost accuracy, so {precision} may be too coarse. "
    note += "Export with --precision auto."
    for attempt in range(_ATTEMPTS + 1):
        try:
            excess = _excess(problem, generate_anyway(finished.network, options))
        except (CheckFailed, InputError) as error:
            note = f"This network does not export in {precision}: {error}"
            break
        if excess <= 1:
            return finished
        if attempt == _ATTEMPTS or not np.isfinite(excess):
            break
        progress.info("holding the network back for %s: %.1f times too inexact", precision, excess)
        trial = search.regularised(trial, net, excess)
        if (
            not is_asked
            and trial.loss > _MAX_SACRIFICE * first.validated.loss + trial.held_out.negligible_loss
        ):
            break
        net, finished = finish(trial)
    return replace(first, notes=(note,) * is_asked)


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
    spread = problem.y.std(axis=0)
    return float(np.mean(np.square((result.outputs - exact) / np.where(spread, spread, np.inf))))
