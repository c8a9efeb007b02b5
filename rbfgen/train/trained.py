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
from rbfgen.train.summary import Finished, Summary, summarise


@dataclass(frozen=True)
class Trained:
    network: Network
    summary: Summary

    @classmethod
    def of(cls, problem: Problem, settings: Settings, finished: Finished) -> "Trained":
        """The network, with all that it remembers of its training."""
        examples, trained_for = problem.examples, finished.network.trained_for
        precision = finished.price.precision if finished.price else settings.precision
        trained_for = replace(
            trained_for,
            target=settings.target or trained_for.target,
            precision=trained_for.precision or precision,
        )
        finished = replace(finished, network=replace(finished.network, trained_for=trained_for))
        summary = summarise(problem, settings, finished, _chip_errors(problem, finished.network))
        summary = at_threshold(problem, finished, summary)
        labels = problem.y.argmax(axis=1) if examples.classes else None
        network = replace(
            finished.network,
            novelty_layer=examples.novelty_layer
            or fit_novelty_layer(problem.X, settings.seed, problem.hold_out, labels),
            typical_rows=typical_rows(problem.X, settings.seed) if examples.classes else None,
            # A network that was fitted to another has only been validated against its answers.
            validation=None if examples.is_imitation else summary.as_stored,
        )
        return cls(network, summary)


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
