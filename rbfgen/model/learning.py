"""Adapting a regressor's output weights one sample at a time, as `--with learn` does on a chip."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from rbfgen.arrays import Floats
from rbfgen.errors import InputError
from rbfgen.model.curve import through_curves
from rbfgen.model.network import Network

LEARNING_METHODS = ("nlms", "rls")
# How firmly a weight is held where no sample says otherwise, in samples. Under an input that barely
# moves, noise shifts a weight by about its own size over the square root of twice this.
RLS_PRIOR = 0.5
GROWTH_ENERGY = 0.25  # a sample is far from all centres if its squared basis values sum to less
GROWTH_ERROR = 0.02  # and badly predicted if it is off by this share of an output's range


@dataclass(frozen=True)
class LearningRule:
    method: str = "nlms"
    rate: float = 0.5  # nlms: the share of a sample's error that one update removes
    forgetting: float = 0.999  # rls: the memory is 1 / (1 - forgetting) samples
    grow: int = 0  # nlms: room for this many new centres

    def __post_init__(self) -> None:
        if self.method not in LEARNING_METHODS:
            raise InputError(f"unknown learning method {self.method!r}. Choose nlms or rls.")
        if not 1e-4 <= self.rate <= 1:
            raise InputError("the learning rate must be from 0.0001 to 1.")
        if not 0.9 <= self.forgetting <= 1:
            raise InputError("the forgetting factor must be from 0.9 to 1.")
        if self.grow < 0 or (self.grow and self.method != "nlms"):
            raise InputError("growth takes a number of centres, and the nlms method.")

    def check(self, network: Network) -> None:
        if network.classes:
            raise InputError("only a regressor can learn from a target, and this is a classifier.")
        if network.anomaly:
            raise InputError("only a regressor can learn from a target, and not an anomaly model.")
        if self.grow and not (network.basis == "gaussian" and network.n_centers):
            raise InputError("growth needs a network with Gaussian centres.")
        count = network.n_centers + 1
        if self.method == "rls" and count * (1 - self.forgetting) > 2:
            raise InputError(
                f"a forgetting factor of {self.forgetting} remembers too few samples to fit "
                f"{count} weights. Use at least {1 - 1 / count:.5f}."
            )

    def settled_doubt(self, n_weights: int) -> float:
        """For rls: the variance of a prediction, over the noise's, once the memory is full."""
        return n_weights * (1 - self.forgetting)


def growth_errors(network: Network) -> Floats:
    """In each sum, before any output curve."""
    if not network.output_curves:
        return np.array([GROWTH_ERROR * column.span for column in network.outputs])
    ends = np.array([(column.low, column.high) for column in network.outputs]).T
    low, high = through_curves(network.output_curves, ends, backwards=True)
    return np.asarray(GROWTH_ERROR * (high - low))


def grown_inverse_widths(network: Network) -> Floats:
    """A new centre is as wide as the typical trained one."""
    layer = network.layer
    return np.asarray(np.median(np.broadcast_to(layer.inverse_widths, layer.centers.shape), axis=0))


def with_centers(network: Network, points: Floats, weights: Floats) -> Network:
    """The network with new centres at these transformed points."""
    layer, widths = network.layer, network.layer.inverse_widths
    if layer.width_layout != "shared":
        new = grown_inverse_widths(network)[: widths.shape[1]]
        widths = np.vstack([widths, np.tile(new, (len(points), 1))])
    layer = replace(layer, centers=np.vstack([layer.centers, points]), inverse_widths=widths)
    return replace(network, layer=layer, weights=np.vstack([network.weights, weights]))


class Learner:
    """Holds the state of learning. `network` is the model as it stands."""

    def __init__(self, network: Network, rule: LearningRule | None = None) -> None:
        self.rule = rule or LearningRule()
        self.rule.check(network)
        self._start = network
        self._max_centers = network.n_centers + self.rule.grow
        self._growth_errors = growth_errors(network)
        self._change = np.zeros((network.n_centers + 1, network.n_sums))  # the bias comes first
        if self.rule.method == "rls":
            self._covariance = np.eye(len(self._change)) / RLS_PRIOR

    @property
    def network(self) -> Network:
        start = self._start
        return replace(
            start, bias=start.bias + self._change[0], weights=start.weights + self._change[1:]
        )

    def learn(self, X: ArrayLike, y: ArrayLike) -> "Learner":
        """Take the rows in order. NaN or infinity is refused before anything changes."""
        rows = self._start.as_rows(X)
        targets = np.asarray(y, dtype=np.float64)
        if targets.size != len(rows) * self._start.n_sums or not np.isfinite(targets).all():
            raise InputError(f"y must hold {self._start.n_sums} finite numbers for each row of X.")
        self._start.sums(rows)
        curves, targets = self._start.output_curves, targets.reshape(len(rows), -1)
        # The weights are linear only in the sums, so a target goes back through its curve.
        wanted = through_curves(curves, targets, backwards=True)
        for row, target, sums in zip(rows[:, None], targets, wanted, strict=True):
            values = np.append(1.0, self._start.activations(row))
            error = sums - self._start.uncurved_sums(row)[0] - values @ self._change
            # A target at a limit where the model clips is met by any sum beyond it.
            answer = self._start.clipped(through_curves(curves, sums - error))
            met = answer.astype(np.float32) == np.float32(target)
            error = np.where(met & [column.clips for column in self._start.outputs], 0, error)
            if self._should_grow(values[1:], error):
                self._start = with_centers(self._start, self._start.layer.transform(row), error)
                self._change = np.vstack([self._change, np.zeros_like(error)])
            else:
                self._change += np.outer(self._gain(values), error)
        return self

    def _should_grow(self, values: Floats, error: Floats) -> bool:
        has_room = self._start.n_centers < self._max_centers
        return bool(
            has_room
            and values @ values < GROWTH_ENERGY
            and (abs(error) > self._growth_errors).any()
        )

    def _gain(self, values: Floats) -> Floats:
        if self.rule.method == "nlms":
            return np.asarray(self.rule.rate * values / (values @ values))
        spread = self._covariance @ values
        doubt = float(values @ spread)
        # Where the memory is full, the covariance stops shrinking and the gain stops falling.
        # Inflating the covariance, as is usual, lets noise move the weights that no input tests.
        assumed = max(doubt, settled := self.rule.settled_doubt(len(values)))
        kept = 1 - settled / assumed
        self._covariance -= np.outer(spread, spread) * (kept / (1 + kept * doubt))
        return np.asarray(spread / doubt * assumed / (1 + assumed))
