"""A sum of Gaussians fitted to many digits, by Levenberg-Marquardt with variable projection.

The usual search takes first-order steps, which suit noisy tables. On a clean one they stall orders
of magnitude above the noise, and second-order steps do not.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular

from rbfgen.arrays import Floats, map_chunks

# Inputs and outputs have a deviation of 1.
_LOG_INVERSE_WIDTHS = (-2.5, 6.0)
# In its own widths beyond the points. The flank of a wide, far centre makes a gentle bend, and
# a farther one would only cost fixed point its bits.
_MAX_CENTER_MARGIN = 2.0
# Weights are held to about this size, whatever the number of points, so that they do not cancel.
_WEIGHT_VARIANCE = 12.0
_MIN_RIDGE = 1e-13  # for each point: what float64 can still solve for
# Refinement stops after this many steps in succession that each gain less than this share.
_MIN_GAIN, _MAX_IDLE_STEPS = 0.004, 3
_CANDIDATE_POINTS = 3000


@dataclass(frozen=True)
class Points:
    """What is to be fitted, in standardised units."""

    inputs: Floats
    targets: Floats
    allowances: Floats  # the error of each target that counts as 1
    clip: Floats | None = None  # (2, outputs): where the outputs saturate

    def __len__(self) -> int:
        return len(self.inputs)

    def errors(self, sums: Floats) -> Floats:
        held = sums if self.clip is None else np.clip(sums, *self.clip)
        return np.asarray(np.abs(held - self.targets) / self.allowances)

    def joined(self, other: "Points") -> "Points":
        names = ("inputs", "targets", "allowances")
        return replace(self, **{n: np.vstack([getattr(self, n), getattr(other, n)]) for n in names})

    def take(self, index: np.ndarray | slice) -> "Points":
        return Points(self.inputs[index], self.targets[index], self.allowances[index], self.clip)


@dataclass(frozen=True)
class Gaussians:
    centers: Floats
    inverse_widths: Floats  # one for each centre and input
    weights: Floats  # of each centre, then of each input if there is a linear term, then the bias

    @classmethod
    def empty(cls, n_inputs: int, n_outputs: int, linear: bool) -> "Gaussians":
        nothing = np.zeros((0, n_inputs))
        return cls(nothing, nothing, np.zeros((n_inputs * linear + 1, n_outputs)))

    def __len__(self) -> int:
        return len(self.centers)

    def __call__(self, inputs: Floats) -> Floats:
        return map_chunks(lambda rows: self.design(rows) @ self.weights, inputs, len(self.weights))

    def design(self, inputs: Floats) -> Floats:
        n_slopes = len(self.weights) - len(self) - 1
        values = _values(inputs, self.centers, self.inverse_widths)
        return np.hstack([values, inputs[:, :n_slopes], np.ones((len(inputs), 1))])


def _values(inputs: Floats, centers: Floats, inverse_widths: Floats) -> Floats:
    exponents = np.zeros((len(inputs), len(centers)))
    for axis in range(inputs.shape[1]):
        steps = np.subtract.outer(inputs[:, axis], centers[:, axis])
        steps *= inverse_widths[:, axis]
        exponents -= np.square(steps, out=steps)
    # As good as zero, and products of two never turn subnormal, which is slow.
    return np.asarray(np.exp(np.maximum(exponents, -140, out=exponents) / 2))


class _LeastSquares:
    """The best weights for given centres. All outputs share one weight for each point."""

    def __init__(self, start: Gaussians, points: Points, emphasis: Floats) -> None:
        typical = np.median(points.allowances, axis=0)
        roots = np.sqrt(emphasis) * (typical / points.allowances).max(axis=1)
        self.roots = (roots / np.sqrt(np.mean(np.square(roots))))[:, None]
        self.output_factors = typical.min() / typical
        self.points, sums = points, start(points.inputs)
        targets = points.targets
        if points.clip is not None:  # a sum that is past the limit of a saturated point may stay
            targets = np.where(np.clip(sums, *points.clip) == targets, sums, targets)
        self.targets = self.roots * targets * self.output_factors
        variance = np.mean(np.square(self.roots * (sums - targets) * self.output_factors))
        variance = min(variance, 1e-2) / (_WEIGHT_VARIANCE * len(start.weights))
        self.ridge = len(points) * max(variance, _MIN_RIDGE)

    def solve(self, shape: Gaussians) -> tuple[float, Gaussians, Floats, Floats]:
        """The penalised loss, the solution, the weighted design and its Cholesky factor."""
        design = self.roots * shape.design(self.points.inputs)
        penalties = self.ridge * np.where(np.arange(design.shape[1]) < len(shape), 1, 1e-3)
        gram = design.T @ design + np.diag(penalties)
        gram[np.diag_indices_from(gram)] *= 1 + 1e-13
        factor = np.linalg.cholesky(gram)
        weights = cho_solve((factor, True), design.T @ self.targets, check_finite=False)
        loss = np.square(design @ weights - self.targets).sum() + (penalties @ weights**2).sum()
        return float(loss), replace(shape, weights=weights / self.output_factors), design, factor

    def residuals(self, fit: Gaussians, design: Floats) -> Floats:
        return np.asarray(self.targets - design @ (fit.weights * self.output_factors))


def refine(
    start: Gaussians, points: Points, emphasis: Floats, steps: int, *, keep_widths: bool = False
) -> Gaussians:
    """Move the centres and widths, for at most `steps` steps. `emphasis` weighs each point."""
    problem = _LeastSquares(start, points, emphasis)
    loss, fit, design, factor = problem.solve(start)
    box = points.inputs.min(axis=0), points.inputs.max(axis=0)
    damping, idle = 1e-3, 0
    for _ in range(steps if len(fit) else 0):
        curvature, slope = _normal_equations(problem, fit, design, factor, keep_widths)
        scale = curvature.diagonal() + curvature.diagonal().mean() + 1e-300
        earlier = loss
        while loss == earlier and damping < 1e6:
            moved = _moved(fit, curvature + np.diag(damping * scale), slope, box, keep_widths)
            if moved is not None and (found := problem.solve(moved))[0] < loss:
                (loss, fit, design, factor), damping = found, max(damping / 5, 1e-9)
            else:
                damping *= 6
        idle = idle + 1 if loss > (1 - _MIN_GAIN) * earlier else 0
        if idle == _MAX_IDLE_STEPS:
            break
    return fit


def _normal_equations(
    problem: _LeastSquares, fit: Gaussians, design: Floats, factor: Floats, keep_widths: bool
) -> tuple[Floats, Floats]:
    """For a step in each centre, measured in widths, and in the logarithm of each inverse width."""
    inputs, count = problem.points.inputs, len(fit)
    n_axes = inputs.shape[1]
    derivatives = np.empty((len(inputs), (2 - keep_widths) * n_axes, count))
    for axis in range(n_axes):
        steps = (
            np.subtract.outer(inputs[:, axis], fit.centers[:, axis]) * fit.inverse_widths[:, axis]
        )
        derivatives[:, axis] = design[:, :count] * steps
        if not keep_widths:
            derivatives[:, n_axes + axis] = derivatives[:, axis] * -steps
    weights = np.tile(fit.weights[:count] * problem.output_factors, (derivatives.shape[1], 1))
    columns = derivatives.reshape(len(inputs), -1)
    # What new weights would make up for anyway is projected out (Kaufman's approximation).
    absorbed = solve_triangular(factor, design.T @ columns, lower=True, check_finite=False)
    curvature = (columns.T @ columns - absorbed.T @ absorbed) * (weights @ weights.T)
    return curvature, ((columns.T @ problem.residuals(fit, design)) * weights).sum(axis=1)


def _moved(
    fit: Gaussians, curvature: Floats, slope: Floats, box: tuple[Floats, Floats], keep_widths: bool
) -> Gaussians | None:
    try:
        step = cho_solve(cho_factor(curvature, check_finite=False), slope, check_finite=False)
    except np.linalg.LinAlgError:  # rounding left it indefinite; more damping mends that
        return None
    step = np.clip(step, -1, 1).reshape(-1, *fit.centers.T.shape).transpose(0, 2, 1)
    widths = np.divide(1, fit.inverse_widths, out=0 * fit.centers, where=fit.inverse_widths > 0)
    low = np.minimum(box[0] - _MAX_CENTER_MARGIN * widths, fit.centers)
    high = np.maximum(box[1] + _MAX_CENTER_MARGIN * widths, fit.centers)
    fit = replace(fit, centers=np.clip(fit.centers + step[0] * widths, low, high))
    if keep_widths:
        return fit
    logarithms = np.clip(np.log(fit.inverse_widths) + step[1], *_LOG_INVERSE_WIDTHS)
    return replace(fit, inverse_widths=np.exp(logarithms))


def grown(
    fit: Gaussians, points: Points, emphasis: Floats, size: int, rng: np.random.Generator
) -> Gaussians:
    """With `size` centres. Candidates are drawn where the error is large, and the best are kept."""
    chosen = rng.permutation(len(points))[:_CANDIDATE_POINTS]
    points = points.take(chosen)
    problem = _LeastSquares(fit, points, emphasis[chosen])
    _, fit, design, factor = problem.solve(fit)
    residuals = problem.residuals(fit, design)
    errors = np.square(residuals).sum(axis=1) + 1e-300
    n_axes, count = fit.centers.shape[1], 60 + 6 * (size - len(fit))
    centers = points.inputs[rng.choice(len(points), count, p=errors / errors.sum())]
    # From as wide as the table to as narrow as a few times this many centres would have to be.
    narrowest = np.log(2 * size ** (1 / n_axes))
    logarithms = rng.uniform(-0.7, narrowest, (count, 1)) + rng.normal(0, 0.4, centers.shape)
    inverse_widths = np.exp(logarithms)
    columns = problem.roots * _values(points.inputs, centers, inverse_widths)
    columns -= design @ cho_solve((factor, True), design.T @ columns, check_finite=False)
    picked: list[int] = []
    for _ in range(size - len(fit)):
        norms = np.einsum("ij,ij->j", columns, columns) + problem.ridge
        gains = np.square(columns.T @ residuals).sum(axis=1) / norms
        gains[picked] = -1
        picked.append(best := int(gains.argmax()))
        direction = columns[:, best] / np.sqrt(norms[best])
        residuals = residuals - np.outer(direction, direction @ residuals)
        columns -= np.outer(direction, direction @ columns)
    return Gaussians(
        np.vstack([fit.centers, centers[picked]]),
        np.vstack([fit.inverse_widths, inverse_widths[picked]]),
        np.insert(fit.weights, [len(fit)] * len(picked), 0, axis=0),
    )
