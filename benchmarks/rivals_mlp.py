"""The rival MLP: one hidden layer of ReLUs, in 16-bit integers, on the inputs that matter most."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from public_sets import PublicSet
from rivals_contest import INPUT_LIMIT, Code, Limits, Recipe, c_array, n_sums
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor

from rbfgen.arrays import Array, Floats

SOURCE = Path(__file__).resolve().parent / "peers" / "mlp.c"
PENALTIES = (0.03, 1.0)


class Mlp:
    def __init__(
        self, classify: bool, used: Array, n_hidden: int, penalty: float, X: Floats, y: Array
    ) -> None:
        self.classify, self.used, self.X, self.y, self.penalty = classify, used, X, y, penalty
        self.mean, self.spread = X[:, used].mean(axis=0), X[:, used].std(axis=0) + 1e-9
        kind = MLPClassifier if classify else MLPRegressor
        self.model = kind(
            hidden_layer_sizes=(n_hidden,),
            solver="lbfgs",
            alpha=penalty,
            max_iter=300,
            random_state=0,
        ).fit(self._standardised(X), y)

    def _standardised(self, X: Floats) -> Array:
        return np.asarray((X[:, self.used] - self.mean) / self.spread)

    def predict(self, X: Floats) -> Array:
        return np.asarray(self.model.predict(self._standardised(X)))

    def code(self) -> Code:
        """No sum can overflow for an accepted input."""
        (first, second), (first_bias, second_bias) = self.model.coefs_, self.model.intercepts_
        first, first_bias = first.T / self.spread, first_bias - self.mean / self.spread @ first
        second = second.T
        reach = np.abs(first).sum(axis=1) * INPUT_LIMIT + np.abs(first_bias)
        first_unit = min(32767 / np.abs(first).max(), 0.99 * 2**31 / reach.max())
        shift = math.ceil(math.log2(reach.max() * first_unit / 65000))
        hidden_unit = first_unit / 2**shift
        total = (np.abs(second) @ reach + np.abs(second_bias)).max()
        second_unit = min(32767 / np.abs(second).max(), 0.99 * 2**31 / (hidden_unit * total))
        n_outputs, n_hidden = second.shape
        constants = {
            "CLASSIFY": int(self.classify),
            "N_INPUTS": len(self.used),
            "N_HIDDEN": n_hidden,
            "N_OUTPUTS": n_outputs,
            "INPUT_LIMIT": INPUT_LIMIT,
            "HIDDEN_SHIFT": shift,
            "OUTPUT_UNROLL": 64 if n_outputs > 1 else 2,  # one output is not worth the flash
        }
        tables = (
            ("uint8_t", "used", self.used),
            ("int16_t", "weights", np.r_[first.ravel() * first_unit, second.ravel() * second_unit]),
            ("int32_t", "hidden_bias", first_bias * first_unit),
            ("int32_t", "output_bias", second_bias * hidden_unit * second_unit),
        )
        lines = [f"enum {{ {name} = {value} }};" for name, value in constants.items()]
        lines += [c_array(kind, name, np.rint(values).astype(int)) for kind, name, values in tables]
        sources = {"model.inc": "\n".join(lines) + "\n", "mlp.c": SOURCE.read_text("utf-8")}
        return Code(f"MLP {len(self.used)}×{n_hidden}", sources, hidden_unit * second_unit)


def _with_fewer_units(mlp: Mlp) -> Iterator[Code]:
    """The size was only estimated to fit."""
    yield mlp.code()
    size = len(mlp.model.intercepts_[0])
    while size := size - max(1, size // 16):
        yield Mlp(mlp.classify, mlp.used, size, mlp.penalty, mlp.X, mlp.y).code()


def _most_units(n_inputs: int, n_outputs: int, limits: Limits) -> int:
    """From compiled sizes, and a little hopeful."""
    weights = n_inputs + n_outputs
    by_cycles = (limits.cycles - 40 - 15 * weights) / (7 * weights + 14)
    by_flash = (limits.flash - 110 - 11 * n_inputs) / (2 * weights + 4 + 10 * (n_outputs > 1))
    return int(min(by_cycles, by_flash))


def mlp_recipes(data: PublicSet, limits: Limits) -> Iterator[Recipe]:
    forest = ExtraTreesClassifier if data.classify else ExtraTreesRegressor
    importances = forest(20, min_samples_leaf=3, random_state=0).fit(data.X, data.y)
    order, total = np.argsort(-importances.feature_importances_), data.X.shape[1]
    for count in (*(count for count in (6, 12, 24) if count < 0.8 * total), total):
        if (most := _most_units(count, n_sums(data), limits)) > 0:
            for size in (most, most // 3)[: 1 + (most >= 12 and len(data.X) < 5000)]:
                for penalty in PENALTIES:
                    fit = partial(Mlp, data.classify, np.sort(order[:count]), size, penalty)
                    yield Recipe(fit, _with_fewer_units)
