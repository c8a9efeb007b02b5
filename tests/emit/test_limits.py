"""What the C gives at and beyond the limits of its inputs and outputs."""

import re
from dataclasses import replace

import numpy as np
import pytest

import rbfgen
from rbfgen.emit import ExportOptions, generate
from rbfgen.errors import InputError
from rbfgen.lower import INVALID_INPUT, OK, OUT_OF_RANGE
from rbfgen.model.provenance import Validation
from rbfgen.verify import fresh_subject, verify
from tests.emit.built import PRECISIONS
from tests.emit.device import LEARN, PREDICT, Device
from tests.support import random_network

each_precision = pytest.mark.parametrize("precision", PRECISIONS)


def clipping_network():
    """Its first output saturates on half of the rows, and its second is an ordinary one."""
    network, X = random_network(2, 8, 2)
    limits = tuple(np.quantile(network.sums(X)[:, 0], [0.25, 0.75]).tolist())
    first = replace(network.outputs[0], accepted=limits, clips=True)
    return replace(network, outputs=[first, network.outputs[1]]), X


@each_precision
@pytest.mark.parametrize("head", ["regression", "argmax"])
def test_beyond_a_range_the_outputs_are_those_of_the_nearest_accepted_input(head, precision):
    network, X = random_network(3, 8, 3, head=head)
    model = rbfgen.compile(network, precision, tolerance=0.05)
    rows = X[:4].copy()
    rows[0, 0], rows[1, 2], rows[2], rows[3, :2] = 1e30, -1e30, -3e38, (1e30, np.nan)
    result = model.run_float(rows)
    assert result.statuses.tolist() == [OUT_OF_RANGE] * 3 + [INVALID_INPUT]
    nearest = rows[:3].clip(*model.generated.program.ranges.inputs.T)
    np.testing.assert_allclose(result.outputs[:3], network.scores(nearest), atol=5e-3)
    assert not result.outputs[3].any()
    if network.classes:
        assert result.labels.tolist() == result.statuses.tolist()


@each_precision
def test_a_clipped_output_is_ok_unless_a_range_narrows_that_side(precision):
    network, X = clipping_network()
    (low, high), sums = network.outputs[0].accepted, network.sums(X)[:, 0]
    result = rbfgen.compile(network, precision).run_float(X)
    assert (result.statuses == OK).all()
    np.testing.assert_allclose(result.outputs, network.predict(X), atol=5e-3)

    middle = (low + high) / 2
    clear = np.abs(sums - middle) > 0.01
    result = rbfgen.compile(network, precision, ranges={"y0": (low - 9, middle)}).run_float(X)
    assert (result.statuses == np.where(sums > middle, OUT_OF_RANGE, OK))[clear].all()
    np.testing.assert_allclose(result.outputs[:, 0], sums.clip(low, middle), atol=5e-3)
    with pytest.raises(InputError, match="can only narrow"):
        generate(network, ExportOptions(precision=precision, ranges={"y0": (high + 1, high + 2)}))


@each_precision
def test_a_clipping_model_verifies_with_its_features(precision):
    features = ["learn", "selftest"] + ["gradient"] * (precision == "float32")
    options = ExportOptions(precision=precision, features=features)
    assert verify(fresh_subject(clipping_network()[0], options)).failures == ()


@each_precision
def test_targets_at_a_clipping_limit_do_not_flatten_the_model(precision):
    network, X = clipping_network()
    y = network.predict(X)
    steps = [(LEARN, X, y)] * 5
    *lessons, (_, outputs) = Device(network, precision=precision).run(*steps, (PREDICT, X))
    assert not any(statuses.any() for statuses, _ in lessons)
    np.testing.assert_allclose(outputs, y, atol=3e-3)
    np.testing.assert_allclose(rbfgen.Learner(network).learn(X, y).network.predict(X), y, atol=1e-6)


def test_the_header_states_the_validation_and_the_training_ranges():
    network, _ = random_network(1, 4)
    assert "holds no validation error" in generate(network, ExportOptions()).header
    validation = Validation("groups", "on each value of */ site", (0.25,), (1.5,))
    header = generate(replace(network, validation=validation), ExportOptions()).header
    assert "Validated on each value of *\\/ site." in header
    assert "RMSE 0.25, worst error 1.5" in header and f"rbfgen {rbfgen.__version__}" in header
    low, high = map(float, re.search(r"trained on (\S+) to (\S+)", header).groups())
    assert (low, high) == pytest.approx((network.inputs[0].low, network.inputs[0].high), rel=1e-2)
