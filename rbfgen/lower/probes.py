"""Inputs that exercise a model when its data is not at hand."""

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.lower.interface import Ranges, accepted_ranges
from rbfgen.model import Layer, Network
from rbfgen.model.curve import through_curves
from rbfgen.model.ellipsoids import Ellipsoids
from rbfgen.model.typical import rows_between

_WORK = 30_000_000  # multiplications to spend on one pass over the probes


def probe_rows(
    network: Network, ranges: Ranges | None = None, count: int | None = None, seed: int = 0
) -> Floats:
    """Accepted rows in random order: mostly about the centres and the training data."""
    if count is None:
        n_centers = network.n_centers
        if network.anomaly:
            n_centers = network.ellipsoids.n_centers * network.ellipsoids.block
        work_per_row = (n_centers + 1) * (network.layer.n_axes + network.n_sums + 8)
        count = int(np.clip(_WORK // work_per_row, 256, 4096))
    rng = np.random.default_rng(seed)
    low, high = (ranges or accepted_ranges(network)).inputs.T
    trained = np.clip([(c.low, c.high) for c in network.inputs], low[:, None], high[:, None])
    # Even after the curves, so that an input which spans decades is probed in each of them.
    curves = network.layer.curves
    first, last = through_curves(curves, trained.T)
    rows = rng.uniform(first, last, (count, network.n_inputs))
    rows = np.clip(through_curves(curves, rows, backwards=True), *trained.T)
    kinds = rng.choice(["centers", "data", "trained", "accepted"], count, p=[0.5, 0.3, 0.1, 0.1])
    for kind, layer in (
        ("centers", network.ellipsoids if network.anomaly else network.layer),
        ("data", network.novelty_layer or network.layer),
    ):
        if layer.n_centers:
            near = _around(layer, count, rng)
            # Wide centres throw points far past the data; there the even draw stands in.
            inside = (near >= trained[:, 0]) & (near <= trained[:, 1])
            rows = np.where((kinds == kind)[:, None] & inside, near, rows)
    if network.typical_rows is not None:  # real rows can crowd into a corner of their ranges
        rows = np.clip(rows_between(network.typical_rows, count, rng), low, high)
    anywhere = rng.uniform(low, high, rows.shape)
    return np.where((kinds == "accepted")[:, None], anywhere, rows)


def _around(layer: Layer | Ellipsoids, count: int, rng: np.random.Generator) -> Floats:
    """Points up to two widths from a centre, where the basis is steepest."""
    if isinstance(layer, Ellipsoids):
        return layer.around(count, rng, rng.uniform(0, 2, count))
    chosen = rng.integers(layer.n_centers, size=count)
    inverse_widths = np.broadcast_to(layer.inverse_widths, layer.centers.shape)[chosen]
    steps = rng.normal(size=inverse_widths.shape) * rng.uniform(0, 2, (count, 1))
    steps /= np.sqrt(layer.n_axes) * np.maximum(inverse_widths, 1e-100)
    rows = layer.untransform(layer.centers[chosen] + steps)
    for column, curve in zip(rows.T, layer.curves, strict=False):
        if curve:  # a point past an end of the curve has no input
            column[np.isclose(curve(column)[:, None], curve.values[[0, -1]]).any(axis=1)] = np.inf
    return rows
