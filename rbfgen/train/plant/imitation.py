"""A log for fitting one plant's model to another."""

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.model import Network, series

_STEPS = 200  # a longer run of a poor model would leave the states that the log holds


def own_rows(network: Network, X: Floats) -> Floats:
    """The rows as the network's free runs make them, so that its answers form unbroken runs too."""
    samples = X.reshape(len(X), network.lags, -1).copy()
    breaks = np.r_[True, (samples[1:, 1:] != samples[:-1, :-1]).any(axis=(1, 2))]
    breaks[::_STEPS] = True
    times = np.cumsum(1 + breaks)
    outputs = series.free_run(network, X, times)
    ages = np.arange(len(X)) - series.run_starts(times)
    for lag in range(1, network.lags + 1):
        rows = np.flatnonzero(ages >= lag)
        samples[rows, lag - 1, -network.n_outputs :] = outputs[rows - lag]
    return samples.reshape(X.shape)
