"""What refinement minimises, with its analytic gradient.

It is a negative log posterior: squared error or cross-entropy, plus priors that prefer small
weights and wide, similar widths. Regression weights are solved for at every step (variable
projection); class weights are optimised with the rest.

Arrays here have one column for each row of data, so that every pass runs along memory.
"""

from typing import TypeAlias

import numpy as np
from scipy.linalg.lapack import dposv

from rbfgen.arrays import Array, Floats
from rbfgen.model import BASES
from rbfgen.train.dataset import Dataset
from rbfgen.train.scaled_network import ScaledNetwork

Parameters: TypeAlias = dict[str, Floats]

# Variance that is not worth explaining: an RMSE of about 0.01 % of the range.
NOISE_FLOOR = 2e-7

# The priors, as penalties on the log-likelihood. Inputs and outputs have a deviation of 1, so a
# weight is expected to be about 1.6, or for a class 14. They are empirical, and only a start: the
# search strengthens them for as long as validation gains.
_WEIGHT_VARIANCE = 2.5
_CLASS_WEIGHT_VARIANCE = 200.0
_MIN_RIDGE_PER_ROW = 1e-8  # so that on exact data, weights do not grow huge and cancel
_NARROWNESS = {False: 0.6, True: 0.3}  # for each unit of inverse width; True is for classes
_WIDTH_PRECISIONS = {"by_axis": 0.5, "by_center": 2.0, "by_both": 0.5}

# Small enough to ignore, and large enough that products of two stay clear of slow subnormals.
MIN_EXPONENT = -25.0
_CENTER_MARGIN = 0.24  # of the range; with the data, just under 1.5 times it
_MAX_CLIP_ROUNDS = 12  # from the last step's weights, two or three suffice


def ridge_of(net: ScaledNetwork, rows: Dataset) -> float:
    if net.family.ridge is not None:
        return max(net.family.ridge, 1e-12 * len(rows))
    if rows.classify:
        return net.family.prior_strength / _CLASS_WEIGHT_VARIANCE
    return net.family.prior_strength * max(
        net.noise / _WEIGHT_VARIANCE, _MIN_RIDGE_PER_ROW * len(rows)
    )


def working_type(net: ScaledNetwork) -> type[np.floating]:
    """Single precision is twice as fast, but the expanded square cancels for narrow widths."""
    reach = np.abs(net.inverse_widths * net.centers).max(initial=0)
    needs_double = net.noise < 1e-3 or reach > 20 or net.family.basis != "gaussian"
    return np.float64 if needs_double else np.float32


def center_limits(points: Floats) -> Floats:
    """Lower and upper. Centres stay near the data, as far ones cost fixed point its bits."""
    low, high = points.min(axis=0), points.max(axis=0)
    return np.array([low - _CENTER_MARGIN * (high - low), high + _CENTER_MARGIN * (high - low)])


