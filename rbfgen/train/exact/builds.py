"""The ways to export a network that is to meet a largest error, and the cheapest of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.emit import ExportOptions, Generated, generate
from rbfgen.errors import CheckFailed, MissingTool
from rbfgen.model import Network, TrainedFor
from rbfgen.model.specification import ErrorLimit
from rbfgen.run.cost import rough_work
from rbfgen.targets import find_target
from rbfgen.train.budget import Budget
from rbfgen.train.problem import Problem
from rbfgen.train.settings import Settings
from rbfgen.train.summary import Finished

MAX_TABLE_INPUTS = 3
_CODE_BYTES = 300  # about the least that any export takes beside its tables
# The shares of the error limit that a table is allowed, tried in turn. The network and the table
# seldom err most at the same point, so a larger share than the network leaves may still pass.
_TABLE_SHARES = (0.97, 0.9, 0.8, 0.65, 0.5, 0.35, 0.2, 0.1, 0.04)


@dataclass(frozen=True)
class Requirement:
    """Raw points, the true outputs there, and how far from those the C may be."""

    X: Floats
    truth: Floats
    allowances: Floats

    def worst(self, generated: Generated) -> float:
        """In allowances, through the float functions and through the integer ones."""
        program, network = generated.program, generated.program.network
        result = program.run_float(self.X)
        if result.statuses.any():
            return np.inf
        errors = [result.outputs - self.truth]
        if program.precision != "float32":
            whole = program.whole_inputs(self.X)
            # Rounding a reading to its scale is the caller's error, so the truth moves along.
            moved = network.scores(whole / program.input_scales) - network.scores(self.X)
            errors.append(
                program.run_fixed(whole).outputs / program.output_scales - self.truth - moved
            )
        return float((np.abs(errors) / self.allowances).max())


@dataclass(frozen=True)
class Builder:
    """Each build is a Finished whose network remembers its precision and form."""

    settings: Settings
    limits: Sequence[ErrorLimit]
    requirement: Requirement

    @property
    def precisions(self) -> list[str]:
        """Fastest first. Where there is an FPU, floats are what the user will call."""
        asked = self.settings.precision
        if asked not in (None, "auto"):
            return [str(asked)]
        if asked is None and find_target(self.settings.target or "generic").has_fpu:
            return ["float32", "q31"]
        return ["q15", "q31", "float32"]

    def has_fastest_precision(self, build: Finished) -> bool:
        return build.network.trained_for.precision == self.precisions[0]

    def as_centers(self, found: Finished, slack: float) -> list[Finished]:
        """In the fastest precision that passes. The network leaves `slack` of each limit."""
        return self._first_passing(found, "centers", [max(slack, _TABLE_SHARES[-1])])

    def as_table(self, found: Finished, slack: float) -> list[Finished]:
        """The coarsest table that passes, in the fastest precision that has one."""
        max_share = max(np.sqrt(slack), _TABLE_SHARES[-1])
        return self._first_passing(found, "table", [s for s in _TABLE_SHARES if s <= max_share])

    def _first_passing(self, found: Finished, form: str, shares: list[float]) -> list[Finished]:
        for precision in self.precisions:
            for share in shares:
                errors = tuple(replace(limit, size=share * limit.size) for limit in self.limits)
                trained_for = TrainedFor(self.settings.target, precision, form, errors)
                network = replace(found.network, trained_for=trained_for)
                try:
                    generated = as_trained(network)
                except CheckFailed:  # this precision cannot hold it, or not so finely
                    break
                if self.requirement.worst(generated) <= 1:
                    return [replace(found, network=network)]
        return []

    def refusal(self, error: float) -> str:
        other = "another --precision" if self.settings.precision else "a larger --max-error"
        return (
            f"the model keeps within {error:.0%} of --max-error, but rounding in "
            f"{' or '.join(self.precisions)} takes its C past the limit. Give {other}."
        )


def as_trained(network: Network) -> Generated:
    return generate(
        network, ExportOptions.of(network, target=network.trained_for.target or "generic")
    )


def cheapest(builds: Sequence[Finished], problem: Problem, settings: Settings) -> Finished:
    """Within any budget. Costs are measured where the chip has a timing model and a compiler."""
    if settings.has_budget or (settings.target and find_target(settings.target).timing):
        budget = Budget(problem, settings)
        try:
            measured = [replace(b, cost=budget.cost(as_trained(b.network))) for b in builds]
        except MissingTool:
            if settings.has_budget:
                raise
        else:
            return _cheapest_within(measured, budget)
    return min(builds, key=lambda build: _rough_cost(as_trained(build.network)))


def _cheapest_within(builds: Sequence[Finished], budget: Budget) -> Finished:
    costs = [(build.cost, build) for build in builds if build.cost]
    fitting = [(cost, build) for cost, build in costs if budget.share(cost) <= 1]
    if not fitting:
        least = min((cost for cost, _ in costs), key=budget.share)
        cycles = f" and {least.cycles:,} cycles" if least.cycles else ""
        raise CheckFailed(
            f"no model meets --max-error within the budget. The nearest takes {least.flash:,} "
            f"bytes of flash{cycles} on {least.target}. Raise the budget, or --max-error."
        )
    return min(fitting, key=lambda pair: (pair[0].cycles or 1) * pair[0].flash)[1]


def _rough_cost(generated: Generated) -> float:
    flash = _CODE_BYTES + sum(table.size for table in generated.program.tables())
    return float(rough_work(generated.program, find_target(generated.options.target)) * flash)
