"""Adding the centres that explain most of the residual, and removing those that explain least."""

from dataclasses import replace

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.train.dataset import Dataset
from rbfgen.train.objective import ridge_of
from rbfgen.train.scaled_network import ScaledNetwork

# Both only limit the time: refinement moves the new centres afterwards.
_CANDIDATES = 64
_MAX_ROWS = 4000


def grow(net: ScaledNetwork, rows: Dataset, size: int, rng: np.random.Generator) -> ScaledNetwork:
    """Orthogonal least squares over candidates placed on badly predicted rows."""
    wanted = size - len(net)
    ridge = ridge_of(net, rows)
    rows = rows.sample(max(_MAX_ROWS, 8 * size), rng)
    roots, design, residuals = linearise(net, rows)
    inverse = _inverse_gram(design, ridge)
    residuals = residuals - design @ (inverse @ (design.T @ residuals))
    candidates = _candidates(net, rows, wanted, np.square(roots * residuals).sum(axis=1), rng)
    columns = roots * candidates.design(rows.inputs)[:, : len(candidates)]
    overlap = design.T @ columns
    gram = columns.T @ columns - overlap.T @ inverse @ overlap + ridge * np.eye(len(candidates))
    fits = columns.T @ residuals

    # Each choice is one step of a pivoted Cholesky factorisation of `gram`.
    norms, factor = gram.diagonal().copy(), np.zeros((wanted, len(gram)))
    least = 0.5 * ridge + 1e-8 * np.square(columns).sum(axis=0)  # below this, rounding rules
    chosen: list[int] = []
    for step in range(wanted):
        gains = np.square(fits).sum(axis=1) / np.where(norms > least, norms, np.inf)
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        if norms[best] <= least[best]:
            continue
        root = np.sqrt(norms[best])
        factor[step] = (gram[best] - factor[:step, best] @ factor[:step]) / root
        fits -= np.outer(factor[step], fits[best] / root)
        norms -= np.square(factor[step])
    return net.joined(candidates.with_centers(np.array(chosen, dtype=np.int64)))


def prune(net: ScaledNetwork, rows: Dataset, size: int) -> ScaledNetwork:
    """Remove centres one at a time, letting the other weights make up for each."""
    _, design, _ = linearise(net, rows)
    inverse = _inverse_gram(design, ridge_of(net, rows))
    weights, kept = net.weights.copy(), list(range(len(net)))
    while len(kept) > size:
        harms = np.square(weights[kept]).sum(axis=1) / inverse.diagonal()[kept]
        gone = kept.pop(int(harms.argmin()))
        shares = inverse[gone] / inverse[gone, gone]
        weights -= np.outer(shares, weights[gone])
        inverse -= np.outer(shares, inverse[gone])
    return replace(net, weights=weights).with_centers(np.array(kept))


def linearise(net: ScaledNetwork, rows: Dataset) -> tuple[Floats, Floats, Floats]:
    """Row factors, design and residuals of the least-squares problem nearest the loss."""
    design = net.design(rows.inputs)
    answers = rows.answers(design @ net.weights)
    residuals = rows.targets - answers
    curvature = np.ones((len(rows), 1))
    if rows.classify:
        doubt = 1 - np.square(answers).sum(axis=1, keepdims=True)
        curvature = (doubt + np.square(residuals).sum(axis=1, keepdims=True)) / 4 + 1e-4
    roots = np.sqrt(rows.weights[:, None] * curvature)
    return roots, roots * design, roots * residuals / curvature


def _inverse_gram(design: Floats, ridge: float) -> Floats:
    gram = design.T @ design
    return np.asarray(np.linalg.inv(gram + np.diag(ridge + 1e-12 * gram.diagonal())), np.float64)


def _candidates(
    net: ScaledNetwork, rows: Dataset, wanted: int, errors: Floats, rng: np.random.Generator
) -> ScaledNetwork:
    # Sorting by a random key over the error samples without replacement.
    order = np.argsort(rng.exponential(size=len(rows)) / (errors + 0.1 * errors.mean() + 1e-30))
    index = np.resize(order, max(_CANDIDATES, 3 * wanted))
    centers = rows.inputs[index] @ net.axes
    fresh = ScaledNetwork.placed(net.family, centers, 1.0, rows.n_sums)
    varied = net.family.layout != "shared" and not net.family.fixed_widths
    by_center = varied * rng.uniform(-0.3, 1.0, (len(centers), 1))
    return replace(fresh, axes=net.axes, by_axis=net.by_axis, by_center=by_center)
