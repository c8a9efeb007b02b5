"""Put a program in the table form together.

A monotone table is in integers even at float32, since a compiler may fuse float operations. Each
step before and after it is a rounded product with a positive constant, a rounded sum, a shift or a
limit, and all of those keep order.
"""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.errors import CheckFailed, InputError
from rbfgen.lower.fixed.format import FixedFormat
from rbfgen.lower.fixed.inputs import TruncatedInputs
from rbfgen.lower.fixed.scales import INT32_MAX, choose_scales
from rbfgen.lower.interface import to_float32
from rbfgen.lower.number_format import NumberFormat, Request
from rbfgen.lower.piecewise.knots import FLOAT, POSITION_BITS
from rbfgen.lower.ports import FloatInputs, OutputStage, Port, float_port
from rbfgen.lower.probes import probe_rows
from rbfgen.lower.program import Program
from rbfgen.lower.table_form.body import TableBody
from rbfgen.lower.table_form.goal import TableGoal
from rbfgen.lower.table_form.positions import WholePositions
from rbfgen.lower.table_form.search import cheapest_table
from rbfgen.lower.table_form.units import ErrorAllowance, Units
from rbfgen.model import Network

MAX_TABLE_INPUTS = 3
# A default scale is so fine that this many of its steps make up the error allowed.
_INPUT_STEPS, _OUTPUT_STEPS = 4, 10
# A table is checked on random rows. If it misses some, it is fitted again through the worst few.
_CHECKED_ROWS, _NEW_LANDMARKS, _MAX_RETRIES = 32_768, 3, 2
_SCORE_ROOM = 8  # times the largest class score at a probe


def lower_table(format: NumberFormat, request: Request, tolerance: float) -> Program:
    """Raises CheckFailed if no table in this format is accurate enough."""
    _check_inputs(request.network)
    goal = _goal(format, request, tolerance)
    program = _program(format, request, goal)
    with suppress(CheckFailed):  # then the last table stands, and export judges its error
        for _ in range(_MAX_RETRIES):
            if not len(missed := _worst_missed(program, goal)):
                break
            goal = replace(goal, landmarks=(*goal.landmarks, *missed))
            program = _program(format, request, goal)
    return program


def _worst_missed(program: Program, goal: TableGoal) -> Floats:
    """With several inputs, a narrow centre can hide between the points of a lattice."""
    network = goal.network
    if network.classes or len(goal.slots) == 1:
        return np.zeros((0, network.n_inputs))
    X = probe_rows(network, goal.ranges, count=_CHECKED_ROWS, seed=1)
    wanted = np.clip(network.sums(X), *goal.ranges.outputs.T)
    misses = (np.abs(program.run_float(X).outputs - wanted) / goal.allowance.at(wanted)).max(axis=1)
    worst = np.argsort(-misses)[:_NEW_LANDMARKS]
    return np.asarray(X[worst[misses[worst] > 1]])


def _program(format: NumberFormat, request: Request, goal: TableGoal) -> Program:
    network = request.network
    if not (found := cheapest_table(goal)):
        raise CheckFailed(
            f"in {format.name}, no table of a size that a chip could hold stays within the error "
            "allowed. Allow more error, narrow the inputs with --range, or try --precision auto."
        )
    body = TableBody(goal, found.table, found.lattice)
    if any(goal.directions) and not found.table.is_monotone(goal.directions):
        raise CheckFailed("the table could not be proved monotone; please report this.")
    if not np.abs(body.extent).max() < (1e37 if goal.bits == FLOAT else INT32_MAX):
        raise CheckFailed(
            f"this table's sums overflow {format.name}. Narrow the inputs with --range."
        )
    limits = goal.units.limits if format.is_fixed_point else to_float32(request.ranges.outputs)
    ports = _ports(request, body)
    return Program(format, request.head, ports, body, None if network.classes else limits)


