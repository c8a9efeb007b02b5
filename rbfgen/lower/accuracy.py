"""How far a program is from its network, measured without a compiler."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.errors import InputError
from rbfgen.lower.fixed.bound import activation_errors, partition
from rbfgen.lower.fixed.front import Deviation
from rbfgen.lower.fixed.reference import FixedProgram
from rbfgen.lower.float32.program import FloatProgram
from rbfgen.lower.interface import OK, Result, input_statuses, to_float32
from rbfgen.portable import matmul, same_on_every_cpu


@dataclass(frozen=True)
class Accuracy:
    program: FloatProgram | FixedProgram
    rows: int  # measured on
    refused_rows: int  # left out, as they lie beyond the accepted range
    max_error: Floats  # for each output or class score, in the user's units, from raw inputs
    changed_labels: float | None  # the share of rows, for a classifier
    figure: float  # what the tolerance limits: the share of labels, or of an output's range

    @cached_property
    def bound(self) -> Floats | None:
        """In fixed point: on the error of each sum, for every accepted input."""
        return _guaranteed_bound(self.program) if isinstance(self.program, FixedProgram) else None


def measure_accuracy(program: FloatProgram | FixedProgram, rows: Floats) -> Accuracy:
    network = program.network
    used = network.layer.used_inputs
    limits = to_float32(program.ranges.inputs[used])
    accepted = rows[input_statuses(to_float32(rows[:, used]), limits) == OK]
    if not len(accepted):
        raise InputError(
            "no row of the data lies in the accepted range. Check its columns and units, "
            "or widen the range with --range."
        )
    # Rounding an input to float is part of what the float functions cost, at every precision.
    runs: list[tuple[Floats, Result]] = [(accepted, program.run_float(accepted))]
    if isinstance(program, FixedProgram):
        whole = program.whole_inputs(accepted)
        fixed = program.run_fixed(whole)
        fixed = fixed._replace(outputs=fixed.outputs / program.output_scales)
        runs.append((whole / program.input_scales, fixed))

    errors, changed = [], []
    for inputs, result in runs:
        sums = network.sums(inputs)
        if network.classes:
            exact = network.classes.scores(sums)
            changed.append(float(np.mean(result.labels != network.classes.choose(sums))))
        else:
            exact = np.clip(sums, *program.ranges.outputs.T)
        errors.append(np.nan_to_num(np.abs(result.outputs - exact), nan=np.inf).max(axis=0))
    max_error = np.max(errors, axis=0)
    if network.classes:
        figure = max(changed) if np.isfinite(max_error).all() else np.inf
    else:
        figure = float((max_error / [column.span for column in network.outputs]).max())
    share = max(changed, default=None)
    return Accuracy(program, len(accepted), len(rows) - len(accepted), max_error, share, figure)


@same_on_every_cpu()
def _guaranteed_bound(program: FixedProgram) -> Floats:
    """It holds even for a raw input that must first be rounded to a float.

    The program's own bound is at the value that a function is given. This adds the most that the
    model can change within half of a float's step from there.
    """
    network, geometry = program.network, program.geometry
    if not len(geometry.slots):
        return program.bound
    sizes = to_float32(np.abs(geometry.hull).max(axis=1))
    moves = np.spacing(sizes).astype(np.float64) / 2 * np.abs(geometry.scale)
    if geometry.projection is not None:
        moves = matmul(moves, np.abs(geometry.projection))
    stretch = np.broadcast_to(geometry.stretch, geometry.centers.shape)
    none = np.zeros(len(stretch))
    deviation = Deviation(none, np.linalg.norm(stretch * moves, axis=1), none)
    flawless = replace(program.activation, fraction_bits=1000, error=0.0, amplitude=np.inf)
    weights = np.abs(geometry.padded(network.dense_weights))
    boxes = partition(geometry, (weights / program.bound).max(axis=1))
    change = matmul(activation_errors(boxes, deviation, flawless, None), weights).max(axis=0)
    linear = geometry.along_axes(network.linear)
    return np.asarray(
        program.bound + change + (0 if linear is None else matmul(moves, np.abs(linear)))
    )
