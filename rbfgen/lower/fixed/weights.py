"""Integer weights: their scale, their rounding, the proof that sums fit, and the bound."""

from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Floats, Ints
from rbfgen.errors import CheckFailed
from rbfgen.lower.fixed.bound import Partition
from rbfgen.lower.fixed.stages import INT32_MAX, Outputs, Sums
from rbfgen.lower.interface import Ranges, to_float32
from rbfgen.model import Network
from rbfgen.portable import cholesky, cholesky_solve, gram, log2, matmul

_HEADROOM = 0.97  # for rounding and re-solving; the final integers are checked
_MOST_RESOLVED_CENTERS = 1024


@dataclass(frozen=True)
class SumProblem:
    """The exact sums, bias + activations @ weights + z @ linear, with z in the chip's units."""

    network: Network
    bits: int
    weights: Floats  # one column for each sum
    bias: Floats
    linear: Floats
    z_size: Floats  # the greatest |z|
    z_error: Floats
    boxes: Partition
    activation_errors: Floats
    amplitude: float
    spans_outputs: bool  # the sums must have room for every accepted output, reached or not

    def extremes(self, weights: Floats, linear: Floats) -> tuple[Floats, Floats]:
        """The least and greatest that the chip's sums can be, without their bias."""
        most = self.boxes.peak + self.activation_errors
        least = np.maximum(self.boxes.floor - self.activation_errors, 0)
        positive, negative = np.maximum(weights, 0), np.minimum(weights, 0)
        tail = matmul(self.z_size + self.z_error, np.abs(linear))
        low = (matmul(least, positive) + matmul(most, negative)).min(axis=0) - tail
        return low, (matmul(most, positive) + matmul(least, negative)).max(axis=0) + tail

    def bound(self, weights: Floats, bias: Floats, linear: Floats) -> Floats:
        """The most that sums made with these numbers can differ from the exact ones."""
        noise = matmul(self.activation_errors, np.abs(weights))
        change = weights - self.weights
        up, down = np.maximum(change, 0), np.minimum(change, 0)
        peak, floor, offset = self.boxes.peak, self.boxes.floor, bias - self.bias
        drift = np.maximum(
            offset + matmul(peak, up) + matmul(floor, down),
            -offset - matmul(floor, up) - matmul(peak, down),
        )
        tail = matmul(self.z_size, np.abs(linear - self.linear)) + matmul(
            self.z_error, np.abs(linear)
        )
        return np.asarray((noise + drift).max(axis=0) + tail)


@dataclass(frozen=True)
class Samples:
    """The chip's activations and z for some probes, with the exact sums there."""

    activations: Floats
    z: Floats
    sums: Floats


def quantise_sums(
    problem: SumProblem, ranges: Ranges, scales: Floats, samples: Samples
) -> tuple[Sums, Outputs, Floats]:
    """The two last stages, and the guaranteed bound through either kind of function."""
    dropped = 2.0 ** (2 * problem.bits - 32)
    base, shift = _place_sums(problem, ranges, scales)
    for _ in range(8):
        steps = scales * 2.0**shift  # of the 32-bit sum, in one of the user's units
        # Regression adds half of an output's step, so that shifting down rounds to nearest.
        half = np.floor(2.0 ** (shift - 1)) * (problem.network.classes is None)
        zero = (base - half / 2.0**shift) / scales
        found = _round_sums(problem, steps * dropped, zero, samples)
        if found is not None:
            break
        shift = shift - 1
    else:
        raise CheckFailed(
            "this model's weights cancel too much for fixed point. Use `rbfgen reduce`."
        )
    sums, bound = found

    limits = np.full((len(steps), 2), [-INT32_MAX, INT32_MAX], dtype=np.float64)
    size = np.abs(np.array(problem.extremes(problem.weights, problem.linear)) + problem.bias).max(
        axis=0
    )
    if problem.network.classes is None:
        inward = np.ceil((ranges.outputs - zero[:, None]) * steps[:, None] * [1, -1]) * [1, -1]
        limits, size = np.clip(inward, -INT32_MAX, INT32_MAX), np.abs(ranges.outputs).max(axis=1)
    outputs = Outputs(
        limits.astype(np.int64),
        np.maximum(shift, 0).astype(np.int64),
        np.maximum(-shift, 0).astype(np.int64),
        base.astype(np.int64),
        to_float32(1 / steps),
        to_float32(zero),
    )
    if not outputs.step.all():
        raise CheckFailed("an output is too small for a C float. Change its unit and train again.")
    whole_rounding = np.where(shift > 0, np.where(half > 0, 0.5, 1.0) / scales, 0)
    float_rounding = 2.0**-22 * (size + bound + np.abs(zero))
    return sums, outputs, bound + 1 / steps + np.maximum(whole_rounding, float_rounding)


