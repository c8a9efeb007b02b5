"""The objective of a sparse network, with its gradient and its Gauss-Newton curvature.

It is the negative log posterior of objective.py, over only the terms, weights and curves that the
network has. Arrays have one column for each row of data.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
from scipy.linalg.lapack import dposv

from rbfgen.arrays import Array, Floats
from rbfgen.model.curve import Curve
from rbfgen.train.dataset import Dataset
from rbfgen.train.learned_curves import N_PIECES, LearnedCurves, log_shares
from rbfgen.train.objective import (
    MIN_EXPONENT,
    NOISE_FLOOR,
    center_limits,
    ridge_of,
    working_type,
)
from rbfgen.train.scaled_network import ScaledNetwork

# A choice among many terms overfits, so the priors are stronger than a dense network's. They were
# chosen by validation error on public and generated tables.
_NARROWNESS = {False: 1.5, True: 0.9}  # for each unit of inverse width; True is for classes
_RIDGE_FACTOR = 3.0  # for a regressor
# Of the parameters of a curve's widths, and of its rises. A classifier's may be far sharper.
_CURVE_PRECISIONS = {False: np.array([[1.0], [2.0]]), True: np.array([[0.1], [0.2]])}
_OUTSIDE_PRECISION = 100.0  # holds a centre within a tenth of a deviation of its limits
# The curvature is estimated from a sample of the residuals. The gradient is exact.
_MIN_RESIDUALS, _RESIDUALS_PER_PARAMETER = 1500, 5
_NEGLIGIBLE_CURVATURE = 0.003  # of a row whose class is hardly in doubt
_MIN_FREE_VALUES = 30  # an input with fewer distinct values keeps its knots where they are
_GOLDEN_RATIO = 0.6180339887498949


def _has_levels(inputs: Array) -> bool:
    sample = inputs[:: 1 + len(inputs) // 500]
    return len(np.unique(sample)) < _MIN_FREE_VALUES


class SparseObjective:
    """The parameters are one vector: log inverse widths, centres, weights, then curves."""

    def __init__(self, net: ScaledNetwork, rows: Dataset) -> None:
        self.net, self.rows = net, rows
        self.dtype = dtype = working_type(net)
        self.term_centers, self.term_axes = np.nonzero(net.terms)
        self.weight_rows, self.weight_sums = np.nonzero(net.links)
        self.curved = np.flatnonzero(net.curved_axes)
        self.curves = [cast(Curve, net.curves[axis]) for axis in self.curved]
        parts = [
            net.by_both[net.terms],
            net.centers[net.terms],
            net.weights[net.links],
            log_shares(self.curves).ravel(),
        ]
        self.start = np.concatenate(parts)
        ends = np.cumsum([0, *map(len, parts)])
        self.of_widths, self.of_centers, self.of_weights, self.of_curves = map(
            slice, ends, ends[1:]
        )
        self.points = np.ascontiguousarray(net.points(rows.inputs).T, dtype)
        self.curve_inputs = np.ascontiguousarray(rows.inputs.T[self.curved], dtype)
        self.has_levels = np.array([_has_levels(inputs) for inputs in self.curve_inputs], bool)
        self.targets = np.ascontiguousarray(rows.targets.T, dtype)
        self.row_weights = rows.weights.astype(dtype)
        self.saturated = None if rows.clip is None else rows.saturated.T
        self.labels = rows.labels
        # Evenly spread numbers in [0, 1), so that nearby parameters sample the same residuals.
        places = np.arange(self.targets.size).reshape(self.targets.shape)
        self.lots = (places * _GOLDEN_RATIO % 1).astype(dtype)
        # A fit with nearly as many parameters as rows understates the noise.
        self.spare = max(0.3, 1 - len(self.start) / self.targets.size)
        self._set_priors()

    def _set_priors(self) -> None:
        net, rows, family = self.net, self.rows, self.net.family
        self.narrowness = family.prior_strength * _NARROWNESS[rows.classify]
        self.means, self.precisions = np.zeros((2, len(self.start)))
        ridge = ridge_of(net, rows) * (1 if rows.classify else _RIDGE_FACTOR / net.noise)
        is_bias = self.weight_rows == len(net.weights) - 1
        self.precisions[self.of_weights] = ridge * np.where(is_bias, 1e-2, 1)
        usual = log_shares([cast(Curve, family.usual_curves[axis]) for axis in self.curved])
        self.means[self.of_curves] = usual.ravel()
        precisions = family.prior_strength * _CURVE_PRECISIONS[rows.classify] * np.ones_like(usual)
        self.precisions[self.of_curves] = precisions.ravel()
        self.limits = center_limits(self.points.T)
        self.lows, self.highs = np.outer([-np.inf, np.inf], np.ones(len(self.start)))
        self.lows[self.of_centers], self.highs[self.of_centers] = self.limits[:, self.term_axes]
        max_logarithms = np.log(family.max_inverse_widths) + np.zeros(family.n_axes)
        self.highs[self.of_widths] = max_logarithms[self.term_axes]

    def priors(self, parameters: Floats) -> tuple[float, Floats, Floats]:
        """Their value, gradient and curvature, which is diagonal."""
        excess = parameters - self.means
        outside = parameters - parameters.clip(self.lows, self.highs)
        narrowness = self.narrowness * np.exp(parameters[self.of_widths])
        gradient = self.precisions * excess
        value = (gradient @ excess + _OUTSIDE_PRECISION * outside @ outside) / 2 + narrowness.sum()
        gradient += _OUTSIDE_PRECISION * outside
        curvature = self.precisions + _OUTSIDE_PRECISION * (outside != 0)
        gradient[self.of_widths] += narrowness
        curvature[self.of_widths] += narrowness
        return float(value), gradient, curvature

    def step_scales(self, parameters: Floats) -> Floats:
        """For each parameter, about how far it can move while the network stays near linear."""
        scales = np.ones(len(parameters))
        scales[self.of_centers] = np.minimum(np.exp(-parameters[self.of_widths]), 3.0)
        scales[self.of_weights] = np.hypot(
            parameters[self.of_weights], 8 if self.rows.classify else 1
        )
        # A knot on a value that many rows share is at a kink of the objective, and would stall it.
        scales[self.of_curves].reshape(-1, 2, N_PIECES)[self.has_levels, 0] = 1e-3
        return scales

    def __call__(self, parameters: Floats) -> "Evaluation":
        net, size = self.net, len(self.net)
        squares, centers = np.zeros((2, *net.centers.shape))
        squares[net.terms] = np.exp(2 * parameters[self.of_widths])
        centers[net.terms] = parameters[self.of_centers]
        weights = np.zeros(net.weights.shape, self.dtype)
        weights[net.links] = parameters[self.of_weights]

        curved = LearnedCurves(self.curves, parameters[self.of_curves], self.curve_inputs)
        count = len(self.points)
        powers = np.empty((2 * count + 1, len(self.rows)), self.dtype)  # z², z, 1
        points = powers[count:-1]
        points[:], powers[-1] = self.points, 1
        points[self.curved] = curved.values
        np.square(points, out=powers[:count])
        pulls = squares * centers
        constants = (pulls * centers).sum(axis=1, keepdims=True)
        expansion = np.hstack([-0.5 * squares, pulls, -0.5 * constants]).astype(self.dtype)
        design = np.empty((len(weights), len(self.rows)), self.dtype)
        values = np.matmul(expansion, powers, out=design[:size])
        np.exp(values.clip(MIN_EXPONENT, 0, out=values), out=values)
        design[size:] = powers[-net.family.n_tail :]
        sums = weights.T @ design
        return Evaluation(self, parameters, curved, powers, expansion, design, weights, sums)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The network at one vector of parameters. The rest is worked out only when it is needed."""

    objective: SparseObjective
    parameters: Floats
    curved: LearnedCurves
    powers: Array
    expansion: Array  # each centre's exponent is this times the powers
    design: Array
    weights: Array
    sums: Array

    @property
    def points(self) -> Array:
        return self.powers[len(self.powers) // 2 : -1]

    @cached_property
    def priors(self) -> tuple[float, Floats, Floats]:
        return self.objective.priors(self.parameters)

    @cached_property
    def _scores(self) -> Array:
        scores = np.vstack([-self.sums, self.sums]) if len(self.sums) == 1 else self.sums
        return np.asarray(scores - scores.max(axis=0))

    @cached_property
    def _odds(self) -> Array:
        return np.asarray(np.exp(self._scores.clip(MIN_EXPONENT, 0)))

    @cached_property
    def _probabilities(self) -> Array:
        return np.asarray(self._odds / self._odds.sum(axis=0))

    @cached_property
    def _errors(self) -> Array:
        """A regressor's. A saturated row has none once its sum is past the limit."""
        errors, sides = self.sums - self.objective.targets, self.objective.saturated
        return np.asarray(errors if sides is None else errors * (sides * errors <= 0))

    @cached_property
    def noise(self) -> float:
        squares = (np.square(self._errors) @ self.objective.rows.weights).sum()
        return float(squares / self._errors.size + NOISE_FLOOR) / self.objective.spare

    @cached_property
    def misfit(self) -> float:
        """The negative log-likelihood."""
        objective = self.objective
        if not objective.rows.classify:
            return float(self.sums.size / 2 * np.log(self.noise * objective.spare))
        losses = np.log(self._odds.sum(axis=0))
        losses -= np.einsum("kn,kn->n", self._scores, objective.targets)
        return float(objective.rows.weights @ losses)

    @property
    def value(self) -> float:
        share = 1 if self.objective.rows.classify else self.objective.spare
        return share * self.misfit + self.priors[0]

    @cached_property
    def by_sums(self) -> Array:
        """The derivative of the value by each sum of each row."""
        objective = self.objective
        if not objective.rows.classify:
            return np.asarray(self._errors * (objective.row_weights / self.noise))
        errors = (self._probabilities - objective.targets) * objective.row_weights
        return np.asarray(errors[1:] - errors[:1] if len(self.sums) == 1 else errors)

    @cached_property
    def sum_curvatures(self) -> Array:
        """The second derivative by each sum. A wrong class is given more than it has, as a
        Newton step from there would overshoot."""
        objective = self.objective
        if not objective.rows.classify:
            return np.broadcast_to(objective.row_weights / self.noise, self.sums.shape)
        chances = self._probabilities
        curvatures = np.maximum(chances * (1 - chances), np.abs(chances - objective.targets) / 4)
        curvatures *= objective.row_weights
        return np.asarray(4 * curvatures[:1] if len(self.sums) == 1 else curvatures)

    def by_exponents(self, by_sums: Array, design: Array) -> Array:
        weights = self.weights[: len(self.expansion)]
        result = weights * by_sums if len(by_sums) == 1 else weights @ by_sums
        result *= design[: len(weights)]
        return np.asarray(result)

    def by_points(self, axes: Array, by_exponents: Array, by_sums: Array, points: Array) -> Array:
        """The derivative by the points along some axes, given those by exponents and sums."""
        count = len(points)
        result = self.expansion.T[axes] @ by_exponents
        result *= 2 * points[axes]
        result += self.expansion.T[count + axes] @ by_exponents
        if self.objective.net.family.linear:
            result += self.weights[len(self.expansion) + axes] @ by_sums
        return np.asarray(result)

    def gradient(self) -> Floats:
        objective, count = self.objective, len(self.points)
        by_exponents = self.by_exponents(self.by_sums, self.design)
        moments = (by_exponents @ self.powers.T).astype(np.float64)
        i, j = objective.term_centers, objective.term_axes
        centers = self.parameters[objective.of_centers]
        squares = np.exp(2 * self.parameters[objective.of_widths])
        first = moments[i, count + j]
        offsets = first - centers * moments[i, -1]
        by_points = self.by_points(objective.curved, by_exponents, self.by_sums, self.points)
        parts = [
            -squares * (moments[i, j] - centers * (first + offsets)),
            squares * offsets,
            (self.design @ self.by_sums.T)[objective.net.links],
            self.curved.derivatives(slice(None), by_points).sum(axis=1),
        ]
        return np.asarray(np.concatenate(parts) + self.priors[1])

    def curvature(self, temperature: float = 1.0) -> Floats:
        """The misfit's Gauss-Newton matrix. A temperature above 1 puts more classes in doubt."""
        objective = self.objective
        rows, directions = self._sampled_residuals(temperature)
        design, points = self.design.take(rows, axis=1), self.points.take(rows, axis=1)
        by_exponents = self.by_exponents(directions, design)
        inverse_widths = np.exp(self.parameters[objective.of_widths, None]).astype(objective.dtype)
        jacobian = np.empty((len(self.parameters), len(rows)), objective.dtype)
        offsets = points[objective.term_axes]
        offsets -= self.parameters[objective.of_centers, None].astype(objective.dtype)
        by_centers = np.multiply(
            by_exponents[objective.term_centers], offsets, out=jacobian[objective.of_centers]
        )
        by_centers *= np.square(inverse_widths)
        np.multiply(
            by_centers, np.negative(offsets, out=offsets), out=jacobian[objective.of_widths]
        )
        np.multiply(
            design[objective.weight_rows],
            directions[objective.weight_sums],
            out=jacobian[objective.of_weights],
        )
        by_points = self.by_points(objective.curved, by_exponents, directions, points)
        jacobian[objective.of_curves] = self.curved.derivatives(rows, by_points)
        return np.asarray(jacobian @ jacobian.T, np.float64)

    def _sampled_residuals(self, temperature: float) -> tuple[Array, Array]:
        """Each one's row, and its direction among the sums times the root of its curvature.

        A classifier has one for each wrong class of each row: that class against the right one.
        """
        objective = self.objective
        floor = 1e-30
        if objective.rows.classify:
            chances = self._probabilities
            if temperature != 1:
                chances = np.exp(self._scores.clip(MIN_EXPONENT, 0) / temperature)
                chances /= chances.sum(axis=0)
            curvatures = chances * np.maximum(1 - chances, 0.25) * objective.row_weights
            curvatures[objective.labels, np.arange(len(objective.labels))] = 0
            floor = min(_NEGLIGIBLE_CURVATURE, float(curvatures.max()) / 10) + floor
        else:
            curvatures = self.sum_curvatures * (self._errors != 0)
        wanted = max(_MIN_RESIDUALS, _RESIDUALS_PER_PARAMETER * len(self.parameters))
        # Those above the threshold are all taken, and the others in proportion to their size.
        threshold = max(floor, float(curvatures.sum()) / wanted)
        sums, rows = np.nonzero(objective.lots * threshold < curvatures)
        roots = np.sqrt(np.maximum(curvatures[sums, rows], threshold))
        directions = np.zeros((len(curvatures), len(rows)), objective.dtype)
        directions[sums, np.arange(len(rows))] = roots
        if objective.rows.classify:
            directions[objective.labels[rows], np.arange(len(rows))] = -roots
            if len(self.sums) == 1:
                directions = directions[1:] - directions[:1]
        return rows, directions

    def with_solved_weights(self) -> "Evaluation":
        """A regressor's weights by least squares, which straightens the objective's valleys."""
        objective, noise = self.objective, self.noise
        parameters, weights = self.parameters.copy(), self.weights.copy()
        for column, by_sum in enumerate(self.by_sums):
            places = np.flatnonzero(objective.weight_sums == column)
            rows, places = objective.weight_rows[places], objective.of_weights.start + places
            design, precisions = self.design[rows], objective.precisions[places]
            gram = ((design * objective.row_weights) @ design.T).astype(np.float64) / noise
            gram.flat[:: len(gram) + 1] += (
                precisions + 10 * np.finfo(design.dtype).eps * gram.diagonal()
            )
            parameters[places] -= dposv(gram, design @ by_sum + precisions * parameters[places])[1]
            weights[rows, column] = parameters[places]
        return replace(self, parameters=parameters, weights=weights, sums=weights.T @ self.design)

    def curve_parameters(self, index: int) -> Array:
        """Where those of one curve stand in the vector."""
        start = self.objective.of_curves.start + 2 * N_PIECES * index
        return np.arange(start, start + 2 * N_PIECES)

    @property
    def net(self) -> ScaledNetwork:
        objective, net = self.objective, self.objective.net
        by_both, centers, weights = net.by_both.copy(), net.centers.copy(), net.weights.copy()
        by_both[net.terms] = self.parameters[objective.of_widths]
        centers[net.terms] = self.parameters[objective.of_centers]
        weights[net.links] = self.parameters[objective.of_weights]
        learned = dict(zip(objective.curved.tolist(), self.curved.curves, strict=True))
        return replace(
            net,
            by_both=by_both,
            centers=centers,
            weights=weights,
            curves=tuple(learned.get(axis, curve) for axis, curve in enumerate(net.curves)),
            noise=net.noise if objective.rows.classify else min(1.0, self.noise),
            objective=self.misfit + self.priors[0],
        )
