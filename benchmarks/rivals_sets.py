"""Sets of other kinds than the seven: scikit-learn's own, a gas sensor array, and generated ones.

No constant of the trainer was chosen on their test rows.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from public_sets import PublicSet, read_set
from sklearn import datasets
from sklearn.model_selection import train_test_split

from rbfgen.arrays import Array, Floats

TRAINING_ROWS, TEST_ROWS = 2000, 4000
ROWS = TRAINING_ROWS + TEST_ROWS


def alarms(rng: np.random.Generator) -> tuple[Floats, Array]:
    """Five states of a machine, from limits on 5 of its 8 readings. One label in 100 is wrong."""
    X = rng.normal(size=(ROWS, 8))
    X[:, 1] += 0.6 * X[:, 0]
    X[:, 4] = rng.gamma(2, size=ROWS)
    rules = [
        X[:, 0] > 1.4,
        (X[:, 1] > 0.5) & (X[:, 2] < -0.2),
        (X[:, 4] > 3.1) & (np.abs(X[:, 3]) < 1),
        X[:, 3] < -1.1,
    ]
    states = np.select(rules, [1, 2, 3, 4], 0)
    return X, np.where(rng.random(ROWS) < 0.01, rng.integers(5, size=ROWS), states)


def skewed(rng: np.random.Generator) -> tuple[Floats, Array]:
    """A response to ratios and roots of heavy-tailed readings, with a step."""
    X = np.column_stack([rng.lognormal(0, 1.2, (ROWS, 4)), rng.exponential(1, (ROWS, 3))])
    y = X[:, 0] / (X[:, 0] + X[:, 1]) + 0.4 * np.tanh(X[:, 2] * X[:, 4]) + 0.3 * (X[:, 5] > 0.8)
    return X, y + rng.normal(0, 0.04, ROWS)


def rare(rng: np.random.Generator) -> tuple[Floats, Array]:
    """Faults of 6, 3 and 1.5 % of the rows, each of which shifts two of 12 correlated readings."""
    faults = rng.choice(4, ROWS, p=[0.895, 0.06, 0.03, 0.015])
    X = rng.normal(size=(ROWS, 3)) @ rng.normal(0, 0.5, (3, 12)) + rng.normal(0, 0.6, (ROWS, 12))
    for fault in (1, 2, 3):
        X[faults == fault, 2 * fault : 2 * fault + 2] += (2.5, -2.0)
    return X, faults


def few_matter(rng: np.random.Generator) -> tuple[Floats, Array]:
    """Friedman's first function, of 5 inputs among 40."""
    X, y = datasets.make_friedman1(ROWS, 40, noise=1.0, random_state=int(rng.integers(2**31)))
    return X, y


GENERATED: dict[Callable[[np.random.Generator], tuple[Floats, Array]], bool] = {
    alarms: True,
    skewed: False,
    rare: True,
    few_matter: False,
}
BUNDLED = {"wine": True, "breast_cancer": True, "digits": True, "diabetes": False}


def added_sets(gas_folder: Path | None) -> Iterator[PublicSet]:
    if gas_folder:
        yield read_set(gas_folder, "gas", classify=True)
    for name, classify in BUNDLED.items():
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        X, test_X, y, test_y = train_test_split(
            X, y, test_size=0.3, random_state=0, stratify=y if classify else None
        )
        yield PublicSet(name, classify, X, y, test_X, test_y)
    for make, classify in GENERATED.items():
        X, y = make(np.random.default_rng(0))
        cut = TRAINING_ROWS
        yield PublicSet(make.__name__, classify, X[:cut], y[:cut], X[cut:], y[cut:])
