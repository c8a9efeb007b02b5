"""The one call that a package's example makes."""

import math
from dataclasses import dataclass

import numpy as np

from rbfgen.emit.columns import ColumnView, input_views, output_views
from rbfgen.emit.generate import Generated
from rbfgen.emit.text import float_literal, int32_literal
from rbfgen.lower import OK, probe_rows


@dataclass(frozen=True)
class ExampleCall:
    fixed: bool
    classifies: bool
    inputs: list[tuple[ColumnView, str]]  # each with its value, as C
    outputs: list[tuple[ColumnView, int]]  # each with the decimals worth printing
    expected: list[str]  # the model's own outputs, or its label


def example_call(generated: Generated) -> ExampleCall:
    program, prefix = generated.program, generated.name.upper()
    network = program.network
    rows = probe_rows(network, program.ranges, 64)
    for values, column in zip(rows.T, network.inputs, strict=True):
        values[:] = values.round(0 if column.whole else _decimals(column.span, 3))
    row = rows[[np.argmax(program.run_float(rows).statuses == OK)]]
    if program.integer_port:
        whole = program.whole_inputs(row)
        row, literals = whole / program.input_scales, list(map(int32_literal, whole[0]))
    else:
        literals = list(map(float_literal, row[0]))

    decimals = [_decimals(column.span, 4) for column in network.outputs] or [0] * network.n_outputs
    answers = np.ravel(network.predict(row)).tolist()
    return ExampleCall(
        program.format.is_fixed_point,
        network.classes is not None,
        list(zip(input_views(program, prefix), literals, strict=True)),
        list(zip(output_views(program, prefix, generated.accuracy), decimals, strict=True)),
        [str(answers[0])]
        if network.classes
        else [f"{answer:.{places}f}" for answer, places in zip(answers, decimals, strict=True)],
    )


def _decimals(span: float, digits: int) -> int:
    return max(0, digits - math.floor(math.log10(span)))
