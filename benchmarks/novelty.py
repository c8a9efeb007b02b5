"""What novelty flags, and what five taught rows do, on public tables.

python benchmarks/novelty.py DATA_FOLDER SIGNALS_FOLDER
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
from public_sets import M0, M4F, SETS, print_rows, read_part

import rbfgen
from rbfgen.arrays import Array, Floats, Ints
from rbfgen.emit import ExportOptions, generate
from rbfgen.model import Network
from rbfgen.model.novelty import fit_novelty_layer
from rbfgen.run import Firmware
from rbfgen.run.cost import static_cost

CENTERS = 8
BOX_POINTS = 20_000
N_TAUGHT, N_DRAWS = 5, 20
RESET, CLASSIFY = -2, -1  # commands of the device; any other teaches that class
DEVICE = """
#include "model.h"
static model_state_t state;
int device(const {word} *in, {word} *out)
{{
    const int command = (int)in[MODEL_N_INPUTS];
    (void)out;
    if (command == -2) {{ model_reset(&state); return 0; }}
    if (command == -1) {{ return model_classify_learned{suffix}(&state, in); }}
    return model_teach{suffix}(&state, in, command);
}}
"""


@dataclass(frozen=True)
class Split:
    X: Floats
    y: Array
    X_test: Floats
    y_test: Array

    @classmethod
    def read(cls, folder: Path, name: str) -> "Split":
        (X, y), (X_test, y_test) = (read_part(folder, name, part) for part in ("train", "test"))
        return cls(X, y, X_test, y_test)

    def without(self, *labels: str) -> Network:
        kept = ~np.isin(self.y, labels)
        estimator = rbfgen.RBFClassifier(CENTERS, n_init=1).fit(self.X[kept], self.y[kept])
        network: Network = estimator.network_
        return network


def percent(*shares: float) -> list[str]:
    return [f"{100 * share:.1f}" for share in shares]


def caught(known: Floats, unseen: Floats) -> list[float]:
    """Of the unseen class where 5 % of known rows are rejected; then of both, at the default."""
    return [(unseen > np.quantile(known, 0.95)).mean(), (unseen > 1).mean(), (known > 1).mean()]


def table_row(split: Split, classify: bool) -> list[str]:
    """Novelty does not depend on the network, so none is trained."""
    labels = np.unique(split.y, return_inverse=True)[1] if classify else np.zeros(len(split.y), int)
    cover = fit_novelty_layer(split.X, labels=labels)
    box = np.random.default_rng(0).uniform(
        split.X.min(axis=0), split.X.max(axis=0), (BOX_POINTS, split.X.shape[1])
    )
    cells = percent(*((cover.nearest(rows).scores > 1).mean() for rows in (split.X_test, box)))
    if labels.max() < 2:
        return [*cells, "", ""]
    shares = []
    for label in np.unique(split.y):
        kept, is_unseen = split.y != label, split.y_test == label
        scores = fit_novelty_layer(split.X[kept], labels=labels[kept]).nearest(split.X_test).scores
        shares.append(caught(scores[~is_unseen], scores[is_unseen])[:2])
    return cells + percent(*np.mean(shares, axis=0))


def teach_on_device(split: Split, network: Network, new: tuple[str, ...], precision: str) -> Floats:
    """The mean over the draws: the share of each new class recognised, and the old ones' loss."""
    assert network.classes
    labels, n_old = [*network.classes.labels, *new], network.n_outputs
    options = ExportOptions(precision=precision, features=["learn"], grow=N_TAUGHT * len(new))
    generated = generate(network, options)
    port = generated.program.main_port
    shim = DEVICE.format(word=port.type, suffix=port.suffix)
    firmware = Firmware(generated.files | {"device.c": shim}, "host")

    def script(rows: Floats, command: int) -> Array:
        scaled = rows * port.input_scales
        words = np.column_stack([scaled, np.full(len(rows), command)])
        return port.as_words(np.rint(words) if port.is_exact else words)

    def after(lessons: list[Array]) -> Ints:
        steps = [script(split.X[:1], RESET), *lessons, script(split.X_test, CLASSIFY)]
        return firmware.call("device", np.vstack(steps)).returns[-len(split.X_test) :]

    truth, rng = np.array([labels.index(y) for y in split.y_test]), np.random.default_rng(0)
    before, results = (after([]) == truth)[truth < n_old].mean(), []
    for _ in range(N_DRAWS):
        drawn = [rng.choice(split.X[split.y == label], N_TAUGHT, replace=False) for label in new]
        right = after([script(rows, n_old + i) for i, rows in enumerate(drawn)]) == truth
        shares = [right[truth == index].mean() for index in range(n_old, len(labels))]
        results.append([np.mean(shares), before - right[truth < n_old].mean()])
    return np.asarray(np.mean(results, axis=0))


def gas_rows(split: Split) -> Iterator[list[str]]:
    table = []
    for gas in np.unique(split.y):
        network, is_unseen = split.without(gas), split.y_test == gas
        scores = network.novelty(split.X_test)
        taught = [teach_on_device(split, network, (gas,), each) for each in ("float32", "q15")]
        table.append([*caught(scores[~is_unseen], scores[is_unseen]), *np.ravel(taught)])
        yield [gas, *percent(*table[-1])]
    yield ["mean", *percent(*np.mean(table, axis=0))]


def cost_rows(split: Split) -> Iterator[list[object]]:
    network = split.without()
    for target, precision in ((M0, "q15"), (M4F, "q15"), (M4F, "float32")):
        generated = generate(network, ExportOptions(target, precision, features=["novelty"]))
        firmware, port = Firmware(generated.files, target), generated.program.main_port
        rows = port.nearest_words(split.X_test[:32])
        for verb in ("classify", "novelty"):
            cost = static_cost(firmware, function := f"model_{verb}{port.suffix}")
            mean = firmware.call(function, rows, 1, timed=True).costs.mean()
            yield [verb, target, precision, cost.flash, round(mean), cost.worst]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds the train and test tables")
    parser.add_argument("signals", type=Path, help="holds gas.train.csv and gas.test.csv")
    folders = parser.parse_args()
    rows = [[name, *table_row(Split.read(folders.data, name), SETS[name])] for name in SETS]
    print_rows(["set", "test rows", "input box", "class left out, at 5 %", "at default"], rows)

    gas = Split.read(folders.signals, "gas")
    header = ["gas left out", "caught at 5 %", "at default", "known rows flagged"]
    header += [f"{p}: {what}" for p in ("float32", "q15") for what in ("taught", "points lost")]
    print_rows(header, gas_rows(gas))
    pairs = [
        teach_on_device(gas, gas.without(*pair), pair, "q15")
        for pair in combinations(np.unique(gas.y), 2)
    ]
    print_rows(["two gases taught", "points lost"], [percent(*np.mean(pairs, axis=0))])
    print_rows(["function", "core", "precision", "flash", "mean cycles", "worst"], cost_rows(gas))


if __name__ == "__main__":
    main()
