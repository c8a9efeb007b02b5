"""From a table in raw units to standardised rows, and from a draft back to a network."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Array, Floats
from rbfgen.errors import InputError
from rbfgen.model import Classes, Column, Layer, Network, describe_columns
from rbfgen.model.limits import MAX_INPUTS, MAX_OUTPUTS, check_count
from rbfgen.model.series import last_outputs
from rbfgen.train.draft import Draft
from rbfgen.train.rows import Rows
from rbfgen.train.settings import MAX_TRAINED_CENTERS, Settings

# Not worth more centres: an RMSE of 0.14 % of the deviation; for classes, one row in 5,000.
_NEGLIGIBLE_LOSS = {False: 2e-6, True: 2e-4}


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
    # For fitting to another network:
    novelty_layer: Layer | None = None
    close_enough: float | None = None  # a loss that is not worth more centres
    most_centers: int = MAX_TRAINED_CENTERS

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
    ) -> "Examples":
        """From finite inputs, and outputs or labels. A row of zero weight is as good as absent."""
        check_count("inputs", X.shape[1], MAX_INPUTS)
        if sample_weight is not None:
            counted = _counted_rows(sample_weight, len(X))
            X, y, sample_weight = X[counted], y[counted], sample_weight[counted]
        if len(X) < 2:
            raise InputError("1 sample is too few to train on. Give at least two rows.")
        inputs = describe_columns(X, input_names)
        if not classify:
            values = np.asarray(y, np.float64).reshape(len(X), -1)
            check_count("outputs", values.shape[1], MAX_OUTPUTS)
            outputs = describe_columns(values, output_names, prefix="y")
            return cls(X, values, inputs, outputs, None, sample_weight, lags)
        labels = np.unique(y if labels is None else labels)
        if len(labels) < 2:
            raise InputError(f"the rows hold one class, {labels[0]}. Give at least two classes.")
        rule = "binary" if len(labels) == 2 else "argmax"
        column = output_names[0] if output_names else "class"
        classes = Classes(column, tuple(labels), rule, probabilities=True)  # type: ignore[arg-type]
        return cls(X, one_hot(y, labels), inputs, (), classes, sample_weight)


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


class Problem:
    def __init__(self, examples: Examples, settings: Settings) -> None:
        self.examples = examples
        X, y = examples.X, examples.y
        weights = np.ones(len(X)) if examples.sample_weight is None else examples.sample_weight
        weights = weights / weights.max()
        if not settings.time_ordered:
            X, y, weights = _merge_repeats(X, y, weights)

        self.offset, spread = _moments(X, weights)
        self.varying = np.flatnonzero(spread)
        if not len(self.varying):
            raise InputError("every input is constant, so there is nothing to predict from.")
        self.spread = spread[self.varying]
        # The priors expect inputs of size 1, so unstandardised ones get one common scale.
        self.width_unit = 1.0 if settings.standardize else float(self.spread.max())
        if not settings.standardize:
            self.spread[:] = self.width_unit
        inputs = X[:, self.varying]
        inputs -= self.offset[self.varying]
        inputs /= self.spread

        classify = examples.classes is not None
        self.output_mean, self.output_spread = np.zeros(1), np.ones(1)
        self.carried = _carried_outputs(examples, settings, self.varying)
        if not classify:
            y = y if self.carried is None else y - X @ self.carried
            self.output_mean, self.output_spread = _moments(y, weights)
            y = (y - self.output_mean) / np.where(self.output_spread, self.output_spread, np.inf)
        elif settings.class_weight == "balanced":
            weights = weights * (y @ (1 / (weights @ y)))
        negligible = examples.close_enough or _NEGLIGIBLE_LOSS[classify]
        self.rows = Rows(inputs, y, weights / weights.mean(), classify, negligible)

    def network(self, draft: Draft) -> Network:
        """The draft in raw units. The inverse widths that all centres share go into the scale."""
        plan, examples, size = draft.plan, self.examples, len(draft)
        common = np.exp(draft.by_axis[0])
        inverse_widths = draft.inverse_widths / common
        if plan.layout != "per_input":
            inverse_widths = inverse_widths[: 1 if plan.layout == "shared" else size, :1]
        scale, projection = np.zeros(len(examples.inputs)), None
        if plan.projection:
            scale[self.varying] = 1 / self.spread
            projection = np.zeros((len(scale), plan.n_axes))
            projection[self.varying] = draft.axes * common
            slots = np.eye(plan.n_axes)
        else:
            scale[self.varying] = draft.axes @ common / self.spread
            slots = np.eye(len(scale))[self.varying[draft.axes.argmax(axis=0)]]
        if plan.layout == "per_input":
            inverse_widths = inverse_widths @ slots
        weights = draft.weights * self.output_spread
        bias = weights[-1] + self.output_mean
        linear = slots.T @ (weights[size:-1] / common[:, None]) if plan.linear else None
        if linear is not None and self.carried is not None:
            linear += self.carried / np.where(scale, scale, 1)[:, None]
            bias += self.offset @ self.carried
        return Network(
            inputs=examples.inputs,
            layer=Layer(
                self.offset, scale, (draft.centers * common) @ slots, inverse_widths, projection
            ),
            weights=weights[:size],
            bias=bias,
            outputs=examples.outputs,
            classes=examples.classes,
            basis=plan.basis,
            linear=linear,
            lags=examples.lags,
        )


def _carried_outputs(examples: Examples, settings: Settings, varying: Array) -> Floats | None:
    """For a time series, the matrix that picks the last outputs from a row. Only the change from
    them is fitted, so that the priors draw the model towards repeating the last value."""
    if not (examples.lags and settings.needs_linear) or settings.drop_inputs or settings.projection:
        return None
    kept = np.diag(np.isin(np.arange(len(examples.inputs)), varying).astype(np.float64))
    return last_outputs(kept, examples.lags, len(examples.outputs))


def _merge_repeats(X: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Distinct rows in a fixed order, so that no row is both trained and validated on."""
    table = np.ascontiguousarray(np.hstack([X, y]))
    as_bytes = table.view(np.dtype((np.void, table.shape[1] * table.itemsize))).ravel()
    _, first, group = np.unique(as_bytes, return_index=True, return_inverse=True)
    totals = np.bincount(group, weights)
    # Rounding makes a weight of 3 the same as three repeats, to the last bit.
    return X[first], y[first], (totals / totals.max()).astype(np.float32).astype(np.float64)


def _moments(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and deviation, without overflow. Rounding noise counts as constant."""
    low, span = values.min(axis=0), np.ptp(values, axis=0)
    span[span <= np.maximum(1e-14 * np.abs(low), 1e-300)] = 0
    shares = (values - low) / np.where(span, span, 1)
    mean = weights @ shares / weights.sum()
    shares -= mean
    deviation = np.sqrt(weights @ np.square(shares, out=shares) / weights.sum())
    return low + mean * span, np.maximum(deviation, 1e-6) * span
