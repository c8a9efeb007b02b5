"""The refined method: grow several kinds of network side by side, and let validation choose."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.model.layer import WidthLayout
from rbfgen.train.inputs import count_idle, with_strongest_axes
from rbfgen.train.least_squares import solve_weights
from rbfgen.train.objective import ridge_of
from rbfgen.train.prices import dense_cycles
from rbfgen.train.scaled_network import Family, ScaledNetwork
from rbfgen.train.search import Search, progress
from rbfgen.train.sizing import fit_size, polish, swap_centers
from rbfgen.train.trials import (
    LADDER,
    NARROWEST_TIE,
    WIDEST_TIE,
    Trial,
    most_accurate,
    stalled,
)

# These two limit the time of the last fit, which starts from the best folds' networks.
FINAL_ROWS = 60_000
FINAL_STARTS = 3
# Empirical. A table of few rows may be a calibration, and on a handful the priors outweigh it.
_FEW_ROWS, _HANDFUL = 1000, 40
_MIN_BEATEN_SIZE = 6  # smaller networks say little about their kind
_HOPELESS = 1.5  # times a rival's loss; stronger priors and fewer inputs seldom win back so much
_WITHIN_REACH = 1.15  # times the best loss
_HARMLESS_REACH = 30.0  # an input's range, in widths, that q15 resolves with ease


@dataclass
class _Path:
    """One kind of network on its way up the ladder of sizes, with a network for each fold."""

    nets: Sequence[ScaledNetwork]
    sizes: list[int]
    defeats: int = 0  # rungs in a row at which another kind did better for the cost


class RefinedSearch(Search):
    """Each fold chooses its own inputs, so that its held-out rows have no say in the choice."""

    rivals: Sequence[Trial] = ()  # of another kind, which has been searched to its end

    def run(self) -> list[Trial]:
        families = [family for axes in self.views() for family in self._families(axes)]
        trials = self._climb([self._empty(family) for family in families])
        if trials and self._is_outclassed(most_accurate(trials), np.inf):
            return trials
        if trials:
            trials += self._with_stronger_priors(self.choose(trials))
        if self._may_drop:
            trials = self._drop_idle_inputs(trials)
            if self.settings.has_budget:
                trials += self._trade_inputs(trials)
        return trials

    def smallest(self) -> Trial:
        pilot = self._pilot()
        return self._fit(
            self._narrowed(pilot, 1) if self._may_drop else pilot.nets, self.wanted or 1
        )

    def shrunk(self, trial: Trial, size: int) -> Trial:
        return self._fit(trial.nets, size)

    def regularised(self, trial: Trial, net: ScaledNetwork, excess: float) -> Trial:
        """Rounding errors grow with the weights, and with the range measured in widths."""
        reach = float((net.inverse_widths * np.ptp(net.points(self.rows.inputs), axis=0)).max())
        narrow = reach > _HARMLESS_REACH and not trial.family.fixed_widths
        factor = 1.5 if narrow else float(np.clip(2 * excess**2, 3, 30))
        most = max(_HARMLESS_REACH, reach / min(1.2 * excess, 3)) if narrow else reach
        nets = [
            start.with_family(
                prior_strength=factor * start.family.prior_strength,
                max_inverse_widths=most / np.ptp(start.points(self.rows.inputs), axis=0),
            )
            for start in trial.nets
        ]
        return self._fit(nets, trial.size)

    def finish(self, trial: Trial) -> ScaledNetwork:
        progress.info("fitting %d centres to all rows", trial.size)
        rows = self.rows.sample(FINAL_ROWS, self.rng)
        noise = float(np.median([net.noise for net in trial.nets]))
        starts = [replace(net, noise=noise) for net in trial.nets]
        starts = sorted(starts, key=lambda start: rows.losses(start.sums(rows.inputs)).mean())
        tasks = [(start, rows, trial.size, self.settings) for start in starts[:FINAL_STARTS]]
        net = min(self.in_parallel(polish, tasks), key=lambda net: net.objective)
        loss = rows.losses(net.sums(rows.inputs)).mean()
        if len(rows) <= _HANDFUL and trial.family.prior_strength > 1 and loss > 1.5 * trial.loss:
            # On so few rows, a strong prior can flatten the fit that the folds found.
            softer = [
                d.with_family(prior_strength=trial.family.prior_strength / 3) for d in trial.nets
            ]
            return self.finish(replace(trial, nets=softer))
        # A deeper minimum helps only where centres are scarce, and not rows.
        underfits = trial.loss < 2.5 * loss
        if self._is_tight(trial) and self.settings.grows and underfits:
            net = swap_centers(replace(net, noise=noise), rows, self.rng)
        if rows.classify:
            return net
        ridge = ridge_of(starts[0], rows)
        if trial.family.ridge is None:
            # Keep the balance of misfit and penalty for which the centres were refined.
            ridge *= len(self.rows) / len(rows)
        return replace(net, weights=solve_weights(net, self.rows, ridge))

    # Sizes and kinds

    def _families(self, axes: Floats) -> list[Family]:
        settings = self.settings
        families = [self.simplest_family(axes)]
        if settings.sigma == settings.widths == "auto" and self.wanted <= LADDER[-1] // 2:
            richer: Sequence[WidthLayout] = ("per_center", "per_input")
            families += [replace(families[0], layout=layout) for layout in richer[: axes.shape[1]]]
        if settings.linear == "auto" and not settings.needs_linear:
            families += [
                replace(family, linear=True) for family in families if self._may_want_linear(family)
            ]
        return families

    def _may_want_linear(self, family: Family) -> bool:
        """A linear term can be worth several centres where few fit the budget, or the table. A
        sensor's curve is often near a line, and keeps its slope past the last calibrated point."""
        settings = self.settings
        if settings.has_budget:
            if family.layout == "per_center":
                return False
            if 0 < self.max_centers(family) < 32:
                return True
        is_free = not self.wanted and settings.sigma == "auto"
        return is_free and not self.rows.classify and len(self.rows) <= _FEW_ROWS

    def _empty(self, family: Family, like: Trial | None = None) -> list[ScaledNetwork]:
        """A network with no centres for each fold, along the axes that it has in `like`."""
        views = [net.axes for net in like.nets] if like else [family.axes] * len(self.folds)
        return [ScaledNetwork.empty(replace(family, axes=axes), self.rows.n_sums) for axes in views]

    def _climb(self, starts: Sequence[Sequence[ScaledNetwork]]) -> list[Trial]:
        """Advance the kinds at equal cost, until each is beaten or more centres stop paying."""
        paths = [_Path(nets, self._rungs(nets[0].family)) for nets in starts]
        trials: list[Trial] = []
        while paths := [path for path in paths if path.sizes]:
            n_sums = self.rows.n_sums
            costs = [sum(dense_cycles(p.nets[0].family, p.sizes[0], n_sums)) for p in paths]
            due = [path for path, cost in zip(paths, costs, strict=True) if cost < 1.3 * min(costs)]
            reached = self._fit_all([(path.nets, path.sizes.pop(0)) for path in due])
            trials += reached
            for path, latest in zip(due, reached, strict=True):
                rival = most_accurate([t for t in trials if t.cost <= 1.1 * latest.cost])
                is_judged = latest.size >= _MIN_BEATEN_SIZE
                beaten = is_judged and rival.kind != latest.kind
                is_hopeless = is_judged and self._is_outclassed(latest, latest.cost)
                path.nets, path.defeats = latest.nets, path.defeats + 1 if beaten else 0
                if not self.wanted and (
                    is_hopeless or path.defeats >= 3 or stalled(trials, latest)
                ):
                    path.sizes.clear()
        return [trial for trial in trials if trial.size >= self.wanted]

    def _is_outclassed(self, trial: Trial, cost: float) -> bool:
        """Whether a rival of at most this cost is too far ahead to be caught."""
        return any(r.cost <= cost and _HOPELESS * r.loss < trial.loss for r in self.rivals)

    def _rungs(self, family: Family) -> list[int]:
        sizes = self.sizes(family)
        if self.wanted and not self.settings.grows:
            return sizes[-1:]
        if self.wanted or self.settings.has_budget:  # the smaller ones are steps on the way
            return sizes[::-2][::-1]
        # With one centre every layout is the same network, and many classes need several.
        least = max(1 + (family.layout != "shared"), self.rows.n_sums // 3 * self.rows.classify)
        return [size for size in sizes if size >= min(least, sizes[-1])]

    def _fit(self, starts: Sequence[ScaledNetwork], size: int) -> Trial:
        return self._fit_all([(starts, size)])[0]

    def _fit_all(self, orders: Sequence[tuple[Sequence[ScaledNetwork], int]]) -> list[Trial]:
        """A trial for each order: a network for each fold, and the size to take them to."""
        tasks = [
            (start, fold.train, size, self.settings)
            for starts, size in orders
            for start, fold in zip(starts, self.folds, strict=True)
        ]
        nets = iter(self.in_parallel(fit_size, tasks))
        return [
            self.reported(self.validated(size, [next(nets) for _ in self.folds]))
            for _, size in orders
        ]

    def validated(self, size: int, nets: Sequence[ScaledNetwork]) -> Trial:
        pairs = zip(nets, self.folds, strict=True)
        sums = np.vstack([net.sums(fold.held_out.inputs) for net, fold in pairs])
        return self.scored(size, nets, sums)

    def _with_stronger_priors(self, trial: Trial) -> list[Trial]:
        """The trial under stronger priors, for as long as validation prefers them."""
        if self.settings.ridge != "auto" or trial.exact or trial.family.prior_strength > 100:
            return []
        prior_strength = 3 * trial.family.prior_strength
        stronger = self._fit(
            [d.with_family(prior_strength=prior_strength) for d in trial.nets], trial.size
        )
        return (
            [stronger, *self._with_stronger_priors(stronger)]
            if stronger.loss < 0.99 * trial.loss
            else []
        )

    def _is_tight(self, trial: Trial) -> bool:
        return self.settings.has_budget and 1.5 * trial.size > self.max_centers(trial.family)

    # Inputs

    @property
    def _may_drop(self) -> bool:
        return self.settings.drop_inputs and not self.settings.projection

    def _drop_idle_inputs(self, trials: list[Trial]) -> list[Trial]:
        """Remove the inputs that do not matter. If they were many, they misled the search."""
        while trials:
            lead = self.choose(trials)
            narrower = self._eliminate(lead)
            found = [narrower] * (narrower is not lead)
            if found and self.settings.has_budget:  # spend what the dropped inputs have freed
                most = self._grown_size(narrower.family, narrower.size)
                found += [self._fit(narrower.nets, most)] if most > narrower.size else []
            again = narrower.family.n_axes <= 0.6 * lead.family.n_axes
            if again:
                families = [trial.family for trial in _best_of_each_kind([narrower, *trials])[:2]]
                found += self._climb([self._empty(family, like=narrower) for family in families])
            trials = trials + found
            if not again or self.choose(trials) not in found:
                break
        return trials

    def _eliminate(self, start: Trial) -> Trial:
        """Backward elimination, in batches that halve when validation objects."""
        trial, best, batch = start, start, start.family.n_axes
        while batch and trial.family.n_axes > 1:
            count = trial.family.n_axes
            idle = count_idle(trial.nets[0], self.folds[0].train, trial.loss)
            # Correlated inputs seem to matter until the others are refitted, so always try some.
            batch = min(batch, max(idle, count // 6, 1), count - 1)
            narrower = self._fit(self._narrowed(trial, count - batch), trial.size)
            tie = WIDEST_TIE if batch <= idle else NARROWEST_TIE
            if narrower.matches(best, tie):
                trial, best = narrower, most_accurate([best, narrower])
            else:
                batch //= 2
        return trial

    def _trade_inputs(self, trials: list[Trial]) -> list[Trial]:
        """Give up the weakest inputs for as long as the centres that this buys make up for it."""
        if self.rivals:  # which have made this trade already
            best = most_accurate([*trials, *self.rivals]).loss
            leads = [t for t in _best_of_each_kind(trials)[:1] if t.loss < _WITHIN_REACH * best]
        else:
            leads = _best_of_each_kind(trials)[:2] or [self._pilot()]
        found: list[Trial] = []
        for lead in filter(self._is_tight, leads):
            failures = 0
            while lead.family.n_axes > 1 and failures < 2:
                count = lead.family.n_axes - max(1, lead.family.n_axes // 5)
                starts = self._narrowed(lead, count)
                most = self._grown_size(starts[0].family, lead.size)
                lead = self._fit(starts, most or lead.size)
                if most:
                    best = min((trial.loss for trial in trials + found), default=np.inf)
                    failures = 0 if lead.loss < best else failures + 1 + (lead.loss > 1.3 * best)
                    found.append(lead)
        return found

    def _grown_size(self, family: Family, size: int) -> int:
        """The most centres that the family may have, up to twice `size`; 0 if none fit."""
        return min(max(self.sizes(family), default=0), 2 * size)

    def _pilot(self) -> Trial:
        """A small network on every input, to rank them by."""
        starts = self._empty(self.simplest_family(self.views()[0]))
        return self._fit(starts, self.wanted or min(4, self.distinct))

    def _narrowed(self, trial: Trial, count: int) -> list[ScaledNetwork]:
        pairs = zip(trial.nets, self.folds, strict=True)
        return [with_strongest_axes(net, fold.train, count) for net, fold in pairs]


def _best_of_each_kind(trials: Sequence[Trial]) -> list[Trial]:
    best: dict[object, Trial] = {}
    for trial in sorted(trials, key=lambda trial: trial.loss):
        best.setdefault(trial.kind[:2], trial)
    return list(best.values())
