"""Levenberg-Marquardt refinement. A sparse network has few enough parameters for it, and it
recovers from pruning in a few steps, where L-BFGS takes dozens."""

import numpy as np
from scipy.linalg.lapack import dposv

from rbfgen.arrays import Floats
from rbfgen.train.dataset import Dataset
from rbfgen.train.scaled_network import ScaledNetwork
from rbfgen.train.sparse_objective import Evaluation, SparseObjective

_FIRST_DAMPING = 0.02  # times the typical curvature; it then adapts by Marquardt's rule
_MAX_RETRIES = 6
_MAX_STEP = 1.5  # in step scales
_MIN_GAIN = 0.05  # of log-likelihood in a step: less than the data can tell apart


def refine_sparse(net: ScaledNetwork, rows: Dataset, steps: int) -> Evaluation:
    objective = SparseObjective(net, rows)

    def evaluate(parameters: Floats) -> Evaluation:
        at = objective(parameters)
        return at if rows.classify else at.with_solved_weights()

    here, damping = evaluate(objective.start), 0.0
    for _ in range(steps):
        scales = objective.step_scales(here.parameters)
        gradient = here.gradient() * scales
        curvature = here.curvature()
        diagonal = (curvature.diagonal() * (1 + 1e-5) + here.priors[2]) * np.square(scales)
        curvature *= np.outer(scales, scales)
        damping = damping or _FIRST_DAMPING * float(np.median(diagonal)) + 1
        for _ in range(_MAX_RETRIES):
            np.fill_diagonal(curvature, diagonal + damping)
            _, step, failed = dposv(curvature.T, -gradient, lower=1)
            if not failed:
                step *= _MAX_STEP / max(_MAX_STEP, np.abs(step).max())
                there = evaluate(here.parameters + step * scales)
                if (gain := here.value - there.value) > 0:
                    break
            damping *= 5
        else:
            break
        here = there
        if gain < _MIN_GAIN:
            break
        achieved = gain / (-0.5 * gradient @ step)  # of what the quadratic model promised, about
        damping *= 0.3 if achieved > 0.7 else 2 if achieved < 0.25 else 0.8
    return here
