"""Arithmetic that can be made to round alike on every CPU, so that an export is reproducible.

BLAS, LAPACK and NumPy's exp and log choose their code by the CPU, and their last bits differ. Once
rounded to a constant or used to break a tie, such a bit changes the generated C. Within
`same_on_every_cpu`, these functions use only operations that IEEE 754 defines to the bit, in a
fixed order. Elsewhere, as in training, they are NumPy's own, which are several times faster.
"""

import contextlib
import math
from collections.abc import Iterator
from contextvars import ContextVar

import numpy as np
from numpy.typing import ArrayLike

from rbfgen.arrays import Array, Floats

_LN2 = 0.6931471805599453
# Enough terms of each series for float64, over the interval that its argument is reduced to.
_EXP_SERIES = [1 / math.factorial(n) for n in range(14)]
_ATANH_SERIES = [1 / (2 * n + 1) for n in range(11)]
_portable = ContextVar("portable", default=False)


@contextlib.contextmanager
def same_on_every_cpu() -> Iterator[None]:
    token = _portable.set(True)
    try:
        yield
    finally:
        _portable.reset(token)


def matmul(left: Array, right: Array) -> Array:
    """left @ right, for vectors and matrices."""
    if not _portable.get():
        return np.asarray(left @ right)
    if right.ndim == 1:
        return np.asarray((left * right).sum(axis=-1))
    total = np.zeros((*left.shape[:-1], right.shape[1]), np.result_type(left, right))
    # Python loops along the shorter side of `right`, and NumPy along the longer.
    if len(right) <= right.shape[1]:
        for index, row in enumerate(right):
            total += left[..., index, None] * row
    else:
        for index, column in enumerate(right.T):
            total[..., index] = (left * column).sum(axis=-1)
    return total


def gram(columns: Floats) -> Floats:
    """columns.T @ columns, to about six digits of the largest entry.

    The entries are first cut to so few bits that no product or sum is rounded, in any order.
    """
    bits = (53 - len(columns).bit_length()) // 2
    shift = bits - math.frexp(np.abs(columns).max(initial=0.0))[1]
    whole = np.rint(np.ldexp(columns, shift))
    return np.asarray(np.ldexp(whole.T @ whole, -2 * shift))


def cholesky(matrix: Floats) -> Floats:
    """The lower triangle L of a positive definite matrix L @ L.T."""
    lower = np.zeros_like(matrix)
    for j in range(len(matrix)):
        column = matrix[j:, j] - matmul(lower[j:, :j], lower[j, :j])
        lower[j:, j] = column / np.sqrt(column[0])
    return lower


def cholesky_solve(lower: Floats, targets: Floats) -> Floats:
    """The x for which lower @ lower.T @ x is `targets`."""
    x = targets.copy()
    for j in range(len(x)):
        x[j] /= lower[j, j]
        x[j + 1 :] -= np.outer(lower[j + 1 :, j], x[j])
    for j in reversed(range(len(x))):
        x[j] /= lower[j, j]
        x[:j] -= np.outer(lower[j, :j], x[j])
    return x


def pinv(matrix: Floats) -> Floats:
    """The pseudo-inverse. The portable one takes singular values under 1e-6 of the rest for 0."""
    if not _portable.get():
        return np.asarray(np.linalg.pinv(matrix))
    square = matmul(matrix.T, matrix)
    square += np.eye(len(square)) * (1e-12 * square.trace() + 1e-300)
    return cholesky_solve(cholesky(square), matrix.T)


def exp2(x: ArrayLike) -> Floats:
    if not _portable.get():
        return np.asarray(np.exp2(x))
    held = np.clip(x, -1100.0, 1100.0)  # beyond these the result is 0 or infinite
    octaves = np.rint(held)
    within = _polynomial(_EXP_SERIES, (held - octaves) * _LN2)
    with np.errstate(invalid="ignore"):  # a NaN has no octave, and stays a NaN
        return np.asarray(np.ldexp(within, octaves.astype(np.int32)))


def exp(x: Floats) -> Floats:
    return exp2(x / _LN2) if _portable.get() else np.exp(x)


def log2(x: ArrayLike) -> Floats:
    if not _portable.get():
        return np.asarray(np.log2(x))
    values = np.asarray(x, np.float64)
    ordinary = np.isfinite(values) & (values > 0)
    mantissa, octaves = np.frexp(np.where(ordinary, values, 1.0))
    is_low = mantissa < math.sqrt(0.5)
    mantissa, octaves = np.where(is_low, 2 * mantissa, mantissa), octaves - is_low
    ratio = (mantissa - 1) / (mantissa + 1)
    within = 2 / _LN2 * ratio * _polynomial(_ATANH_SERIES, ratio * ratio)
    return np.where(ordinary, octaves + within, np.log2(values))


def log(x: Floats) -> Floats:
    return log2(x) * _LN2 if _portable.get() else np.log(x)


def _polynomial(coefficients: list[float], x: Floats) -> Floats:
    total = np.full(np.shape(x), coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total *= x
        total += coefficient
    return total
