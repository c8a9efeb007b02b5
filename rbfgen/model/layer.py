"""Centres and widths, with the input transform that leads to them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from rbfgen.arrays import Bools, Floats
from rbfgen.errors import InputError
from rbfgen.model.curve import Curves, checked_curves, through_curves
from rbfgen.model.limits import MAX_CENTERS, MAX_INPUTS, check_count, frozen_array
from rbfgen.portable import matmul, pinv

WidthLayout: TypeAlias = Literal["shared", "per_center", "per_input"]


def width_layout(inverse_widths: Floats) -> WidthLayout:
    rows, columns = inverse_widths.shape
    return "per_input" if columns > 1 else "shared" if rows == 1 else "per_center"


@dataclass(frozen=True, eq=False)
class Layer:
    """Maps raw inputs x to squared distances s.

        z    = ((curves(x) - offset) * scale) @ projection
        s[i] = sum over j of ((z[j] - centers[i, j]) * inverse_widths[i, j]) ** 2

    `inverse_widths` has shape (1, 1), (centres, 1) or (centres, axes). An input whose scale is 0
    is unused.
    """

    offset: Floats
    scale: Floats
    centers: Floats
    inverse_widths: Floats
    projection: Floats | None = None
    curves: Curves = ()

    def __post_init__(self) -> None:
        n_inputs = n_axes = frozen_array("offset", self.offset).size
        check_count("inputs", n_inputs, MAX_INPUTS)
        if self.projection is not None:
            n_axes = np.atleast_2d(frozen_array("projection", self.projection)).shape[1]
            self._freeze("projection", (n_inputs, n_axes))
        if not (n_inputs and n_axes):
            raise InputError("a network needs at least one input.")
        n_centers = len(np.atleast_1d(frozen_array("centers", self.centers)))
        check_count("centres", n_centers, MAX_CENTERS)
        object.__setattr__(self, "curves", checked_curves(self.curves, n_inputs))
        self._freeze("offset", (n_inputs,))
        self._freeze("scale", (n_inputs,))
        self._freeze("centers", (n_centers, n_axes))
        self._freeze("inverse_widths", (1, 1), (n_centers, 1), (n_centers, n_axes))
        if (self.inverse_widths < 0).any():
            raise InputError("inverse_widths must not be negative.")
        if self.centers[:, ~self.used_axes].any():
            raise InputError("centers must be 0 along an unused input (one whose scale is 0).")

    def _freeze(self, name: str, *shapes: tuple[int, ...]) -> None:
        object.__setattr__(self, name, frozen_array(name, getattr(self, name), *shapes))

    @property
    def n_centers(self) -> int:
        return len(self.centers)

    @property
    def n_axes(self) -> int:
        return int(self.centers.shape[1])

    @property
    def width_layout(self) -> WidthLayout:
        return width_layout(self.inverse_widths)

    @cached_property
    def matrix(self) -> Floats:
        """The whole linear map: z = (curves(x) - offset) @ matrix."""
        if self.projection is None:
            return np.diag(self.scale)
        return self.scale[:, None] * self.projection

    @property
    def used_inputs(self) -> Bools:
        return np.asarray(self.matrix.any(axis=1))

    @property
    def used_axes(self) -> Bools:
        return np.asarray(self.matrix.any(axis=0))

    def transform(self, rows: Floats) -> Floats:
        rows = through_curves(self.curves, rows)
        # Whatever an unused input holds, NaN included, must not reach the result.
        scaled = np.where(self.used_inputs, rows - self.offset, 0.0) * self.scale
        return scaled if self.projection is None else matmul(scaled, self.projection)

    def untransform(self, points: Floats) -> Floats:
        """Raw inputs that map to the given z; under a projection, the nearest to `offset`."""
        if self.projection is not None:
            points = matmul(points, pinv(self.projection * self.used_inputs[:, None]))
        steps = np.divide(points, self.scale, out=np.zeros_like(points), where=self.scale != 0)
        return through_curves(self.curves, self.offset + steps, backwards=True)

    def squared_distances(self, points: Floats) -> Floats:
        """s for each transformed point (rows) and centre (columns)."""
        origin, squares, cross, constant = self._expansion
        points = points - origin
        if squares.shape[0] == 1:
            distances = np.square(points).sum(axis=1, keepdims=True) * squares
        else:
            distances = matmul(np.square(points), squares)
        distances = distances + matmul(points, cross)
        distances += constant
        return np.asarray(np.maximum(distances, 0.0, out=distances))

    @cached_property
    def _expansion(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The square multiplied out, about the centres' mean so that little cancels."""
        origin = self.centers.sum(axis=0) / max(1, self.n_centers)
        centers = self.centers - origin
        squares = np.square(self.inverse_widths)
        return origin, squares.T, -2 * (squares * centers).T, (squares * centers**2).sum(axis=1)
