from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rbfgen import RBFClassifier, RBFRegressor
from rbfgen.emit import ExportOptions, generate
from rbfgen.run import measure_cost
from rbfgen.train import Examples, Settings
from rbfgen.train.learned_curves import usual_curves
from rbfgen.train.marquardt import refine_sparse
from rbfgen.train.prices import BYTES, Allowance, Parts, corrected_prices, rough_cycles
from rbfgen.train.problem import Problem
from rbfgen.train.scaled_network import Family
from rbfgen.train.sparse_objective import SparseObjective
from rbfgen.train.sparse_pruning import prune_sparse
from rbfgen.train.sparse_sizing import empty_sparse, regrow
from tests.support import need

shapes = {"linear": st.booleans(), "n_classes": st.sampled_from([0, 2, 3])}


def grown(linear, n_classes):
    """Five raw inputs: a skewed one, a constant one, and three others."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 5)) * [1.5, 0, 100, 0.01, 3]
    y = np.column_stack([np.sin(X[:, 0]) + (X[:, 2] > 30), X[:, 0] * X[:, 4]])
    X[:, 0] = np.exp(X[:, 0])
    if n_classes:
        y = np.digitize(y[:, 0], [0.2, 0.9][: n_classes - 1])
    examples = Examples.from_arrays(X, y, classify=n_classes > 0, sample_weight=rng.random(200))
    problem = Problem(examples, Settings(curves=False))  # none but the learned ones
    curves = usual_curves(problem.rows.inputs, np.ones(4, bool))
    family = Family(np.eye(4), "per_input", linear=linear, sparse=True, usual_curves=curves)
    net = regrow(empty_sparse(family, problem.rows), problem.rows, Allowance.of_cycles(900), 9, rng)
    assert net.curved_axes.any() and not net.terms.all()
    return problem, net


@given(**shapes)
def test_the_gradient_matches_finite_differences(**shape):
    problem, net = grown(**shape)
    objective = SparseObjective(replace(net, noise=1e-4), problem.rows)  # in double precision
    rng = np.random.default_rng(1)
    here = objective.start + rng.normal(0, 0.1, len(objective.start))
    gradient = objective(here).gradient()
    for index, step in enumerate(1e-6 * np.eye(len(here))):
        slope = (objective(here + step).value - objective(here - step).value) / 2e-6
        assert gradient[index] == pytest.approx(slope, rel=1e-3, abs=1e-3)


def test_a_regressors_curvature_is_that_of_its_sums():
    problem, net = grown(linear=True, n_classes=0)
    rows = replace(problem.rows, weights=np.ones(200))
    objective = SparseObjective(replace(net, noise=1e-4), rows)
    here = objective.start + np.random.default_rng(1).normal(0, 0.1, len(objective.start))
    at = objective(here)
    moved = [objective(here + step).sums - at.sums for step in 1e-7 * np.eye(len(here))]
    jacobian = np.reshape(moved, (len(here), -1)) / 1e-7
    assert at.curvature() == pytest.approx(jacobian @ jacobian.T / at.noise, rel=1e-3, abs=0.01)


@given(**shapes)
def test_the_network_answers_as_it_did_in_standardised_units(**shape):
    problem, net = grown(**shape)
    network = problem.network(net)
    expected = net.sums(problem.rows.inputs) * problem.output_spread + problem.output_mean
    assert network.sums(problem.X) == pytest.approx(expected, rel=1e-4, abs=1e-4)
    assert np.count_nonzero(network.layer.inverse_widths) == net.terms.sum()
    assert network.layer.used_inputs.sum() == net.used_axes.sum()


@settings(max_examples=12)
@given(**shapes, share=st.floats(0.6, 1))
def test_pruning_meets_its_allowance_and_leaves_no_empty_centre(share, **shape):
    problem, net = grown(**shape)
    allowance = Allowance.of_cycles(share * rough_cycles(net))
    pruned = prune_sparse(refine_sparse(net, problem.rows, 0), allowance)
    assert allowance.spent(pruned) <= 1
    assert pruned.terms.any(axis=1).all() and pruned.weights[: len(pruned)].any(axis=1).all()


def test_prices_learn_that_a_library_is_paid_for_once():
    truth = np.array(BYTES._replace(calls=3000))
    small, large, larger = (Parts(1, 1, 4, centers=n, terms=3 * n) for n in (2, 20, 30))
    prices = corrected_prices(BYTES, [small, large], [truth @ small, truth @ large])
    assert prices @ large == pytest.approx(truth @ large)
    assert prices @ larger == pytest.approx(truth @ larger, rel=0.03)


def limits_table(n_rows, seed):
    """Three states, from limits on 3 of 12 inputs. One of those is skewed."""
    X = np.random.default_rng(seed).normal(size=(n_rows, 12))
    states = np.select([X[:, 1] > 1, (X[:, 4] < 0.2) & (X[:, 7] > -0.5)], [1, 2], 0)
    X[:, 4] = np.exp(X[:, 4])
    return X, states


def test_defaults_find_sharp_limits_among_idle_inputs():
    model = RBFClassifier().fit(*limits_table(6000, 0))
    layer = model.network_.layer
    assert model.score(*limits_table(3000, 1)) > 0.99
    assert np.flatnonzero(layer.used_inputs).tolist() == [1, 4, 7]
    assert any(layer.curves) and not model.network_.weights.all()
    generate(model.network_, ExportOptions("cortex-m0plus", "q15"))


def test_curves_can_be_refused():
    X, states = limits_table(6000, 0)
    assert not RBFClassifier(curves=False).fit(X[:, [1, 4, 7]], states).network_.layer.curves


def test_a_budget_buys_a_sum_of_bumps_that_dense_centres_could_not():
    need("arm-none-eabi-gcc")
    X = np.random.default_rng(0).uniform(-1, 1, (6000, 7))
    y = np.exp(-10 * X**2).sum(axis=1) + np.random.default_rng(1).normal(0, 0.05, 6000)
    options = {"target": "cortex-m0plus", "precision": "q15"}
    model = RBFRegressor(max_cycles=700, **options).fit(X, y)
    cost = measure_cost(generate(model.network_, ExportOptions(**options)))
    assert cost.worst <= 700
    assert model.score(X, y) > 0.99
