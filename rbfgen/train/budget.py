"""What networks cost on the user's chip, found by building and emulating them."""

from dataclasses import replace

import numpy as np

from rbfgen.emit import ExportOptions, Generated, generate
from rbfgen.emit.generate import generate_anyway
from rbfgen.errors import CheckFailed
from rbfgen.lower import probe_rows
from rbfgen.run import Cost, measure_cost
from rbfgen.targets import find_target
from rbfgen.train.prices import (
    BYTES,
    CYCLES,
    Allowance,
    Parts,
    corrected_prices,
    count_parts,
    dense_cycles,
    rough_cycles,
)
from rbfgen.train.problem import Problem
from rbfgen.train.scaled_network import Family, ScaledNetwork
from rbfgen.train.search import progress
from rbfgen.train.settings import Settings
from rbfgen.train.summary import BudgetCost
from rbfgen.train.trials import LADDER

_MAX_MEASUREMENTS = 4  # for each kind of network; a build takes about 0.2 s
_NEARLY_FULL = 1.08  # so few more centres are not worth another build
_PLENTY = 2 * LADDER[-1]
_PUSH_CYCLES_PER_INPUT = 80  # roughly, on a Cortex-M0+, for a sample that ends a window
_TILE = 4  # most kernels are at their best with a multiple of this many centres


class OverBudget(CheckFailed):
    """Even the least network costs too much."""


