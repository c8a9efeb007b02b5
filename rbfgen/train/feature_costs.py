"""Roughly what each feature of a window costs. These figures only steer the choice of features.

Features share their work: a spread needs the sum that a mean needs, and a narrow band needs the
filters of the wider bands around it. So a feature is a set of *parts*, and each part is paid once.
"""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from rbfgen.arrays import Bools, Floats
from rbfgen.model.window import Window
from rbfgen.model.window_features import Feature, bands_to_split
from rbfgen.train.settings import Settings


class _Part(NamedTuple):
    """Counted in the listing of q15 code for a Cortex-M0+."""

    key: object
    cycles: float  # for each sample, in the mean
    last_cycles: float  # for a sample that ends a window
    flash: int
    ram: int


CostVector: TypeAlias = Floats  # its last axis has the four figures of a _Part

# Whatever the features: for each sample an interrupt, reading the sensor and the call, and for each
# window a network of a dozen centres.
_PUSH_CYCLES, _NETWORK_CYCLES = 120, 1200
_MIN_NETWORK = (250, 900, 120)  # its cycles, flash and stack, with those of an empty push
# Finishing a feature, checking it, and its terms in the network.
_INPUT_CYCLES, _INPUT_FLASH, _INPUT_STACK = 130, 70, 8


class FeatureCosts:
    def __init__(self, window: Window) -> None:
        needs = [set(_parts(feature, window)) for feature in window.features]
        parts = list(dict.fromkeys(p for f in window.features for p in _parts(f, window)))
        self._needs = np.array([[part in need for part in parts] for need in needs])
        self._costs = np.array([part[1:] for part in parts])
        self._base = np.array([_PUSH_CYCLES + _NETWORK_CYCLES / window.hop, *_MIN_NETWORK])

    def of(self, chosen: Bools) -> CostVector:
        return np.asarray(self._base + self._needs[chosen].any(axis=0) @ self._costs)

    def with_each(self, chosen: Bools) -> CostVector:
        """A row for each feature: the cost of the chosen ones and it."""
        unpaid = ~self._needs[chosen].any(axis=0)
        return np.asarray(self.of(chosen) + (self._needs & unpaid) @ self._costs)


def allowance(settings: Settings) -> CostVector:
    """What the features and the least network may take. Some is kept back for more centres."""
    budgets = (None, settings.max_cycles, settings.max_flash, settings.max_ram)
    return np.multiply([budget or np.inf for budget in budgets], (1, 0.9, 0.9, 1))


def _parts(feature: Feature, window: Window) -> Iterator[_Part]:
    def running(name: object, cycles: int, flash: int, words: int, depth: int = 0) -> _Part:
        """Each open window does this for itself, once in 2 ** depth samples."""
        mean, count = cycles / 2**depth * window.length / window.hop, window.n_open
        return _Part((feature.channel, name), mean, cycles * count, flash, 4 * words * count)

    yield _Part(feature, _INPUT_CYCLES / window.hop, _INPUT_CYCLES, _INPUT_FLASH, _INPUT_STACK)
    yield _Part(feature.channel, 13, 13, 40, 0)
    if feature.measure in ("mean", "spread"):
        yield running("sum", 5, 6, 1)
    if feature.measure == "spread":
        yield running("squares", 13, 60, 2)
    for end in ("minimum", "maximum"):
        if feature.measure in (end, "range"):
            yield running(end, 5, 10, 1)
    if feature.measure == "roughness":
        yield running("changes", 14, 24, 2)
    if feature.quarter is not None:
        yield running(f"quarters of {feature.measure}", 3, 12, 3)
    if feature.band is not None:
        yield running("origin", 6, 20, 1)
        yield running(feature.band, 8, 12, 1, feature.band.depth)
    for band in bands_to_split([feature]):
        yield running(("split", band), 36, 48, 3, band.depth + 1)
