"""Values such as 9999, which a logger writes where it has no reading."""

import re

import numpy as np

from rbfgen.arrays import Floats

# All nines, the ends of 16- and 32-bit integers, and a DS18B20's "not connected".
_USUAL_SENTINEL = re.compile(r"-?9{2,}(\.9+)?|-?3276[78]|65535|-?214748364[78]|4294967295|-127")
_MAX_SENTINELS = 2  # at each end of a column
_MIN_OTHER_VALUES = 8
# How far off a value must be, in spans of the others. Any value can be a sentinel, but a heavy
# tail reaches ten spans out now and then.
_USUAL_DISTANCE, _ANY_DISTANCE = 1.0, 20.0


def find_sentinel(values: Floats) -> tuple[float, float, float] | None:
    """A value that lies far from all the others, then the lowest and highest of those."""
    distinct = np.unique(values)
    if len(distinct) < _MIN_OTHER_VALUES + 2 * _MAX_SENTINELS:
        return None
    for outwards, sign in ((distinct, 1), (-distinct[::-1], -1)):
        for count in range(1, _MAX_SENTINELS + 1):
            others, value = outwards[_MAX_SENTINELS:-count], outwards[-count]
            is_usual = _USUAL_SENTINEL.fullmatch(f"{sign * value:.12g}")
            if _lies_apart(value, others, _USUAL_DISTANCE if is_usual else _ANY_DISTANCE):
                low, high = sorted(sign * others[[0, -1]])
                return float(sign * value), float(low), float(high)
    return None


def _lies_apart(value: float, others: Floats, spans: float) -> bool:
    if value - others[-1] <= spans * (others[-1] - others[0]):
        return False
    # In a column that spans decades, a long step is ordinary unless it is long in decades too.
    distances = np.abs(others - others[0])[1:]
    decades = np.log(distances[-1] / np.median(distances))
    return bool(np.log((value - others[0]) / distances[-1]) > decades - np.log(4))
