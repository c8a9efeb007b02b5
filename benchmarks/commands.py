"""Wall seconds of each command, from start to exit, on a small job and a large one.

python benchmarks/commands.py
"""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from kernels_model import make_model
from public_sets import print_rows, timed
from scipy.signal import lfilter

JOBS = {"small": ((4, 16), 500), "large": ((32, 2000), 100_000)}
COMMANDS = [
    "--help",
    "export {job}.json --target cortex-m -o {job}-float",
    "export {job}.json --target cortex-m --precision q31 -o {job}-fixed",
    "verify {job}.json --target host",
    "verify {job}.json --target cortex-m4f",
    "report {job}.json --target cortex-m4f",
    "predict {job}.json {job}.csv",
    "evaluate {job}.json {job}.csv",
    "train {job}.csv --centers 16 -o trained.json",
    "reduce {job}.json {job}.csv --centers 16 -o reduced.json",
]
# The other jobs, each on a table of the usual size and on one of ten times that.
ROWS = {"small": 2000, "large": 20_000}
SAMPLES_PER_ROW = 25  # a recording is longer than a table
OTHER_JOBS = [
    "train {job}-map.csv --max-error 0.01 --target cortex-m0plus -o {job}-map.json",
    "export {job}-map.json -o {job}-table",
    "train {job}-map.csv --centers 16 -o {job}-golden.json",
    "train {job}-map.csv --from {job}-golden.json -o {job}-unit.json",
    "export {job}-golden.json --target cortex-m --with params --name pump -o {job}-params",
    "pack {job}-unit.json --like {job}-params/pump.h -o {job}.bin",
    "train {job}-plant.csv --lags 3 -o {job}-plant.json",
    "train {job}-plant.csv --task anomaly -o {job}-normal.json",
    "train {job}-recording.csv --window 64 -o {job}-window.json",
    "predict {job}-window.json {job}-recording.csv",
]


def seconds(arguments: list[str], folder: Path) -> str:
    """The best of up to three runs."""
    times: list[float] = []
    run = partial(subprocess.run, cwd=folder, capture_output=True, check=True)
    while len(times) < 3 and sum(times) < 5:
        times.append(timed(run, [sys.executable, *arguments])[1])
    return f"{min(times):.2f}"


def prepare(folder: Path) -> None:
    for job, (shape, n_rows) in JOBS.items():
        network, _ = make_model(shape)
        network.save(folder / f"{job}.json")
        X = np.random.default_rng(1).normal(size=(n_rows, network.n_inputs))
        names = ",".join(network.input_names + network.output_names)
        table = np.hstack([X, network.sums(X)])
        np.savetxt(folder / f"{job}.csv", table, "%.6g", ",", header=names, comments="")


def prepare_other_jobs(folder: Path) -> None:
    rng = np.random.default_rng(2)
    for job, n_rows in ROWS.items():
        a, b = rng.uniform(0, 2, (2, n_rows))
        drive = np.repeat(rng.uniform(0, 1, n_rows // 20), 20)
        level = np.sqrt(lfilter([0, 0.1], [1, -0.9], drive)) + rng.normal(0, 0.005, n_rows)
        n_samples = n_rows * SAMPLES_PER_ROW
        speed = np.arange(n_samples) // 1000 % 3
        shake = np.sin(np.cumsum(0.3 + 0.2 * speed)) + rng.normal(0, 0.7, n_samples)
        tables = {
            "map": {"a": a, "b": b, "y": np.sqrt(1 + a * b) + np.tanh(a)},
            "plant": {"drive": drive, "level": level},
            "recording": {"shake": shake, "class": np.array(["slow", "usual", "fast"])[speed]},
        }
        for kind, columns in tables.items():
            pd.DataFrame(columns).round(5).to_csv(folder / f"{job}-{kind}.csv", index=False)


def time_command(command: str, folder: Path) -> list[str]:
    runs = [["-m", "rbfgen", *command.format(job=job).split()] for job in JOBS]
    return [f"`{command.format(job='m')}`", *(seconds(run, folder) for run in runs)]


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        folder = Path(name)
        prepare(folder)
        prepare_other_jobs(folder)
        for commands in (COMMANDS, OTHER_JOBS):
            print_rows(["Command", *JOBS], (time_command(command, folder) for command in commands))
        print("import sklearn.svm:", seconds(["-c", "import sklearn.svm"], folder))
