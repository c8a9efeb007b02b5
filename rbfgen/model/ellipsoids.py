"""The ellipsoids that cover the training data, and the one score that is measured from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rbfgen.arrays import Array, Bools, Floats, Ints, map_chunks
from rbfgen.errors import InputError
from rbfgen.model.limits import MAX_CENTERS, MAX_INPUTS, check_count, frozen_array
from rbfgen.portable import matmul

MAX_BLOCK = 32
NO_CLASS = -1
MAX_FLOAT_NOVELTY = 1e20  # where the score saturates in float32
JUST_NOVEL = 1.001  # the least score of a row that is novel for another reason, such as its range
# A taught ellipsoid names the class of the rows that are nearest to it, up to this score. On the
# gas data 99.8 % of a taught class lies within it, and a failed sensor lies far beyond.
TAUGHT_REACH = 16


class Nearest(NamedTuple):
    """For each row."""

    scores: Floats
    ellipsoids: Ints


@dataclass(frozen=True, eq=False)
class Ellipsoids:
    """A row's novelty is its squared Mahalanobis distance from the nearest centre, in radii.

        z       = (x - offset) * scale
        novelty = least over k of |matrices[k] @ (z - centers[k])| ** 2

    An input whose scale is 0 is unused. The others, the *axes*, fall into successive blocks of
    `block`, and correlations count within a block. So each matrix is lower triangular by blocks:
    `inverse_widths` is its diagonal, and `couplings` the entries below that, row by row.
    """

    offset: Floats
    scale: Floats
    centers: Floats
    inverse_widths: Floats
    block: int = 1
    couplings: Floats | None = None
    # The last few ellipsoids were taught. For each, the class of the rows that are nearest to it.
    taught: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        n_inputs = frozen_array("offset", self.offset).size
        count = len(np.atleast_1d(frozen_array("centers", self.centers)))
        check_count("inputs", n_inputs, MAX_INPUTS)
        check_count("ellipsoids", count, MAX_CENTERS)
        object.__setattr__(self, "taught", tuple(map(int, self.taught)))
        if count <= len(self.taught) or min(self.taught, default=0) < 0:
            raise InputError("familiar needs at least one centre that was not taught.")
        self._freeze("offset", (n_inputs,))
        self._freeze("scale", (n_inputs,))
        self._freeze("centers", (count, n_inputs))
        self._freeze("inverse_widths", (1, 1), (count, 1), (count, n_inputs))
        if self.block not in (1, min(self.n_axes or 1, MAX_BLOCK), *range(2, MAX_BLOCK + 1, 2)):
            raise InputError(f"block must be 1, even or all of the axes, and at most {MAX_BLOCK}.")
        if self.block > 1 or self.couplings is not None:
            self._freeze("couplings", (count, n_terms(self.n_axes, self.block) - self.n_axes))
        if (self.inverse_widths < 0).any():
            raise InputError("inverse_widths must not be negative.")

    def _freeze(self, name: str, *shapes: tuple[int, ...]) -> None:
        object.__setattr__(self, name, frozen_array(name, getattr(self, name), *shapes))

    @classmethod
    def of(
        cls,
        offset: Floats,
        scale: Floats,
        centers: Floats,
        matrices: Floats,
        taught: tuple[int, ...] = (),
    ) -> "Ellipsoids":
        """From centres and matrices in blocks, as `block_centers` and `matrices` give them."""
        used, count, block = scale != 0, len(centers), matrices.shape[-1]
        n_axes = int(used.sum())
        spread = np.zeros((2, count, len(scale)))
        spread[0][:, used] = from_blocks(centers, n_axes)
        spread[1][:, used] = from_blocks(np.diagonal(matrices, axis1=2, axis2=3), n_axes)
        couplings = matrices[:, _below_diagonal(n_axes, block)] if block > 1 else None
        return cls(offset, scale, spread[0], spread[1], block, couplings, taught)

    @property
    def n_centers(self) -> int:
        return len(self.centers)

    @property
    def n_trained(self) -> int:
        return self.n_centers - len(self.taught)

    @property
    def used_inputs(self) -> Bools:
        return np.asarray(self.scale != 0)

    @property
    def n_axes(self) -> int:
        return int(self.used_inputs.sum())

    @property
    def classes(self) -> Ints:
        """The class that each ellipsoid was taught, or NO_CLASS."""
        return np.array((NO_CLASS,) * self.n_trained + self.taught)

    def recall(self, rows: Floats) -> Ints:
        """The class that each row was taught, or NO_CLASS."""
        scores, chosen = self.nearest(rows)
        return np.where(scores <= TAUGHT_REACH, self.classes[chosen], NO_CLASS)

    @cached_property
    def block_centers(self) -> Floats:
        """Shape (ellipsoids, blocks, block)."""
        return in_blocks(self.centers[:, self.used_inputs], self.block)

    @cached_property
    def matrices(self) -> Floats:
        """Shape (ellipsoids, blocks, block, block). The last block is padded with an identity."""
        diagonal = np.broadcast_to(self.inverse_widths, self.centers.shape)[:, self.used_inputs]
        matrices = in_blocks(diagonal, self.block, padding=1.0)[..., None] * np.eye(self.block)
        if self.couplings is not None:
            matrices[:, _below_diagonal(self.n_axes, self.block)] = self.couplings
        return np.asarray(matrices)

    @cached_property
    def covariances(self) -> Floats:
        """Laid out like `matrices`."""
        roots = inverse_triangles(self.matrices)
        return np.asarray((roots[..., :, None, :] * roots[..., None, :, :]).sum(axis=-1))

    @property
    def reach(self) -> Floats:
        """How far each ellipsoid reaches along each axis, laid out like `block_centers`."""
        return np.asarray(np.sqrt(np.diagonal(self.covariances, axis1=2, axis2=3)))

    @cached_property
    def box(self) -> Floats:
        """The raw (low, high) of each axis, beyond which a row is in no trained ellipsoid."""
        centers, reach = self.block_centers[: self.n_trained], self.reach[: self.n_trained]
        ends = [(centers - reach).min(axis=0), (centers + reach).max(axis=0)]
        return np.sort(self.raw(np.array(ends)).T, axis=1)

    def points(self, rows: Floats) -> Floats:
        """z, in blocks. Whatever an unused input holds, NaN included, does not reach it."""
        used = self.used_inputs
        return in_blocks((rows[:, used] - self.offset[used]) * self.scale[used], self.block)

    def raw(self, points: Floats) -> Floats:
        """The used inputs that have this z."""
        used = self.used_inputs
        return np.asarray(from_blocks(points, self.n_axes) / self.scale[used] + self.offset[used])

    def nearest(self, rows: Floats) -> Nearest:
        def distances(some: Floats) -> Floats:
            with np.errstate(over="ignore", invalid="ignore"):
                found = squared_distances(self.points(some), self.block_centers, self.matrices)
            return np.where(np.isnan(found), np.inf, found)

        found = map_chunks(distances, rows, self.n_centers + 3 * len(self.scale))
        return Nearest(found.min(axis=1), last_least(found))

    def around(self, count: int, rng: np.random.Generator, radii: Floats) -> Floats:
        """Raw rows in random directions from random centres, each at one of `radii`."""
        chosen = rng.integers(self.n_centers, size=count)
        steps = rng.normal(size=(count, max(1, self.n_axes)))
        steps *= (radii / np.sqrt(np.square(steps).sum(axis=1)))[:, None]
        points, roots = in_blocks(steps, self.block), inverse_triangles(self.matrices)
        for index in np.unique(chosen):
            points[chosen == index] = whiten(points[chosen == index], roots[index])
        rows = np.tile(self.offset, (count, 1))
        rows[:, self.used_inputs] = self.raw(self.block_centers[chosen] + points)
        return rows

    def relief(self, rows: Floats) -> Floats:
        """How far each input could lower each row's score, if it alone were put right."""
        chosen = self.nearest(rows).ellipsoids
        points, relief = self.points(rows), np.full(rows.shape, -1.0)
        for index in np.unique(chosen):
            matrices, among = self.matrices[index], chosen == index
            residuals = whiten(points[among] - self.block_centers[index], matrices)
            slopes = whiten(residuals, matrices.swapaxes(1, 2))
            gains = np.square(slopes) / np.maximum(np.square(matrices).sum(axis=1), 1e-300)
            relief[np.ix_(among, self.used_inputs)] = from_blocks(gains, self.n_axes)
        return relief


