"""Keeping the linear part's poles within the unit circle.

Gaussians are bounded, so a model whose linear part is stable cannot run away. A pole may lie on the
circle, as that of an integrator does.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import eig

from rbfgen.arrays import Floats
from rbfgen.train.plant.log import Log
from rbfgen.train.plant.model import Model


def largest_pole(model: Model, log: Log) -> tuple[float, Floats]:
    """Its magnitude, and the derivatives of that by the model's parameters."""
    places = log.fed_back.ravel()
    companion = np.eye(len(places), k=-log.n_outputs)
    companion[: log.n_outputs] = model.linear[places].T
    poles, left, right = eig(companion, left=True)
    index = np.abs(poles).argmax()
    pole, left, right = poles[index], left[:, index].conj(), right[:, index]
    slopes = np.zeros_like(model.linear)
    if abs(divisor := abs(pole) * (left @ right)) > 1e-12:  # a repeated pole has no derivative
        slopes[places] = (np.outer(right, left[: log.n_outputs]) * pole.conjugate() / divisor).real
    return float(abs(pole)), np.pad(slopes.ravel(), (0, len(model.vector) - slopes.size))


def stabilised(model: Model, log: Log) -> Model:
    """With all poles drawn in by one factor, if any lies outside."""
    if (radius := largest_pole(model, log)[0]) <= 1:
        return model
    linear = model.linear.copy()
    linear[log.fed_back] /= (radius ** np.arange(1, log.lags + 1))[:, None, None]
    return replace(model, linear=linear)
