"""Choose the fastest float32 program that is as exact as float32 can usefully be."""

from dataclasses import replace

import numpy as np

from rbfgen.arrays import Floats, map_chunks
from rbfgen.errors import CheckFailed
from rbfgen.lower.float32.activations import Activation, activations_for
from rbfgen.lower.float32.front import float_front
from rbfgen.lower.float32.program import FloatProgram
from rbfgen.lower.geometry import OCTAVES_PER_S, Geometry
from rbfgen.lower.interface import Ranges, to_float32
from rbfgen.lower.probes import error_scales, probe_rows
from rbfgen.lower.stages import Form
from rbfgen.lower.tiling import (
    Tiling,
    choose_lanes,
    class_runs,
    negligible_beyond,
    tile_by_place,
    tile_in_order,
)
from rbfgen.model import Network
from rbfgen.portable import exp2, log2, matmul
from rbfgen.targets import Target

_GOOD_ENOUGH = 5e-6  # of an output's range: a faster form may err by this much
_CUT_OFF_ERROR = 2e-7
_MOST_FACTORED_OCTAVES = 80  # keeps every factor, times a weight, a normal float
_LARGEST = 1e37


def lower_float(
    network: Network, ranges: Ranges, target: Target, method: str, plain_basis: bool = False
) -> FloatProgram:
    """With `plain_basis`, every centre's own basis value is computed, as learning needs."""
    gaussian = network.basis == "gaussian"
    geometry = Geometry.of(network.layer, ranges.inputs, OCTAVES_PER_S if gaussian else 1.0)
    probes = probe_rows(network, ranges)[:1024]
    scales = error_scales(network, probes)
    cutoff = None
    if gaussian and method != "libm":
        cutoff = negligible_beyond(network, probes, _CUT_OFF_ERROR * scales)

    forms: list[Form] = ["stretched" if geometry.layout == "per_input" else "difference"]
    if forms == ["difference"] and cutoff:
        forms = ["expanded", *forms] if geometry.n_axes > 4 else forms
        if not plain_basis and _can_factor(geometry, network, scales):
            forms = ["factored", *forms]
    candidates = [
        _assemble(network, ranges, geometry, form, activation, cutoff, target)
        for form in forms
        for activation in activations_for(network.basis, method)
    ]
    _check_magnitudes(candidates[-1])
    program = _fastest_exact(candidates, probes, scales)

    if cutoff and network.head != "vote":
        points = geometry.points(probes[:, geometry.slots]) if len(geometry.slots) else probes[:0]
        lanes = min(program.tiling.lanes, 4)
        grouped = len(points) and tile_by_place(geometry, program.front, lanes, cutoff, points)
        if grouped and grouped.groups:
            # An edge at the rim of the accepted box must not lose a point to rounding.
            low, high = grouped.groups.low, grouped.groups.high
            slack = 1e-3 * (high - low) + 1e-6 * np.maximum(-low, high)
            groups = replace(
                grouped.groups, low=to_float32(low - slack), high=to_float32(high + slack)
            )
            program = replace(program, tiling=replace(grouped, groups=groups))
    return program


def _fastest_exact(candidates: list[FloatProgram], probes: Floats, scales: Floats) -> FloatProgram:
    rows = to_float32(probes)
    exact = candidates[0].network.sums(rows)

    def error(program: FloatProgram) -> float:
        with np.errstate(all="ignore"):
            used = rows[:, program.geometry.slots]
            sums = map_chunks(program.sums, used, len(program.weights))
        return float((np.abs(sums - exact) / scales).max())

    allowed = max(_GOOD_ENOUGH, 1.25 * error(candidates[-1])) if len(candidates) > 1 else 0.0
    return next(
        (program for program in candidates[:-1] if error(program) <= allowed), candidates[-1]
    )


