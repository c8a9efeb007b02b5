from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rbfgen.model import BASES
from rbfgen.model.hold_out import find_hold_out
from rbfgen.train import Examples, Settings
from rbfgen.train.dataset import Dataset, split
from rbfgen.train.growth import grow, prune
from rbfgen.train.least_squares import solve_weights
from rbfgen.train.objective import Objective
from rbfgen.train.problem import Problem
from rbfgen.train.scaled_network import Family, ScaledNetwork

shapes = {
    "layout": st.sampled_from(["shared", "per_center", "per_input"]),
    "basis": st.sampled_from(list(BASES)),
    "linear": st.booleans(),
    "projection": st.sampled_from([None, "learned"]),
    "n_classes": st.sampled_from([0, 2, 3]),
}


def random_network(layout, basis, linear, projection, n_classes):
    """Five raw inputs, of which one is constant, along two axes."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 5)) * [1, 0, 100, 0.01, 3] + 7
    y = np.arange(30) % n_classes if n_classes else rng.normal(5, 20, (30, 2))
    examples = Examples.from_arrays(X, y, classify=n_classes > 0, sample_weight=rng.random(30))
    problem = Problem(examples, Settings(time_ordered=True))
    axes = rng.normal(size=(4, 2)) / 2 if projection else np.eye(4)[:, [1, 3]]
    family = Family(axes, layout, basis, linear, projection, ridge=0.1, max_inverse_widths=1.0)
    net = ScaledNetwork.placed(family, rng.normal(size=(3, 2)), 1.0, problem.rows.n_sums)
    return problem, replace(
        net,
        by_axis=rng.normal(0, 0.3, (1, 2)),
        by_center=rng.normal(0, 0.3, (3, 1)) * (layout != "shared"),
        by_both=rng.normal(0, 0.3, (3, 2)) * (layout == "per_input"),
        weights=rng.normal(size=net.weights.shape),
        noise=1e-4,  # asks for double precision
    )


@given(**shapes)
def test_gradients_match_finite_differences(**shape):
    problem, net = random_network(**shape)
    objective = Objective(net, problem.rows)
    names = ("centers", "by_axis", "by_center", "by_both", "axes", "weights")
    at = {name: getattr(net, name) for name in names}
    rng = np.random.default_rng(1)
    for name, slope in objective(at)[1].items():
        step = 1e-6 * rng.normal(size=slope.shape)
        above, below = (objective(at | {name: at[name] + side * step})[0] for side in (1, -1))
        assert np.vdot(slope, step) == pytest.approx((above - below) / 2, rel=1e-4, abs=1e-11)


@given(**shapes)
def test_the_network_answers_as_it_did_in_standardised_units(**shape):
    problem, net = random_network(**shape)
    network = problem.network(net)
    expected = net.sums(problem.rows.inputs) * problem.output_spread + problem.output_mean
    assert network.sums(problem.X) == pytest.approx(expected)
    assert network.layer.width_layout == shape["layout"]


def bumps(places):
    x = np.linspace(-2, 2, 81)[:, None]
    y = np.exp(-0.5 * ((x - places) / 0.2) ** 2).sum(axis=1, keepdims=True)
    return Dataset(x, y, np.ones(81), classify=False), Family(np.eye(1), ridge=1e-6)


def test_growth_puts_centres_on_the_residual():
    rows, family = bumps([-1, 0, 1.5])
    start = ScaledNetwork.placed(family, np.array([[0.0]]), 0.2, 1)
    grown = grow(start, rows, 3, np.random.default_rng(0))
    assert np.sort(grown.centers[:, 0]) == pytest.approx([-1, 0, 1.5], abs=0.06)


def test_pruning_keeps_the_centres_that_matter():
    rows, family = bumps([-1, 1.5])
    net = ScaledNetwork.placed(family, np.array([[-1.2], [-1], [0], [1.4], [1.5]]), 0.2, 1)
    pruned = prune(replace(net, weights=solve_weights(net, rows, 1e-6)), rows, 2)
    assert pruned.centers[:, 0].tolist() == [-1, 1.5]
    assert pruned.sums(rows.inputs) == pytest.approx(rows.targets, abs=1e-4)


def test_weights_over_many_blocks_are_the_ridge_solution():
    rng = np.random.default_rng(0)
    rows = Dataset(rng.normal(size=(9000, 2)), rng.normal(3, 1, (9000, 2)), rng.random(9000), False)
    net = ScaledNetwork.placed(Family(np.eye(2)), rng.normal(size=(4, 2)), 1.0, 2)
    design = net.design(rows.inputs)
    gram = design.T * rows.weights @ design + np.diag([50, 50, 50, 50, 0])
    expected = np.linalg.solve(gram, design.T * rows.weights @ rows.targets)
    assert solve_weights(net, rows, 50) == pytest.approx(expected)


@given(n_rows=st.integers(10, 9000), time_ordered=st.booleans())
def test_folds_never_train_on_what_they_hold_out(n_rows, time_ordered):
    times = np.arange(n_rows, dtype=float)[:, None]
    hold_out = find_hold_out(np.sin(times * [1, 2]), time_ordered=time_ordered)
    folds = split(Dataset(times, times, np.ones(n_rows), False), hold_out)
    assert folds
    for train, held_out, _ in folds:
        assert len(train) and len(held_out)
        assert not np.isin(held_out.inputs, train.inputs).any()
        assert not time_ordered or train.inputs.max() < held_out.inputs.min()


def test_a_sample_keeps_a_rare_class_at_its_true_weight():
    rare = np.arange(100_000) < 20
    rows = Dataset(np.zeros((100_000, 1)), np.eye(2)[rare * 1], np.ones(100_000), classify=True)
    sample = rows.sample(1000, np.random.default_rng(0))
    assert len(sample) < 1200
    assert sample.labels.sum() == 20
    assert np.average(sample.labels, weights=sample.weights) == pytest.approx(2e-4, rel=0.15)
