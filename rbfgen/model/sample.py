"""The typical rows that come with a model which was fitted elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.errors import InputError
from rbfgen.model.columns import Column, describe_columns
from rbfgen.model.hold_out import HoldOut, find_hold_out
from rbfgen.model.limits import MAX_INPUTS, check_count
from rbfgen.model.ranges import with_input_ranges


@dataclass(frozen=True, eq=False)
class Sample:
    """Typical raw rows, and the input columns that they describe."""

    rows: Floats
    columns: tuple[Column, ...]
    hold_out: HoldOut

    @property
    def middle(self) -> Floats:
        return np.array([column.low / 2 + column.high / 2 for column in self.columns])

    @property
    def spans(self) -> Floats:
        return np.array([column.span for column in self.columns])


def read_sample(X: Any, names: Sequence[str] | None = None) -> Sample:
    """X as a Sample. `names` picks and orders a DataFrame's columns, or labels an array's."""
    header = list(getattr(X, "columns", ()))
    if header and all(isinstance(name, str) for name in header):
        if names is None:
            names = header
        elif missing := [name for name in names if name not in header]:
            raise InputError(f"X lacks the input columns {', '.join(missing)}.")
        else:
            X = X[list(names)]
    shape: tuple[int, ...] = getattr(X, "shape", ())
    check_count("inputs", shape[1] if len(shape) == 2 else 0, MAX_INPUTS)
    try:
        values = np.asarray(X.toarray() if hasattr(X, "toarray") else X)
        if np.iscomplexobj(values):
            raise TypeError("it holds complex ones")
        rows = values.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"X must be a table of real numbers: {error}.") from None
    if rows.ndim != 2 or not rows.size:
        raise InputError(f"X has shape {rows.shape}; it must be (rows, inputs), and not empty.")
    if names is not None and len(names) != rows.shape[1]:
        raise InputError(f"X has {rows.shape[1]} columns, but there are {len(names)} input names.")
    if not np.isfinite(rows).all():
        row, column = np.argwhere(~np.isfinite(rows))[0]
        raise InputError(f"X[{row}, {column}] is NaN or infinity. Remove such rows.")
    hold_out = find_hold_out(rows)
    return Sample(rows, with_input_ranges(describe_columns(rows, names), rows, hold_out), hold_out)
