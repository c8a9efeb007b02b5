"""The default search: sparse networks with input curves, beside the dense ones."""

from collections.abc import Callable, Sequence

import numpy as np

from rbfgen.train.budget import Budget
from rbfgen.train.learned_curves import usual_curves
from rbfgen.train.marquardt import refine_sparse
from rbfgen.train.prices import CYCLES, UNLIMITED, Allowance, Parts, count_parts, rough_cycles
from rbfgen.train.problem import Problem
from rbfgen.train.refined_search import FINAL_ROWS, FINAL_STARTS, RefinedSearch
from rbfgen.train.scaled_network import Family, ScaledNetwork
from rbfgen.train.search import progress
from rbfgen.train.settings import Settings
from rbfgen.train.sparse_sizing import empty_sparse, refit, regrow
from rbfgen.train.trials import Trial, most_accurate

_MIN_ROWS = 100  # with fewer, a choice among so many terms is mostly luck
# A sharp term can tell a few runs apart by their settings, and then fail between those settings.
# So without a budget, a regressor needs this many runs. It is a guess: six were too few.
_MIN_GROUPS = 20
_MAX_INPUTS, _MAX_SUMS = 256, 64
_MAX_PARAMETERS = 600  # a step of refinement takes time as their cube
_RUNG = 1.5  # each allowance over the one before
_MIN_GAIN = 0.015  # of the validation loss, in two rungs
_MIN_GROWTH = 1.1  # of a network's cost, in one rung
_NEARLY_ALL = 0.85  # of a budget
# Where the budget is the limit, each round of growth and pruning may find a better network.
# Small networks gain most from it, and take least time, so the rounds are this over the centres.
# True is for classifiers: more rounds lowered their validation error, but not a regressor's.
_CENTER_ROUNDS = {False: 40, True: 160}
_SMALL_SIZE = 10  # a network with fewer centres gets no more rounds than one of this size
_MAX_MEASUREMENTS = 4


