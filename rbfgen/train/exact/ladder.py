"""Ever larger sums of Gaussians for the same function, until more centres stop paying."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.train.exact.gaussians import Gaussians, Points, grown, refine

_SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
_ROUNDS, _STEPS = 3, 15
# Multiplications for one round of one size: about two seconds. Larger fits take fewer steps, and
# the ladder ends where even a few are too many.
_WORK, _MIN_STEPS = 3e10, 4
_POINTS_PER_PARAMETER, _MIN_POINTS = 8, 600
_KEPT_ONE_IN = 16
_MIN_GAIN = 0.1  # of the error, for several times the centres
_MIN_SIZE_TO_STALL = 12  # a few centres often sit on a plateau


@dataclass(frozen=True)
class Rung:
    fit: Gaussians
    error: float  # on the points that check it, in allowances


def climb(
    points: Points,
    check: Callable[[Gaussians], float],
    rng: np.random.Generator,
    *,
    linear: bool,
    for_worst: bool,
    max_size: int,
    draw: Callable[[], Points] | None = None,
) -> Iterator[Rung]:
    """`for_worst` fits for the largest error, and not for the mean square. Of the points that
    `draw` gives, the worst fitted join the others after each size."""
    fit = Gaussians.empty(points.inputs.shape[1], points.targets.shape[1], linear)
    emphasis, rungs = np.ones(len(points)), list[Rung]()
    for size in (size for size in _SIZES if size <= max(1, max_size)):
        if _affordable_steps(points, size) < _MIN_STEPS and rungs:
            return
        fit = grown(fit, points, emphasis, size, rng)
        fit, emphasis = settle(fit, points, emphasis, rng, for_worst=for_worst)
        rungs.append(Rung(fit, check(fit)))
        yield rungs[-1]
        if draw:
            new = draw()
            worst = np.argsort(-new.errors(fit(new.inputs)).max(axis=1))[: len(new) // _KEPT_ONE_IN]
            points, emphasis = points.joined(new.take(worst)), np.r_[emphasis, np.ones(len(worst))]
        smaller = size / (4 if for_worst else 2)  # the worst error falls less steadily
        earlier = min((rung.error for rung in rungs if len(rung.fit) <= smaller), default=np.inf)
        best = min(rung.error for rung in rungs)
        if size >= _MIN_SIZE_TO_STALL and best > (1 - _MIN_GAIN) * earlier:
            return


def settle(
    fit: Gaussians,
    points: Points,
    emphasis: Floats,
    rng: np.random.Generator,
    *,
    for_worst: bool,
    keep_widths: bool = False,
) -> tuple[Gaussians, Floats]:
    """The refined fit, and the emphasis on each point that it ended with."""
    steps = int(np.clip(_affordable_steps(points, len(fit)), _MIN_STEPS, _STEPS))
    for _ in range(_ROUNDS):
        errors = points.errors(fit(points.inputs)).max(axis=1)
        squares = np.square(errors / (np.sqrt(np.mean(np.square(errors))) + 1e-300))
        if for_worst:  # Lawson's reweighting, damped so that it settles
            emphasis = emphasis**0.6 * (0.3 + squares) ** 0.6
            emphasis /= emphasis.mean()
        # Of many points, take the badly fitted ones and a fair sample of the rest.
        chances = emphasis * (1 + squares)
        chances = np.minimum(1, chances * _enough_points(points, len(fit)) / chances.sum())
        if len(points) <= 1.5 * _enough_points(points, len(fit)):
            chances[:] = 1
        used = rng.random(len(points)) < chances
        weights = emphasis[used] / chances[used]
        fit = refine(fit, points.take(used), weights, steps, keep_widths=keep_widths)
    return (fit if used.all() else refine(fit, points, emphasis, 0)), emphasis


def _enough_points(points: Points, size: int) -> int:
    return _MIN_POINTS + _POINTS_PER_PARAMETER * 2 * size * int(points.inputs.shape[1])


def _affordable_steps(points: Points, size: int) -> float:
    n_parameters = max(1, 2 * size * points.inputs.shape[1])
    return _WORK / (min(len(points), _enough_points(points, size)) * n_parameters**2)
