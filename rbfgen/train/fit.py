"""Training from start to end: search, fit to all rows, and make sure that the result exports."""

from collections.abc import Iterator
from dataclasses import replace

from rbfgen.emit import generate
from rbfgen.errors import CheckFailed, InputError
from rbfgen.model.curve import Curves
from rbfgen.train.anomaly import train_anomaly
from rbfgen.train.budget import Budget, OverBudget
from rbfgen.train.classic_search import ClassicSearch
from rbfgen.train.exact.clean import fit_clean, suits_exact_fit
from rbfgen.train.exact.max_error import Specification
from rbfgen.train.exact.monotone import fit_monotone
from rbfgen.train.examples import Examples
from rbfgen.train.exportable import finish_exportable, quantisation_loss
from rbfgen.train.plant import train_plant
from rbfgen.train.problem import Problem
from rbfgen.train.rare_faults import check_two_classes
from rbfgen.train.refined_search import RefinedSearch
from rbfgen.train.scaled_network import Family
from rbfgen.train.search import Search, on_one_thread
from rbfgen.train.settings import Settings
from rbfgen.train.sparse_search import SparseSearch
from rbfgen.train.summary import Finished
from rbfgen.train.trained import Trained
from rbfgen.train.trials import Trial
from rbfgen.train.windowed import train_on_windows

_FINALISTS = 3  # trials that are built and measured, once one of them fits the budget


def train(examples: Examples, settings: Settings) -> Trained:
    if not (examples.outputs or examples.classes):
        return on_one_thread(train_anomaly, examples, settings)
    check_two_classes(examples, settings)
    if examples.lags:
        return on_one_thread(train_plant, examples, settings)
    if examples.starts is not None:
        return on_one_thread(train_on_windows, examples, settings, _train)
    return on_one_thread(_train, examples, settings)


def _train(examples: Examples, settings: Settings) -> Trained:
    problem = Problem(examples, settings)
    if not isinstance(settings.sigma, str):
        settings = replace(settings, sigma=settings.sigma / problem.width_unit)
    if settings.max_error is not None or settings.monotone:
        finished = _specified(problem, settings)
    elif settings.has_budget:
        problem, finished = _best_with_or_without_logarithms(problem, settings)
    else:
        finished = _default(problem, settings)
    return Trained.of(problem, settings, finished)


def _default(problem: Problem, settings: Settings) -> Finished:
    if suits_exact_fit(problem, settings):
        return fit_clean(problem, settings, lambda: _cheapest_good(problem, settings))
    return _cheapest_good(problem, settings)


def _specified(problem: Problem, settings: Settings) -> Finished:
    examples = problem.examples
    if examples.classes or examples.lags or examples.window:
        raise InputError(
            "--max-error and --monotone are for regression, without --lags or --window."
        )
    specification = None if settings.max_error is None else Specification(problem, settings)
    free = replace(
        settings, max_error=None, monotone=None, max_cycles=None, max_flash=None, max_ram=None
    )
    if specification and not settings.monotone:
        return specification.meet(specification.ways(lambda: _default(problem, free)))
    return fit_monotone(problem, settings, _default(problem, free), specification)


def _new_search(problem: Problem, settings: Settings, budget: Budget | None = None) -> Search:
    limit = problem.examples.max_centers if settings.n_centers == "auto" else settings.n_centers

    def max_centers(family: Family) -> int:
        return min(limit, budget.max_centers(family)) if budget else limit

    if SparseSearch.suits(problem, settings):
        return SparseSearch(problem, settings, max_centers, budget)
    method = RefinedSearch if settings.method == "refined" else ClassicSearch
    return method(problem.rows, problem.hold_out, settings, max_centers)


def _cheapest_good(problem: Problem, settings: Settings) -> Finished:
    search = _new_search(problem, settings)
    return finish_exportable(problem, search, search.choose(search.run()))


def _best_with_or_without_logarithms(
    problem: Problem, settings: Settings
) -> tuple[Problem, Finished]:
    """A logarithm costs as much as several centres, and so may not be worth having."""

    def keeping_only(output_curves: Curves) -> Problem:
        return Problem(replace(problem.examples, curves=((), output_curves)), settings)

    candidates = [problem]
    if problem.input_curves:
        candidates.append(keeping_only(problem.output_curves))
    found, refusals = [], []
    for candidate in candidates:
        try:
            found.append((candidate, _best_within(candidate, settings)))
        except OverBudget as refusal:
            refusals.append(refusal)
    if found:
        return min(found, key=lambda pair: pair[1].validated.loss)
    if not problem.output_curves:
        raise refusals[-1]
    # An error in a logarithm cannot be compared with one in the output itself, so an output keeps
    # its curve unless nothing else fits.
    plain = keeping_only(())
    return plain, _best_within(plain, settings)


def _best_within(problem: Problem, settings: Settings) -> Finished:
    """The most accurate network after quantisation, among those measured to fit."""
    budget = Budget(problem, settings)
    search = _new_search(problem, settings, budget)
    confirmed: list[tuple[float, Finished]] = []
    for place, trial in enumerate(sorted(search.run(), key=lambda trial: trial.loss)):
        if confirmed and (place >= _FINALISTS or trial.loss >= min(each[0] for each in confirmed)):
            break
        confirmed += _confirm(budget, search, trial)
    if confirmed:
        return min(confirmed, key=lambda entry: entry[0])[1]
    # A fresh search, so that the figure named here holds when it is given as the budget.
    search = _new_search(problem, settings, budget)
    least = finish_exportable(problem, search, search.smallest())
    cost = budget.cost(generate(least.network, budget.options))
    if budget.share(cost) > 1:
        raise budget.refusal(cost)
    return replace(least, cost=cost)


def _confirm(budget: Budget, search: Search, trial: Trial) -> Iterator[tuple[float, Finished]]:
    """The trial's loss after quantisation, once it fits. Its stand-in may have cost less."""
    while True:
        finished = finish_exportable(budget.problem, search, trial)
        try:
            generated = generate(finished.network, budget.options)
        except CheckFailed:
            return
        cost = budget.cost(generated)
        if (share := budget.share(cost)) <= 1:
            loss = finished.validated.loss + quantisation_loss(budget.problem, generated)
            yield loss, replace(finished, cost=cost)
            return
        if trial.family.sparse:  # it was already pruned as far as it can be
            return
        tiling = generated.program.body.centers("a budget").tiling
        size = min(trial.size - 1, tiling.order.size - tiling.lanes)  # less than a tile saves nil
        size = min(size, max(1, budget.size_to_fit(trial.family, trial.size, share)))
        if size < max(1, search.wanted):
            return
        trial = search.shrunk(trial, size)
