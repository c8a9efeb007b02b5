"""cppcheck finds nothing in the generated C beyond the deviations that docs/safety.md lists."""

import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from rbfgen.emit import ExportOptions, generate
from rbfgen.model.novelty import fit_novelty_layer
from tests.support import curved, need, pruned, random_network

DEVIATIONS = Path(__file__).parents[2] / "docs" / "safety.md"
EXPORTS = [
    (
        {"n_inputs": 9, "n_axes": 7, "linear": True},
        {"features": "batch,novelty,learn,gradient,selftest", "grow": 2},
    ),
    (
        {"n_inputs": 2, "n_centers": 99, "width": 0.1, "layout": "per_center"},
        {"precision": "q15", "features": "batch,novelty,learn,selftest"},
    ),
    (
        {"n_inputs": 23, "n_outputs": 6, "head": "argmax", "layout": "per_input"},
        {"precision": "q15", "features": "proba,params"},
    ),
    ({"n_outputs": 3, "head": "vote", "layout": "per_center"}, {"precision": "q31"}),
    ({"n_axes": 2, "linear": True}, {"precision": "q31", "features": "learn"}),
    ({"head": "binary"}, {"exp": "lut", "features": "proba"}),
    ({"basis": "thin_plate", "layout": "per_input"}, {"features": "learn", "learn_method": "rls"}),
    ({"basis": "multiquadric"}, {"features": "params,selftest"}),
    ({"head": "binary", "n_inputs": 41}, {"precision": "q15", "features": "learn", "grow": 3}),
    ({"head": "argmax", "n_outputs": 3}, {"features": "learn", "grow": 3}),
    ({"n_inputs": 30, "n_outputs": 3, "layout": "per_input"}, {"precision": "q15"}),
    ({"n_inputs": 30, "layout": "per_input"}, {"precision": "q31"}),
    ({"n_inputs": 30}, {"features": "gradient,learn"}),
]


@pytest.mark.parametrize(("shape", "options"), EXPORTS)
def test_only_listed_deviations_remain(shape, options, tmp_path):
    network, X = random_network(**shape)
    if network.n_inputs == 30:
        network = pruned(network, X, 0.05) if "layout" in shape else network
        network = curved(network, X, (1, 4), (0,), cubic=network.n_outputs == 1)
    network = replace(network, novelty_layer=fit_novelty_layer(X), lags=3 * (network.n_inputs == 9))
    generated = generate(network, ExportOptions("cortex-m", **options))
    assert not findings_beyond_the_deviations(generated, tmp_path)


def findings_beyond_the_deviations(generated, tmp_path):
    need("cppcheck")
    for name, text in generated.files.items():
        (tmp_path / name).write_text(text)
    command = ["cppcheck", "--quiet", "--addon=misra", "--enable=warning,style,portability"]
    command += ["--std=c99", "--platform=unix32", "-DMODEL_PORTABLE", "--template={id}", "model.c"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    found = {finding.removeprefix("misra-c2012-") for finding in run.stderr.split()}
    listed = set(re.findall(r"^\| `?([\d.]+|[a-z]\w+)`? \|", DEVIATIONS.read_text(), re.MULTILINE))
    assert "19.2" in found  # the addon ran
    return found - listed
