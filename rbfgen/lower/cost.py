"""A rough cost of the loop over centres, found without a compiler.

It chooses between tiles and lists, how many centres share a tile, and how many rows an emulator can
afford. No figure that a user sees comes from here: those are measured on the machine code.

A tile's costs count the instructions of the tuned Cortex-M4 kernels, with one for each word loaded.
Bytes are rounded from those kernels' disassembly.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from rbfgen.targets import Target


@dataclass(frozen=True)
class TileCost:
    per_center: int  # its distance, its basis value and its weights
    per_tile: int  # starting each row's load, and the loop itself
    per_pair: int  # work that two centres share
    code_bytes: int  # that do not depend on the lanes
    lane_bytes: int  # of unrolled code, for each lane
    center_bytes: int  # in the table
    thrift: float  # 1 % of flash is worth this many % of cycles

    def instructions(self, n_tiles: int, lanes: int) -> int:
        pairs = -(-lanes // 2)
        return n_tiles * (lanes * self.per_center + pairs * self.per_pair + self.per_tile)

    def best_lanes(self, runs: Sequence[int], options: Sequence[int]) -> int:
        """The best trade of cycles against flash. Each of the `runs` of centres starts a tile."""

        def cost(lanes: int) -> float:
            n_tiles = sum(-(-run // lanes) for run in runs)
            flash = self.code_bytes + lanes * (self.lane_bytes + n_tiles * self.center_bytes)
            return float(self.instructions(n_tiles, lanes) * flash**self.thrift)

        return min(options, key=cost)


_WRITTEN_OUT_SHARE = 0.6  # of a listed weight's cycles, for one that has a statement of its own


@dataclass(frozen=True)
class SparseCost:
    """Cycles for each centre, term and weight: in tiles, and in lists that leave out the zeros."""

    tiled_center: float
    tiled_term: float
    tiled_weight: float
    listed_center: float
    listed_term: float
    listed_weight: float

    def tiled(self, n_centers: int, n_axes: int, n_sums: int) -> float:
        each = self.tiled_center + n_axes * self.tiled_term + n_sums * self.tiled_weight
        return n_centers * each

    def listed(self, n_centers: int, n_terms: int, n_weights: int, written_out: bool) -> float:
        weight = self.listed_weight * (_WRITTEN_OUT_SHARE if written_out else 1)
        return n_centers * self.listed_center + n_terms * self.listed_term + n_weights * weight


# Measured with gcc 12.2 at -O2, by changing one count at a time as `benchmarks/sparse.py --parts`
# does. Each is for a format and a kind of core; "" serves the rest, and for floats is an estimate.
_SPARSE_COSTS = {
    ("q15", "vectors"): SparseCost(8, 2.2, 1.1, 15, 8, 6),
    ("q15", "dsp"): SparseCost(12, 4.2, 2.5, 22, 9.5, 10),
    ("q15", "thumb1"): SparseCost(22, 8.2, 5.4, 23, 13.5, 10),
    ("q15", ""): SparseCost(28, 12.5, 8.7, 34, 15, 14),
    ("q31", "thumb1"): SparseCost(68, 43, 25, 68, 55, 46),
    ("q31", ""): SparseCost(19, 18, 14, 19, 20, 16),
    ("float32", "vectors"): SparseCost(10, 4, 2, 24, 13, 11),
    ("float32", "no fpu"): SparseCost(200, 495, 245, 200, 505, 252),
    ("float32", "vfp"): SparseCost(15, 7, 3.6, 27, 21, 16),
    ("float32", ""): SparseCost(15, 9, 5, 25, 16, 12),
}


def sparse_cost(precision: str, target: Target) -> SparseCost:
    kinds = ["vectors"] * (target.vector_floats > 1)
    kinds += ["no fpu"] * (not target.has_fpu)
    keys = [(precision, kind) for kind in (*kinds, *target.instruction_sets, "")]
    return next(_SPARSE_COSTS[key] for key in keys if key in _SPARSE_COSTS)
