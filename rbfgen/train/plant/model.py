"""A linear model with Gaussians added to it, its free run, and the derivatives of both."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg.lapack import dtbtrs

from rbfgen.arrays import Bools, Floats
from rbfgen.model import Layer, Network
from rbfgen.train.plant.log import Log, Runs


@dataclass(frozen=True, eq=False)
class Model:
    """In a Log's units: x @ linear + bias + exp(-|(x - centers) * scales|² / 2) @ weights."""

    linear: Floats  # (inputs, outputs)
    bias: Floats
    weights: Floats  # (centres, outputs)
    log_scales: Floats  # (inputs,)
    centers: Floats  # (centres, inputs)

    def __len__(self) -> int:
        return len(self.centers)

    @property
    def vector(self) -> Floats:
        """The parameters, in the order of the fields."""
        return np.concatenate(list(vars(self).values()), axis=None)

    def moved(self, step: Floats) -> "Model":
        fields = list(vars(self).values())
        parts = np.split(self.vector + step, np.cumsum([field.size for field in fields])[:-1])
        return Model(*(part.reshape(f.shape) for part, f in zip(parts, fields, strict=True)))

    def with_centers(self, centers: Floats) -> "Model":
        """More centres, with no effect yet."""
        weights = np.pad(self.weights, ((0, len(centers)), (0, 0)))
        return replace(self, centers=np.vstack([self.centers, centers]), weights=weights)

    def gaussians(self, centers: Floats) -> Callable[[Floats], Floats]:
        """From rows to activations. What a free run would repeat at each step is done here."""
        squares = -0.5 * np.exp(2 * self.log_scales)
        cross, constant = -2 * (centers * squares).T, np.square(centers) @ squares
        return lambda X: np.exp(X @ cross + constant + ((X * X) @ squares)[:, None])

    def predictor(self, log: Log) -> Callable[[Floats], Floats]:
        """From rows to outputs, which are held within their accepted ranges, as on the chip."""
        gaussians, (low, high) = self.gaussians(self.centers), log.limits

        def predict(X: Floats) -> Floats:
            sums = X @ self.linear + self.bias
            if len(self.centers):
                sums += gaussians(X) @ self.weights
            return np.asarray(np.minimum(np.maximum(sums, low), high))

        return predict

    def derivatives(self, log: Log, X: Floats) -> tuple[Floats, Floats]:
        """Of one step's outputs: (rows, outputs, parameters), and (rows, outputs, inputs)."""
        activations = self.gaussians(self.centers)(X)
        offsets = X[:, None] - self.centers
        pulls = offsets * np.exp(2 * self.log_scales) * activations[:, :, None]
        terms = np.hstack([X, np.ones((len(X), 1)), activations])
        each_output = np.eye(log.n_outputs)[:, None]
        parts = [
            terms[:, None, :, None] * each_output,  # linear, bias and weights
            -(self.weights.T @ (pulls * offsets)),
            self.weights.T[:, :, None] * pulls[:, None],
        ]
        by_parameter = np.concatenate([p.reshape(len(X), log.n_outputs, -1) for p in parts], axis=2)
        by_input = self.linear.T - self.weights.T @ pulls
        held = is_held(log, self.predictor(log)(X))
        by_parameter[held] = by_input[held] = 0
        return by_parameter, by_input

    def network(self, log: Log) -> Network:
        """In raw units, with the scales in the input transform, so that all widths are 1."""
        scales = np.exp(self.log_scales)
        varies = log.spread > 0
        layer = Layer(
            log.offset,
            scales / np.where(varies, log.spread, np.inf),
            self.centers * scales * varies,
            np.ones((1, 1)),
        )
        return Network(
            inputs=log.examples.inputs,
            layer=layer,
            weights=self.weights * log.output_spread,
            bias=log.raw(self.bias),
            outputs=log.examples.outputs,
            linear=self.linear * (varies / scales)[:, None] * log.output_spread,
            lags=log.lags,
        )


def is_held(log: Log, outputs: Floats) -> Bools:
    """An output that is held at a limit does not respond to small changes."""
    return np.asarray((outputs <= log.limits[0]) | (outputs >= log.limits[1]))


def run_free(
    predict: Callable[[Floats], Floats], X: Floats, log: Log, runs: Runs
) -> tuple[Floats, Floats]:
    """For each step, the row that `predict` was given and its outputs. X has the measured rows."""
    width, n_inputs = log.width, X.shape[1]
    # Each run's samples lie newest first, so that the row of any step is one slice of them.
    later = X[runs.table[:, :0:-1], :width].reshape(len(runs.table), -1)
    samples = np.hstack([np.zeros((len(later), width)), later, X[runs.table[:, 0]]])
    for start in range(runs.steps * width, 0, -width):
        samples[:, start - log.n_outputs : start] = predict(samples[:, start : start + n_inputs])
    rows = sliding_window_view(samples, n_inputs, axis=1)[:, ::-width]
    return rows[:, :-1][runs.filled], rows[:, 1:, width - log.n_outputs : width][runs.filled]


def through_time(direct: Floats, by_input: Floats, log: Log, runs: Runs) -> Floats:
    """The derivatives of a free run, from those of its single steps.

    Each step's is its direct one, plus those of the outputs that were fed back to it, times their
    effects. Over all steps that is one banded triangular system.
    """
    count = log.n_outputs
    band = np.zeros(((log.lags + 1) * count, len(direct), count))
    for lag, places in enumerate(log.fed_back, 1):
        effects = (by_input[:, :, places] * (runs.ages >= lag)[:, None, None])[lag:]
        for output, source in np.ndindex(count, count):
            band[lag * count + output - source, :-lag, source] = -effects[:, output, source]
    right = direct.reshape(len(direct) * count, -1)
    solved, _ = dtbtrs(band.reshape(len(band), -1), right, uplo="L", diag="U")
    return np.asarray(solved.reshape(direct.shape))
