"""Fitted scikit-learn and SciPy kernel models as Networks."""

from collections.abc import Sequence
from typing import Any

from rbfgen.importers.check import check_against_source
from rbfgen.importers.space import Space
from rbfgen.importers.wrappers import convert, fitted_names
from rbfgen.model import Network
from rbfgen.model.sample import read_sample

__all__ = ["from_estimator"]


def from_estimator(model: Any, X: Any, *, output_names: Sequence[str] | None = None) -> Network:
    """The Network that computes what `model` predicts, from raw inputs to raw outputs.

    `X` holds typical raw rows, best the training rows. They set the accepted ranges and the
    novelty threshold, and the network is compared with the model on them.

    Raises InputError for a step or kernel with no equivalent, and CheckFailed on a mismatch.
    """
    names = fitted_names(model)
    sample = read_sample(X, names)
    network = Network.from_expansion(convert(model, Space.of(sample)), sample, output_names)
    check_against_source(network, model, sample, names)
    return network
