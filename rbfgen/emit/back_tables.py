"""The tables of the stages after the distances."""

from collections.abc import Iterator

import numpy as np

from rbfgen.emit.layer import start_table
from rbfgen.emit.table import Field, Table, numbers
from rbfgen.lower import FixedProgram, Program
from rbfgen.lower.interface import to_float32
from rbfgen.lower.tiling import Groups


def back_tables(program: Program, tile_words: int) -> Iterator[Table]:
    classes, tiling = program.network.classes, program.tiling
    if isinstance(program, FixedProgram):
        number, limits = "int32_t", program.outputs.limits
        starts, linear = program.sum_stage.start, program.sum_stage.linear
        entry = "uint32_t" if program.bits == 16 else "int32_t"
        yield numbers("exp_table", "2^-t over one octave, scaled.", entry, program.activation.table)
        if program.network.head != "vote":
            yield from _output_tables(program)
    else:
        number, limits = "float", to_float32(program.ranges.outputs)
        starts, linear = program.bias, program.linear
        if program.activation.method == "lut":
            purpose = "The bits of the float 2^-t, over one octave."
            yield numbers("exp_table", purpose, "uint32_t", program.activation.constants)

    yield start_table("starts", "The bias of each sum.", program.precision, starts)
    if linear is not None:
        yield numbers("linear", "For each sum, its slope along each axis.", number, linear.T)
    if tiling.groups:
        yield _reach_table(tiling.groups, number)
    if classes is None:
        fields = [Field("low", number, limits[:, 0]), Field("high", number, limits[:, 1])]
        clips = program.ranges.clips.astype(np.int64)
        if clips.any() and not clips.all():
            fields += [Field("clips_low", "uint32_t", clips[:, 0])]
            fields += [Field("clips_high", "uint32_t", clips[:, 1])]
        yield Table("limits", "The accepted range of each sum.", fields=fields)
    elif classes.rule == "vote":
        ends = np.cumsum(tiling.class_tiles) * tile_words
        yield numbers("class_ends", "The word at which each class's tiles end.", "uint32_t", ends)
        pairs = np.array([classes.pairs_of(index) for index in range(len(classes.labels))])
        yield numbers("pairs", "For each class, its sums against the others.", "uint16_t", pairs)


def _output_tables(program: FixedProgram) -> Iterator[Table]:
    stage = program.outputs
    rows = slice(1 if program.network.classes else None)  # all classes share one scale
    fields = [
        Field("step", "float", stage.step[rows]),
        Field("offset", "float", stage.offset[rows]),
    ]
    yield Table("outputs", "From a sum to a float output.", fields=fields)
    fields = [Field("right", "uint32_t", stage.right[rows])]
    if stage.left.any():
        fields.append(Field("left", "uint32_t", stage.left[rows]))
    fields.append(Field("base", "uint32_t", stage.base[rows]))
    yield Table("outputs_fixed", "From a sum to an integer output.", fields=fields)


def _reach_table(groups: Groups, number: str) -> Table:
    fields = []
    for axis, (low, high) in enumerate(zip(groups.low.T, groups.high.T, strict=True)):
        fields.append(Field(f"low{axis}", number, low))
        if number == "float":
            fields.append(Field(f"high{axis}", number, high))
        else:
            fields.append(Field(f"span{axis}", "uint32_t", high - low))
    purpose = (
        "For each group of neighbouring tiles, the box outside which every one of its basis "
        f"values is below 2^-{groups.cutoff:.0f}."
    )
    return Table("reach", purpose, fields=fields)
