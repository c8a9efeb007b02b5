"""A network while it is being trained, in standardised units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rbfgen.arrays import Array, Bools, Floats, map_chunks
from rbfgen.model import BASES, Layer
from rbfgen.model.curve import Curves, through_curves
from rbfgen.model.layer import WidthLayout


@dataclass(frozen=True, eq=False)
class Family:
    """Everything about a network that is settled before its centres are."""

    axes: Floats  # inputs x axes: some columns of the identity, or a projection
    layout: WidthLayout = "shared"
    basis: str = "gaussian"
    linear: bool = False
    projection: str | None = None
    fixed_widths: bool = False
    ridge: float | None = None  # None follows the noise
    prior_strength: float = 1.0  # multiplies the penalties on large weights and narrow widths
    max_inverse_widths: Floats | float = np.inf  # by axis; what a number format can resolve
    width_factor: float = 1.0  # classic: the width, in spacings of the centres
    sharpness: float = 1.0  # classic: turns least-squares scores into those of a softmax
    sparse: bool = False  # centres use only some axes and feed only some sums; axes are all inputs
    usual_curves: Curves = ()  # sparse: what each input's curve is drawn towards, or None

    @property
    def n_axes(self) -> int:
        return int(self.axes.shape[1])

    @property
    def kind(self) -> tuple[str, bool, int]:
        """What decides the cost of each centre."""
        return "sparse" if self.sparse else self.layout, self.linear, self.n_axes

    @property
    def n_tail(self) -> int:
        """The weights that follow the centres': the linear term, then the bias."""
        return self.n_axes * self.linear + 1


@dataclass(frozen=True, eq=False)
class ScaledNetwork:
    """The logarithm of an inverse width is the sum of three terms, so that a richer layout can
    be drawn towards a simpler one."""

    family: Family
    axes: Floats
    centers: Floats
    by_axis: Floats  # (1, axes)
    by_center: Floats  # (centres, 1)
    by_both: Floats  # (centres, axes); -inf where a sparse centre has no term
    weights: Floats  # (centres + tail, sums)
    noise: float = 0.25  # the variance left unexplained
    objective: float = np.inf
    curves: Curves = ()  # by axis

    @classmethod
    def placed(
        cls, family: Family, centers: Floats, widths: Floats | float, n_sums: int
    ) -> "ScaledNetwork":
        """Round centres with zero weights."""
        logs = -np.log(np.reshape(widths, (-1, 1)))
        return cls(
            family,
            family.axes,
            centers,
            np.full((1, family.n_axes), logs.mean()),
            np.zeros((len(centers), 1)) + logs - logs.mean(),
            np.zeros_like(centers),
            np.zeros((len(centers) + family.n_tail, n_sums)),
        )

    @classmethod
    def empty(cls, family: Family, n_sums: int) -> "ScaledNetwork":
        """No centres yet, and widths that suit a few."""
        return cls.placed(
            family, np.zeros((1, family.n_axes)), np.sqrt(family.n_axes), n_sums
        ).emptied()

    def __len__(self) -> int:
        return len(self.centers)

    @property
    def inverse_widths(self) -> Floats:
        return np.exp(self.by_axis + self.by_center + self.by_both)

    @cached_property
    def terms(self) -> Bools:
        """The axes that each centre uses."""
        return np.isfinite(self.by_both)

    @cached_property
    def links(self) -> Bools:
        """The weights that a sparse network has. It always has its biases."""
        links = np.asarray(self.weights != 0)
        links[-1] = True
        return links

    @cached_property
    def used_axes(self) -> Bools:
        linear = self.links[len(self) : -1].any(axis=1) if self.family.linear else False
        return np.asarray(self.terms.any(axis=0) | linear)

    @cached_property
    def curved_axes(self) -> Bools:
        return np.asarray(self.used_axes & ([bool(curve) for curve in self.curves] or False))

    def points(self, inputs: Floats) -> Floats:
        return through_curves(self.curves, inputs @ self.axes)

    @cached_property
    def layer(self) -> Layer:
        """Takes points along the axes."""
        count = self.family.n_axes
        return Layer(np.zeros(count), np.ones(count), self.centers, self.inverse_widths)

    def design(self, inputs: Floats) -> Floats:
        """What each weight multiplies: shape (rows, centres + tail)."""
        points = self.points(inputs)
        distances = self.layer.squared_distances(points)
        if self.family.basis == "gaussian":  # as good as zero, and products never turn subnormal
            np.minimum(distances, 140, out=distances)
        values = BASES[self.family.basis].value(distances)
        return np.hstack([values, points[:, : self.family.n_tail - 1], np.ones((len(points), 1))])

    def sums(self, inputs: Floats) -> Floats:
        return map_chunks(lambda rows: self.design(rows) @ self.weights, inputs, len(self.weights))

    def with_centers(self, index: Array) -> "ScaledNetwork":
        return replace(
            self,
            centers=self.centers[index],
            by_center=self.by_center[index],
            by_both=self.by_both[index],
            weights=np.vstack([self.weights[index], self.weights[len(self) :]]),
        )

    def emptied(self) -> "ScaledNetwork":
        return self.with_centers(np.arange(0))

    def with_family(self, **changes: Any) -> "ScaledNetwork":
        return replace(self, family=replace(self.family, **changes))

    def with_axes(self, index: Array) -> "ScaledNetwork":
        tail = len(self) + index if self.family.linear else index[:0]
        return replace(
            self,
            family=replace(self.family, axes=self.family.axes[:, index]),
            axes=self.axes[:, index],
            centers=self.centers[:, index],
            by_axis=self.by_axis[:, index],
            by_both=self.by_both[:, index],
            weights=self.weights[np.r_[: len(self), tail, -1]],
        )

    def joined(self, other: "ScaledNetwork") -> "ScaledNetwork":
        """With the other's centres after its own, at zero weight."""
        zeros = np.zeros((len(other), self.weights.shape[1]))
        return replace(
            self,
            centers=np.vstack([self.centers, other.centers]),
            by_center=np.vstack([self.by_center, other.by_center]),
            by_both=np.vstack([self.by_both, other.by_both]),
            weights=np.vstack([self.weights[: len(self)], zeros, self.weights[len(self) :]]),
        )
