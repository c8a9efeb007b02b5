"""What generated code costs on a chip."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from rbfgen.arrays import Array, Floats, Ints
from rbfgen.emit import Generated
from rbfgen.errors import InputError, MissingTool
from rbfgen.lower import Program, probe_rows
from rbfgen.lower.window import WindowState
from rbfgen.run.firmware import Firmware
from rbfgen.run.stream import push_samples, stream_files
from rbfgen.run.toolchain import Flags
from rbfgen.run.worst import Unbounded
from rbfgen.targets import Target

# Cycles to trace for a mean: at first, to see how the cost varies, and at most.
_FIRST_WORK, _MAX_WORK = 1_000_000, 12_000_000
_MIN_ROWS, _FIRST_ROWS, _MAX_ROWS = 2, 32, 256
_STANDARD_ERROR = 0.01  # of the mean, at which the tracing stops

WHOLE_PATH_NOTE = (
    "The whole path is push and the network. Its RAM includes the window, its mean is for each "
    "sample, and its worst is that of a sample which ends a window."
)

Figure = TypeVar("Figure", int, float)


@dataclass(frozen=True)
class Cost:
    function: str
    unit: str  # "cycles", which are modelled, or "instructions"
    flash: int
    ram: int
    stack: int | None = None  # None if it was neither run nor traced
    mean: float | None = None  # None if it was not run
    worst: int | None = None  # the longest path; None if none was found, or sought
    why_no_worst: str | None = None


def measure_cost(
    generated: Generated,
    target: str | None = None,
    *,
    rows: Floats | None = None,
    cc: str | None = None,
    cflags: Flags = (),
    max_traced: float = math.inf,
) -> Cost:
    """The cost of the main call, which in fixed point is the integer one.

    A classifier has two, predict and classify, and each figure is the larger of theirs, so that a
    budget holds for both. The mean is over `rows`, in raw units, or else over probe points.
    Past a mean of `max_traced`, only predict is measured, and its longest path is not sought.
    """
    files = generated.files | stream_files(generated)
    firmware = Firmware(files, target or generated.options.target, cc=cc, cflags=cflags)
    program = generated.program
    if rows is None:
        rows = probe_rows(program.network, program.ranges, _MAX_ROWS)
    words = program.main_port.nearest_words(rows)  # the mean is that of accepted inputs
    costs: list[Cost] = []
    for name in main_functions(generated):
        if not costs or (costs[0].mean or 0) <= max_traced:
            costs.append(function_cost(firmware, name, program, words, max_traced))
    return total_cost(firmware, generated, costs)


def total_cost(firmware: Firmware, generated: Generated, main_costs: Sequence[Cost]) -> Cost:
    """From those of the main functions. With a window, see WHOLE_PATH_NOTE."""
    cost, program = largest(main_costs), generated.program
    if not (window := program.network.window):
        return cost
    push = static_cost(firmware, f"{generated.name}_push{program.main_port.suffix}")
    images = [firmware.image(push.function, each.function) for each in main_costs]
    mean = None
    if cost.mean is not None:
        # The stream's function only passes its call on, so it adds the same to every path.
        wrapped = static_cost(firmware, f"{generated.name}_stream{program.main_port.suffix}")
        wrapper = wrapped.worst - push.worst if wrapped.worst and push.worst else 0
        samples = WindowState(window).typical_samples(program.main_port.is_exact)
        calls = push_samples(firmware, generated, samples, timed=True)
        mean = float(calls.costs[-window.hop :].mean() - wrapper + cost.mean / window.hop)
    return replace(
        largest([push, cost]),
        function=f"{push.function}, then {cost.function}",
        flash=max(image.flash for image in images),
        ram=max(image.ram for image in images) + program.front_end.state_bytes,
        mean=mean,
        worst=push.worst and cost.worst and push.worst + cost.worst,
    )


def largest(costs: Sequence[Cost]) -> Cost:
    """A figure that is missing for one function is missing for all."""

    def largest(figures: Sequence[Figure | None]) -> Figure | None:
        known = [figure for figure in figures if figure is not None]
        return max(known) if len(known) == len(figures) else None

    return Cost(
        " or ".join(cost.function for cost in costs),
        costs[0].unit,
        flash=max(cost.flash for cost in costs),
        ram=max(cost.ram for cost in costs),
        stack=largest([cost.stack for cost in costs]),
        mean=largest([cost.mean for cost in costs]),
        worst=largest([cost.worst for cost in costs]),
        why_no_worst=next((cost.why_no_worst for cost in costs if cost.why_no_worst), None),
    )


def main_functions(generated: Generated) -> list[str]:
    program = generated.program
    return [f"{generated.name}_{verb}{program.main_port.suffix}" for verb in program.head.verbs]


def _size(firmware: Firmware, function: str) -> Cost:
    if firmware.unit is None:
        raise InputError(f"{firmware.target.name} has no flash or cycles to measure. Name a chip.")
    image = firmware.image(function)
    return Cost(function, firmware.unit, image.flash, image.ram)


def static_cost(firmware: Firmware, function: str, one_row: bool = False) -> Cost:
    """All but the mean, from the machine code alone. See Firmware.worst_case for `one_row`."""
    cost = _size(firmware, function)
    try:
        longest = firmware.worst_case(function, one_row=one_row)
    except (MissingTool, Unbounded) as error:
        return replace(cost, why_no_worst=str(error))
    return replace(cost, stack=longest.stack, worst=longest.cost)


def function_cost(
    firmware: Firmware, function: str, program: Program, rows: Array, max_traced: float = math.inf
) -> Cost:
    """The mean is over a seeded sample of the rows, as many as make it steady."""
    cost = _size(firmware, function)
    costs, stack = _sampled_costs(firmware, function, program, rows)
    if costs.mean() <= max_traced:
        cost = static_cost(firmware, function)
    if cost.worst is not None and cost.worst < costs.max():
        reason = "a run took longer than the longest path found; please report this."
        cost = replace(cost, worst=None, why_no_worst=reason)
    return replace(cost, stack=max(stack, cost.stack or 0), mean=float(costs.mean()))


def _sampled_costs(
    firmware: Firmware, function: str, program: Program, rows: Array
) -> tuple[Ints, int]:
    """Each traced row's cost, and the most stack that they took."""
    rows = rows[np.random.default_rng(0).permutation(len(rows))[:_MAX_ROWS]]
    costs, stack = np.zeros(0, np.int64), 0
    count = np.clip(_FIRST_WORK // rough_work(program, firmware.target), _MIN_ROWS, _FIRST_ROWS)
    while len(more := rows[len(costs) : int(count)]):
        calls = firmware.call(function, more, program.network.n_outputs, timed=True)
        costs, stack = np.append(costs, calls.costs), max(stack, calls.stack or 0)
        # Code that skips far centres costs much less than the rough guess, and varies the most.
        first = min(_FIRST_WORK / costs.mean(), _FIRST_ROWS)
        steady = (costs.std() / costs.mean() / _STANDARD_ERROR) ** 2
        count = min(max(first, steady), _MAX_WORK / costs.mean())
    return costs, stack


def rough_work(program: Program, target: Target) -> int:
    """About how many instructions a call takes, to judge how many rows can be afforded."""
    checks = 10 * program.network.n_inputs
    return (checks + program.body.instructions) * program.format.slowdown(target)


def even_sample(rows: Array, count: int) -> Array:
    if len(rows) <= count:
        return rows
    return np.asarray(rows[np.linspace(0, len(rows) - 1, count).astype(int)])