def _can_factor(geometry: Geometry, network: Network, scales: Floats) -> bool:
    """Whether 2 ** -|z - c|^2 splits into factors of z, of c and of z . c that float can hold."""
    if geometry.layout != "shared" or not network.n_centers or not geometry.stretch[0, 0]:
        return False
    origin = np.clip(geometry.centers.mean(axis=0), *geometry.box)
    z = np.abs(np.array(geometry.box) - origin).max(axis=0) * geometry.stretch[0, 0]
    centers = np.abs(geometry.centers - origin) * geometry.stretch[0, 0]
    octaves = max(matmul(z, z), 2 * matmul(centers, z).max(), np.square(centers).sum(axis=1).max())
    sizes = log2([scales.min(), scales.max(), np.abs(network.weights).sum() + scales.max()])
    return bool(octaves <= _MOST_FACTORED_OCTAVES and octaves + np.abs(sizes).max() <= 100)


def _assemble(
    network: Network,
    ranges: Ranges,
    geometry: Geometry,
    form: Form,
    activation: Activation,
    cutoff: float | None,
    target: Target,
) -> FloatProgram:
    front = float_front(geometry, form, activation.unit)
    weights = geometry.padded(network.weights) / activation.amplitude
    if form == "factored":
        norms = np.square(front.distances.centers.astype(np.float64) / 2).sum(axis=1)
        weights = weights * exp2(-norms[:, None] / activation.unit) / activation.amplitude
    elif cutoff and geometry.t_max.max() > cutoff:
        activation = replace(activation, cutoff=float(to_float32(cutoff * activation.unit)))
    bias, linear = network.bias, geometry.along_axes(network.linear)
    if linear is not None:
        linear = linear / front.axis_gain[:, None]
        bias, linear = bias - matmul(front.axis_shift, linear), to_float32(linear)
    tiling = _tile(network, form, geometry.n_axes, target)
    return FloatProgram(
        network,
        ranges,
        geometry,
        front,
        activation,
        tiling,
        to_float32(weights),
        to_float32(bias),
        linear,
    )


def _tile(network: Network, form: Form, n_axes: int, target: Target) -> Tiling:
    if "helium" in target.instruction_sets:
        options = [1, 2, 3, 4, 8] if "vfp" in target.instruction_sets else [4, 8]
    elif target.name == "host":
        options = [8]  # one vector register
    else:
        options = list(range(1, 9 if "vfp" in target.instruction_sets else 5))
    words = 2 if form == "stretched" else 1
    steps = {"stretched": 4, "difference": 3}.get(form, 2)
    n_weights = network.weights.shape[1]
    rows = n_axes * words + n_weights
    work = n_axes * steps + 10 + 2 * n_weights
    overhead = rows + 5 + (2 * n_axes if n_axes > 16 else 0)
    runs = class_runs(network)
    lanes = choose_lanes(
        runs,
        options if target.has_fpu else [1],
        cycles=lambda lanes: lanes * (rows + work) + overhead,
        flash=lambda lanes, stored: 200 + 4 * stored * rows + 4 * lanes * min(work, 40),
        thrift=0.5,
    )
    if target.name == "cortex-m55" and network.n_centers > 8:
        lanes = 8 if sum(-run % 8 for run in runs) <= network.n_centers / 4 else 4
    return tile_in_order(runs, lanes)


def _check_magnitudes(program: FloatProgram) -> None:
    """Refuse a model in which some accepted input could overflow a float."""
    front, geometry = program.front, program.geometry
    z = np.abs(np.array(geometry.box) * front.axis_gain + front.axis_shift).max(axis=0)
    t_max = float(geometry.t_max.max())
    basis_max = 2.0 if program.network.basis == "gaussian" else 100 * (1 + t_max)
    sums = basis_max * np.abs(program.weights.astype(np.float64)).sum(axis=0).max()
    sums += np.abs(program.bias).max() + (
        0 if program.linear is None else matmul(z, np.abs(program.linear)).max()
    )
    spread = float(np.square(geometry.farthest * front.axis_gain).sum(axis=1).max())
    largest = np.max([sums, t_max * program.activation.unit, spread, matmul(z, z)])
    if not (largest < _LARGEST and front.inputs.scale.all()):
        raise CheckFailed(
            "this model's numbers overflow a C float. Change the units of its largest or smallest "
            "columns and train again, or narrow the inputs with --range."
        )
