"""What skipping far centres saves on the example's temperature field, in q15 on a Cortex-M0+.

make -C firmware_example build/field.json
python benchmarks/field.py firmware_example/build/field.json firmware_example/build/field_truth.csv
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import rbfgen
from rbfgen.arrays import Floats
from rbfgen.emit import ExportOptions, Generated, generate
from rbfgen.run import Firmware
from rbfgen.table import read_model_data


def visiting_every_center(generated: Generated) -> Generated:
    program = generated.program
    tiling = replace(program.body.tiling, groups=None)
    return replace(generated, program=replace(program, body=replace(program.body, tiling=tiling)))


def measure(generated: Generated, rows: Floats) -> tuple[float, int, int, int]:
    """Cycles in the mean, on the slowest row and on the longest path; and flash."""
    program, function = generated.program, f"{generated.name}_predict_fixed"
    assert program.integer_port
    firmware = Firmware(generated.files, generated.options.target)
    calls = firmware.call(function, program.whole_inputs(rows), 1, timed=True)
    if calls.returns.any():
        raise SystemExit("The model refused a row, which would make the mean too low.")
    longest = firmware.worst_case(function).cost
    return calls.costs.mean(), calls.costs.max(), longest, firmware.image(function).flash


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("table", type=Path, help="the positions to take the mean over")
    given = parser.parse_args()
    network = rbfgen.load(given.model)
    rows = read_model_data(given.table, network).X
    exported = generate(network, ExportOptions(target="cortex-m0plus", precision="q15"))
    ours, plain = measure(exported, rows), measure(visiting_every_center(exported), rows)

    print(
        f"{network.n_centers} centres, {len(rows)} rows. Cycles are modelled, not from silicon.\n"
    )
    print("| Loop | Mean | Slowest row | Longest path | Flash, bytes |\n|---|---|---|---|---|")
    for name, figures in (("as exported", ours), ("every centre", plain)):
        print(f"| {name} |", *(f"{figure:,.0f} |" for figure in figures))
    print("| ratio |", *(f"{ratio:.2f} |" for ratio in np.divide(ours, plain)))


if __name__ == "__main__":
    main()
