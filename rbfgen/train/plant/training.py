"""From a log to a network: which model is chosen, and what the summary says of it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from rbfgen.arrays import Floats, Ints
from rbfgen.errors import CheckFailed, InputError
from rbfgen.model import metrics
from rbfgen.train.budget import Budget
from rbfgen.train.examples import Examples
from rbfgen.train.plant.chip import Finalist, StepBudget, exported, largest_within
from rbfgen.train.plant.log import Log
from rbfgen.train.plant.search import PlantSearch, PlantTrial
from rbfgen.train.problem import Problem
from rbfgen.train.settings import BUDGETS, Settings
from rbfgen.train.summary import Scores, Summary, r_squared, slow_floats, unused_inputs
from rbfgen.train.trained import Trained, for_chip
from rbfgen.train.trials import WIDEST_TIE

# The time for a step of the descent grows with the square of the parameters.
_MAX_PARAMETERS = 2000  # with --centers
_MAX_SEARCHED_PARAMETERS = 600  # without
_MAX_FED_BACK = 256  # past outputs: the time to find the poles grows with their cube
_MIN_ROWS_PER_CENTER = 20  # or the best of many sizes would be so by luck
# A plant counts as chaotic if every free run leaves this share of the variance unexplained, and
# fitting single steps instead divides their squared error by this factor.
_UNPREDICTABLE, _CHAOTIC_GAIN = 0.7, 4


def train_plant(examples: Examples, settings: Settings) -> Trained:
    _check(examples, settings)
    log = Log(examples, settings.time_ordered)
    problem = Problem(log.examples, settings)
    budget = StepBudget(problem, settings) if settings.has_budget else None
    search, notes = _with_saturation(PlantSearch(log, settings))
    trials = _trials(search, budget)
    if min(trial.loss for trial in trials) > _UNPREDICTABLE * search.log.y.var(axis=0).mean():
        search, trials, note = _when_unpredictable(search, trials, budget)
        notes.append(note)
    chosen = _choose(search, trials, budget)

    network = for_chip(chosen.model.network(search.log), settings, chosen.cost)
    diagnoses = (*notes, _why_linear(trials, chosen), chosen.note, slow_floats(settings))
    summary = Summary(
        *_scores(search, chosen),
        len(search.held_rows),
        unused_inputs(network),
        tuple(filter(None, diagnoses)),
        chosen.cost,
    )
    return Trained.with_summary(problem, settings, network, summary)


def _check(examples: Examples, settings: Settings) -> None:
    settings.refuse_all_but(
        ("n_centers", *BUDGETS),
        "--lags, which adds Gaussians to a linear model and fits both to free runs",
        linear=True,
        widths="shared",
        init="grow",
        drop_inputs=False,
        curves=False,
    )
    if (fed_back := examples.lags * len(examples.outputs)) > _MAX_FED_BACK:
        raise InputError(
            f"--lags feeds back {fed_back:,} past outputs, past the limit of {_MAX_FED_BACK}. "
            "Give fewer lags, and log at a lower rate if they must span a long delay."
        )
    asked = 0 if settings.n_centers == "auto" else settings.n_centers
    if asked > (max_size := _max_centers(examples, _MAX_PARAMETERS)):
        remedy = f"at most --centers {max_size}" if max_size > 0 else "fewer lags or columns"
        raise InputError(f"--lags fits up to {_MAX_PARAMETERS:,} parameters. Give {remedy}.")


def _max_centers(examples: Examples, parameters: int) -> int:
    n_inputs, n_outputs = len(examples.inputs), len(examples.outputs)
    return (parameters - (n_inputs + 1) * n_outputs - n_inputs) // (n_inputs + n_outputs)


def _with_saturation(search: PlantSearch) -> tuple[PlantSearch, list[str]]:
    """An output that seems to saturate is clipped there, if the linear model gains by it."""
    notes: list[str] = []
    if search.log.examples.is_imitation:
        return search, notes
    settings = search.settings
    for index, column in search.log.clipped_where_saturated():
        examples = search.log.examples
        outputs = (*examples.outputs[:index], column, *examples.outputs[index + 1 :])
        clipped = PlantSearch(
            Log(replace(examples, outputs=outputs), settings.time_ordered), settings
        )
        if (1 + WIDEST_TIE) * clipped.linear.loss < search.linear.loss:
            search = clipped
            low, high = column.accepted
            ends = " and ".join(f"{x:g}" for x in (low, high) if x in (column.low, column.high))
            notes.append(
                f"{column.name!r} saturates at {ends} in the log, so the model clips it to "
                f"{low:g}:{high:g}. If the plant can go further, give --clip with its true limits."
            )
    return search, notes


def _trials(search: PlantSearch, budget: Budget | None) -> list[PlantTrial]:
    examples, max_size = search.log.examples, search.settings.n_centers
    if max_size == "auto":
        max_size = min(examples.max_centers, _max_centers(examples, _MAX_SEARCHED_PARAMETERS))
        max_size = min(max_size, len(examples.X) // _MIN_ROWS_PER_CENTER)
    elif budget:  # a size that was asked for is not lowered to fit
        budget = None

    def allowed(size: int, wanted: int) -> int:
        wanted = min(wanted, max_size)
        return largest_within(budget, search, size, wanted) if budget and wanted > size else wanted

    return search.run(allowed)


def _when_unpredictable(
    search: PlantSearch, trials: list[PlantTrial], budget: Budget | None
) -> tuple[PlantSearch, list[PlantTrial], str]:
    """No model follows a chaotic plant for long, but one can be exact over a few steps."""
    note = "In a free run, no model does much better than a constant. "
    stepwise = PlantSearch(search.log, search.settings, one_step=True)
    others = _trials(stepwise, budget)
    best = min(trials, key=search.error)
    if _CHAOTIC_GAIN * min(map(stepwise.error, others)) < best.one_step_loss:
        note += "This one is fitted to single steps, so use it only a few steps ahead."
        return stepwise, others, note
    note += "Check that the log has the inputs that drive the plant, and that they vary enough."
    return search, trials, note


def _choose(search: PlantSearch, trials: Sequence[PlantTrial], budget: Budget | None) -> Finalist:
    """The first trial by preference that suits the chip, unless rounding makes another better."""
    settings, finalists = search.settings, list[Finalist]()

    def error_on_chip(finalist: Finalist) -> float:
        fits = not (budget and finalist.cost) or budget.share(finalist.cost) <= 1
        return search.error(finalist.trial) + finalist.rounding_loss if fits else np.inf

    for trial in _by_preference(search, trials):
        least = min(map(error_on_chip, finalists), default=np.inf)
        if least < (1 + WIDEST_TIE) * search.error(trial):
            continue
        finalists.append(exported(search, trial, budget))
        if not (budget or settings.precision) or trial.size == settings.n_centers:
            break
    best = min(finalists, key=error_on_chip)
    if budget and error_on_chip(best) == np.inf:
        if costs := [finalist.cost for finalist in finalists if finalist.cost]:
            raise budget.refusal(min(costs, key=budget.share))
        raise CheckFailed(str(best.note))
    return best


def _by_preference(search: PlantSearch, trials: Sequence[PlantTrial]) -> Iterator[PlantTrial]:
    """The trials that are no worse than the ARX model, which is one of them."""
    asked = search.settings.n_centers
    good = [
        trial
        for trial in sorted(trials, key=search.error)
        if search.error(trial) <= search.error(search.arx)
        and (asked == "auto" or trial.size in (0, asked))
    ]
    if asked != "auto":
        first = max(good, key=lambda trial: trial.size)
    else:  # a budget is there to be spent; otherwise the smallest within noise of the best
        tie = 1 if search.settings.has_budget else 1 + WIDEST_TIE
        tied = [trial for trial in good if search.error(trial) <= tie * search.error(good[0])]
        first = min(tied, key=lambda trial: trial.size)
    yield first
    yield from (trial for trial in good if trial is not first)


def _why_linear(trials: Sequence[PlantTrial], chosen: Finalist) -> str | None:
    if chosen.trial.size or not trials[-1].size:
        return None
    return f"The model is linear: centres (up to {trials[-1].size}) did not improve its free run."


def _scores(search: PlantSearch, chosen: Finalist) -> tuple[Scores, Scores]:
    """Those of training and of validation."""
    log, runs = search.log, search.full_log

    def both(free_run: Floats, one_step: Floats, rows: Ints) -> Scores:
        return _measures(log, free_run, rows) | {"one_step": _measures(log, one_step, rows)}

    def held_out(trial: PlantTrial) -> Scores:
        return both(trial.free_run, trial.one_step, search.held_rows)

    one_step = chosen.model.predictor(log)(log.X[runs.rows])
    training = both(search.free_run(chosen.model, runs), one_step, runs.rows)
    steps = max(runs.steps for runs in search.held_out)
    how = f"in free runs of up to {steps:,} steps" if steps > 1 else "one step ahead"
    validation = held_out(chosen.trial) | {
        "linear": held_out(search.arx),
        "held_out": log.hold_out.kind,
        "description": f"{how}, {log.hold_out.description}",
    }
    return training, validation


def _measures(log: Log, predicted: Floats, rows: Ints) -> Scores:
    errors = log.mean_squares(predicted, rows)
    variances = log.mean_squares(np.average(log.y[rows], 0, log.weights[rows]), rows)
    return {
        "rmse": (np.sqrt(errors) * log.output_spread).tolist(),
        "r2": r_squared(errors, variances).tolist(),
        "worst_error": metrics.worst_error(log.examples.y[rows], log.raw(predicted)).tolist(),
    }
