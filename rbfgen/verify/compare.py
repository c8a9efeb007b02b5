"""What the C must give for each row, and where it does not."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Array, Bools, Floats
from rbfgen.lower import INVALID_INPUT, OK, OUT_OF_RANGE, Port, Program, Ranges, Result
from rbfgen.lower.interface import nearest_accepted
from rbfgen.model import Network
from rbfgen.model.curve import curve_slopes

# Compilers may fuse and reorder floats, so the C may be this many times as far from the model as
# the Python simulation of it is.
ROUNDING_ALLOWANCE = 4

_SLOPE_ERROR = 1e-3  # of the largest slope of that output by that input
_EPSILON = float(np.finfo(np.float32).eps)
_STATUS_NAMES = {OK: "OK", INVALID_INPUT: "INVALID_INPUT", OUT_OF_RANGE: "OUT_OF_RANGE"}
_INPUTS_SHOWN = 8


@dataclass(frozen=True)
class Expectation:
    """For one port's functions, on given rows."""

    program: Program
    port: Port
    rows: Array
    reference: Result
    accepted: Bools  # the inputs are within their ranges
    answered: Bools  # they are finite
    held: Floats  # the nearest accepted inputs, in raw units; 0 where there is no answer
    scores: Floats  # the model's, in raw units; 0 where there is no answer
    labels: Array | None  # the model's
    slack: Floats | None  # allowed between the C and the model; None where bits must match
    undecided: Bools  # within the slack of another label or status

    def faults(self, actual: Result, predict: str, classify: str = "") -> list[str]:
        """The names are those of the functions that gave the outputs and any labels."""
        reference = self.reference
        either = (
            self.undecided
            & self.accepted
            & (actual.statuses != INVALID_INPUT)
            & (reference.labels is None)
        )
        wrong = (actual.statuses != reference.statuses) & ~either
        found = [self._fault(predict, "status", wrong, actual.statuses, reference.statuses)]

        wanted: Array = reference.outputs
        if self.slack is None:
            off = actual.outputs != wanted
        elif not self.program.head.outputs_are_sums:
            off = (actual.outputs != wanted) & ~self.undecided[:, None]
        else:
            wanted = self.scores
            off = ~(np.abs(actual.outputs - wanted) <= self.slack * self.answered[:, None])
        column = int(off.sum(axis=0).argmax())
        outputs = actual.outputs[:, column], wanted[:, column]
        found.append(self._fault(predict, f"output[{column}]", off[:, column] & ~wrong, *outputs))

        if actual.labels is not None and reference.labels is not None:
            valid = (actual.labels >= 0) & (actual.labels < self.program.network.n_outputs)
            wrong = (actual.labels != reference.labels) & ~(self.undecided & self.accepted & valid)
            found.append(self._fault(classify, "class", wrong, actual.labels, reference.labels))
        return [fault for fault in found if fault]

    def _fault(self, function: str, what: str, wrong: Bools, got: Array, wanted: Array) -> str:
        if not wrong.any():
            return ""
        gaps = np.nan_to_num(np.abs(got.astype(float) - wanted), nan=np.inf)
        row = int(np.where(wrong, gaps, -1).argmax())
        values = [
            _STATUS_NAMES.get(value, f"{value}") if what == "status" else f"{value:.10g}"
            for value in (got[row], wanted[row])
        ]
        inputs = [str(value) for value in self.rows[row, :_INPUTS_SHOWN]]
        inputs += ["..."] * (self.rows.shape[1] > _INPUTS_SHOWN)
        return (
            f"{function} gives a wrong {what} on {wrong.sum()} of {len(wrong)} rows, such as "
            f"{values[0]} in place of {values[1]} for the input ({', '.join(inputs)})."
        )


def expect(program: Program, port: Port, rows: Array, coarser: Floats | float = 0.0) -> Expectation:
    """`coarser` is the further error allowed to a function that keeps fewer bits than predict."""
    network, head, stage = program.network, program.head, port.inputs
    statuses, nearest = nearest_accepted(rows[:, stage.slots], stage.limits)
    answered, held = statuses != INVALID_INPUT, np.zeros(rows.shape)
    held[np.ix_(answered, stage.slots)] = nearest
    held /= port.input_scales
    sums = np.zeros((len(rows), network.n_sums))
    sums[answered], _ = head.beyond_range(network.sums(held[answered]), statuses)
    reference, exact = program.run(port, rows), head.exact(sums)
    scores = exact.outputs * answered[:, None]

    slack, undecided = None, np.zeros(len(rows), bool)
    if not port.is_exact:
        if head.outputs_are_sums:
            slack = _slack(reference.outputs, scores)
            slack = slack if program.bound is None else np.minimum(slack, program.bound)
        elif (slack := program.bound) is None:
            slack = _slack(program.body.sums(stage(nearest)), sums[answered])
        slack = slack + coarser
        moved = slack.max() if head.sums_share_scale else slack
        undecided = (head.clearance(sums) <= moved).any(axis=1) & answered
    accepted = statuses == OK
    return Expectation(
        program,
        port,
        rows,
        reference,
        accepted,
        answered,
        held,
        scores,
        exact.labels,
        slack,
        undecided,
    )


def unless_all(right: Bools, function: str) -> Iterator[str]:
    if not right.all():
        yield f"{function} is wrong on {np.sum(~right)} of {len(right)} rows."


def right_jacobians(
    network: Network, ranges: Ranges, rows: Array, jacobians: Array, slack: Floats
) -> Bools:
    """For accepted rows, each with a flat Jacobian. `slack` is the error allowed in an output."""
    layer = network.layer
    exact = network.jacobian(rows.astype(np.float64))
    widths = np.broadcast_to(layer.inverse_widths, layer.centers.shape).max(axis=0, initial=0)
    # An error in the values becomes one in the slopes over the width of the narrowest centre.
    noise = np.outer(slack, np.linalg.norm(layer.matrix * widths, axis=1))
    noise = noise * curve_slopes(layer.curves, rows.astype(np.float64))[:, None]
    allowed = _SLOPE_ERROR * np.abs(exact).max(axis=0) + ROUNDING_ALLOWANCE * noise
    jacobians = jacobians.reshape(exact.shape)
    # How far each sum is past a limit at which the model clips it, and so is flat.
    past = (network.sums(rows)[:, :, None] - ranges.outputs) * [-1, 1]
    past = np.where(ranges.clips, past, -np.inf).max(axis=2)
    sloped = (np.abs(jacobians - exact) <= allowed).all(axis=2) & (past <= slack)
    flat = ~jacobians.any(axis=2) & (past >= -slack)
    return np.asarray((sloped | flat).all(axis=1))


def _slack(simulated: Array, exact: Floats) -> Floats:
    error = np.abs(simulated - exact).max(axis=0) + _EPSILON * np.abs(exact).max(axis=0)
    return np.asarray(ROUNDING_ALLOWANCE * error)