class Objective:
    def __init__(self, net: ScaledNetwork, rows: Dataset) -> None:
        self.family = family = net.family
        self.rows = rows
        self.ridge = ridge_of(net, rows)
        self.dtype = dtype = working_type(net)
        self.inputs: Array = np.ascontiguousarray(rows.inputs.T, dtype)
        self.targets = np.ascontiguousarray(rows.targets.T, dtype if rows.classify else None)
        self.row_weights = rows.weights.astype(dtype)
        self.saturated = rows.saturated.T
        self.roots = np.sqrt(rows.weights)
        self.powers = np.ones((2 * family.n_axes + 1, len(rows)), dtype)  # z², z, 1
        self.design = np.ones((len(net.weights), len(rows)), dtype)
        self.penalties = self.ridge * np.r_[np.ones(len(net.weights) - 1), 1e-6]
        self.weights, self.noise = net.weights, net.noise
        self.usual_logarithm = -np.log(family.n_axes) / 2
        self.max_logarithms = np.log(family.max_inverse_widths)
        self._project(net.axes)

    def _project(self, axes: Floats) -> None:
        count, tail = self.family.n_axes, self.family.n_tail
        self.powers[count:-1] = np.matmul(axes.T.astype(self.dtype), self.inputs)
        self.powers[:count] = np.square(self.powers[count:-1])
        self.design[-tail:] = self.powers[-tail:]

    def __call__(self, at: Parameters) -> tuple[float, Parameters]:
        family, centers = self.family, at["centers"]
        size, count = centers.shape
        if family.projection == "learned":
            self._project(at["axes"])
        logarithms = at["by_axis"] + at["by_center"] + at["by_both"]
        squares = np.exp(2 * logarithms)
        pulls = squares * centers
        expansion = np.hstack([squares, -2 * pulls, (pulls * centers).sum(axis=1, keepdims=True)])
        slopes, factor = self._activate(expansion, self.design[:size])

        if self.rows.classify:
            self.weights = at["weights"]
            value, by_sums = self._cross_entropy()
            gradient = {"weights": self.design @ by_sums.T + self.penalties[:, None] * self.weights}
        else:
            value, by_sums = self._squared_error()
            gradient = {}
        weights = (factor * self.weights[:size]).astype(self.dtype)
        by_distance = weights * by_sums if len(by_sums) == 1 else weights @ by_sums
        by_distance *= slopes
        moments = (by_distance @ self.powers.T).astype(np.float64)
        second, first, zeroth = moments[:, :count], moments[:, count:-1], moments[:, -1:]
        offsets = first - centers * zeroth
        gradient["centers"] = -2 * squares * offsets
        by_log = 2 * squares * (second - centers * (first + offsets))

        value += self._add_width_priors(at, logarithms, by_log, gradient)
        if family.projection == "learned":
            pulled = expansion[:, :-1].T.astype(self.dtype) @ by_distance
            by_point = 2 * pulled[:count] * self.powers[count:-1] + pulled[count:]
            if family.linear:
                by_point += self.weights[size:-1] @ by_sums
            strength = family.prior_strength * len(self.inputs) / 4
            moved = at["axes"] - family.axes
            value += 0.5 * strength * np.vdot(moved, moved)
            gradient["axes"] = self.inputs @ by_point.T + strength * moved
        return float(value), gradient

    def _add_width_priors(
        self, at: Parameters, logarithms: Floats, by_log: Floats, gradient: Parameters
    ) -> float:
        """Return the priors' value, and put each width's derivative into `gradient`.

        `by_log` is the misfit's derivative by the logarithm of each inverse width.
        """
        narrowness = (
            self.family.prior_strength * _NARROWNESS[self.rows.classify] * np.exp(logarithms)
        )
        beyond = np.maximum(logarithms - self.max_logarithms, 0)
        value = narrowness.sum() + 0.5 * len(self.rows) * np.vdot(beyond, beyond)
        by_log += narrowness + len(self.rows) * beyond
        slopes = {
            "by_axis": by_log.sum(axis=0, keepdims=True),
            "by_center": by_log.sum(axis=1, keepdims=True),
            "by_both": by_log,
        }
        for name, precision in _WIDTH_PRECISIONS.items():
            excess = at[name] - self.usual_logarithm if name == "by_axis" else at[name]
            value += 0.5 * precision * np.vdot(excess, excess)
            gradient[name] = slopes[name] + precision * excess
        return float(value)

    def _activate(self, expansion: Floats, values: Array) -> tuple[Array, float]:
        """Fill `values`. Return their slopes by the squared distance, as an array and a factor."""
        if self.family.basis == "gaussian":  # in place, and its own slope
            np.matmul((-0.5 * expansion).astype(self.dtype), self.powers, out=values)
            np.exp(values.clip(MIN_EXPONENT, 0, out=values), out=values)
            return values, -0.5
        distances = np.maximum(expansion @ self.powers, 0)
        values[:] = BASES[self.family.basis].value(distances)
        return BASES[self.family.basis].slope(distances), 1.0

    def _squared_error(self) -> tuple[float, Array]:
        """With the noise level profiled out, so that the priors fade as the fit gets exact."""
        design, targets = self.design * self.roots, self.targets * self.roots
        if self.rows.clip is None:
            self.weights = self._solve(design, targets)
            residuals = self.weights.T @ design - targets
        else:
            residuals = self._solve_clipped(design, targets)
        self.noise = float(np.vdot(residuals, residuals)) / residuals.size
        penalty = (self.penalties @ np.square(self.weights)).sum() / residuals.size
        variance = self.noise + penalty + NOISE_FLOOR
        residuals *= self.roots / variance
        return residuals.size / 2 * np.log(variance), residuals.astype(self.dtype)

    def _solve(self, design: Array, targets: Array) -> Floats:
        gram = design @ design.T
        gram.flat[:: len(gram) + 1] += self.penalties + 1e-13 * gram.diagonal()
        return np.asarray(dposv(gram, design @ targets.T)[1])

    def _solve_clipped(self, design: Array, targets: Array) -> Array:
        """The residuals. A saturated row has none once its sum is past the limit, so such rows are
        left out, and the weights solved for again until they are the same rows."""
        self.weights, residuals = self.weights.copy(), np.empty_like(targets)
        for index, (wanted, sides) in enumerate(zip(targets, self.saturated, strict=True)):
            counted = np.zeros(0, bool)
            for _ in range(_MAX_CLIP_ROUNDS):
                errors = self.weights[:, index] @ design - wanted
                earlier, counted = counted, sides * errors <= 0
                if np.array_equal(earlier, counted):
                    break
                self.weights[:, index] = self._solve(design[:, counted], wanted[counted])
            errors = self.weights[:, index] @ design - wanted
            residuals[index] = errors * (sides * errors <= 0)
        return residuals

    def _cross_entropy(self) -> tuple[float, Array]:
        scores = self.weights.T.astype(self.dtype) @ self.design
        binary = len(scores) == 1
        if binary:
            scores = np.vstack([-scores, scores])
        scores -= scores.max(axis=0)
        losses = -np.einsum("kn,kn->n", scores, self.targets)
        odds = np.exp(scores.clip(MIN_EXPONENT, 0, out=scores), out=scores)
        totals = odds.sum(axis=0)
        losses += np.log(totals)
        odds /= totals
        odds -= self.targets
        odds *= self.row_weights
        penalty = 0.5 * (self.penalties @ np.square(self.weights)).sum()
        return self.rows.weights @ losses + penalty, odds[1:] - odds[:1] if binary else odds
