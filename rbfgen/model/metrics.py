"""How well predictions agree with the truth.

Regression measures take (rows,) or (rows, outputs), and give one value for each output.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from rbfgen.arrays import Floats, Ints
from rbfgen.model.classes import Label


def _columns(values: ArrayLike) -> Floats:
    array = np.asarray(values, np.float64)
    return array.reshape(len(array), -1)


def worst_error(truth: ArrayLike, predicted: ArrayLike) -> Floats:
    return np.asarray(np.abs(_columns(predicted) - _columns(truth)).max(axis=0))


def rmse(truth: ArrayLike, predicted: ArrayLike) -> Floats:
    errors = _columns(predicted) - _columns(truth)
    # hypot sums the squares without overflow or underflow.
    return np.asarray(np.hypot.reduce(errors, axis=0, initial=0.0) / np.sqrt(len(errors)))


def r_squared(truth: ArrayLike, predicted: ArrayLike) -> Floats:
    """NaN for an output whose truth is constant, since it has no variance to explain."""
    values = _columns(truth)
    spread = rmse(values, np.broadcast_to(values.mean(axis=0), values.shape))
    spread[np.ptp(values, axis=0) == 0] = np.nan
    with np.errstate(over="ignore"):
        return np.asarray(1 - np.square(rmse(truth, predicted) / spread))


def accuracy(truth: ArrayLike, predicted: ArrayLike) -> float:
    return float(np.mean(np.ravel(truth) == np.ravel(predicted)))


def confusion_matrix(truth: ArrayLike, predicted: ArrayLike, labels: Sequence[Label]) -> Ints:
    """Counts by true label (rows) and predicted label (columns). `labels` must hold them all."""
    index = {label: number for number, label in enumerate(labels)}
    counts = np.zeros((len(labels), len(labels)), np.int64)
    cells = tuple(
        np.array([index[label] for label in np.ravel(side).tolist()], np.int64)
        for side in (truth, predicted)
    )
    np.add.at(counts, cells, 1)
    return counts
