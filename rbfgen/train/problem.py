"""From examples in raw units to standardised rows, and from a fit to those back to a Network."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from rbfgen.arrays import Floats, Ints
from rbfgen.errors import InputError
from rbfgen.model import Column, Layer, Network
from rbfgen.model.columns import accepted_limits, clip_limits
from rbfgen.model.curve import Curves, through_curves
from rbfgen.model.hold_out import HoldOut, at_random, find_hold_out
from rbfgen.model.ranges import with_input_ranges
from rbfgen.model.specification import error_limits
from rbfgen.train.dataset import Dataset
from rbfgen.train.decades import choose_curves
from rbfgen.train.examples import Examples
from rbfgen.train.learned_curves import in_raw_units
from rbfgen.train.scaled_network import ScaledNetwork
from rbfgen.train.settings import Settings

HANDFUL = 8  # so few rows cannot tell noise from shape, so they are passed through
_DIRECTIONS = {"up": 1, "down": -1}
# Not worth more centres: an RMSE of 0.14 % of the deviation; for classes, one row in 5,000.
_NEGLIGIBLE_LOSS = {False: 2e-6, True: 2e-4}


class Problem:
    """The distinct rows of some examples, standardised, with their folds and ranges."""

    def __init__(self, examples: Examples, settings: Settings) -> None:
        self.examples = examples
        first, weights = _merge_repeats(examples)
        self.first_rows = first  # where each of the distinct rows stands among the examples
        self.X, self.y = X, y = examples.X[first], examples.y[first]
        in_file_order = np.argsort(first)
        self.hold_out = _hold_out(examples, first[in_file_order], weights[in_file_order], settings)
        self.hold_out = self.hold_out.take(np.argsort(in_file_order))
        self.inputs = _with_directions(examples.inputs, settings.monotone or {})
        if not examples.is_imitation:
            self.inputs = with_input_ranges(self.inputs, X, self.hold_out)

        self.input_curves, self.output_curves = examples.curves or self._logarithms(settings)
        X = through_curves(self.input_curves, X)
        y = through_curves(self.output_curves, y, backwards=True)
        self.offset, spread = moments(X, weights)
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
        clip = None
        if not classify:
            self.output_mean, self.output_spread = moments(y, weights)
            y = (y - self.output_mean) / self.output_unit * (self.output_spread > 0)
            if any(column.clips for column in examples.outputs):
                clip = (clip_limits(examples.outputs) - self.output_mean) / self.output_unit
        elif settings.class_weight == "balanced":
            weights = weights * (y @ (1 / (weights @ y)))
        negligible = examples.close_enough or _NEGLIGIBLE_LOSS[classify]
        self.rows = Dataset(inputs, y, weights / weights.mean(), classify, negligible, clip=clip)

    @property
    def output_unit(self) -> Floats:
        """What each output is divided by: its deviation, or 1 if it is constant."""
        return np.where(self.output_spread, self.output_spread, 1)

    def _logarithms(self, settings: Settings) -> tuple[Curves, Curves]:
        examples = self.examples
        if not (settings.curves and settings.standardize) or examples.lags or examples.window:
            return (), ()
        limits = error_limits(settings.max_error or 1, [column.name for column in examples.outputs])
        relative = [limit.is_relative for limit in limits]
        return choose_curves(self.inputs, examples.outputs, self.X, self.y, self.hold_out, relative)

    def raw_inputs(self, inputs: Floats, axes: Ints) -> Floats:
        """Accepted rows that have these values along some standardised inputs."""
        curved = np.tile(self.offset, (len(inputs), 1))
        curved[:, self.varying[axes]] += inputs * self.spread[axes]
        rows = through_curves(self.input_curves, curved, backwards=True)
        return np.asarray(np.clip(rows, *accepted_limits(self.inputs)))

    def standardised_inputs(self, X: Floats) -> Floats:
        return np.asarray(
            (through_curves(self.input_curves, X) - self.offset)[:, self.varying] / self.spread
        )

    def standardised_targets(self, y: Floats) -> Floats:
        sums = through_curves(self.output_curves, y, backwards=True) - self.output_mean
        return np.asarray(sums / self.output_unit)

    def errors(self, rows: Dataset, sums: Floats) -> Floats:
        """A regressor's, in raw units."""
        return self.raw_outputs(rows.answers(sums)) - self.raw_outputs(rows.targets)

    def raw_outputs(self, targets: Floats) -> Floats:
        return through_curves(self.output_curves, targets * self.output_spread + self.output_mean)

    def standardised_sums(self, network: Network, X: Floats) -> Floats:
        return np.asarray((network.uncurved_sums(X) - self.output_mean) / self.output_unit)

    def worst_errors(self, rows: Dataset, sums: Floats) -> Floats:
        return np.asarray(np.abs(self.errors(rows, sums)).max(axis=0))

    def network(self, net: ScaledNetwork) -> Network:
        """The network in raw units. The inverse widths that all centres share go into the scale."""
        family, examples, size = net.family, self.examples, len(net)
        common = np.exp(net.by_axis[0])
        inverse_widths = net.inverse_widths / common
        if family.layout != "per_input":
            inverse_widths = inverse_widths[: 1 if family.layout == "shared" else size, :1]
        scale, projection = np.zeros(len(examples.inputs)), None
        if family.projection:
            scale[self.varying] = 1 / self.spread
            projection = np.zeros((len(scale), family.n_axes))
            projection[self.varying] = net.axes * common
            slots = np.eye(family.n_axes)
        else:
            scale[self.varying] = net.axes @ (common * net.used_axes) / self.spread
            slots = np.eye(len(scale))[self.varying[net.axes.argmax(axis=0)]]
        if family.layout == "per_input":
            inverse_widths = inverse_widths @ slots
        weights = net.weights * self.output_spread
        bias = weights[-1] + self.output_mean
        linear = slots.T @ (weights[size:-1] / common[:, None]) if family.linear else None
        return Network(
            inputs=self.inputs,
            layer=Layer(
                self.offset,
                scale,
                (net.centers * common) @ slots,
                inverse_widths,
                projection,
                self._curves_of(net),
            ),
            weights=weights[:size],
            bias=bias,
            outputs=examples.outputs,
            classes=examples.classes,
            basis=family.basis,
            linear=linear,
            output_curves=self.output_curves,
            window=examples.window,
        )

    def _curves_of(self, net: ScaledNetwork) -> Curves:
        """The table's own, and on other inputs those that the network has learned."""
        curves = list(self.input_curves or [None] * len(self.inputs))
        for axis in np.flatnonzero(net.curved_axes):
            index = self.varying[axis]
            curves[index] = in_raw_units(
                net.curves[axis], self.offset[index], self.spread[axis], self.inputs[index].accepted
            )
        return tuple(curves)


