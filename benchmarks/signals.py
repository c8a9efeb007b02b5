"""Classifying raw recordings: the compiled q15, beside CMSIS-DSP's features in emlearn's forest."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from public_sets import M0, M4F, print_rows
from signals_peer import Footprint, Peer, Windows

from rbfgen.emit import ExportOptions, Generated, generate
from rbfgen.model import Network, load
from rbfgen.run import Firmware, measure_cost
from rbfgen.run.stream import push_samples, stream_files
from rbfgen.table import ModelData, read_model_data

_BY_NAME = "--label-from-name"
SETS = {
    "wand": ("--window", "119", _BY_NAME),
    "activity": ("--window", "128", "--hop", "64"),
    "bearing": ("--window", "256", _BY_NAME),
}
_BUDGET = ("--target", M0, "--precision", "q15", "--max-flash", "6000")


def train(folder: Path, options: list[str]) -> tuple[Network, float]:
    """The model, and its validation accuracy."""
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch) / "model.json"
        command = [sys.executable, "-m", "rbfgen", "train", folder, *options, "-o", model, "--json"]
        said = subprocess.run(command, check=True, capture_output=True).stdout
        return load(model), json.loads(said)["validation"]["accuracy"]


def windows_of(data: ModelData, network: Network) -> Windows:
    assert network.window and data.y is not None
    return Windows(
        data.samples[data.rows[:, None] + np.arange(1 - network.window.length, 1)], data.y
    )


def accuracy_on_chip(generated: Generated, test: ModelData) -> float:
    """Every raw sample goes through push_fixed. A refused window is a wrong one."""
    network = generated.program.network
    assert network.window and network.classes
    window, name = network.window, generated.name
    firmware = Firmware(generated.files | stream_files(generated), M0)
    integers = np.rint(test.samples * [channel.scale for channel in window.channels]).astype(int)
    inputs = []
    # The window is emptied wherever a recording is broken.
    for ends in np.split(test.rows, np.flatnonzero(np.diff(test.rows) != window.hop) + 1):
        calls = push_samples(
            firmware, generated, integers[ends[0] + 1 - window.length : ends[-1] + 1]
        )
        inputs.append(calls.outputs[calls.returns == 0])
    classes = firmware.call(f"{name}_classify_fixed", np.vstack(inputs)).returns
    return float(np.mean((classes >= 0) & (np.array(network.classes.labels)[classes] == test.y)))


def footprint(generated: Generated, test: ModelData) -> Footprint:
    cost = measure_cost(generated, rows=test.X)
    assert cost.mean and cost.stack
    return Footprint(cost.flash, cost.ram + cost.stack, cost.mean)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds NAME/train and NAME/test for each set")
    parser.add_argument("--sets", nargs="+", default=list(SETS), choices=SETS)
    parser.add_argument("--seed", default="0")
    options = parser.parse_args()
    accuracies, costs = [], []
    for name in options.sets:
        folder = options.folder / name
        network, validation = train(
            folder / "train", [*SETS[name], *_BUDGET, "--seed", options.seed]
        )
        assert network.window
        training, test = (read_model_data(folder / part, network) for part in ("train", "test"))
        peer, windows = (
            Peer(network.window, windows_of(training, network)),
            windows_of(test, network),
        )
        exports = {target: generate(network, ExportOptions(target, "q15")) for target in (M0, M4F)}
        shares = (validation, accuracy_on_chip(exports[M0], test), peer.accuracy(windows))
        accuracies.append([name, str(network.n_inputs), *(f"{100 * x:.1f} %" for x in shares)])
        for target, generated in exports.items():
            own, other = footprint(generated, test), peer.footprint(target, windows)
            pairs = zip(vars(own).values(), vars(other).values(), strict=True)
            costs.append([name, target, *(f"{figure:,.0f}" for pair in pairs for figure in pair)])
    print_rows(["Set", "Features", "Validation", "Test, on the chip", "Peer's test"], accuracies)
    titles = [title for what in ("Flash", "RAM", "Cycles a sample") for title in (what, "Peer's")]
    print_rows(["Set", "Target", *titles], costs)
    print("Cycles are modelled means, not from silicon. RAM is the state and the stack.")


if __name__ == "__main__":
    main()
