"""The order in which centres are stored and visited.

A tile is a few centres, called lanes, that are computed side by side: each coordinate of the
input is then fetched once for all of them, and the table is read in bursts.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Array, Bools, Floats, Ints
from rbfgen.lower.choices import Choices
from rbfgen.lower.geometry import Geometry
from rbfgen.lower.tables import ConstTable, TableField
from rbfgen.model import Network
from rbfgen.portable import log2, matmul

PADDING = -1
_MAX_GROUPED_AXES = 4  # with more, a group's box covers nearly everything
_MAX_OVERHEAD = 0.12  # roughly what the tests may add to the longest path, which users budget for


@dataclass(frozen=True)
class Groups:
    """Runs of neighbouring centres, each skipped when z is outside its box."""

    tiles_each: int
    low: Array  # (groups, axes): in the geometry's z, until lowering moves them to the chip's
    high: Array
    cutoff: float  # a skipped centre has t above this

    def table(self, c_type: str) -> ConstTable:
        fields = []
        for axis, (low, high) in enumerate(zip(self.low.T, self.high.T, strict=True)):
            fields.append(TableField(f"low{axis}", c_type, low))
            if c_type == "float":
                fields.append(TableField(f"high{axis}", c_type, high))
            else:
                fields.append(TableField(f"span{axis}", "uint32_t", high - low))
        purpose = (
            "For each group of neighbouring tiles, the box outside which every one of its basis "
            f"values is below 2^-{self.cutoff:.0f}."
        )
        return ConstTable("reach", purpose, fields=fields)


@dataclass(frozen=True)
class Tiling:
    order: Ints  # (tiles, lanes) of centre numbers; padding has no weight
    class_tiles: tuple[int, ...] = ()  # under the vote rule, the tiles of each class
    groups: Groups | None = None

    @property
    def lanes(self) -> int:
        return int(self.order.shape[1])

    def visited(self, z: Array) -> Bools | bool:
        """Whether each centre is computed, for each row of the chip's z."""
        if self.groups is None:
            return True
        within = (z[:, None] >= self.groups.low) & (z[:, None] <= self.groups.high)
        inside = np.asarray(within.all(axis=2))
        places = np.argsort(self.order.ravel())[np.count_nonzero(self.order == PADDING) :]
        return np.asarray(inside[:, places // (self.groups.tiles_each * self.lanes)])


def tile_in_order(runs: Sequence[int], lanes: int) -> Tiling:
    ends = np.cumsum([0, *runs])
    parts = [_fill(np.arange(ends[n], ends[n + 1]), lanes) for n in range(len(runs))]
    return Tiling(np.vstack(parts), tuple(map(len, parts)) if len(runs) > 1 else ())


def tile_by_place(
    geometry: Geometry, lanes: int, cutoff: float, probes: Floats, choices: Choices
) -> Tiling | None:
    """Tiles in groups that can be skipped, if that saves work on the typical `probes`."""
    count = len(geometry.centers)
    if geometry.n_axes > _MAX_GROUPED_AXES or count < 16 or not len(geometry.slots):
        return None
    if not geometry.inverse_widths.all():  # such a centre reaches all along an axis
        return None
    points = geometry.points(geometry.curved(probes[:256, geometry.slots]))
    radius = np.sqrt(cutoff) / np.maximum(geometry.inverse_widths, 1e-30)
    radius = np.broadcast_to(radius, geometry.centers.shape)
    low = np.clip(geometry.centers - radius, *geometry.box)
    high = np.clip(geometry.centers + radius, *geometry.box)
    places = geometry.centers / np.median(radius, axis=0)

    def grouped(size: int) -> tuple[list[Ints], Floats, Floats]:
        members = _split(np.arange(count), places, size)
        lows = np.array([low[group].min(axis=0) for group in members])
        return members, lows, np.array([high[group].max(axis=0) for group in members])

    test = 0.3 * (1 + geometry.n_axes)  # what testing a box costs, in centres computed
    best, least_work = 0, 0.7 * count  # a smaller saving is not worth the flash
    for tiles_each in (1, 2, 3, 4, 6, 8, 16, 32, 64):
        size = tiles_each * lanes
        if test > _MAX_OVERHEAD * size or not 2 <= count / size <= 256:
            continue
        members, lows, highs = grouped(size)
        inside = ((points[:, None] >= lows) & (points[:, None] <= highs)).all(axis=2)
        work = len(members) * (inside.mean() * size + test)
        if work < least_work:
            best, least_work = tiles_each, work
    if not (best := choices.decide("group_tiles", best)):
        return None
    members, lows, highs = grouped(best * lanes)
    order = _fill(np.concatenate(members), best * lanes).reshape(-1, lanes)
    return Tiling(order, groups=Groups(best, lows, highs, cutoff))


def negligible_beyond(network: Network, probes: Floats, allowed: Floats) -> float:
    """A t past which all Gaussians together add less than `allowed` to each sum, on the probes."""
    values = network.activations(probes[:256])
    sizes = np.abs(network.dense_weights)
    for octaves in range(10, 60):
        if (matmul(values * (values < 2.0**-octaves), sizes) <= allowed).all():
            # The probes may miss the rim of one heavy centre.
            heaviest = (sizes / allowed).max(initial=1.0)
            return float(np.clip(log2(heaviest), octaves, 60))
    return 60.0


def _fill(centers: Ints, lanes: int) -> Ints:
    return np.pad(centers, (0, -len(centers) % lanes), constant_values=PADDING).reshape(-1, lanes)


def _split(centers: Ints, places: Floats, size: int) -> list[Ints]:
    """Halve along the longest side until each part has `size` centres; the last may be short."""
    parts = -(-len(centers) // size)
    if parts == 1:
        return [centers]
    axis = np.ptp(places[centers], axis=0).argmax()
    ordered = centers[np.argsort(places[centers, axis], kind="stable")]
    middle = parts // 2 * size
    return _split(ordered[:middle], places, size) + _split(ordered[middle:], places, size)
