"""The order in which centres are stored and visited.

A tile is a few centres, called lanes, that are computed side by side: each coordinate of the
input is then fetched once for all of them, and the table is read in bursts.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Array, Bools, Floats, Ints
from rbfgen.lower.geometry import Geometry
from rbfgen.lower.stages import Front
from rbfgen.model import Network
from rbfgen.portable import log2, matmul

PADDING = -1
_MOST_GROUPED_AXES = 4  # with more, a group's box covers nearly everything
_MOST_OVERHEAD = 0.12  # roughly what the tests may add to the longest path, which users budget for


@dataclass(frozen=True)
class Groups:
    """Runs of neighbouring centres, each skipped when z is outside its box."""

    tiles_each: int
    low: Array  # (groups, axes), in the chip's z
    high: Array
    cutoff: float  # a skipped centre has t above this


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


def class_runs(network: Network) -> Sequence[int]:
    """The lengths of the runs of centres that must not share a tile."""
    if network.classes and network.classes.center_counts and network.n_centers:
        return network.classes.center_counts
    return [max(1, network.n_centers)] + [0] * (network.n_outputs - 1) * (network.head == "vote")


def choose_lanes(
    runs: Sequence[int],
    options: Sequence[int],
    cycles: Callable[[int], float],
    flash: Callable[[int, int], float],
    thrift: float = 0.25,
) -> int:
    """The best trade of a tile's cycles(lanes) against flash(lanes, stored centres).

    1 % of flash is worth `thrift` % of cycles.
    """

    def cost(lanes: int) -> float:
        tiles = sum(-(-run // lanes) for run in runs)
        return float(tiles * cycles(lanes) * flash(lanes, tiles * lanes) ** thrift)

    return min(options, key=cost)


def tile_in_order(runs: Sequence[int], lanes: int) -> Tiling:
    ends = np.cumsum([0, *runs])
    parts = [_fill(np.arange(ends[n], ends[n + 1]), lanes) for n in range(len(runs))]
    return Tiling(np.vstack(parts), tuple(map(len, parts)) if len(runs) > 1 else ())


def tile_by_place(
    geometry: Geometry, front: Front[object], lanes: int, cutoff: float, points: Floats
) -> Tiling | None:
    """Tiles in groups that can be skipped, if that saves work on the typical `points`."""
    count = len(geometry.centers)
    if geometry.n_axes > _MOST_GROUPED_AXES or count < 16:
        return None
    radius = np.sqrt(cutoff) / np.maximum(geometry.stretch, 1e-30)
    radius = np.broadcast_to(radius, geometry.centers.shape)
    low = np.clip(geometry.centers - radius, *geometry.box)
    high = np.clip(geometry.centers + radius, *geometry.box)
    places = geometry.centers / np.median(radius, axis=0)

    test = 0.3 * (1 + geometry.n_axes)  # what testing a box costs, in centres computed
    best, least_work = None, 0.7 * count
    for tiles_each in (1, 2, 3, 4, 6, 8, 16, 32, 64):
        size = tiles_each * lanes
        if test > _MOST_OVERHEAD * size or not 2 <= count / size <= 256:
            continue
        members = _split(np.arange(count), places, size)
        lows = np.array([low[group].min(axis=0) for group in members])
        highs = np.array([high[group].max(axis=0) for group in members])
        inside = ((points[:256, None] >= lows) & (points[:256, None] <= highs)).all(axis=2)
        work = len(members) * (inside.mean() * size + test)
        if work < least_work:
            best, least_work = (tiles_each, members, lows, highs), work
    if best is None:
        return None
    tiles_each, members, lows, highs = best
    ends = np.sort([edge * front.axis_gain + front.axis_shift for edge in (lows, highs)], axis=0)
    order = _fill(np.concatenate(members), tiles_each * lanes).reshape(-1, lanes)
    return Tiling(order, groups=Groups(tiles_each, ends[0], ends[1], cutoff))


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
