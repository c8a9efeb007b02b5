"""Integer weights: their scale, their rounding, the proof that sums fit, and the bound."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rbfgen.arrays import Floats, Ints
from rbfgen.errors import CheckFailed
from rbfgen.lower.fixed.bound import Partition
from rbfgen.lower.fixed.outputs import FloatOutputs, IntegerOutputs
from rbfgen.lower.fixed.scales import INT32_MAX
from rbfgen.lower.interface import to_float32
from rbfgen.lower.number_format import Request
from rbfgen.model import Network
from rbfgen.portable import cholesky, cholesky_solve, gram, log2, matmul

_FILL = (
    0.97  # of a word; the rest is for rounding and re-solving, and the final integers are checked
)
_MAX_RESOLVED_CENTERS = 1024  # the solve takes cubic time
_SPARE_BITS = 3  # for packed models, whose weights may be this many bits larger


class Sums(NamedTuple):
    """total = start + activations @ weights + z @ linear"""

    start: Ints
    weights: Ints
    linear: Ints | None
    units: Floats  # what one of the user's units comes to in a total


class Outputs(NamedTuple):
    limits: Ints | None  # of the sums
    floats: FloatOutputs
    integers: IntegerOutputs
    bound: Floats  # guaranteed, through either kind of function


@dataclass(frozen=True)
class SumProblem:
    """The exact sums, bias + activations @ weights + z @ linear, with z in the chip's units."""

    request: Request
    bits: int
    max_weight: float
    weights: Floats  # one column for each sum
    bias: Floats
    linear: Floats
    z_size: Floats  # the greatest |z|
    z_error: Floats
    boxes: Partition
    activation_errors: Floats
    amplitude: float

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
class ProbeValues:
    """The chip's activations and z for some probes, with the exact sums there."""

    activations: Floats
    z: Floats
    sums: Floats


def quantise_sums(
    problem: SumProblem, scales: Floats, samples: ProbeValues
) -> tuple[Sums, Outputs]:
    """The two last stages."""
    accepted, choices = problem.request.head.limits, problem.request.choices
    dropped = 2.0 ** (2 * problem.bits - 32)
    base, shift = _place_sums(problem, scales)
    for _ in range(8):
        steps = scales * 2.0**shift  # of the 32-bit sum, in one of the user's units
        # Regression adds half of an output's step, so that shifting down rounds to nearest.
        half = np.floor(2.0 ** (shift - 1)) * (accepted is not None)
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

    limits = None
    size = np.abs(np.array(problem.extremes(problem.weights, problem.linear)) + problem.bias).max(
        axis=0
    )
    if accepted is not None:
        inward = np.ceil((accepted - zero[:, None]) * steps[:, None] * [1, -1]) * [1, -1]
        limits = np.clip(inward, -INT32_MAX, INT32_MAX).astype(np.int64)
        size = np.abs(accepted).max(axis=1)
    floats = FloatOutputs(to_float32(1 / steps), to_float32(zero))
    if not floats.step.all():
        raise CheckFailed("an output is too small for a C float. Change its unit and train again.")
    shifts_left = choices.decide("shifts_left", bool(shift.min() < choices.spare(_SPARE_BITS)))
    if shift.min() < 0 and not shifts_left:
        raise CheckFailed("its weights are too large for the output scales that were compiled.")
    right, left = (np.maximum(way * shift, 0).astype(np.int64) for way in (1, -1))
    integers = IntegerOutputs(right, left, base.astype(np.int64), shifts_left)
    whole_rounding = np.where(shift > 0, np.where(half > 0, 0.5, 1.0) / scales, 0)
    float_rounding = 2.0**-22 * (size + bound + np.abs(zero))
    bound = bound + 1 / steps + np.maximum(whole_rounding, float_rounding)
    return sums, Outputs(limits, floats, integers, bound)


def _place_sums(problem: SumProblem, scales: Floats) -> tuple[Floats, Floats]:
    """The output that a sum of 0 stands for, and the largest shift from sum to output."""
    head, dropped = problem.request.head, 2.0 ** (2 * problem.bits - 32)
    low, high = (end + problem.bias for end in problem.extremes(problem.weights, problem.linear))
    base = np.zeros(len(scales))
    if head.limits is not None:
        # At least one accepted output must be in reach, for a sum that is held at its limit.
        down_to, up_to = head.limits.T if problem.request.learns else head.limits.T[::-1]
        low, high = np.minimum(low, down_to), np.maximum(high, up_to)
        base = np.rint((low + high) / 2 * scales)
    crowding = np.maximum.reduce([
        (np.maximum(high - base / scales, base / scales - low) + 0.5 / scales) / 2**31,
        np.abs(problem.weights).max(axis=0) * dropped / problem.amplitude / problem.max_weight,
        np.abs(problem.linear).max(axis=0) * dropped / 2**31,
    ])  # fmt: skip
    shift = np.clip(np.floor(log2(_FILL / crowding / scales)), -24, 30)
    return base, np.full(len(shift), shift.min()) if head.sums_share_scale else shift


def _round_sums(
    problem: SumProblem, units: Floats, zero: Floats, samples: ProbeValues
) -> tuple[Sums, Floats] | None:
    """Each sum takes the rounding that does best on held-out probes. None if a sum may overflow."""
    weight_step = problem.amplitude / units
    linear = np.rint(problem.linear * units) / units
    targets = samples.sums - matmul(samples.z, linear)
    fit, check = slice(0, None, 2), slice(1, None, 2)
    candidates = [np.rint(problem.weights / weight_step) * weight_step]
    network, choices = problem.request.network, problem.request.choices
    # Solving again would fill in the weights that a centre has for only some of the sums.
    is_dense = network.weights.shape[1] == network.n_sums and problem.request.head.outputs_are_sums
    if is_dense and network.weights.all() and 0 < network.n_centers <= _MAX_RESOLVED_CENTERS:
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
        fits &= np.abs(weights / weight_step).max(axis=0) < problem.max_weight - 0.5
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
    has_linear = problem.linear.any() if choices.headroom or choices.are_compiled else linear.any()
    stage = Sums(start, _stored(network, dense), whole_linear if has_linear else None, units)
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