class BudgetMeter:
    """Measures any model against the user's budget."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.options = ExportOptions(settings.target or "host", settings.precision or "float32")

    def measure(self, generated: Generated) -> Cost:
        # The worst case comes from the code, so one row will do.
        rows = probe_rows(generated.program.network, generated.program.ranges, 1)
        return measure_cost(generated, rows=rows)

    def cost(self, generated: Generated) -> BudgetCost:
        measured = self.measure(generated)
        if self.settings.max_cycles and measured.worst is None:
            raise CheckFailed(f"the worst-case cycles cannot be confirmed: {measured.why_no_worst}")
        cycles = measured.worst if find_target(self.options.target).timing else None
        if self.settings.max_ram and measured.why_no_worst:
            raise CheckFailed(f"the deepest stack cannot be confirmed: {measured.why_no_worst}")
        # With a window, the cost already counts its state.
        ram = max(measured.ram, generated.program.front_end.state_bytes) + (measured.stack or 0)
        return BudgetCost(self.options.target, generated.precision, cycles, measured.flash, ram)

    def share(self, cost: BudgetCost) -> float:
        """How much of the budget this takes; it fits at 1 or less."""
        # RAM hardly grows with the centres, so what is spare of it says nothing of how many fit.
        ram = cost.ram / (self.settings.max_ram or np.inf)
        return max(
            2 * ram * (ram > 1),
            (cost.cycles or 0) / (self.settings.max_cycles or np.inf),
            cost.flash / (self.settings.max_flash or np.inf),
        )

    def refusal(self, least: BudgetCost) -> OverBudget:
        settings = self.settings
        needs = [f"{least.cycles} cycles (modelled, not from silicon)"] * bool(settings.max_cycles)
        needs += [f"{least.flash} bytes of flash"] * bool(settings.max_flash)
        needs += [f"{least.ram} bytes of RAM"] * bool(settings.max_ram)
        other = ", or try --precision q15" * (least.precision != "q15")
        size = "" if settings.n_centers == "auto" else f" with {settings.n_centers} centres"
        return OverBudget(
            f"no network fits the budget. The least possible{size} on {least.target} in "
            f"{least.precision} is {' and '.join(needs)}. Raise the budget{other}."
        )


class Budget(BudgetMeter):
    """Also finds how large a network for this problem may be."""

    def __init__(self, problem: Problem, settings: Settings) -> None:
        super().__init__(settings)
        self.problem = problem
        self._rough_budget = 0.0  # the rough cost of the last network found to fill the budget
        self._max_centers: dict[tuple[str, bool, int], int] = {}
        self._sparse: list[tuple[Parts, BudgetCost]] = []  # the sparse networks that were built

    def allowance_near(self, net: ScaledNetwork) -> Allowance:
        """The budget for sparse networks, at prices that are exact for this one."""
        progress.info("measuring %d sparse centres on %s", len(net), self.options.target)
        generated = generate_anyway(self.problem.network(net), self.options)
        self._sparse.append((count_parts(net), self.cost(generated)))
        counts, built = zip(*self._sparse, strict=True)
        resources = (
            (self.settings.max_cycles, CYCLES, [cost.cycles for cost in built]),
            (self.settings.max_flash, BYTES, [cost.flash for cost in built]),
        )
        shares = [
            corrected_prices(usual, counts, costs) / (limit + 0.01)  # so that rounding errs inward
            for limit, usual, costs in resources
            if limit
        ]
        allowance = Allowance(np.reshape(shares, (-1, len(CYCLES))))
        if shares:
            self._rough_budget = rough_cycles(net) / allowance.spent(net)
        return allowance

    def max_centers(self, family: Family) -> int:
        """The largest network of this family's kind that fits, or 0."""
        if family.kind not in self._max_centers:
            self._max_centers[family.kind] = self._find_max_centers(family)
        return self._max_centers[family.kind]

    def size_to_fit(self, family: Family, size: int, share: float) -> int:
        """A guess at the centres that fill the budget, when `size` of them take `share` of it."""
        fixed, centers = dense_cycles(family, size, self.problem.rows.n_sums)
        if self.problem.examples.window:
            fixed += _PUSH_CYCLES_PER_INPUT * len(self.problem.inputs)
        return int(size + (1 / max(share, 0.01) - 1) * size * (fixed + centers) / centers)

    def _find_max_centers(self, family: Family) -> int:
        """Close in from both sides. The cost rises a tile of centres at a time, nearly linearly."""
        if self.settings.n_centers != "auto":
            return self.settings.n_centers * (
                self._measure(family, self.settings.n_centers)[0] <= 1
            )
        shares: dict[int, float] = {}
        size, fits, fails = self._first_guess(family), 0, _PLENTY + 1
        while fits + 1 < fails and (len(shares) < _MAX_MEASUREMENTS or not fits):
            size = int(np.clip(size, fits + 1, fails - 1))
            share, slots = self._measure(family, size)
            if share <= 1:
                fits = min(slots, fails - 1)  # the padding of the last tile is free
            else:
                fails = size
            shares[slots] = share
            if share <= 1 and self.size_to_fit(family, slots, share) <= slots * _NEARLY_FULL:
                break
            low, high = min(shares), max(shares)
            if high >= 2 * low and shares[high] > shares[low]:
                size = int(slots + (1 - share) * (high - low) / (shares[high] - shares[low]))
            else:
                size = self.size_to_fit(family, slots, share)
            if (full_tiles := size - size % _TILE) > fits:
                size = full_tiles
        if fits:
            self._rough_budget = sum(dense_cycles(family, fits, self.problem.rows.n_sums))
        return fits

    def _first_guess(self, family: Family) -> int:
        fixed, each = dense_cycles(family, 1, self.problem.rows.n_sums)
        return max(1, int((self._rough_budget - fixed) / each)) if self._rough_budget else 8

    def _measure(self, family: Family, size: int) -> tuple[float, int]:
        """The share that a stand-in of this shape takes, and the centres that its tiles hold."""
        progress.info("measuring %d centres on %s", size, self.options.target)
        rows, rng = self.problem.rows, np.random.default_rng(0)
        centers = rows.inputs[rng.integers(len(rows), size=size)] @ family.axes
        net = ScaledNetwork.placed(family, centers, np.sqrt(family.n_axes), rows.n_sums)
        net = replace(
            net,
            by_center=rng.uniform(-0.3, 0.3, (size, 1)) * (family.layout != "shared"),
            by_both=rng.uniform(-0.3, 0.3, centers.shape) * (family.layout == "per_input"),
            weights=rng.normal(size=net.weights.shape),
        )
        generated = generate(self.problem.network(net), replace(self.options, tolerance=1e9))
        tiling = generated.program.body.centers("a budget").tiling
        return self.share(self.cost(generated)), tiling.order.size
