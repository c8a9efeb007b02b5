"""Which columns of a log drift, so that later rows will go on to values that it never held."""

import numpy as np

from rbfgen.arrays import Bools, Floats

_N_BLOCKS = 16
_MIN_BLOCK_ROWS = 3
# Von Neumann's ratio of the blocks' medians: their mean squared step, over their variance. It is 2
# for noise, which goes below this limit once in 1,000 columns, 0.05 for a ramp, and mostly under
# 0.7 for a random walk.
_MAX_ROUGHNESS = 0.65
_MIN_DRIFT = 0.75  # in deviations of the noise
_MAX_JUMPS, _JUMP = 3, 3.0  # a few steps, this many times larger than the rest, are changes of mode
_MAX_COMPARED_COLUMNS = 64
_ROWS_PER_COMPARED_COLUMN = 10


def find_drift(rows: Floats) -> Floats:
    """How far each column drifts through rows that are in the order of time; 0 if it does not."""
    n_rows, n_columns = rows.shape
    if n_rows < _N_BLOCKS * _MIN_BLOCK_ROWS:
        return np.zeros(n_columns)
    spans = np.where(np.ptp(rows, axis=0) > 0, np.ptp(rows, axis=0), 1)
    points = (rows - rows.min(axis=0)) / spans
    drift, roughness = _drifts(points)
    # A temperature that follows the load may drift only beside what the other columns predict.
    while 1 < (steady := (drift == 0) & points.any(axis=0)).sum() <= _most_compared(n_rows):
        hidden = np.zeros(n_columns)
        hidden[steady] = _drifts(_unexplained(points, steady))[0]
        if not hidden.any():
            break
        # The load is then off too, beside the temperature. Take the one that moves most smoothly.
        column = np.where(hidden > 0, roughness, np.inf).argmin()
        drift[column] = hidden[column]
    return np.asarray(drift * spans)


def _most_compared(n_rows: int) -> int:
    return min(_MAX_COMPARED_COLUMNS, n_rows // _ROWS_PER_COMPARED_COLUMN)


def _drifts(points: Floats) -> tuple[Floats, Floats]:
    """Each column's drift, and its roughness."""
    blocks = np.array_split(points, _N_BLOCKS)
    levels = np.array([np.median(block, axis=0) for block in blocks])
    noise = np.median([block.std(axis=0) for block in blocks], axis=0)
    steps = np.diff(levels, axis=0, prepend=levels[:1])
    is_jump = np.abs(steps) > _JUMP * np.sort(np.abs(steps), axis=0)[-_MAX_JUMPS - 1]
    steps[is_jump] = 0
    path = np.cumsum(steps, axis=0)
    # With the jumps too: taking one step out of pure noise would leave a jump behind.
    roughness = np.maximum(_roughness(path), _roughness(levels))
    drifts = (roughness < _MAX_ROUGHNESS) & (np.ptp(path, axis=0) > _MIN_DRIFT * noise + 1e-9)
    return np.where(drifts, np.ptp(path, axis=0), 0.0), roughness


def _roughness(levels: Floats) -> Floats:
    return np.asarray(
        np.square(np.diff(levels, axis=0)).mean(axis=0) / (levels.var(axis=0) + 1e-300)
    )


def _unexplained(points: Floats, among: Bools) -> Floats:
    """What a linear fit to the other columns leaves of each."""
    centred = points[:, among] - points[:, among].mean(axis=0)
    precision = np.linalg.inv(centred.T @ centred / len(points) + 1e-8 * np.eye(among.sum()))
    return np.asarray(centred @ precision / precision.diagonal())
