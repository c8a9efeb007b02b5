"""The inputs and outputs as the header describes them."""

import math
from dataclasses import dataclass

import numpy as np

from rbfgen.emit.text import macro_names, readable_range
from rbfgen.lower import Accuracy, Program
from rbfgen.lower.fixed.scales import whole_limits
from rbfgen.model import Column

_SUFFIXES = ("_MIN", "_MAX", "_SCALE", "_MIN_FIXED", "_MAX_FIXED")
_CLIPPING = {
    (False, False): "",
    (True, False): "; clipped at the low end",
    (False, True): "; clipped at the high end",
    (True, True): "; clipped at both ends",
}


@dataclass(frozen=True)
class ColumnView:
    index: int
    name: str
    macro: str
    scale: float | None
    used: bool = True
    low: float = 0.0
    high: float = 0.0
    typical: float = 0.0  # a round, accepted value
    typical_whole: int = 0  # the accepted integer nearest to that
    error: float = 0.0
    bound: float = 0.0
    whole_bound: float = 0.0  # through the integer functions alone
    trained: str = ""  # the range that training saw
    has_categories: bool = False
    clipping: str = ""  # at which ends the model saturates

    @property
    def whole_range(self) -> list[int]:
        """The lowest and the highest accepted integer."""
        limits = whole_limits(np.array([[self.low, self.high]]), np.array([self.scale]))
        return list(map(int, limits[0]))

    @property
    def extent(self) -> str:
        extent = " to ".join(readable_range(self.low, self.high))
        return extent if self.scale is None else f"{extent}, scale {self.scale:.15g}"


def input_views(program: Program, prefix: str) -> list[ColumnView]:
    network = program.network
    macros = macro_names(network.input_names, _SUFFIXES)
    typical = [_round_middle(*limits) for limits in program.ranges.inputs.tolist()]
    typical = [0.0 if c.categories else x for c, x in zip(network.inputs, typical, strict=True)]
    whole = program.whole_inputs([typical])[0] if program.integer_port else None
    return [
        ColumnView(
            index,
            column.name,
            f"{prefix}_INPUT_{macros[index]}",
            program.input_scales[index] if program.integer_port else None,
            bool(network.layer.used_inputs[index]),
            low,
            high,
            typical[index],
            0 if whole is None else int(whole[index]),
            trained=_trained(column),
            has_categories=bool(column.categories),
        )
        for index, (column, (low, high)) in enumerate(
            zip(network.inputs, program.ranges.inputs, strict=True)
        )
    ]


def category_views(program: Program, prefix: str) -> dict[str, list[ColumnView]]:
    """The enum of each input that holds words, by its type's name."""
    columns = [column for column in program.network.inputs if column.categories]
    macros = iter(macro_names([f"{c.name} {word}" for c in columns for word in c.categories]))
    return {
        f"category_{name.lower()}_t": [
            ColumnView(number, word, f"{prefix}_CATEGORY_{next(macros)}", None)
            for number, word in enumerate(column.categories)
        ]
        for name, column in zip(macro_names([c.name for c in columns]), columns, strict=True)
    }


def channel_macros(program: Program) -> list[str]:
    return macro_names(program.front_end.channels, _SUFFIXES)


def _trained(column: Column) -> str:
    ends = readable_range(column.low, column.high) if column.low < column.high else ()
    return " to ".join(ends) or f"{column.low:.15g} alone"


def _round_middle(low: float, high: float) -> float:
    middle = float(np.clip(low / 2 + high / 2, -1e37, 1e37))
    return round(middle, 1 - math.floor(math.log10(high - low))) + 0.0 if low < high else middle


def output_views(program: Program, prefix: str, accuracy: Accuracy) -> list[ColumnView]:
    network = program.network
    scales = program.output_scales.tolist() if program.integer_port else [None] * network.n_outputs
    if network.classes:
        labels = list(map(str, network.classes.labels))
        return [
            ColumnView(index, labels[index], f"{prefix}_CLASS_{macro}", scales[index])
            for index, macro in enumerate(macro_names(labels))
        ]
    return [
        ColumnView(
            index,
            network.outputs[index].name,
            f"{prefix}_OUTPUT_{macro}",
            scales[index],
            low=program.ranges.outputs[index, 0],
            high=program.ranges.outputs[index, 1],
            error=accuracy.max_error[index],
            bound=0.0 if accuracy.bound is None else accuracy.bound[index],
            whole_bound=0.0 if program.bound is None else program.bound[index],
            trained=_trained(network.outputs[index]),
            clipping=_CLIPPING[tuple(program.ranges.clips[index].tolist())],
        )
        for index, macro in enumerate(macro_names(network.output_names, _SUFFIXES))
    ]
