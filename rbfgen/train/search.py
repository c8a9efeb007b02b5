"""What the classic and the refined search share: folds, sizes, workers and projections."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, TypeVar, cast

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import ThreadpoolController

from rbfgen.arrays import Floats
from rbfgen.errors import InputError
from rbfgen.model.hold_out import HoldOut
from rbfgen.model.layer import WidthLayout
from rbfgen.train.dataset import Dataset, split
from rbfgen.train.scaled_network import Family, ScaledNetwork
from rbfgen.train.settings import Settings
from rbfgen.train.trials import LADDER, Trial, Validated, cheapest_good, most_accurate

progress = logging.getLogger("rbfgen.train")
Result = TypeVar("Result")

_SEARCH_ROWS = 15_000  # limits the time; it leaves about 50 rows for each of 256 centres
_SEARCH_ROWS_OF_A_LOG = 5000  # every fold is fitted, and neighbouring rows add little


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


def on_one_thread(function: Callable[..., Result], *arguments: Any) -> Result:
    """Threads reorder sums, and the same seed must give the same file on any number of cores."""
    with _thread_pools().limit(limits=1):
        return function(*arguments)


class Search(ABC):
    def __init__(
        self,
        rows: Dataset,
        hold_out: HoldOut,
        settings: Settings,
        max_centers: Callable[[Family], int],
    ) -> None:
        """`max_centers` gives the largest network of a family that the budget allows."""
        self.rows, self.settings, self.max_centers = rows, settings, max_centers
        self.rng = np.random.default_rng(settings.seed)
        self.wanted = 0 if settings.n_centers == "auto" else int(settings.n_centers)
        self.hold_out = hold_out
        enough = _SEARCH_ROWS if hold_out.units is None else _SEARCH_ROWS_OF_A_LOG
        self.sample = rows.sample(max(enough, 10 * self.wanted), self.rng)
        self.distinct = len(np.unique(self.sample.inputs, axis=0))
        self.wanted = min(self.wanted, self.distinct)
        self.folds = split(self.sample, hold_out)
        if self.wanted > LADDER[-1] // 2:
            self.folds = self.folds[-1:]
        self.held_out = Dataset.joined([fold.held_out for fold in self.folds])

    @abstractmethod
    def run(self) -> list[Trial]:
        """The candidates that the settings and the budget allow."""

    @abstractmethod
    def smallest(self) -> Trial:
        """The cheapest network that the settings allow, whatever the budget."""

    @abstractmethod
    def shrunk(self, trial: Trial, size: int) -> Trial:
        """The trial with fewer centres."""

    @abstractmethod
    def regularised(self, trial: Trial, net: ScaledNetwork, excess: float) -> Trial:
        """The trial held back, because its finished network rounds `excess` times too badly."""

    @abstractmethod
    def finish(self, trial: Trial) -> ScaledNetwork:
        """The trial fitted to all of the rows."""

    def scored(self, size: int, nets: Sequence[ScaledNetwork], sums: Floats) -> Trial:
        found = Validated.of(self.folds, sums, self.hold_out.kind)
        return Trial(self.held_out, sums, found.across, found.variances, size, nets)

    def choose(self, trials: Sequence[Trial]) -> Trial:
        return (most_accurate if self.settings.has_budget else cheapest_good)(trials)

    def sizes(self, family: Family) -> list[int]:
        """The rungs to climb. The last is the largest size allowed."""
        max_size = self.max_centers(family)
        if max_size < max(1, self.wanted):
            return []
        top = self.wanted or min(max_size, LADDER[-1], max(1, self.distinct * 2 // 3))
        rungs = (*LADDER, 512, 1024, 2048)
        return [*(size for size in rungs if size < 0.9 * top), top]

    def in_parallel(
        self, function: Callable[..., Result], tasks: Iterable[Sequence[Any]]
    ) -> list[Result]:
        """`function(*task, rng)` for each task, with random streams that ignore who runs what."""
        calls = [delayed(on_one_thread)(function, *task, *self.rng.spawn(1)) for task in tasks]
        return list(Parallel(self.settings.n_jobs)(calls))

    def simplest_family(self, axes: Floats) -> Family:
        settings = self.settings
        usual = "per_center" if settings.sigma == "neighbors" else "shared"
        return Family(
            axes,
            cast(WidthLayout, usual if settings.widths == "auto" else settings.widths),
            settings.basis,
            settings.needs_linear,
            settings.projection,
            fixed_widths=settings.method == "classic" or settings.sigma != "auto",
            prior_strength=settings.prior_strength,
            ridge=None if settings.ridge == "auto" else settings.ridge,
        )

    def views(self) -> list[Floats]:
        """The axes to try: all of the inputs, or projections from the smallest up."""
        settings, inputs = self.settings, self.sample.inputs
        count = inputs.shape[1]
        if not settings.projection:
            return [np.eye(count)]
        if settings.n_axes != "auto" and settings.n_axes > count:
            raise InputError(f"n_axes is {settings.n_axes}, but only {count} inputs vary.")
        variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(inputs, rowvar=False)))
        variances, directions = variances[::-1], directions[:, ::-1]
        useful = np.count_nonzero(variances > 1e-10 * variances[0])
        counts = (2, 4, 8, 16, 32) if settings.n_axes == "auto" else (settings.n_axes,)
        # The leading axis gets a variance of 1, as a standardised input has.
        directions = directions / np.sqrt(variances[0])
        return [directions[:, :n] for n in sorted({min(n, useful) for n in counts})]

    def reported(self, trial: Trial) -> Trial:
        error = trial.loss if self.rows.classify else np.sqrt(trial.loss)
        progress.info(
            "centres: %d, axes: %d, widths: %s, validation loss: %.4f",
            *(trial.size, trial.family.n_axes, trial.kind[0].replace("_", " "), error),
        )
        return trial
