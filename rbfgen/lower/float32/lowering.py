"""Choose the fastest float32 program that is as exact as float32 can usefully be."""

from dataclasses import replace

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.errors import CheckFailed
from rbfgen.lower.cost import TileCost
from rbfgen.lower.float32.activations import FloatActivation, activations_for
from rbfgen.lower.float32.centers import FloatCenters
from rbfgen.lower.float32.distances import (
    Difference,
    Expanded,
    Factored,
    FloatDistances,
    float_layer,
    plainest_form,
)
from rbfgen.lower.geometry import OCTAVES_PER_S, Geometry
from rbfgen.lower.interface import to_float32
from rbfgen.lower.layer import Distances
from rbfgen.lower.number_format import NumberFormat, Request
from rbfgen.lower.ports import OutputStage, float_port
from rbfgen.lower.probes import probe_rows
from rbfgen.lower.program import Program, read_inputs
from rbfgen.lower.sparse import cheaper_storage
from rbfgen.lower.tiling import negligible_beyond, tile_by_place, tile_in_order
from rbfgen.portable import exp2, log2, matmul

LARGEST = 1e37  # a float holds 3.4e38, so a few such numbers can be added
_GOOD_ENOUGH = 5e-6  # of an output's range: a faster form may err by this much
_CUT_OFF_ERROR = 2e-7  # of an output's range: about one rounding of a float
# A normal float spans 126 octaves each way. These keep every factor, times a weight, within them.
_MAX_FACTORED_OCTAVES, _MAX_OCTAVES = 80, 100


def lower_float(format: NumberFormat, request: Request) -> Program:
    network, head = request.network, request.head
    gaussian = network.basis == "gaussian"
    method = request.exp or ("poly" if request.target.has_fpu else "lut")
    geometry = Geometry.of(network.layer, request.ranges.inputs, OCTAVES_PER_S if gaussian else 1.0)
    probes = probe_rows(network, request.ranges)[:1024]
    scales = head.error_scales(probes)
    cutoff = None
    if gaussian and method != "libm":
        cutoff = negligible_beyond(network, probes, _CUT_OFF_ERROR * scales)

    forms = [plainest_form(geometry)]
    if forms == [Difference] and cutoff:
        forms = [Expanded, *forms] if geometry.n_axes > 4 else forms
        if not request.plain_basis and _can_factor(request, geometry, scales):
            forms = [Factored, *forms]
    candidates = {
        f"{form.form} {index}": _assemble(format, request, geometry, form, activation, cutoff)
        for form in forms
        for index, activation in enumerate(activations_for(network.basis, method))
    }
    _check_magnitudes(list(candidates.values())[-1])
    chosen = request.choices.decide("arithmetic", _fastest_exact(candidates, probes, scales))
    if chosen not in candidates:
        raise CheckFailed("its widths are too narrow for the form of distance that was compiled.")
    body = _tiled(request, _with_cutoff(request, candidates[chosen]), cutoff, probes)
    port = float_port(body.layer.inputs[0], OutputStage(), network.n_inputs, network.n_outputs)
    limits = None if head.limits is None else to_float32(head.limits)
    return Program(format, head, (port,), cheaper_storage(request, body), limits)


def _fastest_exact(candidates: dict[str, FloatCenters], probes: Floats, scales: Floats) -> str:
    *faster, plainest = candidates
    rows = to_float32(probes)
    exact = candidates[plainest].network.sums(rows)

    def error(name: str) -> float:
        body = candidates[name]
        with np.errstate(all="ignore"):
            sums = body.sums(read_inputs(body.layer.inputs[0], rows)[1])
        return float((np.abs(sums - exact) / scales).max())

    allowed = max(_GOOD_ENOUGH, 1.25 * error(plainest)) if faster else 0.0
    return next((name for name in faster if error(name) <= allowed), plainest)


def _can_factor(request: Request, geometry: Geometry, scales: Floats) -> bool:
    """Whether 2 ** -|z - c|^2 splits into factors of z, of c and of z . c that float can hold."""
    network, inverse_width = request.network, geometry.inverse_widths[0, 0]
    if geometry.layout != "shared" or not network.n_centers or not inverse_width:
        return False
    origin = np.clip(geometry.centers.mean(axis=0), *geometry.box)
    z = np.abs(np.array(geometry.box) - origin).max(axis=0) * inverse_width
    centers = np.abs(geometry.centers - origin) * inverse_width
    octaves = max(matmul(z, z), 2 * matmul(centers, z).max(), np.square(centers).sum(axis=1).max())
    octaves *= 1 + request.choices.spare(1)  # room for a packed model's widths to be 30 % smaller
    sizes = log2([scales.min(), scales.max(), np.abs(network.weights).sum() + scales.max()])
    return bool(octaves <= _MAX_FACTORED_OCTAVES and octaves + np.abs(sizes).max() <= _MAX_OCTAVES)


