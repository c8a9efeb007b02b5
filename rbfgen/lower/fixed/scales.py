"""The powers of ten that turn raw units into the integers of the _fixed functions."""

import math

import numpy as np

from rbfgen.arrays import Floats, Ints
from rbfgen.errors import InputError, ScaleMismatch
from rbfgen.lower.curves.cutting import steepest_slopes
from rbfgen.lower.front_ends import front_end_of
from rbfgen.lower.interface import check_names
from rbfgen.lower.number_format import Request
from rbfgen.model import Column, Network

INT32_MAX = 2**31 - 1
_SCORE_STEPS = 2**24  # leaves room for a retrained model's larger scores
_FINEST = 1e-9  # of a column's size: a span that asks for more steps than any int32_t has
_ROUNDING_ROOM = 1.001  # a curve's arithmetic may pass a limit before the output is held within it


def choose_scales(request: Request, min_steps: int, score_size: float) -> tuple[Floats, Floats]:
    """The scale of each input and of each sum. No class score is larger than `score_size`."""
    network, ranges = request.network, request.ranges
    front_end = front_end_of(network)
    given = front_end.scales_by_input(request.scales)
    check_names("--scale", given, [*network.input_names, *network.output_names])
    for name, scale in given.items():
        if not (1e-40 < scale < 1e40 and math.isclose(scale, _power_below(scale * 1.5))):
            raise InputError(f"the scale of {name!r} must be a power of ten, such as 1 or 100.")

    def choose(column: Column, limits: Floats, span: float, checked: bool = True) -> float:
        """A scale with `min_steps` to the `span`, if the limits leave room for it."""
        size = float(np.abs(limits).max()) or 1.0
        room = size * (1 + request.choices.spare(1))  # a packed model's range may reach further
        wanted = (
            10 * _power_below(min_steps / max(span, _FINEST * size)) if span < math.inf else 1.0
        )
        scale = given.get(column.name, min(wanted, _power_below((INT32_MAX - 1) / room)))
        if checked:
            _check_fit(column.name, size, scale)
        return scale

    # A past output is as fine as a predicted one, even if the log held only whole numbers.
    fed_back = front_end.fed_back
    inputs = [
        choose(
            column, limits, math.inf if column.whole and column.name not in fed_back else span, used
        )
        for column, limits, span, used in zip(
            network.inputs,
            ranges.inputs,
            _spans_to_resolve(network, ranges.inputs),
            np.array([column.low < column.high for column in network.inputs])
            | network.layer.used_inputs,
            strict=True,
        )
    ]
    if not request.head.sums_share_scale:
        # An output with a curve keeps its relative accuracy, and so takes every step that fits.
        curves = network.output_curves or [None] * len(network.outputs)
        outputs = [
            choose(column, limits * _ROUNDING_ROOM, 0.0)
            if curve
            else choose(column, limits, np.ptp(limits))
            for column, limits, curve in zip(network.outputs, ranges.outputs, curves, strict=True)
        ]
        return front_end.agree_scales(np.array(inputs), np.array(outputs))
    scale = _power_below(_SCORE_STEPS / score_size)
    if request.head.outputs_are_sums:
        scale = given.get(network.output_names[0], scale)
        _check_fit(network.output_names[0], 1.5 * score_size, scale)
    return np.array(inputs), np.full(network.n_sums, scale)


def _spans_to_resolve(network: Network, limits: Floats) -> Floats:
    """Each input's span; with a curve, the span in which its steepest part would rise as far."""
    spans = np.diff(limits)[:, 0]
    for index, curve in enumerate(network.layer.curves):
        if curve and (rise := np.ptp(curve(limits[index]))):
            steepest = steepest_slopes(curve, *limits[index])[0].max()
            spans[index] = min(spans[index], rise / steepest)
    return spans


def whole_limits(limits: Floats, scales: Floats) -> Ints:
    """The accepted integers. A limit such as 0.3 at scale 10 means 3, however it is rounded."""
    scaled = limits * scales[:, None]
    slack = 1e-14 * np.abs(scaled).max(axis=1)
    low, high = np.ceil(scaled[:, 0] - slack), np.floor(scaled[:, 1] + slack)
    if (high < low).any():
        low_end, high_end = limits[np.argmax(high < low)]
        raise ScaleMismatch(
            f"no integer stands for a value from {low_end:g} to {high_end:g} at that input's "
            "scale. Give it a larger --scale."
        )
    return np.column_stack([low, high]).astype(np.int64)


def _power_below(value: float) -> float:
    return float(f"1e{math.floor(math.log10(value))}")


def _check_fit(name: str, size: float, scale: float) -> None:
    if size * scale > INT32_MAX - 1:
        raise ScaleMismatch(
            f"{name!r} reaches {size:g}, which at the scale {scale:g} overflows int32_t. "
            "Give it a smaller --scale."
        )