def last_least(scores: Array) -> Ints:
    """Along the last axis. A tie goes to the latest, so that teaching a row again puts it right."""
    return np.asarray(scores.shape[-1] - 1 - scores[..., ::-1].argmin(axis=-1))


def n_terms(n_axes: int, block: int) -> int:
    """The entries of one ellipsoid's matrix, and so the multiplications that it takes."""
    return int((np.arange(n_axes) % block + 1).sum())


def in_blocks(values: Floats, block: int, padding: float = 0.0) -> Floats:
    """From (rows, axes) to (rows, blocks, block)."""
    n_blocks = max(1, -(-values.shape[1] // block))
    padded = np.full((len(values), n_blocks * block), padding)
    padded[:, : values.shape[1]] = values
    return padded.reshape(len(values), n_blocks, block)


def from_blocks(values: Floats, n_axes: int) -> Floats:
    return values.reshape(len(values), values.shape[1] * values.shape[2])[:, :n_axes]


def whiten(points: Floats, matrices: Floats) -> Floats:
    """Each block of each point, times that block's matrix."""
    if points.shape[2] == 1:
        return np.asarray(points * matrices[:, 0])
    return np.stack([matmul(points[:, b], matrix.T) for b, matrix in enumerate(matrices)], axis=1)


def squared_distances(points: Floats, centers: Floats, matrices: Floats) -> Floats:
    """Shape (points, ellipsoids)."""
    residuals = (whiten(points - c, m) for c, m in zip(centers, matrices, strict=True))
    return np.column_stack([np.square(each).sum(axis=(1, 2)) for each in residuals])


def inverse_triangles(lower: Floats) -> Floats:
    """The inverses of a stack of lower triangles, which are the same on every CPU."""
    inverse = np.zeros_like(lower)
    for row, unit in enumerate(np.eye(lower.shape[-1])):
        known = (lower[..., row, :row, None] * inverse[..., :row, :]).sum(axis=-2)
        inverse[..., row, :] = (unit - known) / np.maximum(lower[..., row, row, None], 1e-30)
    return inverse


def _below_diagonal(n_axes: int, block: int) -> Bools:
    is_axis = in_blocks(np.ones((1, n_axes)), block)[0] > 0
    return np.asarray(is_axis[:, :, None] & np.tri(block, k=-1, dtype=bool))
