"""A grid is read as its points, and a table whose columns are named by numbers is not."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rbfgen
from rbfgen.errors import InputError
from rbfgen.table import read_training_data
from tests.support import rbfgen_cli

RPM, LOAD = [800, 1200, 2000, 3000, 4500, 6000], [12.5, 25, 50, 75, 100]
POINTS = np.array([[rpm, load, rpm / 100 + load / 4] for rpm in RPM for load in LOAD])


def grid(corner="", side=RPM, top=LOAD):
    return [[corner, *top], *([a, *(a / 100 + b / 4 for b in top)] for a in side)]


def text(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def points(data):
    return np.hstack([data.X, data.y])


@pytest.mark.parametrize(
    ("corner", "names"),
    [
        ("", ["row", "column"]),
        ("rpm", ["rpm", "column"]),
        ("kg/h", ["kg/h", "column"]),
        ("rpm\\load", ["rpm", "load"]),
        ("rpm/load", ["rpm", "load"]),
        ("v (m/s) \\ load (%)", ["v (m/s)", "load (%)"]),
    ],
)
@pytest.mark.parametrize("separator", [",", "\t", "   ", "xlsx"])
def test_a_grid_is_read_as_its_points(read, save_workbook, corner, names, separator):
    rows = grid(corner)
    data = read(save_workbook(map=rows) if separator == "xlsx" else text(rows, separator))
    np.testing.assert_array_equal(points(data), POINTS)
    assert (data.input_names, data.output_names) == (names, ["value"])
    assert "Read a grid as 30 points" in data.notes[0]


@pytest.mark.parametrize(
    "content",
    [
        text(grid(), ";").replace(".", ","),
        "Torque map,,,,,\n,,load,,,\n" + text(grid()),
        text([[word, *row] for word, row in zip(["", "rpm", *[""] * 5], grid(), strict=True)]),
        text([["rpm", *(f"{load}%" for load in LOAD)], *grid()[1:]]),
        text(grid(side=RPM[::-1], top=LOAD[::-1])),
    ],
)
def test_a_grid_as_people_dress_it(read, content):
    np.testing.assert_array_equal(np.unique(points(read(content)), axis=0), POINTS)


def test_an_empty_cell_is_no_point(read):
    rows = grid()
    rows[1][1] = rows[6][5] = ""
    np.testing.assert_array_equal(points(read(text(rows))), POINTS[1:-1])


def test_a_fault_in_the_top_is_named(read):
    with pytest.raises(InputError, match="needs a number over column 'ERR'"):
        read(text(grid("rpm\\load")).replace("12.5", "ERR", 1))


AXES = st.lists(st.integers(-50, 50), min_size=2, max_size=20, unique=True).map(sorted)


@given(AXES, AXES)
def test_a_corner_with_two_names_makes_any_axes_a_grid(tmp_path_factory, side, top):
    path = tmp_path_factory.getbasetemp() / "grid.csv"
    path.write_text(text(grid("gear\\time (s)", side, top)))
    data = read_training_data(path, keep_outliers=True)
    assert points(data).tolist() == [[a, b, a / 100 + b / 4] for a in side for b in top]


RNG = np.random.default_rng(0)
NOISE, DRIFT = RNG.normal(size=(24, 3)), np.arange(24)[:, None] * [0.5, 0.25, 1.5] + 40
STEPS = np.arange(24) * 5.0


@pytest.mark.parametrize(
    ("names", "first", "rest"),
    [
        (["x", 1, 2, 3], STEPS, DRIFT),
        (["", 0, 1, 2], STEPS, DRIFT),
        (["", 410, 435, 460], np.arange(24), DRIFT),
        (["time (s)", 410, 435, 460], STEPS, DRIFT),
        (["sample", 410, 435, 460], STEPS, DRIFT),
        (["fat", 410, 435, 460], RNG.random(24), DRIFT),
        (["fat", 410, 435, 460], np.sort(RNG.random(24)), DRIFT),
        (["dose", 410, 435, 460], STEPS, NOISE),
        (["dose", 410, 460, 435], STEPS, DRIFT),
        (["", 39.5, 39.75, 40.5], STEPS, DRIFT + np.array([0, 0, 2])),
    ],
)
def test_a_table_with_numbers_for_names_is_not_taken_for_a_grid(read, names, first, rest):
    content = text([names, *np.column_stack([first, rest]).tolist()])
    with pytest.raises(InputError, match="may be a header or data"):
        read(content)
    for option in ({"header_line": 1}, {"grid": False}):
        np.testing.assert_array_equal(read(content, **option).y[:, 0], rest[:, -1])


def test_options_settle_a_doubt_either_way(read):
    gears = text(grid("rpm", top=[1, 2, 3, 4]))
    with pytest.raises(InputError, match="--grid"):
        read(gears)
    assert read(gears, grid=True).X.shape == (24, 2)
    assert read(text(grid("rpm")), grid=False).output_names == ["100"]
    for name in ("rpm", "100"):
        with pytest.raises(InputError, match="--no-grid"):
            read(text(grid("rpm")), predict=[name])


@pytest.mark.parametrize("corner", ["", "rpm", "rpm\\load"])
def test_stacked_grids_are_never_merged(read, corner):
    with pytest.raises(InputError, match=r"a second table starts at line (9|10)\."):
        read(text(grid(corner)) + "\n" + text(grid(corner)))


def test_evaluate_and_predict_match_a_grid_to_the_model(save, tmp_path):
    X = POINTS[:, :2]
    network = rbfgen.Network.from_arrays(
        X[:1], 1, [0], 0, X=X, linear=[0.01, 0.25], input_names=["rpm", "load"]
    )
    network.save(model := tmp_path / "model.json")
    transposed = list(zip(*grid("load\\rpm"), strict=True))
    for rows in (grid(), grid("rpm"), transposed):
        result = json.loads(rbfgen_cli("evaluate", model, save(text(rows)), "--json").stdout)
        assert (result["rows"], result["worst_error"]) == (30, [pytest.approx(0, abs=1e-9)])
    unfilled = [["rpm\\load", *LOAD], *([rpm, *[""] * 5] for rpm in RPM)]
    for rows in (grid(), unfilled):
        result = json.loads(rbfgen_cli("predict", model, save(text(rows)), "--json").stdout)
        np.testing.assert_allclose(result["predictions"], POINTS[:, 2:])
    for rows in (grid("rpm\\boost"), list(zip(*grid(), strict=True))):
        assert rbfgen_cli("evaluate", model, save(text(rows))).exit_code == 2
