"""Later batches of `partial_fit`: the centres stay, the weights adapt and the ranges widen."""

from dataclasses import replace

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.model import Network
from rbfgen.model.learning import Learner, LearningRule
from rbfgen.model.ranges import covering

# A probability moves by at most a quarter of its score's change, so this is the regressor's rate.
_CLASS_RATE = 4 * LearningRule.rate


def adapt_regressor(network: Network, X: Floats, y: Floats) -> Network:
    return replace(
        Learner(network).learn(X, y).network,
        inputs=covering(network.inputs, X),
        outputs=covering(network.outputs, y.reshape(len(X), -1)),
        validation=None,
    )


def adapt_classifier(network: Network, X: Floats, one_hot: Floats) -> Network:
    """Normalised LMS on the error of each probability."""
    for row, wanted in zip(X[:, None], one_hot, strict=True):
        values = network.activations(row)[0]
        error = (wanted - network.predict_proba(row)[0])[-network.n_sums :]
        step = _CLASS_RATE * error / (1 + values @ values) / 2  # a rival's score moves as far
        weights = network.weights + np.outer(values, step)
        network = replace(network, weights=weights, bias=network.bias + step)
    return replace(network, inputs=covering(network.inputs, X), validation=None)
