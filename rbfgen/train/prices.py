"""What the parts of a network cost. That ranks candidates, and decides what is worth keeping.

A *price* is that of one part, such as a centre or a weight. Prices need no export, and are the same
for every chip until a budget corrects them. They thus differ from lower/cost.py, which compares the
layouts of one finished network on one chip, and from the cost that budget.py measures.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rbfgen.arrays import Bools, Floats
from rbfgen.train.scaled_network import Family, ScaledNetwork


class Parts(NamedTuple):
    """A count of each part of a network, or the price of one."""

    calls: float = 0
    sums: float = 0
    inputs: float = 0
    curves: float = 0
    curve_code: float = 0  # 1 if there is any curve
    centers: float = 0
    terms: float = 0
    weights: float = 0  # where there is one sum, a centre includes its weight
    slopes: float = 0  # of the linear term


# Measured on q15 code for a Cortex-M0+, by benchmarks/sparse.py and kernels.py. A budget corrects
# them for its own chip.
CYCLES = Parts(
    80, sums=12, inputs=25, curves=40, curve_code=30, centers=26, terms=13.3, weights=6.5, slopes=10
)
BYTES = Parts(
    320, sums=14, inputs=20, curves=28, curve_code=115, centers=4, terms=6, weights=11, slopes=4
)
_DENSE = CYCLES._replace(sums=17, centers=22, terms=3.75, weights=5.4)
_DENSE_CYCLES = {
    "shared": _DENSE,
    "per_center": _DENSE._replace(centers=33),
    "per_input": _DENSE._replace(terms=8.5),
}
# How far another chip or precision may move the prices, as shares of them: all together, and that
# of a call alone, whose flash may hold a library for floats.
_DOUBTS = {CYCLES: (1.0, 1.0), BYTES: (0.5, 3.0)}
_SEPARATE_DOUBT = 0.2  # each of the others


def count_of(mask: Bools | np.bool_) -> int:
    return int(np.count_nonzero(mask))


def dense_cycles(family: Family, size: int, n_sums: int) -> tuple[float, float]:
    """Roughly, a call's fixed cost and its centres' cost."""
    products = family.axes.size * bool(family.projection) + (family.n_tail - 1) * n_sums
    fixed = Parts(1, n_sums, count_of(family.axes.any(axis=1)), weights=products)
    center = Parts(centers=1, terms=family.n_axes, weights=n_sums)
    prices = _DENSE_CYCLES[family.layout]
    return float(np.dot(prices, fixed)), size * float(np.dot(prices, center))


def rough_cycles(net: ScaledNetwork) -> float:
    if net.family.sparse:
        return float(np.dot(CYCLES, count_parts(net)))
    return sum(dense_cycles(net.family, len(net), net.weights.shape[1]))


def count_parts(net: ScaledNetwork) -> Parts:
    """Those of a sparse network."""
    n_sums, curves = net.weights.shape[1], count_of(net.curved_axes)
    return Parts(
        calls=1,
        sums=n_sums,
        inputs=count_of(net.used_axes),
        curves=curves,
        curve_code=min(1, curves),
        centers=count_of(net.terms.any(axis=1)),
        terms=count_of(net.terms),
        weights=count_of(net.links[: len(net)]) * (n_sums > 1),
        slopes=count_of(net.links[len(net) : -1]),
    )


def corrected_prices(usual: Parts, counts: Sequence[Parts], costs: Sequence[float]) -> Floats:
    """The likeliest prices, given what some networks cost. They are exact for the last one."""
    prices, known = np.array(usual, np.float64), np.array(counts, np.float64)
    common_doubt, call_doubt = _DOUBTS[usual]
    if usual is CYCLES:  # one chip can be a hundred times slower than another
        prices *= costs[-1] / (known[-1] @ prices)
    doubts = prices * np.r_[call_doubt, np.full(len(prices) - 1, _SEPARATE_DOUBT)]
    covariance = common_doubt**2 * np.outer(prices, prices) + np.diag(np.square(doubts))
    scatter = np.diag(np.square(0.01 * np.array(costs)))  # compilers are not quite linear
    surprise = np.linalg.solve(known @ covariance @ known.T + scatter, costs - known @ prices)
    prices = np.maximum(prices + covariance @ known.T @ surprise, 0.05 * prices)
    return np.asarray(prices * costs[-1] / (known[-1] @ prices))


@dataclass(frozen=True)
class Allowance:
    """What a sparse network may spend, of a few resources."""

    shares: Floats  # (resources, parts): the share of the allowance that one of each part takes

    @classmethod
    def of_cycles(cls, cycles: float) -> "Allowance":
        """In the unit of `rough_cycles`."""
        return cls(np.array([CYCLES]) / cycles)

    def __and__(self, other: "Allowance") -> "Allowance":
        return Allowance(np.vstack([self.shares, other.shares]))

    def times(self, factor: float) -> "Allowance":
        return Allowance(self.shares / factor)

    def spent(self, net: ScaledNetwork) -> float:
        """The share that a network takes. It fits at 1 or less."""
        return float((self.shares @ count_parts(net)).max(initial=0))

    def prices(self, net: ScaledNetwork) -> Parts:
        """One price for each part, in which the scarcest resource counts for far more."""
        scarcities = (self.shares @ count_parts(net) / self.spent(net)) ** 8
        return Parts(*scarcities @ self.shares / scarcities.sum())


UNLIMITED = Allowance(np.zeros((0, len(CYCLES))))
