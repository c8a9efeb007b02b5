"""The classic recipe: place the centres, choose a width, and solve for the weights."""

from dataclasses import replace

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.optimize import minimize_scalar

from rbfgen.arrays import Floats
from rbfgen.train.draft import Draft, Plan
from rbfgen.train.least_squares import solve_weights, weighted_blocks
from rbfgen.train.placement import place_centers, widths_by_rule
from rbfgen.train.rows import Fold, Rows
from rbfgen.train.search import Search, progress
from rbfgen.train.settings import Settings
from rbfgen.train.trials import Trial, most_accurate, stalled

_STRETCHES = (0.4, 0.7, 1.0, 1.5, 2.2, 3.5, 6.0)  # widths, in spacings of the centres
_RIDGES = (1e-7, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0)
# In deviations of the output. Beyond this, cancellation eats the digits of a float32.
_MOST_TOTAL_WEIGHT = 3000


class ClassicSearch(Search):
    def run(self) -> list[Trial]:
        trials: list[Trial] = []
        for plan in map(self.simplest_plan, self.views()):
            path: list[Trial] = []
            for size in self.sizes(plan)[-1 if self.wanted else 0 :]:
                path.append(self._tune(plan, size))
                if stalled(path, path[-1]):
                    break
            trials += path
        return trials

    def _tune(self, plan: Plan, size: int) -> Trial:
        """The best width and ridge for this size; among equals, those with the least weight."""
        grids = self.in_parallel(_fit_grid, [(plan, f, size, self.settings) for f in self.folds])
        trials = []
        for fits in zip(*grids, strict=True):
            drafts, sums = [draft for draft, _ in fits], np.vstack([sums for _, sums in fits])
            if self.rows.classify:
                sharpness = _fit_sharpness(self.held_out, sums)
                drafts = [replace(d, plan=replace(d.plan, sharpness=sharpness)) for d in drafts]
                sums *= sharpness
            trials.append(self.scored(size, drafts, sums))
        limit = max(_MOST_TOTAL_WEIGHT, min(map(_total_weight, trials)))
        best = most_accurate([trial for trial in trials if _total_weight(trial) <= limit])
        best = min((t for t in trials if t.loss <= 1.005 * best.loss), key=_total_weight)
        return self.reported(best)

    def smallest(self) -> Trial:
        return self._tune(self.simplest_plan(self.views()[0]), self.wanted or 1)

    def shrunk(self, trial: Trial, size: int) -> Trial:
        return self._tune(self.simplest_plan(trial.plan.axes), size)

    def tamed(self, trial: Trial, draft: Draft, excess: float) -> Trial:
        ridge = (trial.plan.ridge or 0.0) * float(np.clip(4 * excess**3, 10, 1000))
        return self._tune(replace(trial.plan, ridge=ridge), trial.size)

    def finish(self, trial: Trial) -> Draft:
        progress.info("fitting %d centres to all rows", trial.size)
        plan = trial.plan
        rng = np.random.default_rng(self.settings.seed)
        centers = place_centers(plan, self.rows, trial.size, self.settings, rng)
        draft = _with_widths(plan, centers, self.settings, self.rows)
        weights = solve_weights(draft, self.rows, plan.ridge or 0.0)
        return replace(draft, weights=plan.sharpness * weights)


def _with_widths(plan: Plan, centers: Floats, settings: Settings, rows: Rows) -> Draft:
    if settings.sigma == "auto":
        widths = plan.stretch * np.median(widths_by_rule("neighbors", centers), keepdims=True)
    else:
        widths = widths_by_rule(settings.sigma, centers)
    return Draft.placed(plan, centers, widths, rows.n_sums)


def _fit_grid(
    plan: Plan, fold: Fold, size: int, settings: Settings, rng: np.random.Generator
) -> list[tuple[Draft, Floats]]:
    """A draft and its held-out sums for each width and ridge. Ranking them needs few digits,
    so the normal equations serve here."""
    centers = place_centers(plan, fold.train, size, settings, rng)
    fits = []
    for stretch in _STRETCHES if settings.sigma == "auto" else (1.0,):
        draft = _with_widths(replace(plan, stretch=stretch), centers, settings, fold.train)
        count = len(draft.weights)
        products = np.asarray(sum(block.T @ block for block in weighted_blocks(draft, fold.train)))
        gram, fitted = products[:count, :count], products[:count, count:]
        design = draft.design(fold.held_out.inputs)
        for ridge in _RIDGES if plan.ridge is None else (plan.ridge,):
            penalties = np.r_[np.full(count - 1, ridge), 0] + 1e-13 * gram.diagonal() + 1e-30
            _, weights, _ = dposv(gram + np.diag(penalties), fitted)
            fit = replace(draft, plan=replace(draft.plan, ridge=ridge), weights=weights)
            fits.append((fit, design @ weights))
    return fits


def _total_weight(trial: Trial) -> float:
    return max(float(np.abs(draft.weights[:-1]).sum(axis=0).max()) for draft in trial.drafts)


def _fit_sharpness(rows: Rows, sums: Floats) -> float:
    """The inverse temperature that makes least-squares scores into probabilities."""
    doubt = 1 / (len(rows) + 2)  # a finite sample never proves certainty
    targets = rows.weights[:, None] * (rows.targets * (1 - doubt) + doubt / rows.targets.shape[1])

    def cross_entropy(logarithm: float) -> float:
        return -float(np.vdot(targets, np.log(rows.answers(np.exp(logarithm) * sums) + 1e-12)))

    best = minimize_scalar(cross_entropy, bounds=(-2, 4), options={"xatol": 0.05})
    return float(np.exp(best.x))
