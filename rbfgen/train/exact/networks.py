"""From a sum of Gaussians in standardised units to a Network."""

import numpy as np

from rbfgen.arrays import Ints
from rbfgen.model import Layer, Network
from rbfgen.train.exact.gaussians import Gaussians
from rbfgen.train.exact.goal import Goal
from rbfgen.train.problem import Problem
from rbfgen.train.summary import Finished


def finished(
    problem: Problem, goal: Goal, fit: Gaussians, final: Gaussians | None = None
) -> Finished:
    """`final` is the fit refined on all rows, where `fit` left some out to be validated on."""
    return Finished.of(problem, raw_network(problem, goal.axes, final or fit), goal.validate(fit))


def raw_network(problem: Problem, axes: Ints, fit: Gaussians) -> Network:
    slots = np.eye(len(problem.inputs))[problem.varying[axes]]
    weights = fit.weights * problem.output_spread
    # With one axis, a width for each centre is the same network, in a cheaper layout.
    inverse_widths = fit.inverse_widths @ slots if len(axes) > 1 else fit.inverse_widths
    scale = (1 / problem.spread[axes]) @ slots
    slopes = weights[len(fit) : -1]
    return Network(
        inputs=problem.inputs,
        layer=Layer(
            problem.offset, scale, fit.centers @ slots, inverse_widths, curves=problem.input_curves
        ),
        weights=weights[: len(fit)],
        bias=weights[-1] + problem.output_mean,
        outputs=problem.examples.outputs,
        linear=slots.T @ slopes if len(slopes) else None,
        output_curves=problem.output_curves,
    )
