"""--max-error: the network and form with the least cycles times flash whose C meets the limits."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.errors import CheckFailed, InputError
from rbfgen.model.curve import curve_slopes
from rbfgen.model.specification import ErrorLimit, error_limits
from rbfgen.train.exact.builds import MAX_TABLE_INPUTS, Builder, Requirement, cheapest
from rbfgen.train.exact.clean import needs_guide
from rbfgen.train.exact.goal import Goal, goal_of_guide, goal_of_rows, guide_errors, held_out_errors
from rbfgen.train.exact.guides import Guide, best_guide, network_as_guide
from rbfgen.train.exact.ladder import Rung
from rbfgen.train.exact.networks import finished
from rbfgen.train.problem import Problem
from rbfgen.train.search import progress
from rbfgen.train.settings import Settings
from rbfgen.train.summary import Finished

# A table's size hardly depends on the network's, so it is made from one with error to spare.
_ERROR_FOR_A_TABLE = 0.1
_MAX_TRIED_AS_CENTERS = 3
_ROWS_BLAMED = 5
# A narrow centre can meet one wrong row, which then shows as a large error when it is held out. The
# held-out fit is by least squares, and so errs more: it may pass the limit by this factor.
_MAX_HELD_OUT_ERROR = 4


class Specification:
    def __init__(self, problem: Problem, settings: Settings) -> None:
        assert settings.max_error is not None
        self.problem, self.settings = problem, settings
        outputs = problem.examples.outputs
        self.limits = error_limits(settings.max_error, [column.name for column in outputs])
        for column, limit in zip(outputs, self.limits, strict=True):
            if np.isinf(limit.size):
                raise InputError(f"--max-error needs a limit for {column.name!r} too.")
            if limit.is_relative and column.low <= 0 <= column.high:
                raise InputError(
                    f"{column.name!r} reaches 0, where no error is within {limit}. "
                    "Give --max-error in its units."
                )
        # For the best attempt that failed: each row's error, in limits.
        self._nearest_miss = np.full(problem.y.shape, np.inf)

    def raw_allowances(self, y: Floats) -> Floats:
        sizes = np.array([limit.size for limit in self.limits])
        return np.asarray(
            sizes * np.where([limit.is_relative for limit in self.limits], np.abs(y), 1)
        )

    def allowances(self, targets: Floats) -> Floats:
        """The same in standardised units."""
        return self.raw_allowances(self.problem.raw_outputs(targets)) / self._slopes(targets)

    def _slopes(self, targets: Floats) -> Floats:
        """The derivative of each raw output by its standardised value."""
        problem = self.problem
        spread = problem.output_unit
        slopes = curve_slopes(problem.output_curves, targets * spread + problem.output_mean)
        return np.asarray(np.maximum(spread * slopes, 1e-300))

    def meet(self, ways: Iterable[Guide | None]) -> Finished:
        """By the first guide that can, where None fits the rows themselves. Otherwise raises
        CheckFailed with the least error possible."""
        for way in ways:
            if (goal := self._goal(way)) and (found := self.climb(goal)):
                return found
        raise CheckFailed(self._refusal())

    def ways(self, search: Callable[[], Finished]) -> Iterator[Guide | None]:
        """The likeliest to hold between the rows comes first. `search` knows of no limit."""
        problem = self.problem
        # Only along one input can rows be so dense that a fit to their noise has no room to swing.
        is_dense = len(problem.varying) == 1 and not needs_guide(problem)
        if is_dense:
            yield None
        if guide := best_guide(problem, self.settings.drop_inputs):
            yield guide
        # One fold of a grid cannot vouch for what lies between the levels of every input.
        if not is_dense and not (guide and len(set(problem.hold_out.across)) > 1):
            yield None
        if guide and needs_guide(problem):
            searched = network_as_guide(problem, search())
            if len(searched.axes):
                yield searched

    def _goal(self, guide: Guide | None) -> Goal | None:
        problem = self.problem
        if guide is None:
            return goal_of_rows(
                problem, np.arange(len(problem.varying)), self.allowances, weighted=False
            )
        doubts = guide_errors(problem, guide) / self.allowances(problem.rows.targets)
        if doubts.max() > 1:
            self._note_miss(doubts)
            return None
        return goal_of_guide(problem, guide, self.allowances, self.allowances, exact_rows=True)

    def climb(self, goal: Goal) -> Finished | None:
        problem, settings = self.problem, self.settings
        builder = Builder(settings, self.limits, self.requirement(goal))
        may_be_table = len(goal.axes) <= MAX_TABLE_INPUTS
        tries = 0 if any(column.monotone for column in problem.inputs) else _MAX_TRIED_AS_CENTERS
        builds: list[Finished] = []
        best: Rung | None = None
        for rung in goal.ladder(settings.seed, linear=bool(settings.linear), for_worst=True):
            progress.info(
                "centres: %d, worst error: %.3g times the limit", len(rung.fit), rung.error
            )
            best = min(best or rung, rung, key=lambda each: each.error)
            if rung is best and rung.error <= 1 and tries:
                found = builder.as_centers(finished(problem, goal, rung.fit), 1 - rung.error)
                builds += found
                # A larger network may still leave room for a faster precision.
                tries = 0 if any(map(builder.has_fastest_precision, found)) else tries - 1
            if not tries and (not may_be_table or rung.error <= _ERROR_FOR_A_TABLE):
                break
        assert best is not None
        if best.error <= 1 and not goal.draw:
            errors = held_out_errors(problem, goal.axes, best.fit, self.allowances)
            if errors.max() > _MAX_HELD_OUT_ERROR:
                self._note_miss(np.where(errors > _MAX_HELD_OUT_ERROR, errors, 0))
                return None
        exact = finished(problem, goal, best.fit)
        if best.error <= 1 and may_be_table:
            builds += builder.as_table(exact, 1 - best.error)
        if builds:
            return cheapest(builds, problem, settings)
        if best.error <= 1:
            raise CheckFailed(builder.refusal(best.error))
        errors = np.abs(exact.network.scores(problem.X) - problem.y)
        errors /= self.raw_allowances(problem.y)
        self._note_miss(errors * max(1, best.error / max(errors.max(), 1e-300)))
        return None

    def requirement(self, goal: Goal) -> Requirement:
        """Every row, and the goal's points between them."""
        problem = self.problem
        parts = [(problem.X, problem.y, self.raw_allowances(problem.y))]
        if goal.draw:
            points = goal.checks[-1].joined(goal.draw())
            allowances = points.allowances * self._slopes(points.targets)
            X = problem.raw_inputs(points.inputs, goal.axes)
            parts.append((X, problem.raw_outputs(points.targets), allowances))
        return Requirement(*map(np.vstack, zip(*parts, strict=True)))

    def _note_miss(self, errors: Floats) -> None:
        self._nearest_miss = min(self._nearest_miss, errors, key=np.max)

    def _refusal(self) -> str:
        errors, examples = self._nearest_miss, self.problem.examples
        missed = [
            f"{column.name!r} within {limit}: the least possible is about {_scaled(limit, worst)}"
            for column, limit, worst in zip(
                examples.outputs, self.limits, errors.max(axis=0), strict=True
            )
            if worst > 1
        ]
        by_row = errors.max(axis=1)
        blamed = [row for row in np.argsort(-by_row)[:_ROWS_BLAMED] if by_row[row] > 1]
        rows = self.problem.first_rows[blamed].tolist()
        names = ", ".join(dict.fromkeys(map(examples.name_row, rows)))  # a grid's line has many
        return (
            f"no model keeps {'; nor '.join(missed)}. Of the {np.count_nonzero(by_row > 1):,} rows "
            f"to blame, the worst are {names}. They are noisy or wrong, or the rows around them "
            "are too far apart. Check them, or raise --max-error."
        )


def _scaled(limit: ErrorLimit, factor: float) -> ErrorLimit:
    return ErrorLimit(limit.size * factor * 1.005, limit.is_relative)  # so that it rounds upwards
