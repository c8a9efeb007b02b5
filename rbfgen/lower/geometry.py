"""A layer cut down to the inputs that it uses, over the box of accepted inputs."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbfgen.arrays import Array, Floats, Ints
from rbfgen.lower.curves.cutting import steepest_slopes
from rbfgen.lower.interface import to_float32
from rbfgen.model import Layer
from rbfgen.model.curve import Curve, through_curves
from rbfgen.model.layer import WidthLayout, width_layout
from rbfgen.portable import matmul

# exp(-s / 2) is 2 ** -(s * OCTAVES_PER_S), and a power of two is what a chip computes cheaply.
OCTAVES_PER_S = 0.5 * math.log2(math.e)
_OUTWARD = np.array([-1, 1])


@dataclass(frozen=True)
class Geometry:
    """t[i] = sum over j of ((z[j] - centers[i, j]) * inverse_widths[i, j]) ** 2

    with z = (curves(x) - offset) * scale, times the projection if there is one. It has at least
    one input, axis and centre, so that no C array is empty: `slots` is empty if the input is a
    stand-in.
    """

    slots: Ints  # positions in the caller's input array
    axes: Ints  # positions among the layer's axes
    limits: Floats  # accepted (low, high) of each input
    offset: Floats
    scale: Floats
    projection: Floats | None
    centers: Floats
    inverse_widths: Floats  # broadcasts against centers
    curves: tuple[Curve, ...] = ()  # of the last inputs: those that have one are put after the rest

    @classmethod
    def of(cls, layer: Layer, input_limits: Floats, t_per_s: float = 1.0) -> "Geometry":
        slots, axes = np.flatnonzero(layer.used_inputs), np.flatnonzero(layer.used_axes)
        slots = np.array(sorted(slots, key=lambda n: bool(layer.curves and layer.curves[n])), int)
        axes = slots if layer.projection is None else axes
        count = max(1, layer.n_centers)
        if not len(slots):
            zero, one = np.zeros(1), np.ones(1)
            box = np.array([[-1.0, 1.0]])
            return cls(slots, axes, box, zero, one, None, np.zeros((count, 1)), np.ones((1, 1)))
        centers, inverse_widths = layer.centers[:, axes], layer.inverse_widths * math.sqrt(t_per_s)
        if layer.width_layout == "per_input":
            inverse_widths = inverse_widths[:, axes]
        if not layer.n_centers:
            middle = layer.transform(input_limits.mean(axis=1)[None])
            centers, inverse_widths = middle[:, axes], np.zeros((1, 1))
        projection = None if layer.projection is None else layer.projection[np.ix_(slots, axes)]
        limits, offset, scale = input_limits[slots], layer.offset[slots], layer.scale[slots]
        curves = tuple(curve for slot in slots if layer.curves and (curve := layer.curves[slot]))
        return cls(slots, axes, limits, offset, scale, projection, centers, inverse_widths, curves)

    @property
    def n_plain(self) -> int:
        """The inputs that have no curve."""
        return len(self.limits) - len(self.curves)

    def curved(self, used_inputs: Floats) -> Floats:
        return through_curves((None,) * self.n_plain + self.curves, used_inputs)

    @property
    def layout(self) -> WidthLayout:
        return width_layout(self.inverse_widths)

    @property
    def n_axes(self) -> int:
        return int(self.centers.shape[1])

    @cached_property
    def hull(self) -> Floats:
        """The limits, widened to take in their own rounding to float, and then curved."""
        rounded = to_float32(self.limits)
        low, high = np.minimum(self.limits, rounded), np.maximum(self.limits, rounded)
        hull = self.curved(np.array([low[:, 0], high[:, 1]])).T
        for row, curve in zip(hull[self.n_plain :], self.curves, strict=True):
            if row[0] == row[1]:  # flat over the whole range, which no gain could scale
                row[:] = curve.values[[0, -1]]
        return hull

    @property
    def float_steps(self) -> Floats:
        """The most that each curved or plain input moves from one float to the next."""
        steps = np.spacing(to_float32(np.abs(self.limits).max(axis=1))).astype(np.float64)
        for index, curve in enumerate(self.curves, self.n_plain):
            slopes, sizes = steepest_slopes(curve, *self.limits[index] + steps[index] * _OUTWARD)
            steps[index] = (slopes * np.spacing(to_float32(sizes))).max(initial=0.0)
        return steps

    @cached_property
    def box(self) -> tuple[Floats, Floats]:
        """The least and greatest z of any accepted input."""
        middle = self.points(self.hull.mean(axis=1))
        half = np.diff(self.hull)[:, 0] / 2 * np.abs(self.scale)
        if self.projection is not None:
            half = matmul(half, np.abs(self.projection))
        return middle - half, middle + half

    @cached_property
    def farthest(self) -> Floats:
        """The greatest |z - centre| for each centre and axis."""
        low, high = self.box
        return np.maximum(np.abs(self.centers - low), np.abs(self.centers - high))

    @property
    def t_max(self) -> Floats:
        return np.asarray(np.square(self.farthest * self.inverse_widths).sum(axis=1))

    def points(self, curved_inputs: Floats) -> Floats:
        scaled = (curved_inputs - self.offset) * self.scale
        return scaled if self.projection is None else matmul(scaled, self.projection)

    def padded(self, weights: Array) -> Array:
        """A network's weights, with a row of zeros for a stand-in centre."""
        return weights if len(weights) else np.zeros((1, weights.shape[1]), weights.dtype)

    def along_axes(self, linear: Floats | None) -> Floats | None:
        """A network's linear term, for the axes that are left."""
        return linear[self.axes] if linear is not None and linear[self.axes].any() else None
