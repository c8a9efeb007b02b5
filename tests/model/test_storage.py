"""model.json: exact round trips, files of earlier releases, and files that were tampered with."""

import contextlib
import json
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rbfgen.errors import InputError
from rbfgen.model import Column, limits, load
from rbfgen.model.novelty import fit_novelty_layer
from tests.model.capped import run_capped
from tests.model.shapes import networks
from tests.support import HEADS, random_network

pytestmark = pytest.mark.filterwarnings("error")

# Never regenerate these files: they stand for the models that users have already saved.
VERSION_1 = Path(__file__).parent / "version_1"
STORED = {name: (VERSION_1 / f"{name}.json").read_text("utf-8") for name in (*HEADS, "lagged")}
GOOD = STORED["regression"]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("storage") / "model.json"


@settings(max_examples=60)
@given(networks(), st.booleans())
def test_round_trip_is_exact(path, made, with_familiar):
    network, X = made
    if with_familiar and network.n_centers:
        network = replace(network, novelty_layer=fit_novelty_layer(X[:45]))
    network.save(path)
    saved, loaded = path.read_bytes(), load(path)
    np.testing.assert_equal(asdict(loaded), asdict(network))
    np.testing.assert_array_equal(loaded.sums(X), network.sums(X))
    assert loaded.fingerprint == network.fingerprint
    loaded.save(path)
    assert path.read_bytes() == saved


@given(st.lists(st.floats(-1e300, 1e300), min_size=3, max_size=3))
def test_every_bit_of_a_number_survives(path, bias):
    replace(random_network(n_outputs=3)[0], bias=bias).save(path)
    assert load(path).bias.tobytes() == np.array(bias).tobytes()


LABELS = st.one_of(
    st.lists(kind, min_size=2, max_size=2, unique=True)
    for kind in (st.text(), st.text('[]\n "1,'), st.integers(), st.floats(-9, 9), st.booleans())
)


@settings(max_examples=100)
@given(LABELS, st.text())
def test_names_and_labels_keep_their_type_and_spelling(path, labels, name):
    network, _ = random_network(1, head="binary")
    classes = replace(network.classes, labels=labels)
    replace(network, inputs=[Column(name, 0, 1)], classes=classes).save(path)
    loaded = load(path)
    assert (repr(loaded.classes.labels), loaded.input_names) == (repr(tuple(labels)), [name])


@pytest.mark.parametrize("name", STORED)
def test_version_1_files_still_predict_the_same(name):
    expected = json.loads((VERSION_1 / "expected.json").read_text("utf-8"))[name]
    network = load(VERSION_1 / f"{name}.json")
    assert network.fingerprint == expected["fingerprint"]
    np.testing.assert_allclose(network.scores(expected["rows"]), expected["scores"], rtol=1e-9)
    if network.classes:
        assert network.predict(expected["rows"]).tolist() == expected["labels"]


def test_the_documented_example_loads(path):
    page = (Path(__file__).parents[2] / "docs" / "model-format.md").read_text("utf-8")
    path.write_text(page.split("```json")[1].split("```")[0])
    assert load(path).predict([[2850]]) == pytest.approx(170 - 70 * np.exp(-1.125))


def test_saved_again_by_an_editor(path):
    text = json.dumps(json.loads(GOOD), indent="\t", sort_keys=True)
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load(path).fingerprint == load(VERSION_1 / "regression.json").fingerprint


def edited(*keys, to, source=GOOD):
    document = parent = json.loads(source)
    for key in keys[:-1]:
        parent = parent[key]
    parent[keys[-1]] = to
    return json.dumps(document)


