"""How far a program is from its network, measured without a compiler."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.errors import InputError
from rbfgen.lower.interface import OK, input_statuses, to_float32
from rbfgen.lower.program import Program
from rbfgen.portable import same_on_every_cpu


@dataclass(frozen=True)
class Accuracy:
    program: Program
    rows: int  # measured on
    refused_rows: int  # left out, as they lie beyond the accepted range
    max_error: Floats  # for each output or class score, in the user's units, from raw inputs
    changed_labels: float | None  # the share of rows, for a classifier

    @property
    def figure(self) -> float:
        """What the tolerance limits: the share of labels, or of an output's range."""
        return self.program.head.judge(self.max_error, self.changed_labels)

    @cached_property
    @same_on_every_cpu()
    def bound(self) -> Floats | None:
        """In fixed point: on the error of each sum, for every accepted input."""
        return self.program.bound_from_raw()


def measure_accuracy(program: Program, rows: Floats) -> Accuracy:
    stage = program.ports[0].inputs
    if program.network.anomaly:  # it answers for all rows, and they may well all be anomalies
        rows = np.clip(rows[np.isfinite(rows).all(axis=1)], *program.ranges.inputs.T)
    accepted = rows[input_statuses(to_float32(rows[:, stage.slots]), stage.limits) == OK]
    if not len(accepted):
        raise InputError(
            "no row of the data lies in the accepted range. Check its columns and units, "
            "or widen the range with --range."
        )
    errors, changed = [], []
    for port in program.ports:
        words = port.nearest_words(accepted)
        # An integer is taken as exact, but rounding an input to float is part of the error.
        raw = words / port.input_scales if port.is_exact else accepted
        result, exact = program.run(port, words), program.head.exact(program.network.sums(raw))
        error = program.head.errors(result.outputs / port.output_scales, exact.outputs)
        errors.append(np.nan_to_num(error, nan=np.inf).max(axis=0))
        if exact.labels is not None:
            changed.append(float(np.mean(result.labels != exact.labels)))
    refused = 0 if program.network.detects_anomalies else len(rows) - len(accepted)
    return Accuracy(
        program, len(accepted), refused, np.max(errors, axis=0), max(changed, default=None)
    )
