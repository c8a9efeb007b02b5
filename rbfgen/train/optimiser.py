"""Gradient refinement of centres, widths, input scales and projection."""

from dataclasses import replace

import numpy as np
from scipy.optimize import Bounds, OptimizeResult, minimize

from rbfgen.arrays import Floats
from rbfgen.train.dataset import Dataset
from rbfgen.train.growth import linearise
from rbfgen.train.objective import Objective, Parameters, center_limits, ridge_of
from rbfgen.train.scaled_network import Family, ScaledNetwork

_NAMES = ("centers", "by_axis", "by_center", "by_both", "axes", "weights")
_MAX_LOGARITHM = 7.0  # keeps a width within about 1,000 times its input's deviation, either way
# Converged: this many steps together gained less log-likelihood than the data can tell apart.
_RECENT_STEPS, _MIN_GAIN = 10, 0.1


def refine(net: ScaledNetwork, rows: Dataset, steps: int) -> ScaledNetwork:
    """The network after at most `steps` steps of L-BFGS."""
    objective = Objective(net, rows)
    at: Parameters = {name: getattr(net, name) for name in _NAMES}
    free = _free_parameters(net.family, rows)
    ends = np.cumsum([0, *(at[name].size for name in free)]).tolist()

    def flatten(values: Parameters, default: float = 0.0) -> Floats:
        parts = [np.broadcast_to(values.get(name, default), at[name].shape) for name in free]
        return np.concatenate(parts, axis=None)

    units = flatten(_units(net), 1.0)
    mixing = _whitening(net, rows) if rows.classify else None

    def evaluate(vector: Floats) -> tuple[float, Floats]:
        vector = vector * units
        for name, start, end in zip(free, ends, ends[1:], strict=False):
            at[name] = vector[start:end].reshape(at[name].shape)
        if mixing is not None:
            at["weights"] = net.weights + mixing @ at["weights"]
        value, gradient = objective(at)
        if mixing is not None:
            gradient["weights"] = mixing.T @ gradient["weights"]
        return value, np.concatenate([gradient[name] for name in free], axis=None) * units

    history: list[float] = []

    def stop_when_converged(intermediate_result: OptimizeResult) -> None:
        history.append(intermediate_result.fun)
        if len(history) > _RECENT_STEPS and history[-1 - _RECENT_STEPS] - history[-1] < _MIN_GAIN:
            raise StopIteration

    low, high = (flatten(side, _MAX_LOGARITHM * sign) / units for side, sign in _box(net, rows))
    best = minimize(
        evaluate,
        np.clip(flatten({**at, "weights": np.zeros(1)}) / units, low, high),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(low, high),
        callback=stop_when_converged,
        options={"maxiter": steps, "maxfun": 2 * steps, "maxls": 10},
    )
    value, _ = evaluate(best.x)
    at["weights"] = objective.weights
    # A fit with nearly as many parameters as rows understates the noise.
    spare = max(0.1, 1 - (len(units) + objective.weights.size) / rows.targets.size)
    noise = net.noise if rows.classify else min(1.0, objective.noise / spare)
    return replace(net, noise=noise, objective=value, **at)  # type: ignore[arg-type]


def _free_parameters(family: Family, rows: Dataset) -> list[str]:
    wanted = {
        "centers": True,
        "by_axis": not family.fixed_widths,
        "by_center": not family.fixed_widths and family.layout != "shared",
        "by_both": not family.fixed_widths and family.layout == "per_input",
        "axes": family.projection == "learned",
        "weights": rows.classify,
    }
    return [name for name in _NAMES if wanted[name]]


def _units(net: ScaledNetwork) -> Parameters:
    """Step sizes that make the objective about equally curved in every parameter."""
    return {
        "centers": np.minimum(1 / net.inverse_widths, 3.0),
        "by_axis": np.array(1 / np.sqrt(len(net))),
        "by_center": np.array(1 / np.sqrt(net.family.n_axes)),
        "axes": np.array(0.3),
    }


def _whitening(net: ScaledNetwork, rows: Dataset) -> Floats:
    """A change of variables that does for class weights what `_units` does for the rest.

    It is a matrix because the centres overlap.
    """
    _, design, _ = linearise(net, rows.sample(3000, np.random.default_rng(0)))
    gram = design.T @ design
    curvatures, directions = np.linalg.eigh(gram)
    typical = gram.diagonal()[: len(net)].mean() + ridge_of(net, rows)
    return np.asarray(25 * directions / np.sqrt(np.maximum(curvatures, 0) / typical + 0.2))


def _box(net: ScaledNetwork, rows: Dataset) -> list[tuple[Parameters, int]]:
    """The lower limits of the parameters, then the upper, each with its sign."""
    sides = zip(center_limits(rows.inputs @ net.axes), (-1, 1), strict=True)
    return [({"centers": edge, "weights": np.array(sign * np.inf)}, sign) for edge, sign in sides]
