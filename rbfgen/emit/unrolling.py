"""How far to unroll a loop of the generated C."""

from typing import NamedTuple


class Unrolling(NamedTuple):
    turns: int
    block: int  # turns that are unrolled together

    @property
    def is_whole(self) -> bool:
        return self.block == self.turns


def whole(turns: int) -> Unrolling:
    return Unrolling(turns, turns)


def unroll(turns: int, steps: int, budget: int, evenly: bool = False) -> Unrolling:
    """The whole loop if its instructions fit the budget, and else blocks that take half of it.

    `evenly` leaves no turns over, which spares a long body being written twice.
    """
    if turns * steps <= budget:
        return whole(max(1, turns))
    most = max(1, budget // 2 // steps)
    if evenly:
        return Unrolling(turns, max(block for block in range(1, most + 1) if turns % block == 0))
    return Unrolling(turns, min(range(most, most // 2, -1), key=lambda block: turns % block))
