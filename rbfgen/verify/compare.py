"""What the C must give for each row, and where it does not."""

from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Array, Bools, Floats, map_chunks
from rbfgen.lower import INVALID_INPUT, OK, OUT_OF_RANGE, FixedProgram, Program, Ranges, Result
from rbfgen.lower.interface import nearest_accepted, to_float32
from rbfgen.model import Network

# Compilers may fuse and reorder floats, so the C may be this many times as far from the model as
# the Python simulation of it is.
ROUNDING_ALLOWANCE = 4

_SLOPE_ERROR = 1e-3  # of the largest slope of that output by that input
_EPSILON = float(np.finfo(np.float32).eps)
_STATUS_NAMES = {OK: "OK", INVALID_INPUT: "INVALID_INPUT", OUT_OF_RANGE: "OUT_OF_RANGE"}
_INPUTS_SHOWN = 8


@dataclass(frozen=True)
class Expectation:
    """For one family of functions, float or integer, on given rows."""

    program: Program
    rows: Array
    reference: Result
    accepted: Bools  # the inputs are within their ranges
    answered: Bools  # they are finite
    held: Floats  # the nearest accepted inputs, in raw units; 0 where there is no answer
    scores: Floats  # the model's, in raw units; 0 where there is no answer
    labels: Array | None  # the model's
    scales: Floats | float  # C outputs over raw units
    slack: Floats | None  # allowed between the C and the model; None where bits must match
    undecided: Bools  # within the slack of another label or status

    def faults(self, actual: Result, predict: str, classify: str = "") -> list[str]:
        """The names are those of the functions that gave the outputs and any labels."""
        reference = self.reference
        either = (
            self.undecided
            & self.accepted
            & (actual.statuses != INVALID_INPUT)
            & self._is_regression
        )
        wrong = (actual.statuses != reference.statuses) & ~either
        found = [self._fault(predict, "status", wrong, actual.statuses, reference.statuses)]

        wanted: Array = reference.outputs
        if self.slack is None:
            off = actual.outputs != wanted
        elif self.program.network.head == "vote":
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

    @property
    def _is_regression(self) -> bool:
        return self.program.network.classes is None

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


def expect_float(program: Program, rows: Array, coarser: Floats | float = 0.0) -> Expectation:
    """`coarser` is the further error allowed to a function that keeps fewer bits than predict."""
    network = program.network
    used = network.layer.used_inputs
    accepted, answered, held = _hold(rows, used, to_float32(program.ranges.inputs[used]))
    reference = program.run_float(rows)
    sums, scores, labels = _model(program, held.astype(np.float64), answered)

    if network.head != "vote":
        slack = _slack(reference.outputs, scores)
        if isinstance(program, FixedProgram):
            slack = np.minimum(slack, program.bound)
    elif isinstance(program, FixedProgram):
        slack = program.bound
    else:
        inputs = held[answered][:, program.front.inputs.slots]
        slack = _slack(map_chunks(program.sums, inputs, len(program.weights)), sums[answered])
    slack = slack + coarser

    if network.classes:
        undecided = network.classes.margins(sums) <= 2 * slack.max()
    else:
        low, high = program.ranges.outputs.T
        undecided = (np.minimum(np.abs(sums - low), np.abs(sums - high)) <= slack).any(axis=1)
    undecided &= answered
    return Expectation(
        program, rows, reference, accepted, answered, held, scores, labels, 1.0, slack, undecided
    )


def expect_fixed(program: FixedProgram, rows: Array) -> Expectation:
    stage = program.front.inputs
    accepted, answered, held = _hold(rows, stage.slots, stage.limits)
    held = held / program.input_scales
    _, scores, labels = _model(program, held, answered)
    reference, never = program.run_fixed(rows), np.zeros(len(rows), bool)
    scales = program.output_scales
    return Expectation(
        program, rows, reference, accepted, answered, held, scores, labels, scales, None, never
    )


def right_jacobians(
    network: Network, ranges: Ranges, rows: Array, jacobians: Array, slack: Floats
) -> Bools:
    """For accepted rows, each with a flat Jacobian. `slack` is the error allowed in an output."""
    layer = network.layer
    exact = network.jacobian(rows.astype(np.float64))
    widths = np.broadcast_to(layer.inverse_widths, layer.centers.shape).max(axis=0, initial=0)
    # An error in the values becomes one in the slopes over the width of the narrowest centre.
    noise = np.outer(slack, np.linalg.norm(layer.matrix * widths, axis=1))
    allowed = _SLOPE_ERROR * np.abs(exact).max(axis=0) + ROUNDING_ALLOWANCE * noise
    jacobians = jacobians.reshape(exact.shape)
    # How far each sum is past a limit at which the model clips it, and so is flat.
    past = (network.sums(rows)[:, :, None] - ranges.outputs) * [-1, 1]
    past = np.where(ranges.clips, past, -np.inf).max(axis=2)
    sloped = (np.abs(jacobians - exact) <= allowed).all(axis=2) & (past <= slack)
    flat = ~jacobians.any(axis=2) & (past >= -slack)
    return np.asarray((sloped | flat).all(axis=1))


def _hold(rows: Array, used: Array, limits: Array) -> tuple[Bools, Bools, Array]:
    """Which rows are accepted, which get an answer, and the inputs that each is answered for."""
    statuses, nearest = nearest_accepted(rows[:, used], limits)
    held, answered = np.zeros_like(rows), statuses != INVALID_INPUT
    held[np.ix_(answered, used)] = nearest
    return statuses == OK, answered, held


def _model(program: Program, rows: Floats, answered: Bools) -> tuple[Floats, Floats, Array | None]:
    """The float64 model's sums, scores and class indices."""
    network = program.network
    sums = np.zeros((len(rows), network.n_sums))
    sums[answered] = network.sums(rows[answered])
    classes = network.classes
    scores = classes.scores(sums) if classes else np.clip(sums, *program.ranges.outputs.T)
    return sums, scores * answered[:, None], classes.choose(sums) if classes else None


def _slack(simulated: Array, exact: Floats) -> Floats:
    error = np.abs(simulated - exact).max(axis=0) + _EPSILON * np.abs(exact).max(axis=0)
    return np.asarray(ROUNDING_ALLOWANCE * error)
