"""What a chip computes, stage by stage, with the Python reference of each."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from rbfgen.arrays import Array, Floats, Ints
from rbfgen.errors import InputError
from rbfgen.lower.front_ends import FrontEnd, front_end_of
from rbfgen.lower.heads import Head
from rbfgen.lower.interface import Ranges, Result, merge_refused, nearest_accepted
from rbfgen.lower.ports import InputStage, Port
from rbfgen.lower.tables import ConstTable, numbers
from rbfgen.model import Network

if TYPE_CHECKING:
    from rbfgen.lower.centers import Centers
    from rbfgen.lower.number_format import NumberFormat


class Body(ABC):
    """All that lies between the scaled inputs x and the sums that the head takes."""

    # The folder under templates whose body.c.j2 defines net_evaluate(params, x, sums).
    template: ClassVar[str]

    @property
    @abstractmethod
    def description(self) -> str:
        """For the first line of the header."""

    @abstractmethod
    def sums(self, x: Array) -> Array:
        """As the C: bit for bit in integers, and rounding where it does in floats."""

    @abstractmethod
    def tables(self) -> list[ConstTable]: ...

    @property
    @abstractmethod
    def instructions(self) -> int:
        """Roughly, for one call on a Cortex-M4; see cost.py."""

    @property
    def bound(self) -> Floats | None:
        """On each sum's error in the user's units, for every input that a function accepts."""
        return None

    def bound_from_raw(self) -> Floats | None:
        """The same for a raw input, which must first be rounded to a float."""
        return None

    @property
    def allowed_errors(self) -> Floats | None:
        """For each output, if the model's own specification takes the tolerance's place."""
        return None

    @property
    def may_leave_range(self) -> bool:
        """False if every sum is proved to lie within the head's limits."""
        return True

    def centers(self, feature: str) -> "Centers":
        """Itself, for a feature that works on the centres."""
        raise InputError(f"{feature} needs the centres, which --form table does not keep.")


@dataclass(frozen=True)
class Program:
    """front end -> a port's inputs -> body -> head -> that port's outputs"""

    template: ClassVar[str] = "common"  # the folder of its program.c.j2

    format: "NumberFormat"
    head: Head
    ports: tuple[Port, ...]  # the float one, and then any integer one
    body: Body
    sum_limits: Array | None  # the head's limits, in the units of the body's sums

    @property
    def network(self) -> Network:
        return self.head.network

    @property
    def ranges(self) -> Ranges:
        return self.head.ranges

    @property
    def precision(self) -> str:
        return self.format.name

    @cached_property
    def front_end(self) -> FrontEnd:
        return front_end_of(self.network)

    @property
    def main_port(self) -> Port:
        """The one that costs least, and that budgets count."""
        return self.ports[-1]

    @property
    def integer_port(self) -> Port | None:
        return self.main_port if self.main_port.is_exact else None

    @property
    def input_scales(self) -> Floats:
        return self.main_port.input_scales

    @property
    def output_scales(self) -> Floats:
        return self.main_port.output_scales

    @property
    def bound(self) -> Floats | None:
        return self._at_outputs(self.body.bound)

    def bound_from_raw(self) -> Floats | None:
        return self._at_outputs(self.body.bound_from_raw())

    def _at_outputs(self, bound: Floats | None) -> Floats | None:
        if bound is None:
            return None
        return np.asarray(np.max([port.outputs.error(bound) for port in self.ports], axis=0))

    def run(self, port: Port, rows: ArrayLike) -> Result:
        """As that port's predict and classify, for rows of its own words."""
        with np.errstate(all="ignore"):
            statuses, x = read_inputs(port.inputs, port.as_words(np.asarray(rows)))
            sums, statuses = self.head.beyond_range(self.body.sums(x), statuses)
            return merge_refused(statuses, self.finish(port, sums))

    def finish(self, port: Port, sums: Array) -> Result:
        return self.head.finish(sums, self.sum_limits, port.outputs)

    def run_float(self, X: ArrayLike) -> Result:
        """As NAME_predict and NAME_classify."""
        return self.run(self.ports[0], self.network.as_rows(X))

    def run_fixed(self, rows: ArrayLike) -> Result:
        """As NAME_predict_fixed and NAME_classify_fixed."""
        return self.run(self.ports[1], rows)

    def whole_inputs(self, X: ArrayLike) -> Ints:
        """The accepted integer inputs that lie nearest to rows in raw units."""
        return self.ports[1].nearest_words(self.network.as_rows(X))

    def tables(self) -> list[ConstTable]:
        """Those of every stage, in the order of a call."""
        tables = input_tables([port.inputs for port in self.ports], self.network)
        tables += self.body.tables()
        for port in self.ports:
            tables += port.outputs.tables(self.network.output_names)
        scaling = [field for port in self.ports for field in port.outputs.fields()]
        return tables + self.head.tables(self.sum_limits, self.format.number_type, scaling)


def read_inputs(stage: InputStage, rows: Array) -> tuple[Ints, Array]:
    """Each row's status, and x for the rows that get an answer."""
    statuses, held = nearest_accepted(rows[:, stage.slots], stage.limits)
    return statuses, stage(held)


def input_tables(stages: list[InputStage], network: Network) -> list[ConstTable]:
    slots = stages[0].slots
    names = [network.input_names[slot] for slot in slots]
    tables = [table for stage in stages for table in stage.tables(names)]
    if stages[0].skips_inputs:
        purpose = "Where each used input stands in the caller's array."
        tables.append(numbers("slots", purpose, "uint16_t", slots, is_parameter=False))
    return tables
