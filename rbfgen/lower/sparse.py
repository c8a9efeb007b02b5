"""Centres stored as lists of their terms and weights, so that a zero costs nothing.

A term is one centre's part along one axis; it is absent where the inverse width is 0. Only the
storage and the loops differ from the tiles', so in integers both give the same bits.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rbfgen.arrays import Array, Bools, Floats, Ints
from rbfgen.errors import CheckFailed
from rbfgen.lower.centers import Centers
from rbfgen.lower.cost import SparseCost, sparse_cost
from rbfgen.lower.layer import describe_centers
from rbfgen.lower.number_format import Request
from rbfgen.lower.program import Body
from rbfgen.lower.tables import ConstTable, TableField, TableRow
from rbfgen.lower.tiling import tile_in_order

# With several sums every centre's value waits on the stack, which this keeps within 1 kB.
_MAX_STACKED_VALUES = 256
# Up to this many q15 weights get a statement each. On an M0+ that takes 6 cycles and 12 bytes for
# a weight, where a loop over a list takes 10 cycles and 4 bytes, and more cycles for each sum.
_MAX_WRITTEN_WEIGHTS = 96
# About the code and fixed tables of a call in q15. The loops over a tile are unrolled.
_LIST_CODE_BYTES, _TILE_CODE_BYTES = 450, 900
_MAX_SLOWDOWN = 1.25  # lists that are slower than tiles by more than this are never chosen
_WORD_BYTES = 4
_MORE = 1 << 16  # in a q15 word: the list goes on after this entry


class Lists(NamedTuple):
    """Where each row of a matrix is not 0. An empty row lists one 0, so that no loop is skipped."""

    rows: Ints
    columns: Ints
    more: Bools  # the next entry belongs to the same row

    @classmethod
    def of(cls, present: Bools) -> "Lists":
        present = present.copy()
        present[:, 0] |= ~present.any(axis=1)
        rows, columns = np.nonzero(present)
        return cls(rows, columns, np.append(rows[1:] == rows[:-1], False))

    def by_row(self, entries: Array) -> list[Array]:
        return np.split(entries, np.flatnonzero(~self.more)[:-1] + 1)


@dataclass(frozen=True)
class SparseCenters(Body):
    template = "sparse"

    tiled: Centers  # the same numbers, one centre to a tile
    cost: SparseCost

    @cached_property
    def terms(self) -> Lists:
        """The axes of each centre."""
        return Lists.of(self.tiled.layer.geometry.inverse_widths != 0)

    @cached_property
    def weights(self) -> Lists:
        """The centres of each sum."""
        return Lists.of(self.tiled.network.weights.T != 0)

    @property
    def has_one_sum(self) -> bool:
        """Then each value is weighed as soon as it is found."""
        return self.tiled.network.n_sums == 1

    @property
    def writes_out_sums(self) -> bool:
        """Whether the code names each weight's centre, so that the table holds only weights."""
        return False

    @property
    def description(self) -> str:
        return f"{self.tiled.description}, of which {len(self.terms.rows)} are used"

    @property
    def instructions(self) -> int:
        return round(self.cycles * self.tiled.instructions / self.tiled_cycles(self.tiled))

    @property
    def cycles(self) -> float:
        n_weights = 0 if self.has_one_sum else len(self.weights.rows)
        return self.cost.listed(
            self.tiled.network.n_centers, len(self.terms.rows), n_weights, self.writes_out_sums
        )

    def tiled_cycles(self, tiled: Centers) -> float:
        n_weights = 0 if self.has_one_sum else tiled.network.n_sums
        return self.cost.tiled(tiled.tiling.order.size, tiled.layer.distances.n_axes, n_weights)

    @property
    def bound(self) -> Floats | None:
        return self.tiled.bound

    def bound_from_raw(self) -> Floats | None:
        return self.tiled.bound_from_raw()

    def centers(self, feature: str) -> Centers:
        return self.tiled

    def sums(self, x: Array) -> Array:
        return self.tiled.sums(x)

    def tables(self) -> list[ConstTable]:
        tables = self.tiled.tables()
        place = [table.name for table in tables].index("tiles")
        return [*tables[:place], *self.lists(), *tables[place + 1 :]]

    @abstractmethod
    def lists(self) -> list[ConstTable]:
        """The tables that take the place of the tiles."""

    @property
    def _term_words(self) -> Array:
        """Each term's numbers, as a tile would hold them."""
        distances = self.tiled.layer.distances
        words = distances.rows()[0].words.reshape(*distances.centers.shape, -1)
        return np.asarray(words[self.terms.rows, self.terms.columns])

    @property
    def _listed_weights(self) -> Array:
        return np.asarray(self.tiled.weights[self.weights.columns, self.weights.rows])


class PlainSparse(SparseCenters):
    """For numbers of 32 bits: a struct for each term and weight."""

    def lists(self) -> list[ConstTable]:
        word, terms, weights = self.tiled.layer.format.word_type, self.terms, self.weights
        names = ("inverse_width", "offset") if word == "float" else ("center", "inverse_width")
        fields = [TableField("link", "uint32_t", 2 * terms.columns + terms.more)]
        fields += [TableField(name, word, self._term_words[:, n]) for n, name in enumerate(names)]
        purpose = (
            "The terms of each centre in turn. A link is twice the axis, plus 1 if the centre has "
            "more terms."
        )
        tables = [ConstTable("terms", purpose, fields=fields)]
        if self.has_one_sum:
            purpose, rows = "The weight of each centre.", [TableRow(self.tiled.weights[:, 0])]
            return [*tables, ConstTable("weights", purpose, word, rows)]
        fields = [
            TableField("link", "uint32_t", 2 * weights.columns + weights.more),
            TableField("weight", word, self._listed_weights),
        ]
        purpose = (
            "The weights of each sum in turn. A link is twice the centre, plus 1 if the sum has "
            "more weights."
        )
        return [*tables, ConstTable("weights", purpose, fields=fields)]


