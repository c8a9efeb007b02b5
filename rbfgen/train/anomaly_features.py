"""A window's features for an anomaly model. With no faults to choose by, they cover the signal."""

import numpy as np

from rbfgen.arrays import Ints
from rbfgen.model.ellipsoids import MAX_BLOCK
from rbfgen.model.window import Window
from rbfgen.model.window_features import Band, Feature

_WINDOWS_PER_FEATURE = 8  # with fewer, the correlations are mostly chance


def ranked_features(window: Window, n_windows: int) -> Ints:
    """Indices into the window's features, the most useful first. The channels take turns."""
    by_channel = [_ranked(channel) for channel in range(len(window.channels))]
    offered = {feature: index for index, feature in enumerate(window.features)}
    ranking = [offered[f] for turn in zip(*by_channel, strict=True) for f in turn if f in offered]
    supported = min(n_windows // _WINDOWS_PER_FEATURE, MAX_BLOCK)
    return np.array(ranking[: max(supported, 3 * len(window.channels))])


def _ranked(channel: int) -> list[Feature]:
    """Loudness, level and knocks; then the octaves from the top down, which share their filters."""
    octaves = [Feature(channel, "energy", band=Band(depth, 1)) for depth in range(1, 6)]
    plain = [Feature(channel, "spread"), Feature(channel, "mean"), Feature(channel, "range")]
    return plain + octaves
