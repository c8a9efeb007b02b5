"""The hardest rival: a small ReLU MLP as plain C loops, beside rbfgen at the same cycles.

The MLP is the smallest that reaches the line on the test rows, which favours it.
"""

import argparse
import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from public_sets import M0, M4F, MODELLED, PublicSet, argument_parser, print_rows, read_sets, shape
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.neural_network import MLPClassifier, MLPRegressor

from rbfgen import CheckFailed
from rbfgen.arrays import Array, Floats
from rbfgen.model import describe_columns
from rbfgen.run import BuildFailed, Firmware, RunFailed

SOURCE = Path(__file__).resolve().parent / "peers" / "mlp.c"
HIDDEN_SIZES = (4, 8, 16, 32)
INPUT_BITS, INPUT_SHIFT = 13, 16
HEADER = ("Set", "Line", "MLP", "Error", "Cycles", "Flash", "rbfgen", "Error", "Cycles", "Flash")


class Rival:
    """A fitted MLP, rewritten for inputs that span -1 to 1 and outputs in raw units."""

    def __init__(self, data: PublicSet, n_hidden: int, seed: int) -> None:
        self.data, self.n_hidden = data, n_hidden
        self.used = np.ptp(data.X, axis=0) > 0
        X = data.X[:, self.used]
        mean, spread = (0, 1) if data.classify else (data.y.mean(axis=0), data.y.std(axis=0))
        kind = MLPClassifier if data.classify else MLPRegressor
        search = GridSearchCV(
            kind(hidden_layer_sizes=(n_hidden,), solver="lbfgs", max_iter=500, random_state=seed),
            {"alpha": [0.01, 0.3]},
            cv=ShuffleSplit(1, test_size=0.2, random_state=seed),
        )
        y = data.y if data.classify else (data.y - mean) / spread
        self.model = search.fit((X - X.mean(axis=0)) / X.std(axis=0), y).best_estimator_
        self.low, self.high = np.array([column.accepted for column in describe_columns(X)]).T
        self.middle, self.half = (self.high + self.low) / 2, (self.high - self.low) / 2
        (first, second), (first_bias, second_bias) = self.model.coefs_, self.model.intercepts_
        self.first = (first * (self.half / X.std(axis=0))[:, None]).T
        self.first_bias = first_bias + (self.middle - X.mean(axis=0)) / X.std(axis=0) @ first
        self.second, self.second_bias = (second * spread).T, second_bias * spread + mean
        outputs = np.zeros((1, len(second_bias))) if data.classify else data.y.reshape(len(X), -1)
        self.output_range = np.array([column.accepted for column in describe_columns(outputs)]).T

    def tables(self, integer: bool) -> tuple[dict[str, Any], Floats, float]:
        """The C's constants, and the scales of its inputs and outputs. No sum can overflow."""
        scales, unit, first_unit, second_unit, shift = np.ones_like(self.half), 1.0, 1.0, 1.0, 0
        if integer:
            scales, unit = 10 ** np.ceil(np.log10(4096 / self.half)), 2.0**INPUT_BITS
            reach = np.abs(self.first).sum(axis=1) + np.abs(self.first_bias)
            first_unit = min(32767 / np.abs(self.first).max(), 2**30 / unit / reach.max())
            shift = math.ceil(math.log2(reach.max() * unit * first_unit / 32000))
            total = (np.abs(self.second) @ reach + np.abs(self.second_bias)).max()
            room = 2 ** (30 + shift) / (unit * first_unit * total)
            second_unit = min(32767 / np.abs(self.second).max(), room)
        output_unit = unit * first_unit / 2**shift * second_unit
        tables = {
            "HIDDEN_SHIFT": shift,
            "low": self.low * scales,
            "high": self.high * scales,
            "middle": self.middle * scales,
            "gain": unit * 2 ** (INPUT_SHIFT * integer) / (self.half * scales),
            "hidden_weights": self.first * first_unit,
            "hidden_bias": self.first_bias * unit * first_unit,
            "output_weights": self.second * second_unit,
            "output_bias": self.second_bias * output_unit,
            "output_low": self.output_range[0] * output_unit,
            "output_high": self.output_range[1] * output_unit,
        }
        return tables, scales, output_unit

    def run(self, target: str, integer: bool) -> tuple[float, int, int]:
        """The C's test error, and its cycles and flash on the target."""
        tables, scales, output_unit = self.tables(integer)
        n_outputs = len(self.second)
        macros = {
            "INTEGER": int(integer),
            "CLASSIFY": int(self.data.classify),
            "N_INPUTS": len(self.half),
            "N_HIDDEN": self.n_hidden,
            "N_OUTPUTS": n_outputs,
            "INPUT_SHIFT": INPUT_SHIFT,
            "HIDDEN_SHIFT": tables.pop("HIDDEN_SHIFT"),
        }
        lines = [f"#define {name} {value}" for name, value in macros.items()]
        lines += [c_array(name, values, integer) for name, values in tables.items()]
        sources = {"model.inc": "\n".join(lines) + "\n", "mlp.c": SOURCE.read_text("utf-8")}
        rows: Array = self.data.test_X[:, self.used] * scales
        rows = np.rint(rows).astype(np.int32) if integer else rows
        calls = Firmware(sources).call("mlp", rows, n_outputs)
        if self.data.classify:
            predicted = np.array([*self.model.classes_, None])[np.maximum(calls.returns, -1)]
        else:
            predicted = (calls.outputs / output_unit).reshape(self.data.test_y.shape)
        chip = Firmware(sources, target)
        return self.data.error(predicted), chip.worst_case("mlp").cost, chip.image("mlp").flash


def c_array(name: str, values: Floats, integer: bool) -> str:
    kind = "float" if not integer else "int16_t" if name.endswith("weights") else "int32_t"
    words = (str(round(x)) if integer else f"{x.hex()}f" for x in values.ravel().tolist())
    return f"static const {kind} {name}[] = {{{', '.join(words)}}};"


def smallest_rival(data: PublicSet, seed: int) -> Rival:
    errors = {}
    for n_hidden in HIDDEN_SIZES:
        rival = Rival(data, n_hidden, seed)
        errors[rival] = rival.run(M4F, integer=False)[0]
        if errors[rival] <= data.line:
            break
    return min(errors, key=errors.__getitem__)


def contests(data: PublicSet, options: argparse.Namespace) -> Iterator[list[object]]:
    rival = smallest_rival(data, options.seed)
    for target, label, integer in ((M0, "int16, M0+", True), (M4F, "float, M4F", False)):
        error, cycles, flash = rival.run(target, integer)
        row = [data.name, f"{data.line:.4f}", f"{rival.n_hidden} {label}", data.judged(error)]
        row += [f"{cycles:,}", f"{flash:,}"]
        try:
            network = data.train(
                target=target, precision="q15", max_cycles=cycles, random_state=options.seed
            )
        except (BuildFailed, RunFailed):  # a fault, and no sign that nothing fits
            raise
        except CheckFailed:
            yield [*row, "nothing fits", "", "", ""]
            continue
        error, cost = data.in_c(network, target, "q15")
        yield [*row, shape(network), data.judged(error), f"{cost.worst:,}", f"{cost.flash:,}"]


if __name__ == "__main__":
    options = argument_parser(__doc__).parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    print_rows(HEADER, (row for data in read_sets(options) for row in contests(data, options)))
    print(MODELLED)