def _assemble(
    format: NumberFormat,
    request: Request,
    geometry: Geometry,
    form: type[FloatDistances],
    activation: FloatActivation,
    cutoff: float | None,
) -> FloatCenters:
    network = request.network
    layer = float_layer(format, geometry, form, request.choices, activation.unit)
    weights = geometry.padded(network.weights) / activation.amplitude
    if form is Factored:
        norms = np.square(layer.distances.centers.astype(np.float64) / 2).sum(axis=1)
        weights = weights * exp2(-norms[:, None] / activation.unit) / activation.amplitude
    elif cutoff and geometry.t_max.max() > cutoff:
        # Other models' weights may be heavier, beside their range, than this one's.
        octaves = min(cutoff + request.choices.spare(10), 60)
        activation = replace(activation, cutoff=float(to_float32(octaves * activation.unit)))
    bias, linear = network.bias, geometry.along_axes(network.linear)
    if linear is not None:
        linear = linear / layer.axis_gain[:, None]
        bias, linear = bias - matmul(layer.axis_shift, linear), to_float32(linear)
    tiling = tile_in_order([len(weights)], 1)
    cost = _tile_cost(layer.distances, weights.shape[1])
    return FloatCenters(
        network, layer, activation, tiling, to_float32(weights), to_float32(bias), linear, cost
    )


def _with_cutoff(request: Request, body: FloatCenters) -> FloatCenters:
    wanted = body.activation.cutoff
    cutoff = request.choices.decide("cutoff", wanted)
    if wanted and not cutoff and body.layer.geometry.t_max.max() > _MAX_OCTAVES:
        raise CheckFailed("its centres are too narrow for code that was compiled with no cut-off.")
    return replace(body, activation=replace(body.activation, cutoff=cutoff))


def _tile_cost(distances: Distances, n_weights: int) -> TileCost:
    n_axes = distances.n_axes
    rows = n_weights + next(part.words.shape[1] for part in distances.rows() if part.name == "axes")
    work = n_axes * distances.axis_loop.steps + 10 + 2 * n_weights  # the basis takes 10
    reloads = 2 * n_axes if n_axes > 16 else 0  # of z, once it no longer fits the registers
    return TileCost(
        per_center=rows + work,
        per_tile=rows + 5 + reloads,
        per_pair=0,
        code_bytes=200,
        lane_bytes=4 * min(work, 40),  # a longer body stays a loop
        center_bytes=4 * rows,
        thrift=0.5,
    )


def _tiled(
    request: Request, body: FloatCenters, cutoff: float | None, probes: Floats
) -> FloatCenters:
    runs, layer = request.head.center_runs(), body.layer
    lanes = request.choices.decide("lanes", _best_lanes(request, body.cost))
    grouped = None
    if cutoff and len(runs) == 1:
        grouped = tile_by_place(layer.geometry, min(lanes, 4), cutoff, probes, request.choices)
    if not (grouped and grouped.groups):
        return replace(body, tiling=tile_in_order(runs, lanes))
    low, high = np.sort([*map(layer.on_chip, (grouped.groups.low, grouped.groups.high))], axis=0)
    # An edge at the rim of the accepted box must not lose a point to rounding.
    slack = 1e-3 * (high - low) + 1e-6 * np.maximum(-low, high)
    groups = replace(grouped.groups, low=to_float32(low - slack), high=to_float32(high + slack))
    return replace(body, tiling=replace(grouped, groups=groups))


def _best_lanes(request: Request, cost: TileCost) -> int:
    target, runs, n_centers = request.target, request.head.center_runs(), request.network.n_centers
    if target.vector_floats == 4 and n_centers > 8:
        # Two vectors to a row hide each other's latency, unless too much of them is padding.
        return 8 if sum(-run % 8 for run in runs) <= n_centers / 4 else 4
    if not target.has_fpu:
        return 1
    if target.vector_floats > 1:
        return cost.best_lanes(runs, range(target.vector_floats, 9, target.vector_floats))
    if "helium" in target.instruction_sets:  # a row longer than one vector must fill two
        return cost.best_lanes(runs, [1, 2, 3, 4, 8])
    return cost.best_lanes(runs, range(1, 9 if "vfp" in target.instruction_sets else 5))


def _check_magnitudes(body: FloatCenters) -> None:
    """Refuse a model in which some accepted input could overflow a float."""
    layer, geometry = body.layer, body.layer.geometry
    z = np.abs(layer.on_chip(np.array(geometry.box))).max(axis=0)
    t_max = float(geometry.t_max.max())
    basis_max = 2.0 if body.network.basis == "gaussian" else 100 * (1 + t_max)
    sums = basis_max * np.abs(body.weights.astype(np.float64)).sum(axis=0).max()
    sums += np.abs(body.start).max()
    sums += 0 if body.linear is None else matmul(z, np.abs(body.linear)).max()
    spread = float(np.square(geometry.farthest * layer.axis_gain).sum(axis=1).max())
    largest = np.max([sums, t_max * body.activation.unit, spread, matmul(z, z)])
    scales = to_float32(geometry.scale * (layer.axis_gain if layer.projection is None else 1))
    if not (largest < LARGEST and scales.all()):
        raise CheckFailed(
            "this model's numbers overflow a C float. Change the units of its largest or smallest "
            "columns and train again, or narrow the inputs with --range."
        )
