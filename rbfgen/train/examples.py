"""What a trainer is given: rows in raw units, with their columns, weights and groups."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rbfgen.arrays import Array, Floats, Ints
from rbfgen.errors import InputError
from rbfgen.model import Classes, Column, describe_columns
from rbfgen.model.columns import clip_limits
from rbfgen.model.curve import Curves
from rbfgen.model.ellipsoids import Ellipsoids
from rbfgen.model.hold_out import HoldOut
from rbfgen.model.limits import MAX_INPUTS, MAX_OUTPUTS, check_count
from rbfgen.model.window import Window
from rbfgen.train.settings import MAX_TRAINED_CENTERS


@dataclass(frozen=True)
class Examples:
    """A table in raw units. `y` is a matrix of outputs, or of each class's probability."""

    X: Floats
    y: Floats
    inputs: tuple[Column, ...]
    outputs: tuple[Column, ...] = ()
    classes: Classes | None = None
    sample_weight: Floats | None = None
    lags: int = 0
    groups: Ints | None = None  # rows with the same number are held out together
    window: Window | None = None  # the inputs are its features
    starts: Ints | None = None  # each window's first sample, while its features are to be chosen
    hold_out: HoldOut | None = None  # if not given, it is found from the rows
    curves: tuple[Curves, Curves] | None = None  # of the inputs and outputs; found if not given
    name_row: Callable[[int], str] = "X[{}]".format  # for a message
    # For fitting to another network, whose columns and their ranges are kept:
    is_imitation: bool = False
    novelty_layer: Ellipsoids | None = None
    close_enough: float | None = None  # a loss that is not worth more centres
    max_centers: int = MAX_TRAINED_CENTERS

    @classmethod
    def from_arrays(
        cls,
        X: Floats,
        y: Array,
        *,
        classify: bool,
        sample_weight: Floats | None = None,
        input_names: Sequence[str] | None = None,
        output_names: Sequence[str] | None = None,
        lags: int = 0,
        labels: Array | None = None,
        groups: Array | None = None,
        clip: Mapping[str, Sequence[float]] | Sequence[float] | None = None,
        window: Window | None = None,
        starts: Ints | None = None,
    ) -> "Examples":
        """From finite inputs, and outputs or labels. A row of zero weight is as good as absent."""
        check_count("inputs", 0 if window else X.shape[1], MAX_INPUTS)
        if groups is not None:
            if groups.shape != (len(X),):
                raise InputError(f"groups has shape {groups.shape}; it must be ({len(X)},).")
            groups = np.unique(
                groups.astype(str) if groups.dtype == object else groups, return_inverse=True
            )[1]
        if sample_weight is not None:
            counted = _counted_rows(sample_weight, len(X))
            X, y, sample_weight = X[counted], y[counted], sample_weight[counted]
            groups = None if groups is None else groups[counted]
            starts = None if starts is None else starts[counted]
        if len(X) < 2:
            raise InputError("1 sample is too few to train on. Give at least two rows.")
        inputs = describe_columns(X, input_names)
        if not classify:
            values = np.asarray(y, np.float64).reshape(len(X), -1)
            check_count("outputs", values.shape[1], MAX_OUTPUTS)
            outputs = describe_columns(values, output_names, prefix="y")
            outputs = _clipping(outputs, clip)
            values = np.clip(values, *clip_limits(outputs))
            return cls(
                X, values, inputs, outputs, None, sample_weight, lags, groups, window, starts
            )
        if clip is not None:
            raise InputError("--clip is for regression, and these outputs are classes.")
        labels = np.unique(y if labels is None else labels)
        if len(labels) < 2:
            raise InputError(f"the rows hold one class, {labels[0]}. Give at least two classes.")
        rule = "binary" if len(labels) == 2 else "argmax"
        column = output_names[0] if output_names else "class"
        classes = Classes(column, tuple(labels), rule, probabilities=True)  # type: ignore[arg-type]
        targets = one_hot(y, labels)
        return cls(X, targets, inputs, (), classes, sample_weight, 0, groups, window, starts)


def _clipping(
    outputs: tuple[Column, ...], clip: Mapping[str, Sequence[float]] | Sequence[float] | None
) -> tuple[Column, ...]:
    """`clip` is (low, high) for every output, or for each one that it names."""
    if clip is None:
        return outputs
    columns = {column.name: column for column in outputs}
    for name, limits in (
        clip if isinstance(clip, Mapping) else dict.fromkeys(columns, clip)
    ).items():
        if name not in columns:
            raise InputError(f"--clip names {name!r}. It must be one of: {', '.join(columns)}.")
        if np.shape(limits) != (2,) or not (np.isfinite(limits).all() and limits[0] < limits[1]):
            raise InputError(f"--clip needs two finite limits for {name!r}, the lower one first.")
        column = columns[name]
        low, high = np.clip([column.low, column.high], limits[0], limits[1])
        if low == high and column.low < column.high:
            raise InputError(
                f"no value of {name!r} lies within --clip. Check its limits and units."
            )
        columns[name] = replace(column, low=low, high=high, accepted=tuple(limits), clips=True)
    return tuple(columns.values())


def one_hot(y: Array, labels: Array) -> Floats:
    matches = np.asarray(y.reshape(-1, 1) == labels, np.float64)
    if len(unknown := y.ravel()[~matches.any(axis=1)]):
        raise InputError(f"the label {unknown[0]} is not among the classes, {labels.tolist()}.")
    return matches


def _counted_rows(weights: Floats, n_rows: int) -> Array:
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}; it must be ({n_rows},).")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError("sample weights must be finite, not negative, and not all zero.")
    return np.asarray(weights > 0)
