"""Put a fixed-point program together."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from rbfgen.arrays import Floats, map_chunks
from rbfgen.errors import InputError
from rbfgen.lower.fixed import reference
from rbfgen.lower.fixed.bound import Partition, activation_errors, partition
from rbfgen.lower.fixed.exponential import Q15_MOST_AMPLITUDE, q15_exponential, q31_exponential
from rbfgen.lower.fixed.front import fixed_front
from rbfgen.lower.fixed.scales import choose_scales
from rbfgen.lower.fixed.stages import Exponential, FixedInputs
from rbfgen.lower.fixed.weights import Samples, SumProblem, quantise_sums
from rbfgen.lower.geometry import OCTAVES_PER_S, Geometry
from rbfgen.lower.interface import Ranges, to_float32
from rbfgen.lower.probes import error_scales, probe_rows
from rbfgen.lower.stages import Front
from rbfgen.lower.tiling import (
    Tiling,
    choose_lanes,
    class_runs,
    negligible_beyond,
    tile_by_place,
    tile_in_order,
)
from rbfgen.model import Network
from rbfgen.portable import matmul

_SKIPPING_ERROR = {16: 4e-4, 32: 2e-7}  # of an output's range
_TABLE_ERROR = 5e-4  # of an output's range, were every entry wrong the same way


def lower_fixed(
    network: Network, ranges: Ranges, bits: int, scales: Mapping[str, float], learns: bool = False
) -> reference.FixedProgram:
    """The result depends on no target: every core computes the same bits.

    If the model `learns`, its sums must be able to reach all of the accepted outputs.
    """
    if network.basis != "gaussian":
        raise InputError(
            f"fixed point takes only the gaussian basis, not {network.basis}. "
            "Use --precision float32, or fit a Gaussian network to it with `rbfgen reduce`."
        )
    geometry = Geometry.of(network.layer, ranges.inputs, OCTAVES_PER_S)
    probes = to_float32(probe_rows(network, ranges, seed=1)).astype(np.float64)
    judged_by = error_scales(network, probes)
    weights = geometry.padded(network.dense_weights)
    linear = geometry.along_axes(network.linear)
    linear = np.zeros((geometry.n_axes, network.n_sums)) if linear is None else linear
    tail = matmul(np.abs(geometry.box).max(axis=0), np.abs(linear))
    score_size = float((np.abs(weights).sum(axis=0) + np.abs(network.bias) + tail).max()) or 1.0
    input_scales, sum_scales = choose_scales(network, ranges, bits, scales, score_size)

    front, deviation, z_error = fixed_front(geometry, input_scales, bits)
    sizes = np.abs(weights) / judged_by
    boxes = partition(geometry, sizes.max(axis=1))
    exponential = _exponential(front.distances.unit, bits, boxes, sizes)
    tiling = _tile(network, geometry, front, bits, probes, judged_by, z_error)

    x = reference.convert_float(front.inputs, to_float32(probes[:, geometry.slots]))
    z = reference.locate(front.projection, bits, x)
    values = map_chunks(
        lambda rows: reference.activations(front.distances, exponential, tiling, bits, rows),
        z,
        len(weights),
    )
    samples = Samples(values / exponential.amplitude, z.astype(np.float64), network.sums(probes))
    linear = linear / front.axis_gain[:, None]
    problem = SumProblem(
        network,
        bits,
        weights,
        bias=network.bias - matmul(front.axis_shift, linear),
        linear=linear,
        z_size=np.abs(np.array(geometry.box) * front.axis_gain + front.axis_shift).max(axis=0),
        z_error=z_error,
        boxes=boxes,
        activation_errors=activation_errors(
            boxes, deviation, exponential, tiling.groups.cutoff if tiling.groups else None
        ),
        amplitude=exponential.amplitude,
        spans_outputs=learns,
    )
    sums, outputs, bound = quantise_sums(problem, ranges, sum_scales, samples)
    if network.classes:
        sum_scales = np.full(network.n_outputs, 1.0 if network.head == "vote" else sum_scales[0])
    return reference.FixedProgram(
        bits,
        network,
        ranges,
        geometry,
        front,
        exponential,
        tiling,
        sums,
        outputs,
        input_scales,
        sum_scales,
        bound,
        most_active=float((boxes.peak + problem.activation_errors).sum(axis=1).max()),
    )


def _exponential(unit: float, bits: int, boxes: Partition, sizes: Floats) -> Exponential:
    if bits == 32:
        return q31_exponential(unit)
    # Activations and weights share a sum's 32 bits; the more centres add up, the fewer each has.
    totals = np.maximum(matmul(boxes.peak, sizes).max(axis=0), 1e-30)
    typical = sizes.sum(axis=0) / np.maximum(np.count_nonzero(sizes, axis=0), 1)
    balanced = np.sqrt(2.0**33 * typical / totals)
    spare = 2.0**17 * sizes.max(axis=0) / totals  # what 16-bit weights leave unused
    wanted = np.maximum(balanced, spare)[sizes.any(axis=0)].min(initial=math.inf)
    amplitude = float(np.clip(wanted, 2**10, Q15_MOST_AMPLITUDE))
    return q15_exponential(unit, amplitude, _TABLE_ERROR / totals.max())


def _tile(
    network: Network,
    geometry: Geometry,
    front: Front[FixedInputs],
    bits: int,
    probes: Floats,
    judged_by: Floats,
    z_error: Floats,
) -> Tiling:
    runs, n_weights = class_runs(network), network.weights.shape[1]
    stretched = front.distances.form == "stretched"
    rows = geometry.n_axes if stretched else (geometry.n_axes + 1) // 2 + 1
    work = rows * (4 if stretched else 3) + 12
    lanes = choose_lanes(
        runs,
        [1, 2, 3, 4] if bits == 16 else [1],
        cycles=lambda lanes: lanes * work + 3 * rows + 6 + n_weights * (4 + 3 * -(-lanes // 2)),
        flash=lambda lanes, stored: 300 + stored * (4 * rows + 2 * n_weights) + 60 * lanes,
    )
    if network.head != "vote" and len(geometry.slots):
        cutoff = negligible_beyond(network, probes, _SKIPPING_ERROR[bits] * judged_by)
        points = geometry.points(probes[:, geometry.slots])
        grouped = tile_by_place(geometry, front, 4 if bits == 16 else 1, cutoff, points)
        if grouped and grouped.groups:
            low = np.floor(grouped.groups.low - z_error).astype(np.int64)
            high = np.ceil(grouped.groups.high + z_error).astype(np.int64)
            return replace(grouped, groups=replace(grouped.groups, low=low, high=high))
    return tile_in_order(runs, lanes)
