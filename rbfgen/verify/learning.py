"""Checks of the functions that learn, against the Python learners."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rbfgen.arrays import Array, Floats
from rbfgen.lower import OK, OUT_OF_RANGE, Ranges, Result
from rbfgen.lower.interface import INVALID_STATE
from rbfgen.lower.learning import Learning
from rbfgen.model import Network
from rbfgen.model.learning import Learner
from rbfgen.run.firmware import as_words
from rbfgen.verify.adapters import Adapters, Command
from rbfgen.verify.compare import ROUNDING_ALLOWANCE, Expectation, expect, right_jacobians

_LESSONS, _SAMPLES = 8, 3
# Floats may fall on the other side of a threshold: that for growth, or for halving a fixed step.
_MAX_ODD_LESSONS = 2
_DRIFT = 0.1  # of an output's accepted range
_CHANGE_ERROR = 0.02  # of the largest change that a lesson makes


@dataclass(frozen=True)
class _Lesson:
    """A few samples, learned from a reset. All is in the words of the functions under test."""

    rows: Array  # the last is not learned from
    targets: Array
    outputs: Array  # for `rows`, afterwards
    allowed: Floats | float = 0.0
    network: Network | None = None  # afterwards, in float32


def learning_faults(adapters: Adapters, expected: Expectation) -> Iterator[str]:
    learning = adapters.generated.extras.learning
    assert isinstance(learning, Learning)
    expected = _after_reset(learning, expected)
    n_outputs = learning.program.network.n_outputs
    script = [_rows(Command.RESET, expected.rows[:1]), _rows(Command.PREDICT, expected.rows)]
    calls = adapters.call("learn", np.vstack(script), n_outputs)
    fresh = Result(calls.outputs[1:], calls.returns[1:], None)
    if faults := expected.faults(fresh, f"after a reset, {adapters.public('predict_learned')}"):
        yield from faults
        return
    accepted = expected.rows[expected.accepted]
    accepted = accepted[np.random.default_rng(0).permutation(len(accepted))]
    shape = (_LESSONS, _SAMPLES + 1, accepted.shape[1])
    lessons = [_lesson(learning, rows, expected.slack) for rows in np.resize(accepted, shape)]
    yield from _lesson_faults(adapters, learning, lessons)


def _after_reset(learning: Learning, expected: Expectation) -> Expectation:
    """Learned integer sums keep fewer bits than frozen ones."""
    program = learning.program
    if (learner := learning.numbers.exact_learner(program)) is None:
        return expected
    if expected.slack is None:
        return replace(expected, reference=learner.predict(expected.rows))
    n_roundings = 2 * (len(learner.weights) + learning.body.layer.geometry.n_axes + 1)
    slack = expected.port.outputs.error(n_roundings / learner.stage.target_gain)
    return expect(program, expected.port, expected.rows, slack)


def _lesson(learning: Learning, rows: Array, slack: Floats | None) -> _Lesson:
    """With no slack, the rows are integers and the outputs must match bit for bit."""
    program = learning.program
    low, high = program.ranges.outputs.T

    def drifted(outputs: Floats) -> Floats:
        towards_middle = np.where(outputs < (low + high) / 2, _DRIFT, -_DRIFT)
        return np.asarray(outputs + towards_middle * (high - low))[:_SAMPLES]

    if learner := learning.numbers.exact_learner(program):
        scales, stage = program.output_scales, learner.stage
        whole = rows.astype(np.int64) if slack is None else program.whole_inputs(rows)
        before = learner.predict(whole).outputs / scales
        targets = np.rint(drifted(before) * scales).astype(np.int64).clip(*stage.target_limits.T)
        for row, target in zip(whole, targets, strict=False):
            learner.learn(row, target)
        outputs = learner.predict(whole).outputs
        if slack is None:
            return _Lesson(rows, as_words(targets), outputs)
        rows, slack = as_words(whole / program.input_scales), slack + 1 / scales
        raw_targets, after, network = as_words(targets / scales), outputs / scales, None
    else:
        assert slack is not None
        before = np.clip(program.network.sums(rows), low, high)
        raw_targets = as_words(drifted(before))
        network = Learner(program.network, learning.rule).learn(rows[:-1], raw_targets).network
        after = np.clip(network.sums(rows), low, high)
    allowed = _CHANGE_ERROR * np.abs(after - before).max(axis=0) + ROUNDING_ALLOWANCE * slack
    return _Lesson(rows, raw_targets, after, allowed, network)


def _rows(command: Command, inputs: Array, targets: Array | None = None) -> Array:
    parts = [np.full((len(inputs), 1), command, inputs.dtype), inputs]
    return np.hstack(parts if targets is None else [*parts, targets])


def _script(lesson: _Lesson, with_gradient: bool) -> list[Array]:
    rows, targets = lesson.rows, lesson.targets
    beyond = np.full_like(targets[:1], 2**31 - 1 if rows.dtype == np.int32 else 3e38)
    unused = np.zeros((len(rows), targets.shape[1]), rows.dtype)
    return [
        _rows(Command.RESET, rows[:1], unused[:1]),
        _rows(Command.LEARN, rows[:-1], targets),
        _rows(Command.LEARN, rows[-1:], beyond),
        _rows(Command.RELOAD, rows[:1], unused[:1]),
        _rows(Command.PREDICT, rows, unused),
        _rows(Command.GRADIENT, rows, unused)[: len(rows) * with_gradient],
        _rows(Command.RELOAD_DAMAGED, rows[:1], unused[:1]),
    ]


def _lesson_faults(adapters: Adapters, learning: Learning, lessons: list[_Lesson]) -> Iterator[str]:
    name, network = adapters.generated.name, learning.program.network
    learn, n_outputs = adapters.public("learn"), network.n_outputs
    with_gradient = "gradient" in adapters.generated.options.features
    scripts = [_script(lesson, with_gradient) for lesson in lessons]
    width = n_outputs * (1 + network.n_inputs * with_gradient)
    calls = adapters.call("learn", np.vstack([np.vstack(script) for script in scripts]), width)

    def by_step(values: Array) -> list[Array]:
        cuts = np.cumsum([len(step) for step in scripts[0]])[:-1]
        return np.split(values.reshape(len(lessons), -1, *values.shape[1:]), cuts, axis=1)

    _, learned, refused, restored, _, _, damaged = by_step(calls.returns)
    *_, predictions, gradients, _ = by_step(calls.outputs)
    for wrong, fault in (
        (learned != OK, f"{learn} refuses a sample that is in range."),
        (refused != OUT_OF_RANGE, f"{learn} does not refuse a target that is out of range."),
        (restored != OK, f"{name}_restore refuses a state that {name}_seal has just sealed."),
        (damaged != INVALID_STATE, f"{name}_restore takes up a damaged state."),
    ):
        if wrong.any():
            yield fault

    has_thresholds = learning.rule.grow or learning.program.format.is_fixed_point
    max_odd = _MAX_ODD_LESSONS if has_thresholds and not adapters.suffix else 0
    results = {adapters.public("predict_learned"): predictions[..., :n_outputs]}
    results |= {f"{name}_gradient_learned": gradients} if with_gradient else {}
    for function, words in results.items():
        odd = sum(
            not _agrees(learning.program.ranges, *pair) for pair in zip(lessons, words, strict=True)
        )
        if odd > max_odd:
            yield (
                f"after {learn} and {name}_restore, {function} is wrong in {odd} of "
                f"{len(lessons)} runs."
            )


def _agrees(ranges: Ranges, lesson: _Lesson, words: Array) -> bool:
    """`words` has the outputs for each row, and may go on with its Jacobian."""
    outputs, jacobians = np.split(words, [lesson.outputs.shape[1]], axis=1)
    if not (np.abs(outputs - lesson.outputs) <= lesson.allowed).all():
        return False
    if lesson.network is None or not jacobians.size:
        return True
    slack = np.asarray(lesson.allowed)
    return bool(right_jacobians(lesson.network, ranges, lesson.rows, jacobians, slack).all())
