"""The check of `push`: the same statuses and the same bits as the reference, on hard samples."""

from collections.abc import Iterator

import numpy as np

from rbfgen.arrays import Array
from rbfgen.lower import OK
from rbfgen.lower.window import WindowState
from rbfgen.model.window import Window
from rbfgen.run.job import UNWRITTEN
from rbfgen.run.stream import push_samples
from rbfgen.verify.adapters import Adapters
from rbfgen.verify.compare import Expectation


def push_faults(adapters: Adapters, expected: Expectation) -> Iterator[str]:
    window = expected.program.network.window
    assert window
    function, samples = adapters.public("push"), hard_samples(window, expected.port.is_exact)
    statuses, inputs = WindowState(window).run(samples)
    calls = push_samples(adapters.firmware, adapters.generated, samples)
    filled = statuses == OK
    if (wrong := calls.returns != statuses).any():
        yield f"{function} returns the wrong status for {wrong.sum()} of {len(wrong)} samples."
    elif (wrong := calls.outputs[filled] != inputs).any():
        name = window.input_names[wrong.any(axis=0).argmax()]
        yield (
            f"{function} fills {wrong.any(axis=1).sum()} of {len(wrong)} windows wrongly, "
            f"first in {name!r}."
        )
    elif (calls.outputs[~filled].view(np.uint32) != UNWRITTEN).any():
        yield f"{function} writes to its input before a window has ended."


def hard_samples(window: Window, as_integers: bool) -> Array:
    """A window's worth of each kind, and then values that no sensor should give."""
    low, high, scale = np.transpose([(each.low, each.high, each.scale) for each in window.channels])
    integers = low + (high - low) * np.vstack(list(_shares_of_range(window)))
    after = integers[: window.length + window.hop]
    if as_integers:
        extremes = [low - 1, high + 1, *(np.full_like(low, x) for x in (-(2**31), 2**31 - 1))]
        return np.vstack([integers, *extremes, after]).astype(np.int32)
    largest = np.finfo(np.float32).max
    invalid = [np.full_like(low, x) for x in (np.nan, -np.inf)]
    extremes = [np.full_like(low, x) for x in (largest, -largest, -0.0)]
    halves = np.rint(2 * after) / 2  # ties, which show how a sample is rounded
    return np.vstack([integers / scale, *invalid, *extremes, halves / scale]).astype(np.float32)


def _shares_of_range(window: Window) -> Iterator[Array]:
    shape = (max(window.length, window.hop), len(window.channels))
    rng, time = np.random.default_rng(0), np.arange(shape[0])[:, None] + np.zeros(shape)
    for size in (0.3, 0.001):
        yield rng.normal(0.5, size, shape)
    yield time % 2  # the roughest
    yield np.ones(shape)  # the largest sums
    yield 1.0 * (np.sin(np.pi / 2 * time**2 / shape[0]) > 0)  # a full swing through every band
