"""Time series: past samples as inputs, and a model run on its own outputs.

A sample is the measured inputs followed by the outputs. The row for time t is
[sample(t-1), ..., sample(t-lags)], and the model predicts the outputs at t.
"""

from collections.abc import Sequence

import numpy as np

from rbfgen.arrays import Bools, Floats, Ints
from rbfgen.model.columns import accepted_limits
from rbfgen.model.network import Network


def lagged_names(names: Sequence[str], lags: int) -> list[str]:
    return [f"{name}[-{lag}]" for lag in range(1, lags + 1) for name in names]


def sample_names(network: Network) -> list[str]:
    """The columns of the log that one sample is made of."""
    newest = network.input_names[: network.n_inputs // network.lags]
    return [name.removesuffix("[-1]") for name in newest]


def rows_with_history(usable: Bools, restarts: Bools, lags: int) -> Ints:
    """The usable rows that follow `lags` usable rows, with no restart in between."""
    index = np.arange(len(usable))
    stretch_starts = np.maximum.accumulate(np.where(usable, index * restarts, index + 1))
    return np.flatnonzero(index - stretch_starts >= lags)


def lagged_rows(samples: Floats, times: Ints, lags: int) -> Floats:
    return samples.take(times[:, None] - np.arange(1, lags + 1), axis=0).reshape(len(times), -1)


def last_outputs(X: Floats, lags: int, n_outputs: int) -> Floats:
    """The newest measured outputs in each row: the forecast that needs no model."""
    width = X.shape[1] // lags
    return X[:, width - n_outputs : width]


def run_starts(times: Ints) -> Ints:
    """For each row, the first row of its unbroken run of times."""
    is_first = np.diff(times, prepend=times[:1] - 2) != 1
    return np.maximum.accumulate(np.arange(len(times)) * is_first)


def free_run(network: Network, X: Floats, times: Ints | None = None) -> Floats:
    """The outputs when each prediction stands in for the measured output of later rows.

    A run starts from measured values at the first row, and again wherever `times` skips. As on
    the chip, inputs and outputs are held within their accepted ranges.
    """
    starts = run_starts(np.arange(len(X)) if times is None else times)
    predicted = np.full((len(X), network.n_outputs), np.nan)
    inputs, outputs = accepted_limits(network.inputs), accepted_limits(network.outputs)
    for row, start in enumerate(starts):
        samples = X[row].reshape(network.lags, -1).copy()
        own = predicted[max(start, row - network.lags) : row][::-1]
        samples[: len(own), -network.n_outputs :] = own
        predicted[row] = np.clip(
            network.sums(np.clip(samples.reshape(1, -1), *inputs))[0], *outputs
        )
    return predicted
