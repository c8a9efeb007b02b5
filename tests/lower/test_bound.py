"""Search for accepted inputs that break the guaranteed bound."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from rbfgen.errors import CheckFailed, InputError
from rbfgen.lower import FORMATS, Request, accepted_ranges, probe_rows
from rbfgen.lower.fixed import weights
from rbfgen.model import Column
from rbfgen.targets import TARGETS
from tests.support import LAYOUTS, random_network


def lower_fixed(network, ranges=None, precision="q15", scales=None):
    ranges = ranges or accepted_ranges(network)
    return FORMATS[precision].lower(Request(network, ranges, TARGETS["host"], scales=scales or {}))


def share_of_bound(program, rows):
    """For each row, the worst error through either kind of function, as a share of the bound."""
    network = program.network
    floats = rows.astype(np.float32).astype(np.float64)
    whole = program.whole_inputs(rows)
    shares = []
    for inputs, outputs in (
        (floats, program.run_float(floats).outputs),
        (whole / program.input_scales, program.run_fixed(whole).outputs / program.output_scales),
    ):
        exact = network.scores(inputs)
        exact = exact if network.classes else np.clip(exact, *program.ranges.outputs.T)
        shares.append((np.abs(outputs - exact) / program.bound).max(axis=1))
    return np.maximum(*shares)


def worst_found(program, rounds=12):
    """Start from probes and corners, and keep stirring the worst rows at every distance."""
    rng = np.random.default_rng(0)
    low, high = program.ranges.inputs.T
    corners = np.where(rng.random((100, len(low))) < 0.5, low, high)
    rows = np.vstack([probe_rows(program.network, program.ranges, 1000, seed=5), corners])
    for _ in range(rounds):
        best = rows[np.argsort(-share_of_bound(program, rows))[:20]]
        steps = rng.normal(size=(20, 20, len(low))) * 10 ** rng.uniform(-6, -1, (20, 20, 1))
        rows = np.vstack([best, np.clip(best + steps * (high - low), low, high).reshape(400, -1)])
    return share_of_bound(program, rows).max()


@settings(max_examples=120)
@given(
    shape=st.fixed_dictionaries(
        {
            "n_inputs": st.sampled_from([1, 1, 2, 3, 8, 30]),
            "n_centers": st.sampled_from([1, 1, 2, 5, 40, 150]),
            "n_outputs": st.sampled_from([1, 3]),
            "layout": st.sampled_from(LAYOUTS),
            "head": st.sampled_from(["regression", "regression", "argmax", "binary"]),
            "n_axes": st.sampled_from([None, None, 1, 2]),
            "linear": st.booleans(),
            "width": st.sampled_from([0.003, 0.03, 0.2, 1, 10, 300]),
            "seed": st.integers(0, 999),
        }
    ),
    precision=st.sampled_from(["q15", "q31"]),
    widening=st.sampled_from([0.2, 1, 1, 30]),
    scale=st.sampled_from([None, None, 0.01, 100]),
)
def test_no_accepted_input_breaks_the_bound(shape, precision, widening, scale):
    network, _ = random_network(**shape)
    low, high = network.inputs[0].accepted
    ranges = accepted_ranges(network, {"x0": (low, low + widening * (high - low))})
    try:
        program = lower_fixed(network, ranges, precision, {})
        if scale:
            scales = {
                "x0": program.input_scales[0],
                network.output_names[0]: program.output_scales[0],
            }
            program = lower_fixed(
                network, ranges, precision, {k: v * scale for k, v in scales.items()}
            )
    except CheckFailed:
        assume(False)
    assert worst_found(program) <= 1


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_search_comes_near_the_bound_of_one_centre(layout):
    network, _ = random_network(2, 1, layout=layout, width=0.2)
    assert 0.3 < worst_found(lower_fixed(network)) <= 1


@pytest.mark.parametrize("head", ["argmax", "binary", "vote"])
def test_labels_hold_above_the_guaranteed_margin(head):
    network, _ = random_network(2, 30, 4, head=head)
    program = lower_fixed(network)
    rows = probe_rows(network, count=100_000).astype(np.float32)
    sums = network.sums(rows)
    changed = program.run_float(rows).labels != network.classes.choose(sums)
    assert changed.any()
    assert network.classes.margins(sums)[changed].max() < 2 * program.bound.max()


def test_resolving_the_weights_wins_accuracy_back(monkeypatch):
    network, X = random_network(1, 30, width=0.5)

    def error():
        program = lower_fixed(network)
        return np.std(program.run_float(X).outputs - network.scores(X))

    resolved = error()
    monkeypatch.setattr(weights, "_MAX_RESOLVED_CENTERS", 0)
    assert resolved < 0.9 * error()


def test_widths_too_narrow_for_q15_are_refused_with_the_fix():
    network, _ = random_network(1, 3, width=1e-4)
    with pytest.raises(CheckFailed, match="--precision q31"):
        lower_fixed(network)


@pytest.mark.parametrize(
    ("scales", "error", "words"),
    [
        ({"x0": 3}, InputError, "power of ten"),
        ({"x0": -10}, InputError, "power of ten"),
        ({"x9": 10}, InputError, "must be one of"),
        ({"x0": 1e12}, CheckFailed, "overflows int32_t"),
        ({"x0": 1e-9}, CheckFailed, "larger --scale"),
    ],
)
def test_bad_scales_are_refused(scales, error, words):
    network, _ = random_network(1)
    network = replace(network, inputs=[Column("x0", 300, 400)])
    with pytest.raises(error, match=words):
        lower_fixed(network, scales=scales)


def test_other_bases_are_refused_clearly():
    network, _ = random_network(basis="thin_plate")
    with pytest.raises(InputError, match="--precision float32"):
        lower_fixed(network)
