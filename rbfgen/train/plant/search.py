"""Models of growing size, each validated by running free on rows that it was not fitted to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed

from rbfgen.arrays import Bools, Floats
from rbfgen.train.plant.descent import RUN_FLOOR, STEP_FLOOR, Descent, linear_model
from rbfgen.train.plant.log import Log, Runs
from rbfgen.train.plant.model import Model, run_free
from rbfgen.train.search import on_one_thread, progress
from rbfgen.train.settings import Settings
from rbfgen.train.trials import WIDEST_TIE

SIZES = (2, 4, 8, 12, 16, 24, 32, 48, 64)
_ALWAYS_TRIED = 16  # on the Cascaded Tanks, up to 8 often gain nothing over a linear model
# A training run lasts until the plant has long forgotten its start: about 200 steps on the Cascaded
# Tanks, where 50 and 100 validated worse. The limits, and those on rows, bound the time.
_MEMORIES_PER_RUN, _MIN_STEPS, _MAX_STEPS = 6, 50, 1000
_FOLD_ROWS, _FINAL_ROWS, _MIN_RUNS = 4000, 16_000, 8
_SCORED_ROWS = 20_000
_FINAL_STARTS = 2


@dataclass(frozen=True, eq=False)
class PlantTrial:
    """One size, fitted to each fold. The losses are shares of the outputs' variance."""

    models: Sequence[Model]
    is_refined: bool  # or it is the ARX model
    free_run: Floats  # for each held-out row
    one_step: Floats
    loss: float
    one_step_loss: float

    @property
    def size(self) -> int:
        return len(self.models[0])


class PlantSearch:
    def __init__(self, log: Log, settings: Settings, one_step: bool = False) -> None:
        """With `one_step`, models are fitted and ranked by their error one step ahead."""
        self.log, self.settings, self.one_step = log, settings, one_step
        self.rng = np.random.default_rng(settings.seed)
        steps = int(np.clip(_MEMORIES_PER_RUN * log.memory, _MIN_STEPS, _MAX_STEPS))
        self.steps = 1 if one_step else steps
        self.folds = [self._descent(rows, _FOLD_ROWS) for rows in log.hold_out.trained.T]
        self.held_out = [log.runs(rows, _MAX_STEPS, _SCORED_ROWS) for rows in log.hold_out.held.T]
        self.held_rows = np.concatenate([runs.rows for runs in self.held_out])
        self.full_log = log.runs(np.ones(len(log.X), bool), _MAX_STEPS, _SCORED_ROWS)
        self.arx = self._validated([linear_model(log, fold.rows) for fold in self.folds], False)
        self.linear = self._grown(self.arx, 0)

    def error(self, trial: PlantTrial) -> float:
        """What trials are ranked by."""
        return trial.one_step_loss + STEP_FLOOR if self.one_step else trial.loss + RUN_FLOOR

    def run(self, allowed: Callable[[int, int], int]) -> list[PlantTrial]:
        """The two linear models, then larger ones until that stops paying.

        `allowed(size, wanted)` is the largest size from `size` to `wanted` that may be tried.
        """
        asked = self.settings.n_centers
        sizes = SIZES if asked == "auto" else (*(size for size in SIZES if size < asked), asked)
        trials = [self.arx, self.linear]
        for wanted in sizes:
            if asked == "auto" and self._has_stalled(trials):
                break
            if (size := allowed(trials[-1].size, wanted)) > trials[-1].size:
                trials.append(self._grown(trials[-1], size))
            if size < wanted:
                break
        return trials

    def finish(self, trial: PlantTrial) -> Model:
        """The trial fitted to the whole log, from its best folds, so that it stays like them."""
        log = self.log
        if not trial.is_refined:
            return linear_model(log, np.arange(len(log.X)))
        descent = self._descent(np.ones(len(log.X), bool), _FINAL_ROWS)
        starts = sorted(trial.models, key=descent.loss)[:_FINAL_STARTS]
        models = [descent.refined(start) for start in starts]
        # Runs that are longer than those of training show a model that drifts or sticks.
        judge = descent if self.one_step else Descent(log, self.full_log)
        return min(models + starts, key=judge.loss)

    def free_run(self, model: Model, runs: Runs) -> Floats:
        return run_free(model.predictor(self.log), self.log.X, self.log, runs)[1]

    def _descent(self, rows: Bools, max_rows: int) -> Descent:
        max_rows = max(max_rows // self.log.n_outputs, _MIN_RUNS * self.steps)
        return Descent(self.log, self.log.runs(rows, self.steps, max_rows, overlapping=True))

    def _has_stalled(self, trials: Sequence[PlantTrial]) -> bool:
        errors = [self.error(trial) for trial in trials]
        if min(errors) < 2 * (STEP_FLOOR if self.one_step else RUN_FLOOR):
            return True
        if trials[-1].size < _ALWAYS_TRIED:
            return False
        return min(errors[:-2]) < (1 + WIDEST_TIE) * min(errors[-2:])

    def _grown(self, trial: PlantTrial, size: int) -> PlantTrial:
        tasks = zip(self.folds, trial.models, self.rng.spawn(len(self.folds)), strict=True)
        calls = [delayed(on_one_thread)(fold.grown, model, size, rng) for fold, model, rng in tasks]
        grown = self._validated(Parallel(self.settings.n_jobs)(calls), True)
        progress.info("centres: %d, validation loss in a free run: %.4f", size, grown.loss**0.5)
        return grown

    def _validated(self, models: Sequence[Model], is_refined: bool) -> PlantTrial:
        log, folds = self.log, list(zip(models, self.held_out, strict=True))
        free_run = np.vstack([self.free_run(model, runs) for model, runs in folds])
        one_step = np.vstack([model.predictor(log)(log.X[runs.rows]) for model, runs in folds])
        losses = [float(log.mean_squares(y, self.held_rows).mean()) for y in (free_run, one_step)]
        return PlantTrial(models, is_refined, free_run, one_step, *losses)
