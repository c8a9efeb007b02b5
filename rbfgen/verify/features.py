"""Checks of the optional functions."""

from collections.abc import Iterator, Sequence

import numpy as np

from rbfgen.arrays import Array, Bools, softmax
from rbfgen.emit import Generated
from rbfgen.lower import OK, Result
from rbfgen.run import Firmware
from rbfgen.verify.adapters import WRONG_WARM_UP, Adapters, batch_size, optional_features
from rbfgen.verify.compare import Expectation, right_jacobians, unless_all
from rbfgen.verify.learning import learning_faults
from rbfgen.verify.novelty import novelty_faults
from rbfgen.verify.teaching import teaching_faults
from rbfgen.verify.windows import push_faults

_PROBABILITY_ERROR = 1e-4


def feature_faults(
    firmware: Firmware, generated: Generated, expectations: Sequence[Expectation], result: Result
) -> Iterator[str]:
    """The first expectation is of the float functions, and `result` what predict gave for it."""
    prefix, features, rows = generated.name, optional_features(generated), expectations[0].rows
    if "selftest" in features and (status := firmware.call(f"{prefix}_selftest", rows[:1]).returns):
        yield f"{prefix}_selftest returns {status[0]}."
    if "proba" in features:
        right = _right_probabilities(firmware, generated, rows, result)
        yield from unless_all(right, f"{prefix}_predict_proba")
    for expected in expectations if generated.extras.novelty else ():
        yield from novelty_faults(firmware, generated, expected)
    checks = {
        "batch": _batch_faults,
        "gradient": _gradient_faults,
        "learn": learning_faults,
        "push": push_faults,
        "teach": teaching_faults,
        "step": _step_faults,
    }
    for expected in expectations:
        for feature in features:
            if feature in checks:
                yield from checks[feature](
                    Adapters(firmware, generated, expected.port.suffix), expected
                )


def _batch_faults(adapters: Adapters, expected: Expectation) -> Iterator[str]:
    size, count = batch_size(adapters.firmware.target), len(expected.rows)
    n_outputs, function = expected.program.network.n_outputs, adapters.public("predict_batch")
    # Shuffled, so that a batch holds rows of unlike status.
    order = np.resize(np.random.default_rng(0).permutation(count), -(-count // size) * size)
    batches = expected.rows[order].reshape(len(order) // size, -1)
    calls = adapters.call("batch", batches, size * (n_outputs + 1))
    outputs, statuses = np.split(calls.outputs, [size * n_outputs], axis=1)
    statuses = statuses.astype(np.int64)
    back = np.argsort(order[:count])
    actual = Result(outputs.reshape(-1, n_outputs)[back], statuses.ravel()[back], None)
    yield from expected.faults(actual, function)
    first = statuses[np.arange(len(statuses)), (statuses != OK).argmax(axis=1)]
    if (calls.returns != first).any():
        yield f"{function} does not return the status of its first faulty row."


def _gradient_faults(adapters: Adapters, expected: Expectation) -> Iterator[str]:
    network, function = expected.program.network, adapters.public("gradient")
    calls = adapters.call("gradient", expected.rows, network.n_outputs * (1 + network.n_inputs))
    outputs, jacobians = np.split(calls.outputs, [network.n_outputs], axis=1)
    yield from expected.faults(Result(outputs, calls.returns, None), function)
    assert expected.slack is not None
    right = np.asarray(~jacobians.any(axis=1))
    good, ranges = expected.answered, expected.program.ranges
    right[good] = right_jacobians(
        network, ranges, expected.held[good], jacobians[good], expected.slack
    )
    yield from unless_all(right, f"the Jacobian of {function}")


def _step_faults(adapters: Adapters, expected: Expectation) -> Iterator[str]:
    function = adapters.public("step")
    calls = adapters.call("step", expected.rows, expected.program.network.n_outputs)
    if (calls.returns == WRONG_WARM_UP).any():
        yield f"{function} does not warm up as its header says, after {adapters.public('forget')}."
    else:
        yield from expected.faults(Result(calls.outputs, calls.returns, None), function)


def _right_probabilities(
    firmware: Firmware, generated: Generated, rows: Array, result: Result
) -> Bools:
    """They must follow from the scores, which have had their own check."""
    scores, classes = result.outputs.astype(np.float64), generated.program.network.classes
    assert classes is not None
    calls = firmware.call(f"{generated.name}_predict_proba", rows, scores.shape[1])
    with np.errstate(invalid="ignore"):
        errors = np.abs(calls.outputs - softmax(scores + (classes.log_priors or 0))).max(axis=1)
    # A second copy of predict, inlined, may round its scores differently.
    allowed = _PROBABILITY_ERROR * (1 + np.abs(scores).max(axis=1))
    return np.asarray((errors <= allowed) & (calls.returns == result.statuses))
