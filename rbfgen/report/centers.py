"""A network in the units of the user's columns."""

from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.lower.layer import raw_centers
from rbfgen.model import Network
from rbfgen.model.ellipsoids import Ellipsoids


@dataclass(frozen=True, eq=False)
class CenterListing:
    """sums = basis(sum(((x - centers) / widths) ** 2)) @ weights + x @ linear + bias

    Under a projection the centres' shapes are tilted, and that holds only along each input alone.
    """

    sum_names: list[str]
    centers: Floats  # (centres, inputs); NaN for an unused input
    widths: Floats  # the same; infinite along an input that the centre ignores
    weights: Floats  # (centres, sums)
    bias: Floats
    linear: Floats | None  # (inputs, sums)


def list_centers(network: Network) -> CenterListing:
    if network.anomaly:
        return _list_ellipsoids(network.ellipsoids)
    layer = network.layer
    centers, widths = raw_centers(layer)
    linear = None if network.linear is None else layer.matrix @ network.linear
    return CenterListing(
        _sum_names(network),
        np.where(layer.used_inputs, centers, np.nan),
        widths,
        network.dense_weights,
        network.bias if linear is None else network.bias - layer.offset @ linear,
        linear,
    )


def _list_ellipsoids(ellipsoids: Ellipsoids) -> CenterListing:
    centers, widths = np.full((2, *ellipsoids.centers.shape), np.nan)
    used = ellipsoids.used_inputs
    centers[:, used] = ellipsoids.raw(ellipsoids.block_centers)
    widths[:, used] = ellipsoids.raw(ellipsoids.block_centers + ellipsoids.reach) - centers[:, used]
    return CenterListing([], centers, widths, np.zeros((len(centers), 0)), np.zeros(0), None)


def _sum_names(network: Network) -> list[str]:
    if network.classes is None:
        return network.output_names
    labels = list(map(str, network.classes.labels))
    if network.head == "argmax":
        return labels
    pairs = [(1, 0)] if network.head == "binary" else network.classes.pairs
    return [f"{labels[winner]} over {labels[loser]}" for winner, loser in pairs]