def _with_directions(inputs: tuple[Column, ...], monotone: Mapping[str, str]) -> tuple[Column, ...]:
    columns = {column.name: column for column in inputs}
    for name, word in monotone.items():
        if name not in columns:
            raise InputError(f"--monotone names {name!r}. It must be one of: {', '.join(columns)}.")
        if word not in _DIRECTIONS:
            raise InputError(f"--monotone is {word!r} for {name!r}. Give up or down.")
        columns[name] = replace(columns[name], monotone=_DIRECTIONS[word])
    return tuple(columns.values()) if monotone else inputs


def _merge_repeats(examples: Examples) -> tuple[Ints, Floats]:
    """Where each distinct row first stands, and its total weight. They are sorted by value, so
    that a table gives the same network in any order, unless the order is that of a log."""
    groups = np.zeros(len(examples.X)) if examples.groups is None else examples.groups
    table = np.ascontiguousarray(np.column_stack([examples.X, examples.y, groups]))
    as_bytes = table.view(np.dtype((np.void, table.shape[1] * table.itemsize))).ravel()
    _, first, distinct = np.unique(as_bytes, return_index=True, return_inverse=True)
    weights = examples.sample_weight
    totals = np.bincount(distinct, None if weights is None else weights / weights.max())
    # Rounding makes a weight of 3 the same as three repeats, to the last bit.
    return first, (totals / totals.max()).astype(np.float32).astype(np.float64)


def _hold_out(examples: Examples, rows: Ints, repeats: Floats, settings: Settings) -> HoldOut:
    if examples.hold_out:
        return examples.hold_out.take(rows)
    X, y = examples.X[rows], examples.y[rows]
    outputs, labels = (None, y.argmax(axis=1)) if examples.classes else (y, None)
    if examples.is_imitation and not settings.time_ordered:  # a network answers alike at any time
        return at_random(X, labels, settings.seed)
    return find_hold_out(
        X,
        outputs,
        labels,
        groups=None if examples.groups is None else examples.groups[rows],
        repeats=repeats,
        time_ordered=settings.time_ordered,
        names=[column.name for column in examples.inputs + examples.outputs],
        seed=settings.seed,
    )


def moments(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and deviation, without overflow. Rounding noise counts as constant."""
    low, span = values.min(axis=0), np.ptp(values, axis=0)
    span[span <= np.maximum(1e-14 * np.abs(low), 1e-300)] = 0
    shares = (values - low) / np.where(span, span, 1)
    mean = weights @ shares / weights.sum()
    shares -= mean
    deviation = np.sqrt(weights @ np.square(shares, out=shares) / weights.sum())
    return low + mean * span, np.maximum(deviation, 1e-6) * span
