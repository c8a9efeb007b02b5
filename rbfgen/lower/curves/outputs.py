"""Outputs that pass through a curve, which also does their scaling.

The rest of the program is lowered for the network without those curves. Each port then takes the
held sums to its outputs by pieces of its own, so that both keep a small output's relative accuracy.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rbfgen.arrays import Array, Bools, Floats, Ints
from rbfgen.errors import CheckFailed
from rbfgen.lower.curves.cutting import Line, cut_at_floats, cut_at_integers, steepest_slopes
from rbfgen.lower.curves.stored import StoredCurves, store_floats, store_integers
from rbfgen.lower.fixed.scales import INT32_MAX, whole_limits
from rbfgen.lower.interface import to_float32
from rbfgen.lower.number_format import Request
from rbfgen.lower.ports import OutputStage
from rbfgen.lower.program import Program
from rbfgen.lower.tables import ConstTable, TableField
from rbfgen.model import Column
from rbfgen.model.curve import Curve, through_curves

_FLOAT_MAX = 3e38
# Across a sum's range. The sums take all of their 32 bits whatever this is; it only has to be fine
# enough that the bound's allowance for rounding to it is negligible.
_SUM_STEPS = 2.0**28
BISECTIONS = 20  # find the sum for a target to a millionth of its range, with no second curve


@dataclass(frozen=True)
class CurvedOutputs(OutputStage):
    curves: StoredCurves
    limits: Array  # of each output, in the port's own type: rounding must not take one past them
    lows: Ints | None  # integer pieces count their steps from these sums
    slopes: Floats  # the steepest of each curve
    scales: Floats  # of the port's outputs
    reach: Array  # the sums that give `limits`, or the ends of a curve that stops short of them

    def __call__(self, sums: Array) -> Array:
        return np.asarray(np.clip(self._through(sums), *self.limits.T))

    def _through(self, sums: Array) -> Array:
        return self.curves(sums.astype(np.float32) if self.lows is None else sums - self.lows)

    def sums_for(self, outputs: Ints) -> Ints:
        """The integer sums that give one row of outputs, by the C's bisection."""
        sums, high = self.reach.T.astype(np.int64)
        step = high - sums
        for _ in range(BISECTIONS):
            step >>= 1
            sums = sums + step * (self._through((sums + step)[None])[0] <= outputs)
        return np.asarray(sums)

    def error(self, of_sums: Floats) -> Floats:
        size = np.abs(self.limits).max(axis=1)
        holding = 2.0**-24 * size if self.lows is None else 1.0  # the limits are rounded
        return np.asarray(of_sums * self.slopes + (self.curves.errors + holding) / self.scales)

    def fields(self) -> list[TableField]:
        suffix, c_type = ("", "float") if self.lows is None else ("_fixed", "int32_t")
        return [
            TableField(f"first_piece{suffix}", "uint32_t", self.curves.firsts),
            TableField(f"n_pieces{suffix}", "uint32_t", self.curves.counts),
            TableField(f"least{suffix}", c_type, self.limits[:, 0]),
            TableField(f"most{suffix}", c_type, self.limits[:, 1]),
        ]

    def tables(self, names: Sequence[str]) -> list[ConstTable]:
        return [self.curves.table(names)]


def before_curves(request: Request) -> Request:
    """The request for the sums that the output curves take."""
    network = request.network
    if not (curves := network.output_curves):
        return request
    trained = np.array([(column.low, column.high) for column in network.outputs])
    trained, accepted = (
        through_curves(curves, limits.T, backwards=True).T
        for limits in (trained, request.ranges.outputs)
    )
    for name, (low, high) in zip(network.output_names, accepted, strict=True):
        if low >= high:
            raise CheckFailed(f"the curve of {name!r} never enters its range. Widen that range.")
    trained = np.where(np.diff(trained) > 0, trained, accepted)
    outputs = tuple(
        Column(name, low, high)
        for name, (low, high) in zip(network.output_names, trained.tolist(), strict=True)
    )
    return replace(
        request,
        network=replace(network, outputs=outputs, output_curves=()),
        ranges=replace(request.ranges, outputs=accepted),
    )


def scales_before_curves(request: Request) -> Floats:
    """For the sums of a request from `before_curves`, which no user sees."""
    return np.asarray(_SUM_STEPS / np.diff(request.ranges.outputs)[:, 0])


def with_output_curves(
    request: Request, program: Program, step: Array, offset: Array, bits: int = 0
) -> Program:
    """`program` is that of `before_curves`, in which a sum stands for sum * step + offset."""
    network, accepted, choices = request.network, request.ranges.outputs, request.choices
    if not network.output_curves:
        return program
    curves = [
        curve or Curve(limits, limits)
        for curve, limits in zip(network.output_curves, accepted, strict=True)
    ]
    slopes = np.array([
        steepest_slopes(curve, *limits)[0].max(initial=0.0)
        for curve, limits in zip(curves, program.ranges.outputs, strict=True)
    ])  # fmt: skip
    to_sum = [Line(1 / a, -b / a) for a, b in zip(step.tolist(), offset.tolist(), strict=True)]
    assert program.sum_limits is not None
    far = np.array([-1, 1]) * (INT32_MAX if bits else _FLOAT_MAX)
    sum_limits = np.where(_never_passes(request), far, program.sum_limits)
    sum_limits = sum_limits.astype(program.sum_limits.dtype)

    ports = []
    for port in program.ports:
        scales = port.output_scales
        if port.is_exact:
            cuts = [
                cut_at_integers(curve, Line(line.gain, line.shift - low), Line(scale), high - low)
                for curve, line, scale, (low, high) in zip(
                    curves, to_sum, scales, sum_limits.tolist(), strict=True
                )
            ]
            stored = store_integers("output_pieces_fixed", cuts, bits, choices)
            limits, lows = whole_limits(accepted, scales), sum_limits[:, 0]
            if (np.abs(limits).max(axis=1) + stored.errors > INT32_MAX).any():
                raise CheckFailed("an output could overflow int32_t. Give it a smaller --scale.")
        else:  # over the whole curve, as the gradient is that of the model even past a limit
            cuts = [
                cut_at_floats(curve, line, Line(1.0), *_past_the_ends(line(curve.knots)))
                for curve, line in zip(curves, to_sum, strict=True)
            ]
            stored = store_floats("output_pieces", cuts, choices)
            limits, lows = to_float32(accepted), None
        outputs = CurvedOutputs(stored, limits, lows, slopes, scales, program.sum_limits)
        ports.append(replace(port, outputs=outputs))
    return replace(program, head=request.head, ports=tuple(ports), sum_limits=sum_limits)


def sum_ranges(program: Program) -> Array:
    """The sums within which each output stays in its range and follows them."""
    outputs = program.main_port.outputs
    return outputs.reach if isinstance(outputs, CurvedOutputs) else np.asarray(program.sum_limits)


def _never_passes(request: Request) -> Bools:
    """For each end of each output: its curve levels off within the accepted range."""
    ends = [
        curve.values[[0, -1]] if curve else (-np.inf, np.inf)
        for curve in request.network.output_curves
    ]
    return np.asarray((np.array(ends) - request.ranges.outputs) * [-1, 1] <= 0)


def _past_the_ends(knots: Floats) -> list[float]:
    margin = np.abs(knots).max()
    return list(to_float32(np.array([knots[0] - margin, knots[-1] + margin])).tolist())
