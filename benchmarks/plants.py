"""Free runs of models trained with --lags on two real plants, beside a linear ARX model.

The Cascaded Tanks benchmark (Schoukens, Mattsson, Wigren and Noël, 2016) has its own split. Of a
log of J. Hedengren's Temperature Control Lab, the first 70 % is trained on.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from public_sets import M0, MODELLED, print_rows, timed

import rbfgen
from rbfgen.arrays import Floats
from rbfgen.emit import ExportOptions, generate
from rbfgen.model import Network, metrics, series
from rbfgen.run import measure_cost
from rbfgen.table import TrainingData, read_training_data
from rbfgen.train import Examples, Settings, train

SEEDS = (0, 1, 2)


def arx_errors(log: TrainingData, test: TrainingData, lags: int) -> tuple[float, float]:
    """Least squares with a constant term: one step ahead, and in a free run."""
    *gains, constant = np.linalg.lstsq(np.c_[log.X, np.ones(len(log.X))], log.y[:, 0])[0]
    free_run = run_free(lambda rows: rows @ gains + constant, test.X, lags)
    return rmse(test, test.X @ gains + constant), rmse(test, free_run)


def run_free(predict: Any, X: Floats, lags: int) -> Floats:
    past, outputs = X[0].reshape(lags, -1).copy(), []
    for row in X:
        past[0, :-1] = row[: past.shape[1] - 1]
        outputs.append(predict(past.reshape(1, -1)).item())
        past = np.roll(past, 1, axis=0)
        past[0, -1] = outputs[-1]
    return np.array(outputs)


def rmse(test: TrainingData, predicted: Floats) -> float:
    return float(metrics.rmse(test.y, predicted)[0])


def on_chip(network: Network, test: TrainingData) -> tuple[float, int | None]:
    """The free run of the compiled q15, and its cycles."""
    compiled = rbfgen.compile(network, precision="q15")
    free_run = run_free(lambda rows: compiled.run_float(rows).outputs, test.X, network.lags)
    cost = measure_cost(generate(network, ExportOptions(M0, "q15")), rows=test.X[:1])
    return rmse(test, free_run), cost.worst


def compare(name: str, log: TrainingData, test: TrainingData, lags: int) -> Iterator[list[Any]]:
    one_step, free_run = arx_errors(log, test, lags)
    yield [name, "Linear ARX", "", "", f"{one_step:.3f}", f"{free_run:.3f}", "", "", ""]
    names = {"input_names": log.input_names, "output_names": log.output_names}
    examples = Examples.from_arrays(log.X, log.y, classify=False, lags=lags, **names)
    for seed in SEEDS:
        trained, _, seconds = timed(train, examples, Settings(seed=seed))
        network = trained.network
        in_q15, cycles = on_chip(network, test)
        errors = (
            trained.summary.validation["rmse"][0],
            rmse(test, network.predict(test.X)),
            rmse(test, series.free_run(network, test.X)),
            in_q15,
        )
        figures = [f"{error:.3f}" for error in errors]
        yield [name, f"Seed {seed}", network.n_centers, *figures, cycles, f"{seconds:.0f}"]


def rows(options: argparse.Namespace) -> Iterator[list[Any]]:
    if options.tanks:
        log, test = (
            read_training_data(options.tanks / f"tanks.{part}.csv", lags=5)
            for part in ("train", "test")
        )
        yield from compare("Tanks, 5 lags", log, test, 5)
    for lags in (2, 10) if options.lab else ():
        columns = {"predict": ["Temperature 1"], "features": ["Heater 1", "Heater 2"]}
        whole = read_training_data(options.lab, lags=lags, **columns)
        cut = int(0.7 * (len(whole.X) + lags)) - lags
        log, test = (
            replace(whole, X=whole.X[part], y=whole.y[part])
            for part in (slice(cut), slice(cut, None))
        )
        yield from compare(f"Lab, {lags} lags", log, test, lags)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tanks", type=Path, help="holds tanks.train.csv and tanks.test.csv")
    parser.add_argument("--lab", type=Path, help="the log of the Temperature Control Lab")
    header = ["Plant", "Model", "Centres", "Validation", "One step", "Free run", "Free run in q15"]
    print_rows([*header, "M0+ cycles", "Seconds"], rows(parser.parse_args()))
    print(MODELLED)
