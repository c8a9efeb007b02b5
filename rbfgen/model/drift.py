"""Which columns of a log drift, so that later rows will go on to values that it never held."""

from typing import NamedTuple

import numpy as np

from rbfgen.arrays import Bools, Floats

# For each number of blocks, a limit on von Neumann's ratio of their medians: the mean squared step
# over the variance. That is 2 for noise, which goes below the first limit once in 1,000 columns.
# The first finds a slight ramp, and the second most random walks.
_MAX_ROUGHNESS = {16: 0.65, 64: 0.3}
_N_BLOCKS = min(_MAX_ROUGHNESS)
_MIN_BLOCK_ROWS = 3
_MIN_DRIFT = 0.75  # in deviations of the noise
_MAX_JUMPS, _JUMP = 3, 3.0  # a few steps, this many times larger than the rest, are changes of mode
_MIN_SWINGS, _SWING_ENDS = 4, 0.2  # a cycle goes between the outer fifths of its range so often
_MAX_CYCLE_SHIFT = 0.25  # of that range, between its means in the two halves of the log
_MIN_CORRELATION = 0.5  # of the quick changes in a column and in one that follows it
_MAX_COMPARED_COLUMNS = 64
_ROWS_PER_COMPARED_COLUMN = 10


class Drift(NamedTuple):
    column: int
    moves: Floats  # how far it takes each column, in raw units: itself, and those that follow it


def find_drift(rows: Floats) -> list[Drift]:
    """For rows in the order of time."""
    if len(rows) < _N_BLOCKS * _MIN_BLOCK_ROWS:
        return []
    spans = np.where(np.ptp(rows, axis=0) > 0, np.ptp(rows, axis=0), 1)
    points, is_open = (rows - rows.min(axis=0)) / spans, np.ptp(rows, axis=0) > 0
    sizes, roughness = _drifts(points)
    found = []
    while (own := sizes * is_open).any() or (own := _hidden_drifts(points, is_open)).any():
        column = int(np.where(own > 0, roughness, np.inf).argmin())
        is_open[column] = False
        # A flow that drifts with the speed stays tied to it, and a fault still breaks that tie.
        slopes = _followers(points, column, is_open & (sizes > 0))
        if (tied := slopes != 0).any():
            points[:, tied] -= np.outer(points[:, column], slopes[tied])
            sizes[tied], roughness[tied] = _drifts(points[:, tied])
        slopes[column] = 1
        found.append(Drift(column, own[column] * slopes * spans))
    return found


def _drifts(points: Floats) -> tuple[Floats, Floats]:
    """How far each column drifts, or 0; and its roughness, as a share of the limit."""
    counts = [count for count in _MAX_ROUGHNESS if len(points) >= count * _MIN_BLOCK_ROWS]
    sizes, roughness = zip(*(_drifts_in_blocks(points, count) for count in counts), strict=True)
    return np.max(sizes, axis=0), np.min(roughness, axis=0)


def _drifts_in_blocks(points: Floats, count: int) -> tuple[Floats, Floats]:
    blocks = np.array_split(points, count)
    levels = np.array([np.median(block, axis=0) for block in blocks])
    noise = np.median([block.std(axis=0) for block in blocks], axis=0)
    steps = np.diff(levels, axis=0, prepend=levels[:1])
    steps[np.abs(steps) > _JUMP * np.sort(np.abs(steps), axis=0)[-_MAX_JUMPS - 1]] = 0
    path = np.cumsum(steps, axis=0)
    # With the jumps too: taking one step out of pure noise would leave a jump behind.
    roughness = np.maximum(_roughness(path), _roughness(levels)) / _MAX_ROUGHNESS[count]
    drifts = (roughness < 1) & (np.ptp(path, axis=0) > _MIN_DRIFT * noise + 1e-9)
    drifts[drifts] = [not _is_cycle(column) for column in path.T[drifts]]
    return np.where(drifts, np.ptp(path, axis=0), 0.0), roughness


def _is_cycle(path: Floats) -> bool:
    """Whether it keeps coming back, as the air does each day. The log then holds all of it."""
    shares = (path - path.min()) / np.ptp(path)
    ends = shares[(shares < _SWING_ENDS) | (shares > 1 - _SWING_ENDS)].round()
    early, late = (half.mean() for half in np.array_split(shares, 2))
    return bool(np.abs(np.diff(ends)).sum() >= _MIN_SWINGS and abs(late - early) < _MAX_CYCLE_SHIFT)


def _roughness(levels: Floats) -> Floats:
    steps = np.square(np.diff(levels, axis=0)).mean(axis=0)
    return np.asarray(steps / (levels.var(axis=0) + 1e-300))


def _hidden_drifts(points: Floats, among: Bools) -> Floats:
    """Beside what the other columns predict, as of a temperature that also follows the load."""
    sizes, count = np.zeros(len(among)), int(among.sum())
    if 1 < count <= min(_MAX_COMPARED_COLUMNS, len(points) // _ROWS_PER_COMPARED_COLUMN):
        centred = points[:, among] - points[:, among].mean(axis=0)
        precision = np.linalg.inv(centred.T @ centred / len(points) + 1e-8 * np.eye(count))
        sizes[among] = _drifts(centred @ precision / precision.diagonal())[0]
    return sizes


def _followers(points: Floats, leader: int, among: Bools) -> Floats:
    """The slope on the leader of each column whose quick changes and drift both follow it, or 0.

    Any two drifts look alike, so the tie must show about a line through each block too.
    """
    from scipy.signal import detrend  # slow to load

    if not among.any() or len(among) > _MAX_COMPARED_COLUMNS:
        return np.zeros(len(among))
    quick = detrend(points, axis=0, bp=np.arange(1, _N_BLOCKS) * len(points) // _N_BLOCKS)
    products, squares = quick[:, leader] @ quick, np.square(quick).sum(axis=0) + 1e-12
    left = points - np.outer(points[:, leader], products / squares[leader])
    is_tied = np.square(products) > _MIN_CORRELATION**2 * squares * squares[leader]
    is_tied &= among & (left.std(axis=0) < points.std(axis=0) / 2)
    centred = points[:, leader] - points[:, leader].mean()
    return np.where(is_tied, centred @ points / (centred @ centred), 0.0)