class SparseSearch(RefinedSearch):
    """Each fold chooses its own terms, so that its held-out rows have no say in the choice."""

    def __init__(
        self,
        problem: Problem,
        settings: Settings,
        max_centers: Callable[[Family], int],
        budget: Budget | None,
    ) -> None:
        super().__init__(problem.rows, problem.hold_out, settings, max_centers)
        self.problem, self.budget = problem, budget
        self.affordable = UNLIMITED  # until the budget has measured a network

    @staticmethod
    def suits(problem: Problem, settings: Settings) -> bool:
        """Whether the user has left the network's shape open, and the table is not too small."""
        rows, units = problem.rows, problem.hold_out.units
        has_few_runs = (
            problem.hold_out.kind == "groups" and len(np.unique(np.asarray(units))) < _MIN_GROUPS
        )
        return (
            settings.leaves_shape_open
            and (rows.classify or settings.has_budget or not has_few_runs)
            and settings.drop_inputs
            and len(rows) >= _MIN_ROWS
            and rows.inputs.shape[1] <= _MAX_INPUTS
            and rows.n_sums <= _MAX_SUMS
        )

    def run(self) -> list[Trial]:
        trials = self._climb_sparse()
        if trials:
            # At the limit of size, a larger dense network may yet catch up.
            self.rivals = () if _is_too_large(best := most_accurate(trials)) else trials
            trials += self._with_stronger_priors(best)
        return trials + super().run()

    def _sparse_family(self) -> Family:
        settings, problem, rows = self.settings, self.problem, self.rows
        is_plain = [not curve for curve in problem.input_curves] or [True] * problem.X.shape[1]
        return Family(
            np.eye(rows.inputs.shape[1]),
            "per_input",
            linear=rows.n_sums <= 2 if settings.linear == "auto" else settings.linear,
            sparse=True,
            usual_curves=usual_curves(
                rows.inputs, np.array(is_plain)[problem.varying] & settings.curves
            ),
        )

    def _climb_sparse(self) -> list[Trial]:
        """Raise the allowance until it reaches the budget, or stops paying."""
        family, n_sums = self._sparse_family(), self.rows.n_sums
        nets: Sequence[ScaledNetwork] = [empty_sparse(family, fold.train) for fold in self.folds]
        size = max(2, n_sums)
        inputs = min(family.n_axes, size + 1)
        cycles = float(
            np.dot(CYCLES, Parts(1, n_sums, inputs, centers=size, terms=2 * size, weights=size))
        )
        trials: list[Trial] = []
        while True:
            trial = self._regrown(nets, Allowance.of_cycles(cycles) & self.affordable)
            if self.budget and (not trials or self._fills_budget(trial)):
                self.affordable = self.budget.allowance_near(trial.nets[0])
            if self._fills_budget(trial):
                for _ in range(_rounds_at_budget(trial)):
                    trial = self._regrown(trial.nets, self.affordable)
                fits = [t for t in trials if self.affordable.spent(t.nets[0]) <= 1]
                return [*fits, self.reported(trial)]
            trials.append(self.reported(trial))
            nets, cycles = trial.nets, _RUNG * cycles
            if _has_stalled(trials) or (not self.budget and _has_stopped_growing(trials)):
                return trials

    def _fills_budget(self, trial: Trial) -> bool:
        return bool(np.mean([self.affordable.spent(net) for net in trial.nets]) > _NEARLY_ALL)

    def _regrown(self, starts: Sequence[ScaledNetwork], allowance: Allowance) -> Trial:
        pairs = zip(starts, self.folds, strict=True)
        tasks = [(net, fold.train, allowance, self._size_limit) for net, fold in pairs]
        return self._sparse_trial(self.in_parallel(regrow, tasks))

    @property
    def _size_limit(self) -> int:
        return min(self.problem.examples.max_centers, max(1, self.distinct // 4))

    def _fit(self, starts: Sequence[ScaledNetwork], size: int) -> Trial:
        if not starts[0].family.sparse:
            return super()._fit(starts, size)
        pairs = zip(starts, self.folds, strict=True)
        tasks = [
            (net, fold.train, Allowance.of_cycles(rough_cycles(net) + 1), 0, 0)
            for net, fold in pairs
        ]
        return self.reported(self._sparse_trial(self.in_parallel(refit, tasks)))

    def _sparse_trial(self, nets: Sequence[ScaledNetwork]) -> Trial:
        return self.validated(round(np.mean([len(net) for net in nets])), nets)

    def finish(self, trial: Trial) -> ScaledNetwork:
        if not trial.family.sparse:
            return super().finish(trial)
        progress.info("fitting about %d sparse centres to all rows", trial.size)
        rows = self.sample
        starts = sorted(trial.nets, key=lambda net: rows.losses(net.sums(rows.inputs)).mean())
        starts = starts[:FINAL_STARTS]
        allowance, rounds = self.affordable, _rounds_at_budget(trial) * FINAL_STARTS // len(starts)
        if not self._fills_budget(trial):
            allowance, rounds = allowance & Allowance.of_cycles(1.03 * trial.cost), 1
        tasks = [(net, rows, allowance, self._size_limit, rounds) for net in starts]
        net = min(self.in_parallel(refit, tasks), key=lambda net: net.objective)
        if len(rows) < len(self.rows):
            net = refine_sparse(net, self.rows.sample(FINAL_ROWS, self.rng), 10).net
        return self._within_budget(net, self.budget) if self.budget else net

    def _within_budget(self, net: ScaledNetwork, budget: Budget) -> ScaledNetwork:
        """The prices are only near the truth, so build the network, and prune it if need be.
        If that leaves much of the budget unspent, grow it again."""
        fitting: list[ScaledNetwork] = []
        for attempt in range(_MAX_MEASUREMENTS):
            affordable = budget.allowance_near(net)
            if (spent := affordable.spent(net)) <= 1:
                fitting.append(net)
                if not attempt or spent > _NEARLY_ALL:
                    break
            allowance = affordable.times(0.995 - 0.02 * attempt)
            net = refit(net, self.sample, allowance, self._size_limit, 2, self.rng)
        return min(fitting, key=lambda each: each.objective, default=net)


def _rounds_at_budget(trial: Trial) -> int:
    return max(1, _CENTER_ROUNDS[trial.held_out.classify] // max(trial.size, _SMALL_SIZE))


def _is_too_large(trial: Trial) -> bool:
    """For another rung."""
    counts = count_parts(trial.nets[0])
    return _RUNG * (2 * counts.terms + counts.centers + counts.weights) > _MAX_PARAMETERS


def _has_stopped_growing(trials: Sequence[Trial]) -> bool:
    """Whether the last allowance went unspent, as no more parts were worth keeping."""
    return len(trials) > 3 and trials[-1].cost < _MIN_GROWTH * trials[-2].cost


def _has_stalled(trials: Sequence[Trial]) -> bool:
    if trials[-1].exact or _is_too_large(trials[-1]):
        return True
    losses = [trial.loss for trial in trials]
    return len(losses) > 3 and min(losses[-2:]) >= (1 - _MIN_GAIN) * min(losses[:-2])
