"""How much each input matters to a network, and the network without some of them."""

from dataclasses import replace

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.model import BASES
from rbfgen.train.dataset import Dataset
from rbfgen.train.scaled_network import ScaledNetwork

_MAX_ROWS = 1500  # enough to put the inputs in order; validation then decides


def _harms_of_dropping(net: ScaledNetwork, rows: Dataset) -> Floats:
    """How much the loss grows when each axis in turn is held at its mean."""
    rows = rows.sample(_MAX_ROWS, np.random.default_rng(0))
    points, size = rows.inputs @ net.axes, len(net)
    distances = net.layer.squared_distances(points)
    value, inverse_widths = BASES[net.family.basis].value, net.inverse_widths
    sums = net.sums(rows.inputs)
    tail = sums - value(distances) @ net.weights[:size]
    losses = []
    for axis, column in enumerate(points.T[:, :, None]):
        change = column * (2 * net.centers[:, axis] - column) * inverse_widths[:, axis] ** 2
        held = tail + value(np.maximum(distances + change, 0)) @ net.weights[:size]
        if net.family.linear:
            held -= column * net.weights[size + axis]
        losses.append(rows.losses(held).mean())
    return np.asarray(np.array(losses) - rows.losses(sums).mean())


def count_idle(net: ScaledNetwork, rows: Dataset, loss: float) -> int:
    """How many axes could be held at their mean at little cost, beside a loss of this size."""
    return int(np.count_nonzero(_harms_of_dropping(net, rows) < 0.05 * loss))


def with_strongest_axes(net: ScaledNetwork, rows: Dataset, count: int) -> ScaledNetwork:
    """The network along the axes that matter most, with the others held at their mean."""
    kept = np.sort(np.argsort(_harms_of_dropping(net, rows), kind="stable")[-count:])
    weights = net.weights.copy()
    if net.family.basis == "gaussian":  # a product over the axes, so each leaves a factor behind
        left = np.delete(np.square(net.centers * net.inverse_widths), kept, axis=1)
        weights[: len(net)] *= np.exp(-0.5 * left.sum(axis=1, keepdims=True))
    return replace(net, weights=weights).with_axes(kept)
