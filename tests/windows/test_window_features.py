"""The Python reference of a window, against plain mathematics."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rbfgen.errors import InputError
from rbfgen.model.hold_out import of_windows
from rbfgen.model.window import Channel, Framing, Window
from rbfgen.model.window_features import Band, Feature, logarithm, measure_features


@given(st.integers(1, 2**58))
def test_the_logarithm_is_within_a_tenth_of_a_doubling(value):
    assert -0.1 < logarithm(np.array([value]))[0] / 256 - np.log2(value) <= 1e-9


def test_each_feature_measures_what_its_name_says():
    steps = np.random.default_rng(0).integers(1000, 9000, (128, 1), np.int32)
    x = steps[:, 0]
    expected = {
        Feature(0, "mean"): x.mean(),
        Feature(0, "mean", quarter=2): x[64:96].mean(),
        Feature(0, "minimum"): x.min(),
        Feature(0, "maximum"): x.max(),
        Feature(0, "range"): 256 * np.log2(np.ptp(x)),
        Feature(0, "spread"): 256 * np.log2(128**2 * x.var()),
        Feature(0, "roughness"): 256 * np.log2(abs(np.diff(x)).sum()),
        Feature(0, "roughness", quarter=3): 256 * np.log2(abs(np.diff(x[95:])).sum()),
    }
    found = measure_features(steps, list(expected))[0]
    np.testing.assert_allclose(found, list(expected.values()), atol=24)
    np.testing.assert_allclose(found[:4], list(expected.values())[:4], atol=1)


@pytest.mark.parametrize("rank", range(1, 8))
def test_a_tone_shows_in_its_own_band_and_little_in_others(rank):
    tone = 32768 + 30000 * np.sin(np.pi * (rank + 0.47) / 8 * np.arange(1024)[:, None])
    bands = [Feature(0, "energy", band=Band(3, each)) for each in range(1, 8)]
    decibels = measure_features(tone.astype(np.int32), bands)[0] * 6.02 / 256
    below = decibels[rank - 1] - decibels
    assert np.sort(below)[1] > 8
    assert np.median(below) > 40


@given(st.integers(2, 30), st.integers(1, 40), st.integers(0, 1000))
def test_windows_lie_where_a_counter_would_put_them(length, hop, seed):
    usable, breaks = np.random.default_rng(seed).random((2, 300)) < [[0.99], [0.01]]
    expected, count = [], 0
    for index in range(300):
        count = (1 if breaks[index] else count + 1) * usable[index]
        if count >= length and (count - length) % hop == 0:
            expected.append(index + 1 - length)
    assert Framing(length, hop).starts(usable, breaks).tolist() == expected


def test_a_knock_changes_only_the_windows_that_hold_it():
    samples = np.random.default_rng(0).normal(size=(640, 1))
    window = Window.offering(Framing(128, 64), samples, ["x"])
    knocked = samples.copy()
    knocked[200] = 1e30
    changed = (window.inputs(knocked) != window.inputs(samples)).any(axis=1)
    assert np.flatnonzero(changed).tolist() == [2, 3]


def test_a_knock_in_training_does_not_take_the_resolution():
    values = np.r_[np.random.default_rng(0).normal(size=5000), 1e9]
    channel = Channel.fitted("x", values)
    assert len(np.unique(channel.steps(channel.integers(values)))) > 300


@pytest.mark.parametrize(("decimals", "size"), [(0, 50), (0, 4e6), (2, 5), (3, 200)])
def test_a_channel_keeps_the_decimals_of_its_recording(decimals, size):
    values = np.random.default_rng(0).uniform(-size, size, 500).round(decimals)
    channel = Channel.fitted("x", values)
    assert channel.scale == 10**decimals
    assert (channel.integers(values) == np.rint(values * channel.scale)).all()


@given(st.integers(1, 32), st.integers(1, 4), st.booleans())
def test_no_fold_trains_on_a_window_that_overlaps_a_held_out_one(hop, n_groups, time_ordered):
    starts = hop * np.arange(400)
    labels, groups = np.arange(400) // 50 % 2, np.arange(400) * n_groups // 400
    hold_out = of_windows(starts, 32, labels, groups, time_ordered)
    for trained, held in zip(hold_out.trained.T, hold_out.held.T, strict=True):
        assert abs(starts[trained][:, None] - starts[held]).min() >= 32


@pytest.mark.parametrize(
    ("length", "hop", "message"),
    [(1, 1, "window is 1"), (16385, 1, "to 16,384"), (8, 0, "hop is 0"), (128, 1, "at least 2")],
)
def test_sizes_past_a_limit_are_refused(length, hop, message):
    with pytest.raises(InputError, match=message):
        Framing(length, hop)