def _place_sums(problem: SumProblem, ranges: Ranges, scales: Floats) -> tuple[Floats, Floats]:
    """The output that a sum of 0 stands for, and the largest shift from sum to output."""
    network, dropped = problem.network, 2.0 ** (2 * problem.bits - 32)
    low, high = (end + problem.bias for end in problem.extremes(problem.weights, problem.linear))
    base = np.zeros(len(scales))
    if network.classes is None:
        # At least one accepted output must be in reach, for a sum that is held at its limit.
        down_to, up_to = ranges.outputs.T if problem.spans_outputs else ranges.outputs.T[::-1]
        low, high = np.minimum(low, down_to), np.maximum(high, up_to)
        base = np.rint((low + high) / 2 * scales)
    word = 2.0 ** (problem.bits - 1)
    crowding = np.maximum.reduce([
        (np.maximum(high - base / scales, base / scales - low) + 0.5 / scales) / 2**31,
        np.abs(problem.weights).max(axis=0) * dropped / problem.amplitude / word,
        np.abs(problem.linear).max(axis=0) * dropped / 2**31,
    ])  # fmt: skip
    shift = np.clip(np.floor(log2(_HEADROOM / crowding / scales)), -24, 30)
    # Classes are compared by their sums, so all of them share one shift.
    return base, np.full(len(shift), shift.min()) if network.classes else shift


def _round_sums(
    problem: SumProblem, units: Floats, zero: Floats, samples: Samples
) -> tuple[Sums, Floats] | None:
    """Each sum takes the rounding that does best on held-out probes. None if a sum may overflow."""
    weight_step = problem.amplitude / units
    linear = np.rint(problem.linear * units) / units
    targets = samples.sums - matmul(samples.z, linear)
    fit, check = slice(0, None, 2), slice(1, None, 2)
    candidates = [np.rint(problem.weights / weight_step) * weight_step]
    if problem.network.head != "vote" and 0 < problem.network.n_centers <= _MOST_RESOLVED_CENTERS:
        candidates.append(
            _resolve(problem.weights, weight_step, samples.activations[fit], targets[fit])
        )

    biases, bounds, costs = [], [], []
    for weights in candidates:
        residuals = targets - matmul(samples.activations, weights)
        start = np.rint((residuals[fit].mean(axis=0) - zero) * units)
        bias = start / units + zero
        reach = np.abs((np.array(problem.extremes(weights, linear)) + bias - zero) * units)
        fits = reach.max(axis=0) < 0.9999 * 2.0 ** (2 * problem.bits - 1)
        fits &= np.abs(weights / weight_step).max(axis=0) < 2.0 ** (problem.bits - 1) - 0.5
        fits &= (np.abs(start) < 2.0**62.9) & (np.abs(linear * units).max(axis=0) <= INT32_MAX)
        biases.append(start)
        bounds.append(problem.bound(weights, bias, linear))
        measured = np.abs(residuals[check] - bias).max(axis=0)
        costs.append(np.where(fits, measured * bounds[-1], np.inf))
    if not np.isfinite(np.min(costs, axis=0)).all():
        return None
    best, columns = np.argmin(costs, axis=0), np.arange(len(units))
    dense = np.rint(np.array(candidates)[best, :, columns].T / weight_step).astype(np.int64)
    whole_linear = np.rint(linear * units).astype(np.int64)
    start = np.array(biases)[best, columns].astype(np.int64)
    stage = Sums(
        start, _stored(problem.network, dense), whole_linear if whole_linear.any() else None, units
    )
    return stage, np.array(bounds)[best, columns]


def _resolve(weights: Floats, step: Floats, activations: Floats, targets: Floats) -> Floats:
    """Fit the chip's own activations, then round each weight in turn as the rest make up for it."""
    centred = activations - activations.mean(axis=0)
    products = gram(centred)
    # The damping keeps the weights near the exact ones, on which the guaranteed bound rests.
    products[np.diag_indices_from(products)] += 0.1 * products.diagonal().mean() + 1e-9
    lower = cholesky(products)
    wanted = weights + cholesky_solve(
        lower, matmul(centred.T, targets - matmul(activations, weights))
    )
    rounded = wanted.copy()
    for row in reversed(range(len(wanted))):
        owed = matmul(lower[row + 1 :, row], (wanted - rounded)[row + 1 :]) / lower[row, row]
        rounded[row] = np.rint((wanted[row] + owed) / step) * step
    return rounded


def _stored(network: Network, dense: Ints) -> Ints:
    """Weights laid out as the network's own."""
    if not network.n_centers:
        return np.zeros((1, network.weights.shape[1]), np.int64)
    present = network.spread(np.ones(network.weights.shape, dtype=bool))
    return np.asarray(dense[present].reshape(network.weights.shape))
