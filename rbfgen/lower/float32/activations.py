"""The basis functions as float32 C computes them, each with its stated error."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from rbfgen.arrays import Array
from rbfgen.lower.centers import Activation
from rbfgen.lower.tables import ConstTable, numbers
from rbfgen.portable import exp, log

EXPONENT_UNIT = 2.0**23  # one octave, in the bits of a float
_LUT_INTERVALS = 128
_RSQRT_SEED = 0x5F375A86  # halves and negates the exponent, to within 3.5 %
_SQRT_HALF_BITS = 0x3F3504F3


@dataclass(frozen=True)
class FloatActivation(Activation):
    """amplitude * basis(t / unit). The weights take the amplitude out again."""

    basis: str
    method: str
    error: float  # relative; for the thin-plate spline, relative to max(t, |value|)
    unit: float = 1.0
    amplitude: float = 1.0
    constants: Array = field(default_factory=lambda: np.zeros(0))
    cutoff: float | None = None  # from this t on, the value is 0

    @property
    def twice_decay(self) -> float:
        """For the Gaussian: twice its derivative by t, as a share of its value."""
        return -2 * math.log(2) / self.unit

    def __call__(self, t: Array) -> Array:
        if self.basis == "gaussian":
            return self._gaussian(t)
        exact = self.method == "libm"
        if self.basis == "thin_plate":
            return np.asarray(t * (_rounded(log, np.maximum(t, 1e-30)) if exact else self._log(t)))
        inverse = 1 / np.sqrt(1 + t) if exact else self._inverse_root(1 + t)
        return np.asarray(inverse * (1 + t) if self.basis == "multiquadric" else inverse)

    def tables(self) -> list[ConstTable]:
        if self.method != "lut":
            return []
        purpose = "The bits of the float 2^-t, over one octave."
        bits = self.constants
        return [numbers("exp_table", purpose, "uint32_t", bits, is_parameter=False, packed=True)]

    def _gaussian(self, t: Array) -> Array:
        if self.method == "libm":
            return _rounded(exp, -t)
        near = t < (self.cutoff or np.inf)
        whole = np.where(near, t, 0).astype(np.int32)
        if self.method == "poly":
            fraction = (whole << 9).astype(np.int64)
            bits = self.constants[-1]
            for coefficient in self.constants[-2::-1]:
                bits = coefficient + (bits * fraction >> 32)
            bits = bits - whole
        else:
            index = whole >> 16 & _LUT_INTERVALS - 1
            upper, lower = self.constants[index], self.constants[index + 1]
            bits = upper - ((upper - lower) * (whole >> 1 & 0x7FFF) >> 15) - (whole >> 23 << 23)
        return np.asarray(np.where(near, bits, 0).astype(np.int32).view(np.float32))

    def _inverse_root(self, x: Array) -> Array:
        root = (np.int32(self.constants[0]) - (x.view(np.int32) >> 1)).view(np.float32)
        for _ in range(3):
            root = np.asarray(root * (1.5 - 0.5 * x * root * root), np.float32)
        return np.asarray(root)

    def _log(self, x: Array) -> Array:
        octaves = (x.view(np.int32) - _SQRT_HALF_BITS) >> 23
        rest = (x.view(np.int32) - (octaves << 23)).view(np.float32) - 1
        series = np.polynomial.polynomial.polyval(rest, self.constants)
        return np.asarray(octaves.astype(np.float32) * math.log(2) + rest * series)


def _rounded(function: Callable[[Array], Array], x: Array) -> Array:
    """What the best libm would give: NumPy's own float32 functions differ between CPUs."""
    return function(x.astype(np.float64)).astype(np.float32)


def _nodes(low: float, high: float) -> Array:
    """A least-squares fit on Chebyshev nodes is close to the best in the worst case."""
    return np.asarray((low + high + (high - low) * np.polynomial.chebyshev.chebpts1(64)) / 2)


@cache
def polynomial_exp(degree: int) -> FloatActivation:
    """The bits of 2 ** -t are linear in t but for a correction that repeats every octave."""
    fraction = _nodes(-0.5, 0.5)
    mantissa = 2 ** (0.5 - fraction)
    fit = np.polynomial.polynomial.polyfit(
        fraction, 126 + fraction + mantissa, degree, w=1 / mantissa
    )
    # Each Horner step rounds down by half a unit on average.
    constants = np.rint(fit * EXPONENT_UNIT + 0.5).astype(np.int64)
    error = {4: 3.2e-6, 5: 4e-7}[degree]
    return FloatActivation("gaussian", "poly", error, EXPONENT_UNIT, math.sqrt(2), constants)


@cache
def table_exp() -> FloatActivation:
    values = 2.0 ** -np.linspace(0, 1, _LUT_INTERVALS + 1)
    bits = values.astype(np.float32).view(np.int32).astype(np.int64)
    # Chords lie above the curve; the amplitude splits that error evenly.
    amplitude = 1 + (math.log(2) / _LUT_INTERVALS) ** 2 / 16
    return FloatActivation("gaussian", "lut", 2.2e-6, EXPONENT_UNIT, amplitude, bits)


def activations_for(basis: str, method: str) -> list[FloatActivation]:
    """The ways to compute a basis by a method, fastest first."""
    amplitude = 2.0 if basis == "thin_plate" else 1.0
    if method == "libm":
        unit = math.log(2) if basis == "gaussian" else 1.0
        return [FloatActivation(basis, "libm", 3e-7, unit, amplitude)]
    if basis == "gaussian":
        return [polynomial_exp(4), polynomial_exp(5)] if method == "poly" else [table_exp()]
    if basis != "thin_plate":
        return [FloatActivation(basis, "poly", 3e-7, constants=np.array([_RSQRT_SEED]))]
    rest = _nodes(math.sqrt(0.5) - 1, math.sqrt(2) - 1)
    series = np.polynomial.polynomial.polyfit(rest, np.log1p(rest) / rest, 7).astype(np.float32)
    return [FloatActivation(basis, "poly", 3e-7, amplitude=amplitude, constants=series)]
