"""Later batches of `partial_fit`: the centres stay, the weights adapt and the ranges widen."""

from dataclasses import replace

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.model import Label, Network
from rbfgen.model.ellipsoids import NO_CLASS
from rbfgen.model.learning import Learner, LearningRule
from rbfgen.model.ranges import covering
from rbfgen.model.teaching import teach, with_classes

# A probability moves by at most a quarter of its score's change, so this is the regressor's rate.
_CLASS_RATE = 4 * LearningRule.rate


def adapt_regressor(network: Network, X: Floats, y: Floats) -> Network:
    return replace(
        Learner(network).learn(X, y).network,
        inputs=covering(network.inputs, X),
        outputs=covering(network.outputs, y.reshape(len(X), -1)),
        validation=None,
    )


def adapt_classifier(network: Network, X: Floats, one_hot: Floats, labels: list[Label]) -> Network:
    """`labels` are the old ones and any new ones, in the order of `one_hot`'s columns."""
    assert network.classes
    wanted, old_labels = one_hot.argmax(axis=1), network.classes.labels
    network = with_classes(network, labels)
    # Weights cannot learn a new class, nor win a row back from an example.
    new = [index for index, label in enumerate(labels) if label not in old_labels]
    is_taught = np.isin(wanted, [*new, *network.ellipsoids.taught]) | (
        network.recall(X) != NO_CLASS
    )
    adapted = _adapt_weights(network, X[~is_taught], one_hot[~is_taught])
    return teach(adapted, X[is_taught], wanted[is_taught])


def _adapt_weights(network: Network, X: Floats, one_hot: Floats) -> Network:
    """Normalised LMS on the error of each probability."""
    if not len(X):
        return network
    for row, wanted in zip(X[:, None], one_hot, strict=True):
        values = network.activations(row)[0]
        error = (wanted - network.predict_proba(row)[0])[-network.n_sums :]
        step = _CLASS_RATE * error / (1 + values @ values) / 2  # a rival's score moves as far
        weights = network.weights + np.outer(values, step)
        network = replace(network, weights=weights, bias=network.bias + step)
    return replace(network, inputs=covering(network.inputs, X), validation=None)
