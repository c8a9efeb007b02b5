"""Radial basis functions of s, the squared distance in widths."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.portable import exp, log


@dataclass(frozen=True)
class Basis:
    value: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]  # d value / d s


def _log(s: Floats) -> Floats:
    """Finite at 0, where the thin-plate spline and its gradient both vanish."""
    return log(np.maximum(s, np.finfo(s.dtype).tiny))


BASES = {
    "gaussian": Basis(lambda s: exp(-0.5 * s), lambda s: -0.5 * exp(-0.5 * s)),
    "multiquadric": Basis(lambda s: np.sqrt(1 + s), lambda s: 0.5 / np.sqrt(1 + s)),
    "inverse_multiquadric": Basis(lambda s: 1 / np.sqrt(1 + s), lambda s: -0.5 * (1 + s) ** -1.5),
    "thin_plate": Basis(lambda s: 0.5 * s * _log(s), lambda s: 0.5 * (_log(s) + 1)),
}
