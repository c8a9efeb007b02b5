"""What a table costs on a Cortex-M0+, without compiling it.

The q15 figures are counted from gcc 12.2's code at -O2. They are within a tenth for one input, and
give a third too few cycles for two. Those of q31 and floats only scale the products. They choose
between tables on every target, so that all get the same bits.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from rbfgen.lower.piecewise.knots import FLOAT
from rbfgen.lower.piecewise.pieces import Pieces
from rbfgen.lower.table_form.spline import Spline


class Work(NamedTuple):
    cycles: float
    flash: float

    @property
    def product(self) -> float:
        return self.cycles * self.flash


_CALL, _INPUT, _OUTPUT = Work(10, 8), Work(15, 34), Work(8, 14)
_SEARCH_STEP, _PLACE = Work(5, 8), Work(7, 14)
_PRODUCT = {16: Work(4.5, 7), 32: Work(70, 24), FLOAT: Work(4, 8)}  # with its load and addition


def _total(*parts: tuple[float, Work], data: float) -> Work:
    cycles = sum(count * work.cycles for count, work in parts)
    return Work(cycles, data + sum(count * work.flash for count, work in parts))


def pieces_work(bits: int, degree: int, n_pieces: int, n_sums: int, row_bytes: int = 0) -> Work:
    """With no `row_bytes`, the least that a piece can take."""
    row_bytes = row_bytes or 4 + n_sums * (2 + degree * (2 if bits == 16 else 4))
    products = n_sums * (degree + 1) + (degree - 1) * (bits != FLOAT)
    return _total(
        (1, _CALL),
        (1, _INPUT),
        (n_sums, _OUTPUT),
        ((n_pieces - 1).bit_length(), _SEARCH_STEP),
        (1, _PLACE),
        (products - n_sums * (bits == 32), _PRODUCT[bits]),
        data=n_pieces * row_bytes,
    )


def spline_work(
    bits: int, degree: int, cells: Sequence[int], even: Sequence[bool], n_sums: int, stored: int
) -> Work:
    """`stored` is the bits of a coefficient."""
    free = [count for count, is_even in zip(cells, even, strict=True) if not is_even]
    blended = sum((degree + 1) ** depth for depth in range(1, len(cells) + 1))
    weighing = (degree - 1) * 2 * (len(cells) + len(free)) + len(free)
    row_bytes = (3 + 2 * (degree - 1)) * (2 if bits == 16 else 4)
    work = _total(
        (1, _CALL),
        (len(cells), _INPUT),
        (n_sums, _OUTPUT),
        (sum((count - 1).bit_length() for count in free), _SEARCH_STEP),
        (len(cells) / 2 + len(free), _PLACE),
        (blended + weighing, _PRODUCT[bits]),
        data=math.prod(count + degree for count in cells) * n_sums * stored // 8
        + sum(free) * row_bytes,
    )
    return Work(work.cycles + (n_sums - 1) * blended * _PRODUCT[bits].cycles, work.flash)


def work_of(table: Pieces | Spline) -> Work:
    n_sums = table.quanta.shape[-1]
    if isinstance(table, Spline):
        cells, even = zip(*((len(axis.knots), axis.is_even) for axis in table.axes), strict=True)
        return spline_work(table.bits, table.axes[0].degree, cells, even, n_sums, table.stored_bits)
    return pieces_work(table.bits, table.degree, len(table.knots), n_sums)