def _check_inputs(network: Network) -> None:
    if network.anomaly:
        raise InputError("--form table is for outputs and classes, not for an anomaly model.")
    used = [network.input_names[slot] for slot in np.flatnonzero(network.layer.used_inputs)]
    if not 1 <= len(used) <= MAX_TABLE_INPUTS:
        raise InputError(
            f"--form table takes a model that uses 1 to {MAX_TABLE_INPUTS} inputs, and this one "
            f"uses {len(used)}. Use --form centers."
        )


def _goal(format: NumberFormat, request: Request, tolerance: float) -> TableGoal:
    network, ranges = request.network, request.ranges
    probes = probe_rows(network, ranges, count=1024, seed=1)
    sizes = request.head.error_scales(probes)
    allowance = ErrorAllowance.of(network, tolerance, sizes)
    limits = np.outer(sizes, [-_SCORE_ROOM, _SCORE_ROOM]) if network.classes else ranges.outputs
    if isinstance(format, FixedFormat):
        scales = _scales(format, request, allowance, probes, float(np.abs(limits).max(initial=1)))
        units = Units.for_integers(limits, scales[1], allowance)
        return TableGoal(network, ranges, format.bits, scales[0], allowance, units)
    if any(column.monotone for column in network.inputs):  # only integers allow the proof
        return TableGoal(
            network, ranges, 32, None, allowance, Units.for_integers(limits, None, allowance)
        )
    return TableGoal(network, ranges, FLOAT, None, allowance, Units.for_floats(limits))


def _scales(
    format: FixedFormat,
    request: Request,
    allowance: ErrorAllowance,
    probes: Floats,
    score_size: float,
) -> tuple[Floats, Floats]:
    """The usual scales of the inputs and sums, but finer where the error allowed needs that."""
    network, ranges = request.network, request.ranges
    inputs, sums = choose_scales(request, format.min_steps, score_size)
    values, finer = network.sums(probes), {}
    for slot in np.flatnonzero(network.layer.used_inputs):
        stepped = probes + (np.arange(network.n_inputs) == slot) / inputs[slot]
        change = (np.abs(network.sums(stepped) - values) / allowance.at(values)).max()
        if not network.inputs[slot].whole:
            wanted = inputs[slot] * _INPUT_STEPS * change
            finer[network.input_names[slot]] = _finer(inputs[slot], wanted, ranges.inputs[slot])
    for index, column in enumerate(network.outputs):
        wanted = _OUTPUT_STEPS / allowance.least[index]
        finer[column.name] = _finer(sums[index], wanted, ranges.outputs[index])
    if network.lags:  # a column's lags must share one scale
        return inputs, sums
    request = replace(request, scales={**finer, **request.scales})
    return choose_scales(request, format.min_steps, score_size)


def _finer(scale: float, wanted: float, limits: Floats) -> float:
    """The next power of ten that is at least `wanted`, while the integers stay below 2 ** 30."""
    while scale < wanted and 10 * scale * np.abs(limits).max() < 2**30:
        scale = float(f"1e{round(math.log10(scale)) + 1}")
    return float(scale)


def _ports(request: Request, body: TableBody) -> tuple[Port, ...]:
    network, goal, inputs = request.network, body.goal, body.lattice.inputs
    limits = to_float32(request.ranges.inputs[goal.slots])
    offset = to_float32(np.array([each.origin for each in inputs]))
    slope = np.array([each.slope for each in inputs])
    sizes = network.n_inputs, network.n_outputs
    if goal.input_scales is None:
        floats = FloatInputs(goal.slots, limits, offset, to_float32(slope))
        return (float_port(floats, OutputStage(), *sizes),)
    scale = to_float32(slope * 2**POSITION_BITS)
    truncated = TruncatedInputs(goal.slots, limits, offset, scale, 0 * goal.slots)
    units = goal.units
    scales = np.resize(units.scales if request.head.outputs_are_sums else 1.0, network.n_outputs)
    wholes = WholePositions.of(goal.slots, inputs)
    return (
        float_port(truncated, units.to_floats, *sizes),
        Port("_fixed", "int32_t", wholes, units.to_integers, goal.input_scales, scales),
    )
