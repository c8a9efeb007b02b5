"""The threshold that only a given share of new rows will pass, from the scores of held-out ones."""

import numpy as np

from rbfgen.arrays import Floats

DEFAULT_FALSE_ALARMS = 0.01


def threshold_for(scores: Floats, share: float) -> float:
    """The k-th largest of n scores is passed by a share k / (n + 1) of new ones, on average."""
    descending = np.sort(scores)[::-1]
    rank = share * (len(scores) + 1)
    if rank >= 1:
        return float(np.interp(rank, np.arange(1, len(scores) + 1), descending))
    # Too few rows to have seen that far out: extend their tail as an exponential one. Err long,
    # because a short guess flags many more rows than a long one spares, and ties hide a tail.
    tail = descending[: max(2, min(len(scores) // 5, 50))]
    decay = 1.5 * np.mean(tail[:-1] - tail[-1]) if len(scores) >= 20 else 2 * abs(descending[0])
    if len(scores) < 100 or tail[0] == tail[len(tail) // 2]:
        decay = max(decay, np.ptp(scores) / 2)
    return float(descending[0] - decay * np.log(rank))


def cautious_share(share: float, n_rows: int) -> float:
    """What to aim at, so that about five models in six meet `share`, and not only half of them.

    The count of rows past a threshold is k give or take its root, so this solves k + √k = wanted.
    """
    wanted = share * (n_rows + 1)
    return (
        float(np.square(np.sqrt(wanted + 0.25) - 0.5) / (n_rows + 1)) if wanted > 2 else share / 2
    )