class PackedSparse(SparseCenters):
    """For q15: lists of words, laid out so that Armv6-M unpacks each field in one instruction."""

    @property
    def writes_out_sums(self) -> bool:
        return not self.has_one_sum and len(self.weights.rows) <= _MAX_WRITTEN_WEIGHTS

    @property
    def shifts(self) -> Ints | None:
        parts = self.tiled.layer.distances.rows()
        return next((part.words[:, 0] for part in parts if part.name == "shifts"), None)

    def lists(self) -> list[ConstTable]:
        purpose = (
            "The terms of each centre, two at a time: a link, and then a word for each. A link has "
            "4 times the first axis in bits 15:0, and 4 times the second in bits 31:17, or 0 if "
            "there is none. Its bit 16 is set if the centre has more terms."
        )
        last_words = np.zeros((len(self.tiled.weights), 0), np.int64)
        holds = ["weight in bits 31:16"] * self.has_one_sum
        holds += ["shift in bits 7:0"] * (self.shifts is not None)
        if holds:
            purpose += f" A centre ends with a word that has its {' and its '.join(holds)}."
            last_words = self.tiled.weights[:, :1] * self.has_one_sum << 16
            last_words |= 0 if self.shifts is None else self.shifts[:, None]
        rows = [
            TableRow(np.concatenate([*_linked_pairs(axes, words), last]), [described])
            for axes, words, last, described in zip(
                self.terms.by_row(self.terms.columns),
                self.terms.by_row(self._term_words[:, 0]),
                last_words,
                describe_centers(self.tiled.network.layer),
                strict=True,
            )
        ]
        terms = ConstTable("terms", purpose, "uint32_t", rows, packed=True)
        return [terms] if self.has_one_sum else [terms, self._weight_table()]

    def _weight_table(self) -> ConstTable:
        if self.writes_out_sums:
            by_sum = self.weights.by_row(self._listed_weights)
            rows = [TableRow(row, [f"sum {k}"]) for k, row in enumerate(by_sum)]
            return ConstTable("weights", "The weights of each sum that are not 0.", "int32_t", rows)
        upper_halves = _WORD_BYTES * self.weights.columns + 2
        words = upper_halves << 17 | _MORE * self.weights.more | self._listed_weights & 0xFFFF
        rows = [TableRow(row, [f"sum {k}"]) for k, row in enumerate(self.weights.by_row(words))]
        purpose = (
            "The weights of each sum, in bits 15:0. Bits 31:17 are 4 times the centre plus 2, the "
            "byte at which its value's upper half lies. Bit 16 is set if the sum has more weights."
        )
        return ConstTable("weights", purpose, "uint32_t", rows, packed=True)


def _linked_pairs(axes: Ints, words: Ints) -> list[Ints]:
    """Axes rise, so the second of a pair is never 0."""
    pairs = []
    for first in range(0, len(axes), 2):
        places = np.append(_WORD_BYTES * axes[first : first + 2], 0)
        link = places[1] << 17 | _MORE * (first + 2 < len(axes)) | places[0]
        pairs.append(np.append(link, words[first : first + 2]))
    return pairs


def _are_lists_cheaper(sparse: SparseCenters, tiled: Centers) -> bool:
    """The faster storage wins. But slightly slower lists also win if they leave out some terms,
    and take less in cycles times flash."""
    listed_cycles, tiled_cycles = sparse.cycles, sparse.tiled_cycles(tiled)
    is_close = 1 <= listed_cycles / tiled_cycles <= _MAX_SLOWDOWN
    if not is_close or tiled.layer.geometry.inverse_widths.all():
        return listed_cycles < tiled_cycles
    listed_flash = _LIST_CODE_BYTES + sum(table.size for table in sparse.tables())
    tiled_flash = _TILE_CODE_BYTES + sum(table.size for table in tiled.tables())
    return listed_cycles * listed_flash < tiled_cycles * tiled_flash


def cheaper_storage(request: Request, tiled: Centers) -> Body:
    """Lists or tiles, whichever suit the target."""
    network, format = request.network, tiled.layer.format
    if (
        tiled.layer.distances.form != "per_axis"
        or tiled.tiling.class_tiles
        or tiled.tiling.groups
        or request.plain_basis  # learning and the gradient walk the tiles
        or (network.n_sums > 1 and network.n_centers > _MAX_STACKED_VALUES)
    ):
        return tiled
    kind = PackedSparse if format.weights_per_word == 2 else PlainSparse
    one_lane = replace(tiled, tiling=tile_in_order([network.n_centers], 1))
    sparse = kind(one_lane, sparse_cost(format.name, request.target))
    if not request.choices.decide("sparse", _are_lists_cheaper(sparse, tiled)):
        return tiled
    structure = [table.length for table in sparse.lists()]
    if sparse.writes_out_sums:  # then the code holds each weight's sum and centre too
        structure += (sparse.weights.rows * network.n_centers + sparse.weights.columns).tolist()
    if request.choices.decide("sparse_structure", structure) != structure:
        raise CheckFailed("its centres use other inputs or classes than those that were compiled.")
    return sparse
