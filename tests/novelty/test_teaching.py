import copy
import ctypes

import numpy as np
import pytest
from sklearn.svm import SVC

import rbfgen
from rbfgen.emit import ExportOptions, generate
from rbfgen.errors import InputError
from rbfgen.lower import INVALID_INPUT, OK, OUT_OF_RANGE
from rbfgen.model.teaching import teach
from tests.emit.built import build
from tests.novelty.machines import gas_model, gases, pump, pump_model, quietly
from tests.verify.helpers import verified

each_arithmetic = pytest.mark.parametrize("precision", ["float32", "q15"])
INVALID_STATE, NO_ROOM = -3, -8


class Device:
    """The C with --with learn, in this process."""

    def __init__(self, network, precision, room):
        options = {"precision": precision, "features": ["learn"], "grow": room}
        self.generated, self.firmware = build(network, **options)
        self.library = ctypes.CDLL(str(self.firmware.shared_library()))
        self.state = ctypes.create_string_buffer(self.generated.extras.learning.size)
        self.library.model_reset(self.state)

    def each(self, verb, rows, *rest):
        function = getattr(self.library, f"model_{verb}")
        rows = np.array(rows, np.float32)
        return np.array([function(self.state, row.ctypes, *rest) for row in rows])

    def novelty(self, rows):
        score = ctypes.c_float()
        return np.array(
            [
                self.each("novelty_learned", [row], ctypes.byref(score))[0] * 0 + score.value
                for row in rows
            ]
        )

    def read_back(self, folder):
        self.library.model_seal(self.state)
        (header := folder / "model.h").write_text(self.generated.header)
        return rbfgen.readback(self.generated.program.network, header, self.state.raw)


@each_arithmetic
def test_five_rows_teach_each_of_two_new_classes(precision, tmp_path):
    device, (X, labels) = Device(gas_model(), precision, 10), gases(1000, seed=2)
    before = device.each("classify_learned", X)
    for label in (3, 4):
        assert (device.each("teach", X[labels == label][:5], label) == OK).all()
    after = device.each("classify_learned", X)
    assert all(np.mean(after[labels == label] == label) > 0.95 for label in (3, 4))
    assert np.mean((after != before)[labels < 3]) < 0.01
    assert np.mean(device.novelty(X[labels >= 3]) > 1) < 0.3  # five rows do not show a whole ray
    assert device.each("classify_learned", [X[3] * 100]) == OUT_OF_RANGE

    device.read_back(tmp_path).save(model := tmp_path / "pump.json")
    taught = rbfgen.load(model)
    assert taught.classes.labels == (0, 1, 2, 3, 4)
    assert np.mean((taught.predict(X) != after) & (after >= 0)) < 0.003
    np.testing.assert_allclose(taught.novelty(X), device.novelty(X), rtol=0.03, atol=0.01)
    options = "--precision", precision, "--with", "batch,proba,learn,selftest", "--grow", 2
    result = verified(model, *options)
    assert result.exit_code == 0, result.stderr


@each_arithmetic
def test_a_known_class_is_put_right_and_a_wrong_lesson_too(precision):
    device, row = Device(gas_model(), precision, 4), gases(1, seed=3)[0]
    assert device.each("classify_learned", row) == 0
    for label in (1, 2, 0):
        assert device.each("teach", row, label) == OK
        assert device.each("classify_learned", row) == label


@each_arithmetic
def test_a_machine_is_taught_its_own_normal(precision, tmp_path):
    device, offset = Device(pump_model(), precision, 6), np.array([0, 12, 0.3, 25])
    later = pump(500, seed=2) + offset
    assert (device.novelty(later) > 1).all()
    assert (device.each("teach", pump(100, seed=1) + offset, 0) == OK).all()
    assert np.mean(device.novelty(later) > 1) < 0.02
    assert (device.novelty(faulty := later + np.array([0, 0, 0.4, 0])) > 1).all()
    assert (device.each("blame_learned", faulty) == 2).all()
    taught = device.read_back(tmp_path)
    np.testing.assert_allclose(taught.novelty(later), device.novelty(later), rtol=0.03, atol=0.01)
    scores = rbfgen.compile(taught, precision).predict(later)
    np.testing.assert_allclose(scores, device.novelty(later), rtol=0.03, atol=0.01)


