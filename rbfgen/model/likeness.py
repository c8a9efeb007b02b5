"""Which rows are so alike that validating one on the other would prove nothing."""

import numpy as np

from rbfgen.arrays import Bools, Floats, Ints

_MIN_LOG_ROWS = 30
# A column that follows the row number this closely is what the table was sorted or swept by.
_SORTED_CORRELATION = 0.97
_MIN_CHANGING_SHARE = 0.8  # of a sweep's rows differ from the row before; a log dwells
_MAX_ROWS_COMPARED = 20_000

_PROBE_ROWS, _MAX_COPIES = 100, 200
_COPY_GAP = 10  # a row's copies lie this many times nearer to it than any other row
_MIN_SHARE_COPIED = 0.4  # along one input, chance alone gives that gap to a tenth of the rows
_MIN_ORIGINALS = 8  # fewer are clusters of the data, such as its classes


def memory_of_log(inputs: Floats, are_free: Bools, series: Ints) -> int:
    """For how many rows the inputs stay alike, or 0 if the order of the rows is not that of a log.

    Only rows of the same series, such as a class or a file, are compared, and only the inputs
    that `are_free`, meaning not set to planned levels.
    """
    n_rows = len(inputs)
    if n_rows < _MIN_LOG_ROWS:
        return 0
    order = np.argsort(series, kind="stable")[:_MAX_ROWS_COMPARED]
    inputs, series = inputs[order], series[order]
    is_swept = [_is_sorted(column, series) for column in inputs.T]
    if np.diff(inputs, axis=0).any(axis=1).mean() > _MIN_CHANGING_SHARE:
        is_swept = [swept or _is_nested(c) for swept, c in zip(is_swept, inputs.T, strict=True)]
    inputs = inputs[:, are_free & ~np.array(is_swept)]
    longest = max(2, int(np.median(np.bincount(series)[series])) // 3)

    def unlikeness(lag: int) -> Floats:
        # The variance of the steps, as their mean is only a trend.
        steps = (inputs[lag:] - inputs[:-lag])[series[lag:] == series[:-lag]]
        return np.asarray(steps.var(axis=0)) if len(steps) else np.zeros(inputs.shape[1])

    # Two lags, so that a cycle which divides one of them cannot hide.
    far = (unlikeness(longest) + unlikeness(max(2, longest * 5 // 8))) / 2
    varies = (far > 0) & (unlikeness(1) > 0)
    inputs, far = inputs[:, varies], far[varies]
    if not len(far):
        return 0
    # This is the correlation of neighbours, whose standard error is 1 / sqrt(rows).
    likeness, error = 1 - unlikeness(1) / far, 1 / np.sqrt(len(inputs))
    # The mean of many columns is steadier, as far as they are independent of each other.
    shared_error = error * np.sqrt(np.mean(np.square(np.corrcoef(np.diff(inputs, axis=0).T))))
    if likeness.max() < max(0.5, 5 * error) and likeness.mean() < max(0.1, 4 * shared_error):
        return 0
    slow, lag = likeness >= likeness.max() / 2, 1
    while lag < longest and np.median((unlikeness(lag) / far)[slow]) < 0.8:
        lag *= 2
    return lag if lag < longest else n_rows


def _is_sorted(values: Floats, series: Ints) -> bool:
    """Whether the column runs one way through each series, as a sweep does."""
    ranks = np.unique(values, return_inverse=True)[1].astype(np.float64)
    places = np.arange(len(values), dtype=np.float64)
    sizes = np.maximum(np.bincount(series), 1)
    ranks -= (np.bincount(series, ranks) / sizes)[series]
    places -= (np.bincount(series, places) / sizes)[series]
    steps = np.sign(np.diff(values)[series[1:] == series[:-1]])
    one_way = abs(steps.sum()) == np.abs(steps).sum()
    scale = np.linalg.norm(ranks) * np.linalg.norm(places)
    return bool(one_way or abs(ranks @ places) > _SORTED_CORRELATION * scale)


def _is_nested(values: Floats) -> bool:
    """Whether the column is set by one of a sweep's nested loops."""
    steps = np.diff(values)
    moves = steps[steps != 0]
    if 2 * len(moves) < len(steps):
        # An outer loop holds a value and jumps. A slow sensor creeps, one count at a time.
        count = np.diff(np.unique(values)).min(initial=np.inf)
        return bool(np.sum(np.abs(moves) < 1.5 * count) < 0.6 * len(moves))
    # An inner loop goes one way in small steps, and back in one.
    onwards = moves * np.sign(np.median(moves))
    back = -onwards[onwards < 0]
    return bool(2 < len(back) < 0.2 * len(moves) and np.median(back) > 3 * np.median(onwards))


def near_copies(table: Floats) -> Ints | None:
    """A number for each row that its near-copies share, or None if few rows have any."""
    from scipy.sparse import coo_array  # SciPy is slow to load, and export needs none of it
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    n_rows = len(table)
    if n_rows < 2 * _MIN_ORIGINALS:
        return None
    points = (table - table.min(axis=0)) / np.maximum(np.ptp(table, axis=0), 1e-300)
    radius = _copy_radius(points)
    if radius is None:
        return None
    distances, others = KDTree(points).query(points, 10, distance_upper_bound=radius)
    rows, nearest = np.nonzero(np.isfinite(distances))
    links = coo_array((np.ones(len(rows)), (rows, others[rows, nearest])), (n_rows, n_rows))
    count, originals = connected_components(links, directed=False)
    return originals.astype(np.int64) if count >= _MIN_ORIGINALS else None


def _copy_radius(points: Floats) -> float | None:
    """A distance between that to a row's copies and that to all other rows."""
    count = min(_MAX_COPIES + 1, len(points) // 4)
    squares = np.square(points).sum(axis=1)
    # Chosen by value, so that the order of the rows does not matter.
    probes = np.argsort(squares)[np.linspace(0, len(points) - 1, _PROBE_ROWS).astype(int)]
    radii = []
    for row in probes:
        nearest = np.argpartition(squares - 2 * (points @ points[row]), count)[: count + 1]
        distances = np.sort(np.linalg.norm(points[nearest] - points[row], axis=1))[1:]
        gaps = np.flatnonzero(distances[1:] > _COPY_GAP * distances[:-1])
        radii += [distances[gaps[-1] + 1] / _COPY_GAP] if len(gaps) else []
    return float(np.median(radii)) if len(radii) >= _MIN_SHARE_COPIED * len(probes) else None
