"""Fitted scikit-learn and SciPy kernel models as Networks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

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
    inputs = names and [name for name in names if not _holds_text(X, name)]
    sample = read_sample(X, inputs)
    space = Space.of(sample)
    if names and inputs:
        space = space.times(np.equal.outer(inputs, names).astype(np.float64))
    network = Network.from_expansion(convert(model, space), sample, output_names)
    check_against_source(network, model, sample, inputs)
    return network


def _holds_text(X: Any, name: str) -> bool:
    """Whether a DataFrame has this column, with text or times that no C input could take."""
    try:
        if name in getattr(X, "columns", ()):
            pd.Series(X[name]).astype(float)
    except (TypeError, ValueError):
        return True
    return False
