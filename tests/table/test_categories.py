"""A column of a few words as an input."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rbfgen
from rbfgen.emit import ExportOptions, generate
from rbfgen.errors import InputError
from rbfgen.run import Firmware
from rbfgen.table import read_training_data
from tests.emit.built import STRICT
from tests.support import rbfgen_cli

GAINS = {"max": 3.0, "eco": 1.0, "off */": 0.0, "Normal": 2.0}


def pump_table(seed=0, gains=GAINS, centred=False):
    rng = np.random.default_rng(seed)
    speed, mode = rng.uniform(0, 1, 240) - centred / 2, rng.choice(list(gains), 240)
    flow = speed * [gains[word] for word in mode] + rng.normal(0, 0.01, 240)
    operator = rng.choice(["Ann", "Bo", "Cy"], 240)
    return pd.DataFrame({"mode": mode, "operator": operator, "speed": speed, "flow": flow})


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 999))
def test_words_that_matter_get_a_slot_in_the_order_of_their_outputs(tmp_path_factory, seed):
    path = tmp_path_factory.mktemp("pump") / "pump.csv"
    pump_table(seed).to_csv(path, index=False)
    data = read_training_data(path)
    assert data.input_names == ["mode", "speed"]
    assert data.categories == {"mode": ("off */", "eco", "Normal", "max")}


def test_an_effect_that_averages_to_nothing_is_found(read):
    table = pump_table(gains={"forward": 1.0, "reverse": -1.0}, centred=True)
    assert read(table.to_csv(index=False)).input_names == ["mode", "speed"]


def test_another_name_for_the_class_is_no_input(read):
    table = pump_table().assign(flow=lambda table: table["mode"].str.upper() + "!")
    assert read(table.to_csv(index=False)).input_names == ["speed"]


def test_features_takes_any_few_words_however_they_are_spelled(read):
    table = pump_table()
    table.loc[:2, "operator"] = ["ANN", " ann", ""]
    data = read(table.to_csv(index=False), features=["operator"], drop_missing=True)
    assert sorted(data.categories["operator"]) == ["Ann", "Bo", "Cy"]
    assert len(data.X) == 239
    assert data.X[0, 0] == data.X[1, 0] == data.categories["operator"].index("Ann")


def test_too_many_words_are_refused(read):
    table = pump_table().assign(
        operator=[f"n{chr(97 + n % 26)}{chr(97 + n // 26)}" for n in range(240)]
    )
    with pytest.raises(InputError, match="240 different words"):
        read(table.to_csv(index=False), features=["operator"])


def test_from_the_table_to_the_enum(save, tmp_path):
    table, model = pump_table(), tmp_path / "pump.json"
    path = save(table.to_csv(index=False))
    assert rbfgen_cli("train", path, "-o", model, "--centers", 8).exit_code == 0
    network = rbfgen.load(model)
    assert network.inputs[0].accepted == (0, 3)
    assert network.predict(table) == pytest.approx(table["flow"], abs=0.2)
    printed = rbfgen_cli("predict", model, path).stdout.split()[1:]
    assert np.array(printed, float) == pytest.approx(network.predict(table), abs=1e-3)

    caller = """#include "model.h"
    int call(const int32_t *speed, int32_t *flow);
    int call(const int32_t *speed, int32_t *flow)
    {
        const model_category_mode_t mode = MODEL_CATEGORY_MODE_MAX;
        const int32_t input[] = {(int32_t)mode, speed[0]};
        return model_predict_fixed(input, flow);
    }"""
    generated = generate(network, ExportOptions("host", "q31"))
    firmware = Firmware(generated.files | {"call.c": caller}, cflags=STRICT)
    program = generated.program
    flow = firmware.call("call", np.array([[int(program.input_scales[1] / 2)]]), 1).outputs
    assert flow[0, 0] / program.output_scales[0] == pytest.approx(1.5, abs=0.1)

    # Another unit would order the words otherwise, but a refit keeps their numbers.
    other = pump_table(1, GAINS | {"Normal": 3.3})
    unit = tmp_path / "unit.json"
    path = save(other.to_csv(index=False))
    assert rbfgen_cli("train", path, "-o", unit, "--from", model).exit_code == 0
    assert rbfgen.load(unit).inputs[0].categories == network.inputs[0].categories
    assert rbfgen.load(unit).predict(other) == pytest.approx(other["flow"], abs=0.5)

    unknown = table.assign(mode="turbo")
    result = rbfgen_cli("predict", model, save(unknown.to_csv(index=False)))
    assert "line 2, column 'mode': the model was not trained on 'turbo'" in result.stderr
    with pytest.raises(InputError, match="'turbo'"):
        network.predict(unknown)