@each_arithmetic
def test_a_refused_lesson_changes_nothing(precision):
    device = Device(pump_model(), precision, 2)
    rows = np.array([2000, 80, 4, 43]) + np.outer([10, 20, 30], [0, 0, 0, 1])
    assert device.each("teach", rows[:2], 0).tolist() == [OK, OK]
    full = device.state.raw
    assert device.each("teach", rows[2:], 0) == NO_ROOM
    assert device.each("teach", rows[:1], 1) == OUT_OF_RANGE
    assert device.each("teach", rows[:1] * 1e4, 0) == OUT_OF_RANGE
    assert device.each("teach", rows[:1] * np.nan, 0) == INVALID_INPUT
    assert device.each("teach", [[2000, 80, 4, 43]], 0) == OK  # it is normal already
    assert device.state.raw == full
    ctypes.memset(device.state, 0, len(full))
    assert device.each("teach", rows[:1], 0) == INVALID_STATE
    assert device.novelty(rows[:1]) >= 1e6


@pytest.mark.parametrize("n_known", [2, 3])
def test_partial_fit_takes_a_new_label(n_known):
    X, indices = gases(600)
    labels = np.array(["methane", "propane", "xenon", "ammonia", "ozone"])[indices]
    known, new = indices < n_known, indices == 3
    fitted = quietly(rbfgen.RBFClassifier(4, n_init=1), X[known], labels[known])
    taught = copy.deepcopy(fitted).partial_fit(X[new][:5], labels[new][:5])
    assert taught.classes_.tolist() == ["ammonia", *fitted.classes_]
    assert taught.score(X[known | new], labels[known | new]) > 0.98
    assert (taught.classes_[taught.predict_proba(X).argmax(axis=1)] == taught.predict(X)).all()
    np.testing.assert_allclose(
        taught.predict_proba(X[known])[:, 1:], fitted.predict_proba(X[known]), atol=1e-3
    )
    rows = X[known | new]
    chip = rbfgen.compile(taught, "q15").run_float(rows).labels
    assert np.mean(taught.classes_[chip] == taught.predict(rows)) > 0.995


def test_an_imported_voting_machine_reads_back_with_its_new_class(tmp_path):
    X, labels = gases(300)
    network = rbfgen.from_estimator(SVC().fit(X[labels < 3], labels[labels < 3]), X[labels < 3])
    device = Device(network, "float32", 5)
    device.each("teach", X[labels == 3][:5], 3)
    taught, rows = device.read_back(tmp_path), X[labels < 4]
    assert np.mean(taught.predict(rows) == labels[labels < 4]) > 0.98
    assert (rbfgen.compile(taught).predict(rows) == taught.predict(rows)).all()


def test_python_teaches_as_the_c_does():
    device, (X, labels) = Device(gas_model(), "float32", 20), gases(200, seed=4)
    for row, label in zip(X[:40], labels[:40].clip(0, 2), strict=False):
        assert device.each("teach", [row], int(label)) == OK
    taught = teach(gas_model(), X[:40], labels[:40].clip(0, 2))
    np.testing.assert_allclose(taught.novelty(X), device.novelty(X), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "--grow N"),
        ({"grow": 999}, "1 to 256"),
        ({"grow": 2, "learn_rate": 0.1}, "takes --grow"),
    ],
)
def test_teaching_needs_room_and_nothing_else(options, words):
    with pytest.raises(InputError, match=words):
        generate(gas_model(), ExportOptions(features=["learn"], **options))
