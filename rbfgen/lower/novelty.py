"""The novelty score as a chip computes it. templates/novelty holds the C.

The score has its own way from the inputs, since it must not hold them within their ranges. Each
ellipsoid's matrix times x, plus a bias, gives the *residuals*, whose squares add up to its score.
The C takes two rows of a matrix at a time, so the axes are padded to an even number.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from rbfgen.arrays import Array, Bools, Floats, Ints, map_chunks
from rbfgen.errors import CheckFailed
from rbfgen.lower.interface import (
    INVALID_INPUT,
    OK,
    OUT_OF_RANGE,
    Ranges,
    input_statuses,
    to_float32,
)
from rbfgen.lower.ports import FloatInputs, InputStage, Port
from rbfgen.lower.tables import ConstTable, TableRow, numbers
from rbfgen.model import Network
from rbfgen.model.ellipsoids import (
    JUST_NOVEL,
    NO_CLASS,
    TAUGHT_REACH,
    Ellipsoids,
    from_blocks,
    in_blocks,
    last_least,
)
from rbfgen.model.teaching import Taught

NOVELTY_SCALE = 1000  # of the integer functions' score
MAX_RIM_ERROR = 0.1  # of the score at the threshold
_RIM_PROBES = 256


class Matrices(NamedTuple):
    """Shapes (matrices, blocks, block, block), then (matrices, blocks, block) for the other two."""

    coefficients: Array
    biases: Array
    shifts: Ints  # in fixed point: to the right, from a row's sum to its residual

    def only(self, chosen: Ints | slice) -> "Matrices":
        return Matrices(*(part[chosen] for part in self))

    @property
    def real(self) -> Floats:
        """What x is multiplied by, with the shifts."""
        return np.asarray(np.ldexp(self.coefficients.astype(np.float64), -self.shifts[..., None]))


class Scored(NamedTuple):
    """For each row. An invalid one has the largest score."""

    statuses: Ints
    is_outside: Bools  # of an input's range, and not taught
    x: Array
    ellipsoids: Ints  # the nearest
    scores: Array  # in the units of `Novelty.threshold`
    recalled: Ints  # the class that the row was taught, or NO_CLASS


@dataclass(frozen=True)
class FarFloatInputs(FloatInputs):
    """x is not held within the limits, but only where the score has long been at its largest."""

    reach: float
    is_whole: bool

    def scaled(self, held: Array) -> Array:
        x = np.clip(super().scaled(held), -self.reach, self.reach)
        return np.asarray(np.trunc(x).astype(np.int64) if self.is_whole else x.astype(np.float64))


@dataclass(frozen=True)
class Novelty(ABC):
    template: ClassVar[str]  # its arithmetic, under templates/novelty
    threshold: ClassVar[float]  # the score of 1
    max_score: ClassVar[float]
    radius: ClassVar[float]  # the residual that alone gives a score of 1
    reach: ClassVar[float]  # of x
    max_unrolled_axes: ClassVar[int]
    word_type: ClassVar[str]  # of its tables
    taught_reach: ClassVar[int] = TAUGHT_REACH

    network: Network
    inputs: tuple[InputStage, ...]  # for each port
    middle: Floats  # x = (raw - middle) * gain
    gain: Floats

    @abstractmethod
    def rounded(self, coefficients: Floats, centers: Floats) -> Matrices:
        """From exact matrices on x, and their centres."""

    @abstractmethod
    def residuals(self, matrices: Matrices, x: Array) -> Array:
        """Shape (rows, matrices, axes)."""

    @abstractmethod
    def totals(self, residuals: Array) -> Array:
        """The scores that the last axis adds up to."""

    @abstractmethod
    def pair_words(self, coefficients: Array, biases: Array, shifts: Ints) -> Array:
        """Two rows of a matrix, as the table holds them."""

    @abstractmethod
    def weight_words(self, weights: Floats) -> Array:
        """What blame multiplies each input's slope by, as the table holds it."""

    @abstractmethod
    def examples(self, room: int) -> Taught:
        """The reference of teaching, in this arithmetic."""

    @property
    def ellipsoids(self) -> Ellipsoids:
        return self.network.ellipsoids

    @property
    def n_used(self) -> int:
        return self.ellipsoids.n_axes

    @property
    def n_axes(self) -> int:
        return self.n_used + self.n_used % 2

    @property
    def block(self) -> int:
        return min(self.ellipsoids.block + self.ellipsoids.block % 2, self.n_axes)

    @property
    def just_novel(self) -> float:
        return round(self.threshold * JUST_NOVEL, 3)

    @cached_property
    def matrices(self) -> Matrices:
        ellipsoids = self.ellipsoids
        centers = (ellipsoids.raw(ellipsoids.block_centers) - self.middle) * self.gain
        return self.lowered(ellipsoids.matrices, centers)

    def lowered(self, matrices: Floats, centers: Floats) -> Matrices:
        """From matrices on the model's z, and centres in x."""
        if matrices.shape[-1] == 1:
            matrices = in_blocks(matrices[:, :, 0, 0], 2)[..., None] * np.eye(2)
        square = np.zeros((*matrices.shape[:2], self.block, self.block))
        size = min(self.block, matrices.shape[-1])
        square[:, :, :size, :size] = matrices[:, :, :size, :size]
        per_step = self.ellipsoids.scale[self.ellipsoids.used_inputs] / self.gain
        square *= self.radius * in_blocks(per_step[None], self.block)[:, :, None]
        return self.rounded(square, in_blocks(centers, self.block))

    def sums(self, matrices: Matrices, x: Array) -> Array:
        """Each matrix times x, without the bias: shape (rows, matrices, blocks, block)."""
        blocks = in_blocks(x, self.block).astype(x.dtype)[:, None, :, None, :]
        return np.asarray((blocks * matrices.coefficients).sum(axis=-1))

    def scores(self, x: Array) -> Array:
        """Each ellipsoid's, of shape (rows, ellipsoids)."""

        def some_scores(part: Array) -> Array:
            return self.totals(self.residuals(self.matrices, part))

        return map_chunks(some_scores, x, self.matrices.coefficients.size)

    def run(self, port: Port, rows: Array) -> Scored:
        """For rows of that port's words."""
        stage = self.inputs[port.is_exact]
        values = port.as_words(rows)[:, stage.slots]
        statuses = input_statuses(values, stage.limits)
        is_valid = statuses != INVALID_INPUT
        with np.errstate(over="ignore"):
            x = stage.scaled(np.where(is_valid[:, None], values, 0))
        each = np.where(is_valid[:, None], self.scores(x), 2 * self.max_score)
        each = np.column_stack([np.full(len(x), self.max_score), each])
        nearest, scores = np.maximum(last_least(each) - 1, 0), each.min(axis=1)
        is_near = scores <= TAUGHT_REACH * self.threshold
        recalled = np.where(is_near, self.ellipsoids.classes[nearest], NO_CLASS)
        is_outside = (statuses == OUT_OF_RANGE) & (recalled == NO_CLASS)
        scores = np.where(is_outside, np.maximum(scores, self.just_novel), scores)
        is_refused = is_outside & (not self.network.detects_anomalies)
        statuses = np.where(is_refused | ~is_valid, statuses, OK)
        return Scored(statuses, is_outside, x, nearest, scores, recalled)

    def public(self, port: Port, scores: Array) -> Array:
        """As that port's functions give them."""
        return port.as_words(scores if port.is_exact else scores / self.threshold)

    def may_recall(self, port: Port, rows: Array) -> Bools:
        """The rows that a taught ellipsoid decides, or nearly does."""
        scored = self.run(port, rows)
        taught = self.scores(scored.x)[:, self.ellipsoids.n_trained :].min(axis=1)
        limit = np.minimum(scored.scores, TAUGHT_REACH * self.threshold)
        return np.asarray(taught <= (1 + MAX_RIM_ERROR) * limit)

    @property
    def gains_by_unrolling(self) -> bool:
        """x then stays in registers, from one ellipsoid to the next."""
        return self.ellipsoids.n_centers > 1 and self.n_axes <= self.max_unrolled_axes

    @property
    def instructions(self) -> int:
        """Roughly, for one call on a Cortex-M4."""
        return 4 * self.matrices.coefficients.size + 20 * self.matrices.biases.size

    def relief(self, matrices: Matrices, residuals: Array) -> Floats:
        """The root of Ellipsoids.relief, for one matrix and one set of residuals in each row."""
        blocks = in_blocks(residuals, self.block)[..., None]
        slopes = from_blocks((matrices.real * blocks).sum(axis=2), self.n_used)
        return np.asarray(np.abs(slopes) * self._weights(matrices) / self.radius)

    def _weights(self, matrices: Matrices) -> Floats:
        lengths = from_blocks(np.sqrt(np.square(matrices.real).sum(axis=2)), self.n_used)
        return np.asarray(np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0))

    def check_resolution(self, precision: str) -> None:
        """Refuse a model whose threshold the arithmetic would move."""
        rim = self.ellipsoids.around(_RIM_PROBES, np.random.default_rng(0), np.ones(_RIM_PROBES))
        stage = self.inputs[0]
        rows = to_float32(rim)
        scores = self.scores(stage.scaled(rows[:, stage.slots])).min(axis=1)
        errors = np.abs(
            scores / self.threshold - self.ellipsoids.nearest(rows.astype(float)).scores
        )
        if not errors.max() <= MAX_RIM_ERROR:
            raise CheckFailed(
                f"{precision} cannot resolve the novelty threshold of this model. "
                + ("Train it again." if precision == "float32" else "Use --precision float32.")
            )

    @property
    def matrix_words(self) -> int:
        return len(self._words(self.matrices, 0))

    def _words(self, matrices: Matrices, index: int) -> Array:
        pairs = []
        for first in range(0, self.n_axes, 2):
            block, row = divmod(first, self.block)
            coefficients, *rest = (part[index, block, row : row + 2] for part in matrices)
            pairs.append(self.pair_words(coefficients[:, : row + 2], *rest))
        return np.concatenate(pairs)

    def matrix_tables(
        self, name: str, purpose: str, matrices: Matrices, remarks: list[str]
    ) -> list[ConstTable]:
        rows = [TableRow(self._words(matrices, i), [remark]) for i, remark in enumerate(remarks)]
        weights = self.weight_words(self._weights(matrices))
        return [
            ConstTable(name, purpose, self.word_type, rows, packed=self.word_type != "float"),
            numbers(
                f"{name}_blame",
                "For blame: one over the length of each column of the above.",
                self.word_type,
                weights,
            ),
        ]

    def tables(self) -> list[ConstTable]:
        ellipsoids, slots = self.ellipsoids, self.inputs[0].slots
        names = [self.network.input_names[slot] for slot in slots]
        tables = [stage.table(names) for stage in self.inputs]
        if self.inputs[0].skips_inputs:
            purpose = "Where each input that novelty reads stands in the caller's array."
            tables.append(numbers("slots", purpose, "uint16_t", slots))
        remarks = [
            f"ellipsoid {index}{'' if taught == NO_CLASS else f', taught as class {taught}'}, at "
            + ", ".join(f"{value:.4g}" for value in center[:6])
            + ", ..." * (len(center) > 6)
            for index, (center, taught) in enumerate(
                zip(ellipsoids.raw(ellipsoids.block_centers), ellipsoids.classes, strict=True)
            )
        ]
        purpose = "The matrix of each ellipsoid that covers the training data."
        tables += self.matrix_tables("matrices", purpose, self.matrices, remarks)
        if self.network.recalls:
            purpose = "The class of each ellipsoid that was taught."
            tables.append(numbers("classes", purpose, "uint16_t", np.array(ellipsoids.taught)))
        return [replace(table, name=f"novelty_{table.name}") for table in tables]


def novelty_box(network: Network) -> tuple[Ints, Floats, Floats]:
    """The inputs that novelty reads, and the middle and half-width of its ellipsoids along each."""
    ellipsoids = network.ellipsoids
    box = ellipsoids.box
    if not (len(box) and np.abs(box).max() < 1e30 and np.ptp(box, axis=1).min() > 1e-25):
        raise CheckFailed("a C float cannot hold the novelty of this model. Train it again.")
    return np.flatnonzero(ellipsoids.used_inputs), box.mean(axis=1), np.ptp(box, axis=1) / 2


def far_float_inputs(
    ranges: Ranges, slots: Ints, middle: Floats, gain: Floats, reach: float, is_whole: bool
) -> FarFloatInputs:
    limits = to_float32(ranges.inputs[slots])
    return FarFloatInputs(slots, limits, to_float32(middle), to_float32(gain), reach, is_whole)
