"""Centres that leave out terms and weights pay only for the rest."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rbfgen
from rbfgen.emit import ExportOptions, generate
from rbfgen.model.novelty import fit_novelty_layer
from rbfgen.run import measure_cost
from rbfgen.verify import fresh_subject, verify
from tests.emit.built import PRECISIONS, assert_agrees, build
from tests.lower.test_bound import worst_found
from tests.support import curved, pruned, random_network


def sparse_network(n_inputs=12, n_centers=9, n_outputs=4, share=0.1, **shape):
    network, X = random_network(n_inputs, n_centers, n_outputs, layout="per_input", **shape)
    return pruned(network, X, share, shape.get("seed", 0)), X


def is_sparse(generated):
    return generated.program.body.template == "sparse"


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(
    "target", ["cortex-m0plus", "cortex-m3", "cortex-m4f", "cortex-m55", "avr"]
)
def test_every_kernel_agrees(target, precision):
    n_outputs = 1 + 3 * (len(target + precision) % 2)
    network, _ = sparse_network(40, 8, n_outputs, share=0.05)
    generated, firmware = build(network, target, precision=precision)
    assert is_sparse(generated)
    assert_agrees(generated, firmware, 4)
    if firmware.target.timing and precision == "q15":
        assert measure_cost(generated, rows=np.zeros((1, 40))).worst


@settings(max_examples=8, deadline=None, derandomize=True)
@given(
    st.fixed_dictionaries(
        {
            "n_inputs": st.sampled_from([2, 9, 70]),
            "n_centers": st.sampled_from([1, 5, 20]),
            "n_outputs": st.sampled_from([1, 2, 10]),
            "share": st.sampled_from([0.05, 0.3]),
            "head": st.sampled_from(["regression", "argmax", "binary"]),
            "n_axes": st.sampled_from([None, None, 8]),
            "linear": st.booleans(),
            "width": st.sampled_from([1.0, 0.1]),
            "seed": st.integers(0, 99),
        }
    ),
    st.sampled_from([(None, ["-O2"]), (None, ["-Os", "-fno-omit-frame-pointer"]), ("clang", [])]),
)
def test_thumb1_agrees_within_the_bound(shape, compiler):
    network, _ = sparse_network(**shape)
    cc, cflags = compiler
    options = {"cc": cc, "cflags": cflags, "precision": "q15", "tolerance": 1e9}
    generated, firmware = build(network, "cortex-m0plus", **options)
    assert_agrees(generated, firmware, 4)
    assert worst_found(generated.program, rounds=2) <= 1


def test_each_target_takes_its_cheaper_storage_and_gives_the_same_bits():
    network, X = sparse_network(16, 12, share=0.45)
    slow, fast = (generate(network, ExportOptions(t, "q15")) for t in ("cortex-m0", "cortex-m55"))
    assert is_sparse(slow)
    assert not is_sparse(fast)
    rows = slow.program.whole_inputs(X)
    np.testing.assert_array_equal(*(g.program.run_fixed(rows).outputs for g in (slow, fast)))


def test_a_network_with_no_zeros_keeps_its_tiles():
    network, _ = random_network(8, 12, 3, layout="per_input")
    for target in ("cortex-m0plus", "avr", "cortex-m4f"):
        assert not any(is_sparse(generate(network, ExportOptions(target, p))) for p in PRECISIONS)


@pytest.mark.parametrize(
    ("precision", "features", "stays_sparse"),
    [
        ("q15", "novelty,proba,batch,selftest", True),
        ("float32", "novelty,proba", True),
        ("float32", "gradient,learn", False),
    ],
)
def test_the_features_work(precision, features, stays_sparse):
    network, X = sparse_network(head="argmax" if "proba" in features else "regression", share=0.05)
    network = replace(curved(network, X, inputs=(3,)), novelty_layer=fit_novelty_layer(X))
    options = ExportOptions("cortex-m", precision, features=features, tolerance=0.05)
    subject = fresh_subject(network, options)
    assert is_sparse(subject.generated) == stays_sparse
    assert not verify(subject).failures


@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m3", "cortex-m4f"])
@pytest.mark.parametrize(("n_centers", "is_written_out"), [(8, True), (110, False)])
def test_few_weights_are_written_out_and_many_are_listed(target, n_centers, is_written_out):
    network, _ = sparse_network(40, n_centers, 9, share=0.05, head="argmax")
    generated, firmware = build(network, target, precision="q15")
    assert generated.program.body.writes_out_sums == is_written_out
    assert_agrees(generated, firmware, 4)


def test_a_model_whose_centres_serve_other_classes_is_not_packed(tmp_path):
    network, _ = sparse_network(40, 8, 4, share=0.05, head="argmax")
    options = {"target": "cortex-m0plus", "precision": "q15", "tolerance": 0.05}
    rbfgen.export(network, tmp_path, name="model", features=["params"], **options)
    assert rbfgen.pack(replace(network, weights=network.weights * 0.9), tmp_path / "model.h")
    moved = replace(network, weights=np.roll(network.weights, 1, axis=0))
    with pytest.raises(rbfgen.CheckFailed, match="other inputs or classes"):
        rbfgen.pack(moved, tmp_path / "model.h")
