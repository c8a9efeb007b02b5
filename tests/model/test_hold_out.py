"""Which rows are held out together, and the ranges that follow."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rbfgen.model import describe_columns
from rbfgen.model.hold_out import find_hold_out
from rbfgen.model.ranges import with_input_ranges
from rbfgen.model.sentinels import find_sentinel

SEEDS = st.integers(0, 1000)


def is_whole(found, units):
    """Whether no fold trains on a unit that it is scored on."""
    return not any(
        set(units[held]) & set(units[trained])
        for held, trained in zip(found.held.T, found.trained.T, strict=True)
    )


def accepted(X, outputs=None):
    columns = with_input_ranges(describe_columns(X), X, find_hold_out(X, outputs))
    return np.transpose([column.accepted for column in columns])


@given(SEEDS, st.integers(1, 4))
def test_a_log_is_held_out_in_blocks_of_time(seed, n_inputs):
    rng = np.random.default_rng(seed)
    X = np.sin(rng.normal(0, 0.15, (600, n_inputs)).cumsum(axis=0))
    found = find_hold_out(X + rng.normal(0, 0.02, X.shape))
    assert found.kind == "blocks"
    assert np.count_nonzero(np.diff(found.held.argmax(axis=1))) < 40


@given(SEEDS, st.sampled_from(["none", "input", "output", "class"]), st.booleans())
def test_a_sorted_sample_is_not_taken_for_a_log(seed, key, time_ordered):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 3))
    y = X @ [1.0, 0.5, 0.0] + rng.normal(0, 0.1, 400)
    labels = np.digitize(y, [-0.5, 0.5])
    order = np.argsort({"none": 0 * y, "input": X[:, 0], "output": y}.get(key, labels), stable=True)
    if key == "class":
        found = find_hold_out(X[order], labels=labels[order], time_ordered=time_ordered)
        assert all(
            set(labels[order][rows]) == {0, 1, 2} for rows in (*found.held.T, *found.trained.T)
        )
    elif key != "none" or not time_ordered:
        assert find_hold_out(X[order], y[order, None], time_ordered=time_ordered).kind == "rows"


def test_uneven_nested_sweeps_are_not_taken_for_a_log():
    rng = np.random.default_rng(0)
    rows = [
        (chord, angle, 100 * 1.26**step)
        for chord in (0.3, 0.2, 0.15, 0.05)
        for angle in np.sort(rng.uniform(0, 20, 7))
        for step in range(rng.integers(0, 4), rng.integers(12, 20))
    ]
    assert find_hold_out(np.array(rows)).kind == "rows"


@given(SEEDS, st.integers(1, 4), st.booleans())
def test_near_copies_stay_together(seed, n_inputs, shuffled):
    rng = np.random.default_rng(seed)
    originals = np.repeat(np.arange(50), 5)
    originals = rng.permutation(originals) if shuffled else originals
    table = rng.normal(size=(50, n_inputs + 1))[originals] + rng.normal(
        0, 1e-4, (250, n_inputs + 1)
    )
    assert is_whole(find_hold_out(table[:, :-1], table[:, -1:]), originals)


@given(SEEDS, st.integers(2, 30), st.integers(1, 4), st.booleans())
def test_groups_are_whole_and_every_class_is_trained_on(seed, n_groups, n_classes, time_ordered):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(n_groups), 20)
    labels = groups % n_classes if seed % 2 else rng.integers(n_classes, size=len(groups))
    X = rng.normal(size=(len(groups), 2))
    found = find_hold_out(X, labels=labels, groups=groups, time_ordered=time_ordered)
    assert found.held.any()
    assert all(set(labels[trained]) == set(labels) for trained in found.trained.T)
    if n_groups >= 2 * n_classes:
        assert found.kind == "groups" and is_whole(found, groups)


def test_a_grid_is_held_out_between_its_levels_or_says_where_it_cannot_be():
    rng = np.random.default_rng(0)
    pressure, temperature = np.array(list(product(range(0, 501, 50), (-40, 25, 85)))).T
    X = np.c_[1000 * pressure + 90 * temperature, temperature] + rng.normal(0, 0.01, (33, 2))
    found = find_hold_out(X, 1.0 * pressure[:, None], names=["raw", "temp", "kPa"])
    assert found.kind == "levels" and is_whole(found, pressure)
    assert not found.held[np.isin(pressure, (0, 500))].any()
    assert found.description.endswith("cannot see between the levels of 'temp'")


@pytest.mark.parametrize("draw", ["uniform", "normal", "exponential", "lognormal"])
@pytest.mark.parametrize(("shape", "most"), [((40, 2), 0.01), ((85, 54), 0.01), ((3000, 8), 0.001)])
def test_few_new_rows_of_a_sample_fall_outside(draw, shape, most):
    sample = getattr(np.random.default_rng(1), draw)
    shares = []
    for _ in range(6):
        (low, high), new = accepted(sample(size=shape)), sample(size=(5000, shape[1]))
        shares.append(((new < low) | (new > high)).any(axis=1).mean())
    assert np.mean(shares) < most


def test_a_sweep_accepts_neither_an_open_nor_a_shorted_sensor():
    celsius = np.arange(-40.0, 126, 5)[:, None]
    ohms = 1e4 * np.exp(3950 * (1 / (celsius + 273.15) - 1 / 298.15))
    counts = np.rint(4095 * ohms / (ohms + 1e4))
    for readings, shorted, opened in ((ohms, 0, 1.05 * ohms.max()), (counts, 0, 4095)):
        low, high = accepted(readings[::-1], celsius[::-1])[:, 0]
        assert shorted < low < readings.min() and readings.max() < high < opened


@given(SEEDS, st.sampled_from([9999, -999, -127, 1e6, 5000.5]))
def test_a_sentinel_is_found_and_a_heavy_tail_is_not_one(seed, sentinel):
    rng = np.random.default_rng(seed)
    assert find_sentinel(np.r_[rng.uniform(20, 30, 250), sentinel])[0] == sentinel
    assert find_sentinel(rng.lognormal(0, 3, 250)) is None
