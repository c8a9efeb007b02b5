"""New rows that are like a table's own."""

import numpy as np

from rbfgen.arrays import Floats, map_chunks

_NEIGHBORS = 5
_MAX_SOURCE_ROWS = 5000
# What a model file holds: enough to show each class's shape, in some tens of kB.
_MAX_STORED_CELLS, _MIN_STORED_ROWS, _MAX_STORED_ROWS = 4000, 32, 400
_STORED_DIGITS = 4


def rows_between(rows: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Each is a mix, column by column, of two rows that are close to each other."""
    rows = rows[rng.permutation(len(rows))[:_MAX_SOURCE_ROWS]]
    if len(rows) < 2:
        return np.repeat(rows, count, axis=0)
    # Ranks, so that neither a heavy tail nor a unit decides which rows are close. Their distances
    # are whole numbers, and so the same on every processor.
    ranks = np.column_stack([np.searchsorted(np.sort(c), c) for c in rows.T]).astype(np.float64)
    keys = np.square(ranks).sum(axis=1) * len(rows) + np.arange(len(rows))
    n_neighbors = min(_NEIGHBORS, len(rows) - 1)

    def nearest(some: Floats) -> Floats:
        distances = keys - 2 * len(rows) * (some @ ranks.T)
        return np.sort(np.partition(distances, n_neighbors)[:, : n_neighbors + 1])[:, 1:]

    first = rng.integers(len(rows), size=count)
    neighbors = (map_chunks(nearest, ranks[first], len(rows)) % len(rows)).astype(np.int64)
    second = neighbors[np.arange(count), rng.integers(n_neighbors, size=count)]
    shares = rng.random((count, rows.shape[1]))
    # A column of a few levels, such as a gear or a setting, has nothing between them.
    stepped = np.array([len(np.unique(column)) for column in rows.T]) <= min(10, len(rows) // 10)
    shares = np.where(stepped, shares.round(), shares)
    return np.asarray(rows[first] + shares * (rows[second] - rows[first]))


def typical_rows(X: Floats, seed: int = 0) -> Floats:
    """What a classifier's file keeps of its data: mixtures, so that it holds no copy of a row."""
    count = int(np.clip(_MAX_STORED_CELLS // X.shape[1], _MIN_STORED_ROWS, _MAX_STORED_ROWS))
    rows = rows_between(X, count, np.random.default_rng(seed))
    for column in rows.T:
        spread = np.subtract(*np.quantile(column, [0.75, 0.25])) or np.ptp(column) or 1.0
        column[:] = column.round(int(np.clip(_STORED_DIGITS - np.log10(spread), -300, 300)))
    return rows