REFUSED = {
    "empty": ("", "not a valid model file"),
    "a table": ("x,y\n1,2\n", "not a valid model file"),
    "other JSON": ('{"format": "onnx", "version": 1}', "not an rbfgen model"),
    "newer": ('{"format": "rbfgen", "version": 3, "graph": {}}', "version 3.*Upgrade rbfgen"),
    "nested": ('{"deep": ' + "[" * 100_000 + "]" * 100_000 + "}", "nested too deeply"),
    "nested weights": (edited("weights", to=[[[1.0]]]), r"weights\[0\]\[0\]"),
    "NaN": (edited("bias", 0, to=float("nan")), "on line 1, at 'NaN"),
    "infinity": (edited("bias", 0, to=7777).replace("7777", "1e999"), "out of range"),
    "huge integer": (edited("bias", 0, to=10**400), "out of range"),
    "huge weights": (edited("weights", to=[[1e308, 1e308]] * 4), "overflow"),
    "huge width": (edited("layer", "inverse_widths", to=[[1e200]]), "overflow"),
    "huge scale": (edited("layer", "scale", 0, to=1e300), "overflow"),
    "huge range": (edited("outputs", 0, "high", to=1.7e308), "overflow"),
    "huge familiar": (edited("familiar", "centers", 0, 0, to=1e200), "overflow"),
    "twice": (GOOD.replace('"bias"', '"bias": [0, 0], "bias"'), "'bias' is given twice"),
    "twice inside": (GOOD.replace('"low"', '"low": 0, "l\\u006fw"', 1), "'low' is given twice"),
    "misspelt": (GOOD.replace('"linear"', '"liner"'), "unknown field `liner`"),
    "ragged": (edited("weights", 0, to=[1.0]), "rectangular"),
    "short": (edited("bias", to=[1.0]), r"bias has shape \(1,\)"),
    "text for a number": (edited("bias", 0, to="1.5"), r"bias\[0\]"),
    "basis": (edited("basis", to="cubic"), "unknown basis 'cubic'"),
    "range": (edited("inputs", 0, "low", to=1e9), "ascending"),
    "negative width": (edited("layer", "inverse_widths", to=[[-1]]), "must not be negative"),
    "same names": (edited("inputs", 1, "name", to="x0"), "two columns are named 'x0'"),
    "long name": (edited("inputs", 0, "name", to="x" * 501), "limit of 500"),
    "lags": (edited("lags", to=2), "past samples"),
    "same labels": (edited("classes", "labels", to=[1, 1.0], source=STORED["binary"]), "different"),
    "counts": (edited("classes", "center_counts", 0, to=99, source=STORED["vote"]), "add up"),
    "inputs": (edited("layer", "offset", to=[0] * 1025), "limit of 1,024"),
    "centres": (edited("layer", "centers", to=[[0, 0]] * 50_001), "limit of 50,000"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_faulty_file_is_refused_with_its_cause(path, fault):
    text, message = REFUSED[fault]
    path.write_text(text, "utf-8")
    with pytest.raises(InputError, match=message) as refusal:
        load(path)
    assert str(path) in str(refusal.value)


def test_every_truncation_is_refused(path):
    whole = STORED["argmax"].encode().rstrip()
    for end in range(len(whole)):
        path.write_bytes(whole[:end])
        with pytest.raises(InputError, match="not a valid model file"):
            load(path)


def assert_usable_or_refused(path):
    network = None
    with contextlib.suppress(InputError):
        network = load(path)
    if network:
        corners = np.transpose([column.accepted for column in network.inputs])
        assert np.isfinite(network.scores(corners * network.layer.used_inputs)).all()
        network.save(path)
        assert load(path).fingerprint == network.fingerprint


def places(node, keys=()):
    children = node.items() if isinstance(node, dict) else enumerate(node)
    for key, child in children:
        yield (*keys, key)
        if isinstance(child, dict | list):
            yield from places(child, (*keys, key))


PLACES = [(text, keys) for text in STORED.values() for keys in places(json.loads(text))]
VALUES = st.sampled_from(
    [None, True, 0, -1, 2**64, 1e150, -1e308, 5e-324, "", "\ud800", [], [[]], {}]
)


@settings(max_examples=500)
@given(st.sampled_from(PLACES), VALUES | st.floats() | st.lists(VALUES, max_size=3))
def test_any_value_in_any_place(path, place, value):
    path.write_text(edited(*place[1], to=value, source=place[0]), "utf-8")
    assert_usable_or_refused(path)


@settings(max_examples=200)
@given(st.integers(0, len(GOOD)), st.integers(0, 30), st.binary(max_size=2))
def test_any_damage_to_the_bytes(path, start, length, patch):
    path.write_bytes(GOOD.encode()[:start] + patch + GOOD.encode()[start + length :])
    assert_usable_or_refused(path)


@pytest.mark.parametrize(
    ("item", "count", "message"),
    [
        (" ", limits.MAX_MODEL_FILE_BYTES, "file limit of 64 MB"),
        ("[0,0,0,0,0,0,0,0],", 3_000_000, "values in a model file"),
        ("[],", 7_000_000, "arrays and objects"),
        ("[0,0,0,0,0,0,0,0],", 990_000, "rectangular"),
    ],
)
def test_limits_hold_under_a_memory_cap(path, item, count, message):
    path.write_text(GOOD.replace('"weights": [', f'"weights": [{item * count}'), "utf-8")
    assert message in run_capped("rbfgen.model", "load", path)
    path.unlink()


def test_a_model_that_could_not_be_loaded_is_not_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MODEL_FILE_BYTES", 100)
    with pytest.raises(InputError, match="file limit"):
        random_network()[0].save(tmp_path / "model.json")
    assert not list(tmp_path.iterdir())
