"""Array types, and a few operations on arrays that many modules need."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]

_CELLS_PER_CHUNK = 1 << 18


def map_chunks(function: Callable[[Array], Array], rows: Array, cells_per_row: int) -> Array:
    """`function(rows)`, computed a few rows at a time so that its temporaries stay in cache."""
    step = max(1, _CELLS_PER_CHUNK // max(1, cells_per_row))
    starts = range(0, max(1, len(rows)), step)
    return np.concatenate([function(rows[start : start + step]) for start in starts])


def are_whole(values: Floats) -> bool:
    """Whether all are whole numbers."""
    return bool((values == np.rint(values)).all())


def softmax(scores: Floats) -> Floats:
    """Of each row."""
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
