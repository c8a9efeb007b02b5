"""From a caller's inputs to the distance from each centre, in the chip's own numbers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from rbfgen.arrays import Array, Floats
from rbfgen.lower.geometry import Geometry
from rbfgen.lower.number_format import NumberFormat
from rbfgen.lower.ports import InputStage
from rbfgen.lower.tables import ConstTable, TableRow, numbers
from rbfgen.lower.tiling import PADDING, Tiling
from rbfgen.model import Layer
from rbfgen.model.curve import curve_slopes
from rbfgen.portable import matmul

_MAX_DESCRIBED_INPUTS = 8  # in a centre's comment


class TileRows(NamedTuple):
    """Neighbouring rows of a tile. A row has one word for each lane."""

    name: str
    meaning: str
    words: Array  # (centres, rows)


class AxisLoop(NamedTuple):
    """The loop over a tile's axes, for the choice of how far to unroll it."""

    turns: int
    steps: int  # instructions for each lane in one turn
    budget: int  # the most instructions worth unrolling into, tuned on benchmarks/kernels.py


@dataclass(frozen=True)
class Distances(ABC):
    """One form of the squared distance t, in one number format.

    It owns how its centres are quantised and stored, and the reference of its arithmetic.
    """

    form: ClassVar[str]  # the name under which the format's templates hold its C

    centers: Array  # (centres, axes), in whatever form its arithmetic takes them
    unit: float  # the value that stands for t = 1

    @abstractmethod
    def __call__(self, z: Array) -> Array:
        """t for each row of z and each centre, as the C computes it."""

    @abstractmethod
    def rows(self) -> list[TileRows]:
        """What a tile holds before its weights, in order."""

    @property
    @abstractmethod
    def axis_loop(self) -> AxisLoop: ...

    @property
    def n_axes(self) -> int:
        return int(self.centers.shape[1])

    @property
    def first_rows(self) -> dict[str, int]:
        """Where each of `rows` starts within a tile, and where the weights do."""
        rows = self.rows()
        starts = np.cumsum([0, *(part.words.shape[1] for part in rows)]).tolist()
        return dict(zip([*(part.name for part in rows), "weights"], starts, strict=True))


@dataclass(frozen=True)
class Projection(ABC):
    """z = x @ matrix + start."""

    matrix: Array
    start: Array

    @abstractmethod
    def __call__(self, x: Array) -> Array: ...


@dataclass(frozen=True)
class ChipLayer:
    """The chip's z is the geometry's z * axis_gain + axis_shift."""

    format: NumberFormat
    geometry: Geometry
    inputs: tuple[InputStage, ...]  # one for each port
    projection: Projection | None
    distances: Distances
    axis_gain: Floats
    axis_shift: Floats

    def locate(self, x: Array) -> Array:
        """From the scaled inputs to z."""
        return x if self.projection is None else self.projection(x)

    def on_chip(self, z: Floats) -> Floats:
        return np.asarray(z * self.axis_gain + self.axis_shift)

    def tables(
        self, tiling: Tiling, weights: Array | None, described: Sequence[str]
    ) -> list[ConstTable]:
        """Those after the inputs' own. `described` has a line about each centre."""
        tables = []
        if self.projection is not None:
            matrix, start = self.projection.matrix.T, self.projection.start
            purpose = "From the scaled inputs to the axes: one row for each axis."
            tables.append(numbers("projection", purpose, self.format.number_type, matrix))
            purpose = "What each axis starts from."
            tables.append(self.format.start_table("projection_start", purpose, start))
        return [*tables, self._tile_table(tiling, weights, described)]

    def _tile_table(
        self, tiling: Tiling, weights: Array | None, described: Sequence[str]
    ) -> ConstTable:
        parts = self.distances.rows()
        layout = [part.meaning for part in parts]
        # Padding repeats a real centre, so its distance is within the same limits.
        order = np.where(tiling.order == PADDING, tiling.order.max(), tiling.order)
        by_center = np.hstack([part.words for part in parts])
        tiles = by_center[order].transpose(0, 2, 1).reshape(len(order), -1)
        if weights is not None:
            by_lane = np.where(tiling.order[..., None] == PADDING, 0, weights[order])
            words = self.format.weight_words(by_lane.transpose(0, 2, 1))
            tiles = np.hstack([tiles, words.reshape(len(order), -1)])
            sharing = ", two to a word" if self.format.weights_per_word == 2 else ""
            layout.append(f"a row of weights for each sum{sharing}")
        rows = [
            TableRow(words, [described[n] for n in centers if 0 <= n < len(described)])
            for words, centers in zip(tiles, tiling.order, strict=True)
        ]
        purpose = (
            f"The centres, {tiling.lanes} to a tile. A row has one number for each of them, and a "
            f"tile has: {'; '.join(layout)}."
        )
        word = self.format.word_type
        return ConstTable("tiles", purpose, word, rows, packed=word == "uint32_t")


def describe_centers(layer: Layer) -> list[str]:
    """Each centre's place and width in the user's units, along its first few inputs."""

    def listed(values: Array, digits: int) -> str:
        shown = (f"{value + 0.0:.{digits}g}" for value in values[:_MAX_DESCRIBED_INPUTS])
        return ", ".join(shown) + ", ..." * (len(values) > _MAX_DESCRIBED_INPUTS)

    def described(place: Floats, width: Floats) -> str:
        slots = np.flatnonzero(np.isfinite(width))
        is_sparse = len(slots) < layer.used_inputs.sum()
        inputs = f"inputs ({listed(slots, 4)}) " if is_sparse else ""
        return f"{inputs}at ({listed(place[slots], 5)}), width ({listed(width[slots], 3)})"

    pairs = zip(*raw_centers(layer), strict=True)
    return [f"centre {index}: {described(*pair)}" for index, pair in enumerate(pairs)]


def raw_centers(layer: Layer) -> tuple[Floats, Floats]:
    """The place of each centre along each input, and the step in that input that is one width."""
    squares = np.broadcast_to(np.square(layer.inverse_widths), layer.centers.shape)
    with np.errstate(divide="ignore", over="ignore"):
        widths = 1 / np.sqrt(matmul(squares, np.square(layer.matrix).T))
        places = layer.untransform(layer.centers)
        return places, widths / curve_slopes(layer.curves, places)
