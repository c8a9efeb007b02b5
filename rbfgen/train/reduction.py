"""Fitting a small network to a large one."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from rbfgen.arrays import Array, Floats
from rbfgen.errors import InputError
from rbfgen.model import Network, metrics
from rbfgen.model.columns import accepted_limits
from rbfgen.model.novelty import fit_novelty_layer
from rbfgen.model.ranges import covering
from rbfgen.model.typical import rows_between
from rbfgen.train.examples import Examples
from rbfgen.train.fit import train
from rbfgen.train.plant.imitation import own_rows
from rbfgen.train.search import on_one_thread
from rbfgen.train.settings import Settings
from rbfgen.train.trained import Trained

_ENOUGH_ROWS = 5000
# Beside true outputs, the large network only says what lies between the rows.
_SHARE_BESIDE_TRUTH = 0.15
# Agreement not worth more centres: an RMSE of 1 % of the deviation; one row in 1,000.
_CLOSE_ENOUGH = {False: 1e-4, True: 1e-3}


def reduce(
    network: Network,
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    n_centers: int | Literal["auto"] = "auto",
    random_state: int = 0,
    **options: Any,
) -> Network:
    """A small Gaussian network that answers as `network` does on inputs like X.

    True outputs `y` count for more than the network's own. The options are those of
    RBFRegressor, such as target, precision, max_cycles and max_flash.
    """
    settings = Settings(n_centers=n_centers, seed=random_state, **options)
    return fit_to_network(network, X, y, settings).network


def fit_to_network(
    large: Network, X: ArrayLike, y: ArrayLike | None, settings: Settings
) -> Trained:
    return train(on_one_thread(_examples, large, X, y, settings), settings)


def agreement(small: Network, large: Network, X: ArrayLike) -> dict[str, Any]:
    """The share of equal labels, or each output's RMSE and worst difference."""
    if large.classes:
        return {"labels": metrics.accuracy(large.predict(X), small.predict(X))}
    pair = large.scores(X), small.scores(X)
    return {"rmse": metrics.rmse(*pair).tolist(), "worst": metrics.worst_error(*pair).tolist()}


def _examples(large: Network, X: ArrayLike, y: ArrayLike | None, settings: Settings) -> Examples:
    if large.anomaly:
        raise InputError("an anomaly model has no centres to reduce. Train it within a budget.")
    lows = [column.low for column in large.inputs]
    rows = large.as_rows(X)
    rows = np.where(large.layer.used_inputs | np.isfinite(rows), rows, lows)
    if len(rows) < 2:
        raise InputError("give at least two rows of typical inputs; some hundreds are better.")
    if large.lags and y is None:
        rows = own_rows(large, rows)
    answers = _answers(large, rows)
    targets = answers if y is None else _truth(large, np.asarray(y), len(rows))
    count = max(_ENOUGH_ROWS - len(rows), min(len(rows), _ENOUGH_ROWS))
    weight = 1.0
    if y is not None:
        count = int(np.clip(len(rows) // 4, 200, _ENOUGH_ROWS))
        weight = _SHARE_BESIDE_TRUTH * len(rows) / count
    extra = _between(large, rows, count, np.random.default_rng(settings.seed))
    if settings.time_ordered or large.lags:  # they would have no place in time
        extra = extra[:0]
    classes = large.classes
    if classes:
        rule: Literal["binary", "argmax"] = "binary" if len(classes.labels) == 2 else "argmax"
        classes = replace(classes, rule=rule, probabilities=True, center_counts=())
    return Examples(
        np.vstack([rows, extra]),
        np.vstack([targets, _answers(large, extra)]),
        covering(large.inputs, rows),
        () if classes else covering(large.outputs, targets),
        classes,
        np.r_[np.ones(len(rows)), np.full(len(extra), weight)],
        large.lags,
        window=large.window,
        is_imitation=True,
        novelty_layer=large.novelty_layer or fit_novelty_layer(rows, settings.seed),
        close_enough=_CLOSE_ENOUGH[bool(classes)],
        max_centers=max(1, large.n_centers),
    )


def _answers(network: Network, rows: Floats) -> Floats:
    if not network.classes:
        return network.scores(rows)
    if network.classes.probabilities:
        return network.predict_proba(rows)
    return np.eye(network.n_outputs)[network.classes.choose(network.sums(rows))]


def _truth(network: Network, y: Array, n_rows: int) -> Floats:
    width = 1 if network.classes else network.n_outputs
    if y.shape[:1] != (n_rows,) or y.size != n_rows * width:
        raise InputError(f"y has shape {y.shape}; it must be ({n_rows}, {width}).")
    if not network.classes:
        if y.dtype.kind not in "biuf" or not np.isfinite(y).all():
            raise InputError("y must hold only finite numbers.")
        return np.asarray(y, np.float64).reshape(n_rows, width)
    numbers = {label: number for number, label in enumerate(network.classes.labels)}
    labels = y.ravel().tolist()
    if unknown := [label for label in labels if label not in numbers]:
        raise InputError(
            f"the model does not know the label {unknown[0]!r}. "
            "Remove those rows, or train a new model."
        )
    return np.eye(network.n_outputs)[[numbers[label] for label in labels]]


def _between(network: Network, rows: Floats, count: int, rng: np.random.Generator) -> Floats:
    """New inputs near the given ones."""
    mixed, spread = rows_between(rows, count, rng), rows.std(axis=0)
    if network.classes:  # a class may lie beyond the rows, as a one-class model's outliers do
        far = mixed[: count // 8]
        far += rng.normal(size=far.shape) * spread * rng.random((len(far), 1))
        np.clip(far, *accepted_limits(network.inputs), out=far)
    return np.asarray(mixed)
