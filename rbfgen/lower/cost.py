"""A rough cost of the loop over centres, found without a compiler.

It chooses how many centres share a tile, and how many rows an emulator can afford. No figure that
a user sees comes from here: those are measured on the machine code.

Costs count the instructions of the tuned Cortex-M4 kernels, with one for each word loaded. Bytes
are rounded from those kernels' disassembly.
"""

from collections.abc import Sequence
from dataclasses import dataclass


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
