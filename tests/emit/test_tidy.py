"""The finished C holds nothing that its model does not need, in lines that can be read."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rbfgen.emit import ExportOptions, generate
from rbfgen.emit.text import LINE_LENGTH
from rbfgen.emit.tidy import wrap_lines
from rbfgen.run.tools import run_build_step
from tests.emit.built import PRECISIONS, STRICT
from tests.support import curved, random_network


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(
    ("target", "shape", "features"),
    [
        ("generic", {"head": "argmax", "n_outputs": 3, "n_inputs": 12}, "proba,selftest"),
        ("generic", {"head": "vote", "n_outputs": 3, "layout": "per_center"}, "batch"),
        ("cortex-m", {"head": "binary", "layout": "per_input"}, "params"),
        ("generic", {"n_axes": 2, "linear": True}, "learn"),
    ],
)
def test_lines_are_short_and_every_table_is_read(target, shape, features, precision, tmp_path):
    network, _ = random_network(**shape)
    options = ExportOptions(target, precision, tolerance=1e3, features=features)
    for name, text in generate(network, options).files.items():
        assert [line for line in text.splitlines() if len(line) > LINE_LENGTH] == []
        (tmp_path / name).write_text(text)
    run_build_step(["gcc", *STRICT, "-Wunused-const-variable", "-c", "model.c"], tmp_path)


def test_a_column_named_like_the_code_stays_as_it_is():
    network = curved(*random_network(2, 5), inputs=(1,))
    name = "model_params.x, &model_params, params->y"
    network = replace(network, inputs=[replace(network.inputs[0], name=name), network.inputs[1]])
    source = generate(network, ExportOptions("generic", "q15")).source
    assert f'/* "{name}"' in source and "model_params_t" not in source


@settings(max_examples=50)
@given(
    st.lists(st.sampled_from(["a +", "f(b,", "c) *", '"d, e + f"', "/* g, h */ i ="]), max_size=60)
)
def test_breaking_a_line_changes_only_its_spaces(parts):
    line = f"    x = {' '.join(parts)} y;"
    wrapped = wrap_lines(line)
    assert "".join(wrapped.split()) == "".join(line.split())
    assert all(part in wrapped for part in ('"d, e + f"', "/* g, h */") if part in line)
