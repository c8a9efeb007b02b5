"""The classic recipe: place the centres, choose a width, and solve for the weights."""

from dataclasses import replace

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.optimize import minimize_scalar

from rbfgen.arrays import Floats
from rbfgen.train.dataset import Dataset, Fold
from rbfgen.train.least_squares import solve_weights, weighted_blocks
from rbfgen.train.placement import place_centers, widths_by_rule
from rbfgen.train.scaled_network import Family, ScaledNetwork
from rbfgen.train.search import Search, progress
from rbfgen.train.settings import Settings
from rbfgen.train.trials import Trial, most_accurate, stalled

# The grids run from separate bumps to nearly flat ones, and from no smoothing to much.
_WIDTH_FACTORS = (0.4, 0.7, 1.0, 1.5, 2.2, 3.5, 6.0)  # widths, in spacings of the centres
_RIDGES = (1e-7, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0)
# In deviations of the output. Beyond this, cancellation eats the digits of a float32.
_MAX_TOTAL_WEIGHT = 3000


class ClassicSearch(Search):
    def run(self) -> list[Trial]:
        trials: list[Trial] = []
        for family in map(self.simplest_family, self.views()):
            path: list[Trial] = []
            for size in self.sizes(family)[-1 if self.wanted else 0 :]:
                path.append(self._tune(family, size))
                if stalled(path, path[-1]):
                    break
            trials += path
        return trials

    def _tune(self, family: Family, size: int) -> Trial:
        """The best width and ridge for this size; among equals, those with the least weight."""
        grids = self.in_parallel(_fit_grid, [(family, f, size, self.settings) for f in self.folds])
        trials = []
        for fits in zip(*grids, strict=True):
            nets, sums = [net for net, _ in fits], np.vstack([sums for _, sums in fits])
            if self.rows.classify:
                sharpness = _fit_sharpness(self.held_out, sums)
                nets = [replace(d, family=replace(d.family, sharpness=sharpness)) for d in nets]
                sums *= sharpness
            trials.append(self.scored(size, nets, sums))
        limit = max(_MAX_TOTAL_WEIGHT, min(map(_total_weight, trials)))
        best = most_accurate([trial for trial in trials if _total_weight(trial) <= limit])
        best = min((t for t in trials if t.loss <= 1.005 * best.loss), key=_total_weight)
        return self.reported(best)

    def smallest(self) -> Trial:
        return self._tune(self.simplest_family(self.views()[0]), self.wanted or 1)

    def shrunk(self, trial: Trial, size: int) -> Trial:
        return self._tune(self.simplest_family(trial.family.axes), size)

    def regularised(self, trial: Trial, net: ScaledNetwork, excess: float) -> Trial:
        ridge = (trial.family.ridge or 0.0) * float(np.clip(4 * excess**3, 10, 1000))
        return self._tune(replace(trial.family, ridge=ridge), trial.size)

    def finish(self, trial: Trial) -> ScaledNetwork:
        progress.info("fitting %d centres to all rows", trial.size)
        family = trial.family
        rng = np.random.default_rng(self.settings.seed)
        centers = place_centers(family, self.rows, trial.size, self.settings, rng)
        net = _with_widths(family, centers, self.settings, self.rows)
        weights = solve_weights(net, self.rows, family.ridge or 0.0)
        return replace(net, weights=family.sharpness * weights)


def _with_widths(
    family: Family, centers: Floats, settings: Settings, rows: Dataset
) -> ScaledNetwork:
    if settings.sigma == "auto":
        widths = family.width_factor * np.median(
            widths_by_rule("neighbors", centers), keepdims=True
        )
    else:
        widths = widths_by_rule(settings.sigma, centers)
    return ScaledNetwork.placed(family, centers, widths, rows.n_sums)


def _fit_grid(
    family: Family, fold: Fold, size: int, settings: Settings, rng: np.random.Generator
) -> list[tuple[ScaledNetwork, Floats]]:
    """A network and its held-out sums for each width and ridge. Ranking them needs few digits,
    so the normal equations serve here."""
    centers = place_centers(family, fold.train, size, settings, rng)
    fits = []
    for width_factor in _WIDTH_FACTORS if settings.sigma == "auto" else (1.0,):
        net = _with_widths(
            replace(family, width_factor=width_factor), centers, settings, fold.train
        )
        count = len(net.weights)
        products = np.asarray(sum(block.T @ block for block in weighted_blocks(net, fold.train)))
        gram, fitted = products[:count, :count], products[:count, count:]
        design = net.design(fold.held_out.inputs)
        for ridge in _RIDGES if family.ridge is None else (family.ridge,):
            penalties = np.r_[np.full(count - 1, ridge), 0] + 1e-13 * gram.diagonal() + 1e-30
            _, weights, _ = dposv(gram + np.diag(penalties), fitted)
            fit = replace(net, family=replace(net.family, ridge=ridge), weights=weights)
            fits.append((fit, design @ weights))
    return fits


def _total_weight(trial: Trial) -> float:
    return max(float(np.abs(net.weights[:-1]).sum(axis=0).max()) for net in trial.nets)


def _fit_sharpness(rows: Dataset, sums: Floats) -> float:
    """The inverse temperature that makes least-squares scores into probabilities."""
    doubt = 1 / (len(rows) + 2)  # a finite sample never proves certainty
    targets = rows.weights[:, None] * (rows.targets * (1 - doubt) + doubt / rows.targets.shape[1])

    def cross_entropy(logarithm: float) -> float:
        return -float(np.vdot(targets, np.log(rows.answers(np.exp(logarithm) * sums) + 1e-12)))

    best = minimize_scalar(cross_entropy, bounds=(-2, 4), options={"xatol": 0.05})
    return float(np.exp(best.x))
