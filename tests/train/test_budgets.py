import re

import numpy as np
import pytest

from rbfgen import CheckFailed, RBFRegressor
from rbfgen.emit import ExportOptions, generate
from rbfgen.run import measure_cost
from rbfgen.train.budget import Budget
from rbfgen.train.examples import Examples
from rbfgen.train.problem import Problem
from rbfgen.train.scaled_network import Family
from rbfgen.train.settings import Settings
from tests.support import need

X = np.random.default_rng(0).uniform(-1, 1, (6000, 2))
Y = np.sin(4 * X[:, 0]) * np.cos(3 * X[:, 1])
QUICK = {"widths": "shared", "linear": False, "precision": "q15", "target": "cortex-m0plus"}


def fitted(**budget):
    need("arm-none-eabi-gcc")
    model = RBFRegressor(**QUICK, **budget).fit(X, Y)
    return model, measure_cost(generate(model.network_, ExportOptions("cortex-m0plus", "q15")))


def test_a_cycle_budget_is_met_and_used():
    model, cost = fitted(max_cycles=700)
    assert 0.75 * 700 < cost.worst <= 700
    assert (model.summary_.cost.cycles, model.summary_.cost.flash) == (cost.worst, cost.flash)
    assert model.score(X, Y) > 0.9


def test_an_impossible_budget_names_one_that_is_possible():
    with pytest.raises(CheckFailed, match="least possible") as refusal:
        fitted(max_flash=50)
    least = int(re.search(r"(\d+) bytes", str(refusal.value))[1])
    assert fitted(max_flash=least)[1].flash <= least


@pytest.mark.parametrize("first_guess", [1, 5, 300])
def test_a_cost_that_rises_in_steps_is_not_taken_for_flat(first_guess, monkeypatch):
    def stepped(self, family, size):
        slots = -(-size // 3) * 3
        return (500 + 20 * slots) / 700, slots

    monkeypatch.setattr(Budget, "_measure", stepped)
    monkeypatch.setattr(Budget, "_first_guess", lambda self, family: first_guess)
    settings = Settings(target="cortex-m4f", max_cycles=700)
    budget = Budget(Problem(Examples.from_arrays(X, Y, classify=False), settings), settings)
    assert budget.max_centers(Family(np.eye(2))) == 9


def test_logarithms_do_not_use_up_a_small_budget():
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, 1.2, (150, 4))
    y = X[:, 0] / (X[:, 0] + X[:, 1]) + 0.3 * np.tanh(X[:, 2] * X[:, 3]) + rng.normal(0, 0.02, 150)
    model = RBFRegressor(target="cortex-m0plus", precision="q15", max_flash=1000).fit(X, y)
    assert model.summary_.validation["r2"][0] > 0.85
