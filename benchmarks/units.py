"""A golden model refitted to each unit's 25 points and packed, beside a polynomial for each unit.

python benchmarks/units.py DATA

DATA holds pressure_unitN.train.csv and .test.csv, with the columns raw, temperature and pressure.
Unit 0 is the golden one.
"""

import argparse
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
from numpy.polynomial.polynomial import polyvander2d

import rbfgen
from rbfgen.arrays import Floats
from rbfgen.cli.common import print_table
from rbfgen.emit.pack import lower_like

PRECISIONS = ("q15", "q31", "float32")


def best_polynomial(train: Floats, test: Floats) -> float:
    """The least worst error of any degrees. Choosing them on the test rows favours the rival."""
    mean, spread = train[:, :2].mean(axis=0), train[:, :2].std(axis=0)
    errors = []
    for of_raw, of_temperature, total in product(range(1, 5), range(1, 5), range(2, 9)):
        kept = np.add.outer(range(of_raw + 1), range(of_temperature + 1)).ravel() <= total
        fitted, tested = (
            polyvander2d(*((rows[:, :2] - mean) / spread).T, (of_raw, of_temperature))[:, kept]
            for rows in (train, test)
        )
        errors.append(np.abs(tested @ np.linalg.lstsq(fitted, train[:, 2])[0] - test[:, 2]).max())
    return float(min(errors))


def main(data: Path, firmware: Path) -> None:
    def read(unit: int, part: str) -> Floats:
        return np.loadtxt(data / f"pressure_unit{unit}.{part}.csv", delimiter=",", skiprows=1)

    sweep = read(0, "train")
    golden = rbfgen.RBFRegressor().fit(sweep[:, :2], sweep[:, 2]).network_
    for name in PRECISIONS:
        options = {"target": "cortex-m0plus", "precision": name, "features": ["params"]}
        rbfgen.export(golden, firmware, name=name, **options)
    table = []
    for unit in (1, 2, 3):
        train, test = read(unit, "train"), read(unit, "test")
        model = rbfgen.RBFRegressor(from_model=golden).fit(train[:, :2], train[:, 2])
        errors = []
        for name in PRECISIONS:
            program = lower_like(model.network_, firmware / f"{name}.h", {}).program
            errors.append(np.abs(program.run_float(test[:, :2]).outputs - test[:, 2:]).max())
        table.append([str(unit), *(f"{e:.3f}" for e in (*errors, best_polynomial(train, test)))])
    print("The worst error on each unit's test rows")
    print_table(["unit", *PRECISIONS, "best polynomial"], table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args().data, Path(folder))
