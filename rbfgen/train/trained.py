"""What training returns."""

from dataclasses import dataclass, replace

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
        examples = problem.examples
        summary = at_threshold(problem, finished, summarise(problem, settings, finished))
        labels = problem.y.argmax(axis=1) if examples.classes else None
        trained_for = finished.network.trained_for
        precision = finished.price.precision if finished.price else settings.precision
        network = replace(
            finished.network,
            novelty_layer=examples.novelty_layer
            or fit_novelty_layer(problem.X, settings.seed, problem.hold_out, labels),
            typical_rows=typical_rows(problem.X, settings.seed) if examples.classes else None,
            # A network that was fitted to another has only been validated against its answers.
            validation=None if examples.is_imitation else summary.as_stored,
            trained_for=replace(
                trained_for,
                target=settings.target or trained_for.target,
                precision=trained_for.precision or precision,
            ),
        )
        return cls(network, summary)
