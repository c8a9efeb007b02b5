"""Put a fixed-point program together. It depends on no target: every core gives the same bits."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from rbfgen.arrays import Floats, map_chunks
from rbfgen.errors import InputError
from rbfgen.lower.cost import TileCost
from rbfgen.lower.curves.outputs import before_curves, scales_before_curves, with_output_curves
from rbfgen.lower.fixed.bound import activation_errors, partition
from rbfgen.lower.fixed.centers import FixedCenters
from rbfgen.lower.fixed.distances import fixed_layer
from rbfgen.lower.fixed.scales import choose_scales
from rbfgen.lower.fixed.weights import ProbeValues, SumProblem, quantise_sums
from rbfgen.lower.geometry import OCTAVES_PER_S, Geometry
from rbfgen.lower.interface import to_float32
from rbfgen.lower.layer import ChipLayer
from rbfgen.lower.number_format import Request
from rbfgen.lower.ports import Port, float_port
from rbfgen.lower.probes import probe_rows
from rbfgen.lower.program import Program
from rbfgen.lower.sparse import cheaper_storage
from rbfgen.lower.tiling import Tiling, negligible_beyond, tile_by_place, tile_in_order
from rbfgen.portable import matmul

if TYPE_CHECKING:
    from rbfgen.lower.fixed.format import FixedFormat

_COMMON_UNIT_ERROR = 5e-4  # of an output's range: a tenth of the default tolerance
# A score's error counts only where it changes a label, so a classifier takes an exp table of a
# quarter of the size, which errs 16 times as much.
_SCORE_LEEWAY = 16


def lower_fixed(format: "FixedFormat", curved: Request) -> Program:
    request = before_curves(curved)
    network, head = request.network, request.head
    if network.basis != "gaussian":
        raise InputError(
            f"fixed point takes only the gaussian basis, not {network.basis}. "
            "Use --precision float32, or fit a Gaussian network to it with `rbfgen reduce`."
        )
    geometry = Geometry.of(network.layer, request.ranges.inputs, OCTAVES_PER_S)
    probes = to_float32(probe_rows(network, request.ranges, seed=1)).astype(np.float64)
    judged_by = head.error_scales(probes)
    weights = geometry.padded(network.dense_weights)
    linear = geometry.along_axes(network.linear)
    linear = np.zeros((geometry.n_axes, network.n_sums)) if linear is None else linear
    tail = matmul(np.abs(geometry.box).max(axis=0), np.abs(linear))
    score_size = float((np.abs(weights).sum(axis=0) + np.abs(network.bias) + tail).max()) or 1.0
    input_scales, sum_scales = choose_scales(curved, format.min_steps, score_size)

    sizes = np.abs(weights) / judged_by
    layer, deviation, z_error = fixed_layer(
        format, geometry, input_scales, request.choices, _enough_steps(geometry, sizes)
    )
    boxes = partition(geometry, sizes.max(axis=1))
    leeway = _SCORE_LEEWAY if head.sums_share_scale else 1
    exponential = format.exponential(layer.distances.unit, boxes, sizes / leeway, request.choices)
    cost = format.tile_cost(layer.distances, network.weights.shape[1])
    tiling = _tile(format, request, layer, cost, probes, judged_by, z_error)

    z = layer.locate(layer.inputs[0](to_float32(probes[:, geometry.slots])))
    values = map_chunks(
        lambda rows: exponential(layer.distances(rows)) * tiling.visited(rows), z, len(weights)
    )
    linear = linear / layer.axis_gain[:, None]
    errors = activation_errors(
        boxes, deviation, exponential, tiling.groups.cutoff if tiling.groups else None
    )
    problem = SumProblem(
        request,
        format.bits,
        format.max_weight,
        weights,
        bias=network.bias - matmul(layer.axis_shift, linear),
        linear=linear,
        z_size=np.abs(layer.on_chip(np.array(geometry.box))).max(axis=0),
        z_error=z_error,
        boxes=boxes,
        activation_errors=errors,
        amplitude=exponential.amplitude,
    )
    seen = ProbeValues(values / exponential.amplitude, z.astype(np.float64), network.sums(probes))
    inner_scales = scales_before_curves(request) if curved.network.output_curves else sum_scales
    sums, outputs = quantise_sums(problem, inner_scales, seen)
    body = FixedCenters(
        network,
        layer,
        exponential,
        tiling,
        sums.weights,
        sums.start,
        sums.linear,
        cost,
        format,
        sums.units,
        outputs.integers,
        outputs.bound,
        max_active=float((boxes.peak + errors).sum(axis=1).max()),
    )
    if head.sums_share_scale:
        sum_scales = np.full(network.n_outputs, sum_scales[0] if head.outputs_are_sums else 1.0)
    ports = (
        float_port(layer.inputs[0], outputs.floats, network.n_inputs, network.n_outputs),
        Port("_fixed", "int32_t", layer.inputs[1], outputs.integers, input_scales, sum_scales),
    )
    program = Program(format, head, ports, cheaper_storage(request, body), outputs.limits)
    step, offset = outputs.floats.step, outputs.floats.offset
    return with_output_curves(curved, program, step, offset, format.bits)


def _enough_steps(geometry: Geometry, sizes: Floats) -> float:
    """Beside a centre's few terms, a shift of its own is dear; beside a full row it is not.

    Half a step moves a value by up to 0.36 steps' share of a width, and centres err independently.
    """
    if geometry.inverse_widths.all():
        return np.inf
    return float(0.36 * np.sqrt(np.square(sizes).sum(axis=0)).max() / _COMMON_UNIT_ERROR)


def _tile(
    format: "FixedFormat",
    request: Request,
    layer: ChipLayer,
    cost: TileCost,
    probes: Floats,
    judged_by: Floats,
    z_error: Floats,
) -> Tiling:
    runs, choices = request.head.center_runs(), request.choices
    if len(runs) == 1:
        cutoff = negligible_beyond(request.network, probes, format.skipping_error * judged_by)
        grouped = tile_by_place(layer.geometry, max(format.lanes), cutoff, probes, choices)
        if grouped and grouped.groups:
            edges = map(layer.on_chip, (grouped.groups.low, grouped.groups.high))
            low, high = np.sort(list(edges), axis=0)
            low, high = np.floor(low - z_error), np.ceil(high + z_error)
            groups = replace(grouped.groups, low=low.astype(np.int64), high=high.astype(np.int64))
            return replace(grouped, groups=groups)
    return tile_in_order(runs, choices.decide("lanes", cost.best_lanes(runs, format.lanes)))
