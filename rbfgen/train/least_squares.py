"""Output weights by ridge regression over any number of rows, in bounded memory."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lstsq
from scipy.linalg.lapack import dtpqrt

from rbfgen.arrays import Floats
from rbfgen.train.dataset import Dataset
from rbfgen.train.scaled_network import ScaledNetwork


def weighted_blocks(net: ScaledNetwork, rows: Dataset) -> Iterator[Floats]:
    """[design | targets], a block of rows at a time. Classes become targets of -1 and 1."""
    step = max(2048, 2 * len(net))
    for start in range(0, len(rows), step):
        part = rows.take(slice(start, start + step))
        targets = 2 * part.targets[:, -rows.n_sums :] - 1 if rows.classify else part.targets
        design = net.design(part.inputs)
        if rows.clip is not None:  # a sum that is past the limit of a saturated row may stay there
            sums = design @ net.weights
            targets = np.where(part.saturated * (sums - targets) > 0, sums, targets)
        yield np.sqrt(part.weights)[:, None] * np.hstack([design, targets])


def solve_weights(net: ScaledNetwork, rows: Dataset, ridge: float) -> Floats:
    """By QR, which unlike the normal equations does not square the condition number."""
    count = len(net.weights)
    penalised = np.arange(count + rows.n_sums) < count - 1  # the bias goes free
    triangle = np.diag(np.sqrt(ridge) * penalised)
    for block in weighted_blocks(net, rows):
        triangle = dtpqrt(0, min(32, len(triangle)), triangle, block)[0]  # of the two stacked
    left, right = triangle[:count, :count], triangle[:count, count:]
    weights = lstsq(left, right, 1e-13, lapack_driver="gelsy")[0]
    return np.asarray(weights)
