"""The public data sets that the training benchmarks share, and how models are scored on them."""

import argparse
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

import rbfgen
from rbfgen.arrays import Array, Floats
from rbfgen.emit import ExportOptions, generate
from rbfgen.model import Network
from rbfgen.run import Cost, measure_cost

M0, M4F = "cortex-m0plus", "cortex-m4f"
MODELLED = "Cycles are the modelled worst case, not from silicon."
# Whether each set has classes. Its outputs are the last column, or for energy the last two.
SETS = dict.fromkeys(("power_plant", "concrete", "airfoil", "energy"), False)
SETS |= dict.fromkeys(("banknote", "segment", "pendigits"), True)
Result = TypeVar("Result")


@dataclass(frozen=True)
class PublicSet:
    name: str
    classify: bool
    X: Floats
    y: Array
    test_X: Floats
    test_y: Array

    def error(self, predicted: Array) -> float:
        """The misclassified share of the test rows, or the RMSE in training deviations."""
        if self.classify:
            return float(np.mean(predicted != self.test_y))
        return float(np.sqrt(np.mean(np.square((predicted - self.test_y) / self.y.std(axis=0)))))

    def train(self, **options: Any) -> Network:
        kind = rbfgen.RBFClassifier if self.classify else rbfgen.RBFRegressor
        network: Network = kind(**options).fit(self.X, self.y).network_
        return network

    def in_c(self, network: Network, target: str, precision: str) -> tuple[float, Cost]:
        """The test error of the generated C, and its cost. A refused row counts as it comes out."""
        generated = generate(network, ExportOptions(target, precision))
        result = rbfgen.compile(network, precision=precision).run_float(self.test_X)
        if network.classes:
            labels = np.array([*network.classes.labels, None])  # None for a refusal
            predicted = labels[np.maximum(result.labels, -1)]
        else:
            predicted = result.outputs.reshape(self.test_y.shape)
        return self.error(predicted), measure_cost(generated, rows=self.X)


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="holds SET.train.csv and SET.test.csv")
    parser.add_argument("--sets", nargs="+", help="only these sets")
    parser.add_argument("--seed", type=int, default=0)
    return parser


def read_part(folder: Path, name: str, part: str) -> tuple[Floats, Array]:
    table = pd.read_csv(folder / f"{name}.{part}.csv")
    first_output = -2 if name == "energy" else -1
    X, y = table.iloc[:, :first_output], table.iloc[:, first_output:]
    return X.to_numpy(float), y.to_numpy().squeeze()


def read_set(folder: Path, name: str, classify: bool) -> PublicSet:
    return PublicSet(
        name, classify, *read_part(folder, name, "train"), *read_part(folder, name, "test")
    )


def read_sets(options: argparse.Namespace) -> list[PublicSet]:
    return [read_set(options.folder, name, SETS[name]) for name in options.sets or SETS]


def shape(network: Network) -> str:
    """Centres × used inputs, the width layout or the terms, and any curves or linear term."""
    layer = network.layer
    used, terms = np.count_nonzero(layer.used_inputs), np.count_nonzero(layer.inverse_widths)
    is_sparse = layer.width_layout == "per_input" and terms < used * network.n_centers
    words = [
        f"{network.n_centers}×{used} {f'with {terms} terms' if is_sparse else layer.width_layout}"
    ]
    words += ["curves"] * bool(layer.curves) + ["linear"] * (network.linear is not None)
    return " + ".join(words)


def timed(function: Callable[..., Result], *arguments: Any) -> tuple[Result, float, float]:
    """The result, then wall and CPU seconds."""
    wall, cpu = time.perf_counter(), time.process_time()
    result = function(*arguments)
    return result, time.perf_counter() - wall, time.process_time() - cpu


def print_rows(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table, each row as soon as it is known."""
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
