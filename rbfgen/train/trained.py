"""What training returns."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from rbfgen.arrays import Floats
from rbfgen.emit import ExportOptions
from rbfgen.emit.generate import generate_anyway
from rbfgen.model import Network
from rbfgen.model.novelty import fit_novelty_layer
from rbfgen.model.typical import typical_rows
from rbfgen.train.problem import Problem
from rbfgen.train.rare_faults import at_threshold
from rbfgen.train.settings import Settings
from rbfgen.train.summary import BudgetCost, Finished, Summary, summarise


@dataclass(frozen=True)
class Trained:
    network: Network
    summary: Summary

    @classmethod
    def of(cls, problem: Problem, settings: Settings, finished: Finished) -> "Trained":
        """With the usual summary, of single predictions for held-out rows."""
        network = for_chip(finished.network, settings, finished.cost)
        finished = replace(finished, network=network)
        summary = summarise(problem, settings, finished, _chip_errors(problem, network))
        return cls.with_summary(
            problem, settings, network, at_threshold(problem, finished, summary)
        )

    @classmethod
    def with_summary(
        cls, problem: Problem, settings: Settings, network: Network, summary: Summary
    ) -> "Trained":
        """The network also remembers what its rows were like, and how it validated."""
        examples = problem.examples
        labels = problem.y.argmax(axis=1) if examples.classes else None
        network = replace(
            network,
            novelty_layer=examples.novelty_layer
            or fit_novelty_layer(problem.X, settings.seed, problem.hold_out, labels),
            typical_rows=typical_rows(problem.X, settings.seed) if examples.classes else None,
            # A network that was fitted to another has only been validated against its answers.
            validation=None if examples.is_imitation else summary.as_stored,
        )
        return cls(network, summary)


def for_chip(network: Network, settings: Settings, cost: BudgetCost | None) -> Network:
    """It remembers the target, and its precision: its own, or as it was built, or as asked."""
    own = network.trained_for
    precision = own.precision or (cost.precision if cost else settings.precision)
    trained_for = replace(own, target=settings.target or own.target, precision=precision)
    return replace(network, trained_for=trained_for)


def _chip_errors(problem: Problem, network: Network) -> Callable[[Floats], Floats | float]:
    """What a table or fixed point adds to a regressor's standardised sums, for some rows.

    On clean data that can be most of the error, so the summary must count it.
    """
    if network.classes or not network.trained_for.is_coarser_in_c:
        return lambda X: 0.0
    target = network.trained_for.target or "generic"
    program = generate_anyway(network, ExportOptions.of(network, target=target)).program

    def errors(X: Floats) -> Floats:
        on_chip = problem.standardised_targets(program.run_float(X).outputs.astype(float))
        return on_chip - problem.standardised_targets(network.scores(X))

    return errors
