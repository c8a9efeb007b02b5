"""The error that each sum is allowed, and the units in which a table holds the sums."""

from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Floats, Ints
from rbfgen.lower.fixed.outputs import FloatOutputs, IntegerOutputs
from rbfgen.lower.fixed.scales import INT32_MAX
from rbfgen.lower.interface import to_float32
from rbfgen.lower.piecewise.knots import FLOAT_ROUNDING, exponent_of, power_of_two_below
from rbfgen.model import Network

# A table follows an output to at most this share of its accepted range beyond each limit.
_OVERSHOOT = 0.125
_SUM_STEPS = 8  # in the least error allowed: a sum has extra bits if the output's scale has fewer
# Of the tolerance, for class scores. It limits changed labels, and two scores err at each border.
_SCORE_SHARE = 0.25


@dataclass(frozen=True)
class ErrorAllowance:
    """For each sum, the error allowed is `least`, or `share` of the value if that is more."""

    least: Floats
    share: Floats

    @classmethod
    def of(cls, network: Network, tolerance: float, sizes: Floats) -> "ErrorAllowance":
        """`sizes` are what the tolerance is a share of."""
        # No table is the better for an error beyond the whole range, as from a tolerance of 1e9.
        least = min(tolerance * (_SCORE_SHARE if network.classes else 1), 1.0) * sizes
        share = np.zeros(len(sizes))
        for index, limit in enumerate(network.trained_for.table_errors):
            column = network.outputs[index]
            if limit.is_relative:
                # Past the data, an output may near zero, where no relative error could be kept.
                nearest_zero = abs(float(np.clip(0, column.low, column.high)))
                share[index] = limit.size
                least[index] = limit.size * max(nearest_zero, 2.0**-24 * column.span)
            elif np.isfinite(limit.size):
                least[index] = min(limit.size, column.span)
        return cls(least, share)

    def at(self, values: Floats) -> Floats:
        return np.asarray(np.maximum(self.least, self.share * np.abs(values)))


@dataclass(frozen=True)
class Units:
    """A table's sum is (value - zero) * gain. In integers, an output is value * scale."""

    value_limits: Floats  # the (low, high) of each value
    scales: Floats
    extra_bits: Ints  # that a sum has beyond an output; fewer than 0 if it would else overflow
    base: Ints  # the output of a sum of 0
    is_whole: bool
    has_integer_outputs: bool

    @classmethod
    def for_floats(cls, limits: Floats) -> "Units":
        none = np.zeros(len(limits), np.int64)
        return cls(limits, np.ones(len(limits)), none, none, False, False)

    @classmethod
    def for_integers(
        cls, limits: Floats, scales: Floats | None, allowance: ErrorAllowance
    ) -> "Units":
        """Where it can be, a sum is the output's integer itself."""
        sizes = np.abs(limits).max(axis=1)
        margin = 2 * _OVERSHOOT * np.ptp(limits, axis=1) + 2 * allowance.at(sizes)
        finest = INT32_MAX / (sizes + margin)
        chosen = power_of_two_below(finest) if scales is None else scales
        # The base is the value nearest to 0, so that float outputs keep their relative accuracy.
        base = np.rint(np.clip(0, *limits.T) * chosen)
        reach = np.abs(limits * chosen[:, None] - base[:, None]).max(axis=1) + margin * chosen + 1
        wanted = np.maximum(exponent_of(_SUM_STEPS / (allowance.least * chosen)) + 1, 0)
        extra_bits = np.minimum(wanted, exponent_of(INT32_MAX / reach))
        base = np.where((extra_bits == 0) & (chosen <= finest), 0, base).astype(np.int64)
        return cls(limits, chosen, extra_bits, base, True, scales is not None)

    @property
    def zero(self) -> Floats:
        """Half of an output's step is in the sum, so that dropping bits rounds to nearest."""
        return np.asarray((self.base - 0.5 * (self.extra_bits > 0)) / self.scales)

    @property
    def gain(self) -> Floats:
        return np.asarray(np.ldexp(self.scales, self.extra_bits))

    @property
    def overshoot(self) -> Floats:
        """How far past its limits a value is followed."""
        return np.asarray(_OVERSHOOT * np.ptp(self.value_limits, axis=1))

    @property
    def limits(self) -> Ints:
        """Of the integer sums."""
        low, high = self.to_sums(self.value_limits.T)
        return np.column_stack([np.ceil(low - 1e-6), np.floor(high + 1e-6)]).astype(np.int64)

    @property
    def to_floats(self) -> FloatOutputs:
        return FloatOutputs(to_float32(1 / self.gain), to_float32(self.zero))

    @property
    def to_integers(self) -> IntegerOutputs:
        right, left = np.maximum(self.extra_bits, 0), np.maximum(-self.extra_bits, 0)
        return IntegerOutputs(right, left, self.base, bool(left.any()))

    def to_sums(self, values: Floats) -> Floats:
        return np.asarray((values - self.zero) * self.gain)

    def rounding(self, values: Floats) -> Floats:
        """The most that turning a sum into an output moves it."""
        if not self.is_whole:
            return FLOAT_ROUNDING * np.abs(values)  # that of a limit
        # The conversion, the step and the product round; then the offset and the addition.
        offset = (self.zero != 0) * (np.abs(self.zero) + np.abs(values))
        floats = 1.01 * FLOAT_ROUNDING * (3 * np.abs(values - self.zero) + offset)
        integers = 0.5 / self.scales * (self.extra_bits > 0) * self.has_integer_outputs
        return np.asarray(np.maximum(floats, integers))
