"""A polynomial whose higher terms are held back as far as the rows call for."""

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy.optimize import minimize

from rbfgen.arrays import Floats, Ints

# By the number of inputs: the highest degree that stays under a hundred terms.
_MAX_DEGREES = (0, 12, 7, 5, 4, 3, 3)
MAX_POLYNOMIAL_INPUTS = len(_MAX_DEGREES) - 1
# The bounds within which the two kinds of hyperparameter are sought.
_LOG_DECAYS, _LOG_NOISE = (-12.0, 2.0), (-15.0, 1.0)


def fit_polynomial(
    inputs: Floats, targets: Floats, weights: Floats, max_powers: Ints
) -> Callable[[Floats], Floats]:
    """Bayesian regression. Each further power of an input shrinks a term's prior by that input's
    decay; the decays, the noise and the degree are those under which the rows are likeliest."""
    middle, half = (inputs.max(axis=0) + inputs.min(axis=0)) / 2, np.ptp(inputs, axis=0) / 2
    half = np.where(half > 0, half, 1)
    highest = _MAX_DEGREES[inputs.shape[1]]
    each = (range(min(highest, power) + 1) for power in max_powers)
    powers = np.array([term for term in product(*each) if sum(term) <= highest])

    def terms(rows: Floats) -> Floats:
        # Chebyshev's polynomials, as plain powers would be nearly alike.
        tables = np.polynomial.chebyshev.chebvander((rows - middle) / half, highest)
        return np.asarray(tables[:, np.arange(len(half)), powers].prod(axis=2))

    roots = np.sqrt(weights / weights.mean())[:, None]
    triangle = _triangle(roots * np.hstack([terms(inputs), targets]))
    design, columns = triangle[:, : len(powers)], triangle[:, len(powers) :].T
    coefficients = np.column_stack([_likeliest(design, y, powers, len(inputs)) for y in columns])
    return lambda rows: terms(rows) @ coefficients


def _triangle(matrix: Floats) -> Floats:
    """R of its QR factorisation, which stands for any number of rows in a least-squares fit."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _likeliest(design: Floats, y: Floats, powers: Ints, n_rows: int) -> Floats:
    degrees, found = powers.sum(axis=1), []
    for degree in sorted({min(degree, degrees.max()) for degree in (1, 2, 3, degrees.max())}):
        kept = degrees <= degree
        arguments = design[:, kept], y, powers[kept], n_rows
        best = minimize(
            lambda logs, *rest: _evidence(logs, *rest)[:2],
            np.r_[np.full(powers.shape[1], -1.0), -6.0],
            args=arguments,
            jac=True,
            method="L-BFGS-B",
            bounds=[_LOG_DECAYS] * powers.shape[1] + [_LOG_NOISE],
            options={"maxiter": 30, "ftol": 1e-5},
        )
        coefficients = np.zeros(len(powers))
        coefficients[kept] = _evidence(best.x, *arguments)[2]
        found.append((best.fun, coefficients))
    return min(found, key=lambda entry: entry[0])[1]


def _evidence(
    logs: Floats, design: Floats, y: Floats, powers: Ints, n_rows: int
) -> tuple[float, Floats, Floats]:
    """Minus the log marginal likelihood, its gradient by `logs`, and the mean coefficients.

    `logs` are those of each decay, then of the noise over the size of the constant term.
    """
    priors = np.exp(powers @ logs[:-1] - logs[-1])
    count = len(priors)
    stacked = np.block([[design * priors, y[:, None]], [np.eye(count), np.zeros((count, 1))]])
    triangle = _triangle(stacked)
    inverse = np.linalg.inv(triangle[:count, :count])
    scaled, squares = inverse @ triangle[:count, count], triangle[count, count] ** 2 + 1e-300
    value = np.log(np.abs(triangle.diagonal()[:count])).sum() + n_rows / 2 * np.log(squares)
    by_prior = 1 - np.square(inverse).sum(axis=1) - n_rows * np.square(scaled) / squares
    return float(value), np.r_[by_prior @ powers, -by_prior.sum()], scaled * priors
