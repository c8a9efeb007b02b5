"""A search for cliffs: unusual shapes at every precision, under three ways of compiling.

python benchmarks/wide.py [--build cortex-m4f:q15 ...]
"""

import argparse
from dataclasses import replace

from kernels_model import make_model
from public_sets import print_rows, timed

from rbfgen import CheckFailed
from rbfgen.emit import ExportOptions, generate
from rbfgen.model import describe_columns
from rbfgen.run import Firmware

# Inputs, centres, outputs, width layout and basis.
MODELS = [
    (1, 1, 1, "shared", "gaussian"),
    (1, 5000, 1, "shared", "gaussian"),
    (5, 18, 26, "per_center", "gaussian"),
    (7, 24, 1, "per_input", "gaussian"),
    (7, 24, 10, "per_input", "gaussian"),
    (13, 40, 10, "shared", "gaussian"),
    (24, 5000, 2, "shared", "gaussian"),
    (70, 30, 3, "per_input", "gaussian"),
    (256, 7, 1, "per_center", "gaussian"),
    (256, 200, 26, "shared", "gaussian"),
    (6, 20, 1, "shared", "multiquadric"),
    (6, 20, 1, "per_center", "inverse_multiquadric"),
    (6, 20, 1, "shared", "thin_plate"),
]
BUILDS = ["cortex-m4f:float32", "cortex-m4f:q15", "cortex-m0plus:q15", "cortex-m0plus:q31"]
COMPILERS = [(None, "-O2"), (None, "-Os"), ("clang", "-O2")]
HEADER = ["Inputs × centres × outputs", "Widths or basis", "Export s", "Compile s"]
HEADER += ["Cycles", "For each product", "Flash", "`-Os` cycles", "`-Os` flash", "clang cycles"]


def measure(model: tuple[int, int, int, str, str], target: str, precision: str) -> list[str]:
    n_inputs, n_centers, n_outputs, layout, basis = model
    network, rows = make_model((n_inputs, n_centers), layout, n_outputs)
    network = replace(network, basis=basis)
    network = replace(network, outputs=describe_columns(network.sums(rows), prefix="y"))
    line = [f"{n_inputs} × {n_centers} × {n_outputs}", layout if basis == "gaussian" else basis]
    options = ExportOptions(target, precision, tolerance=1.0)
    try:
        generated, lower_s, _ = timed(generate, network, options)
    except CheckFailed:
        return [*line, "refused"]
    files, render_s, _ = timed(lambda: generated.files)
    export_s, program, function = lower_s + render_s, generated.program, "model_predict"
    if program.integer_port:
        function, rows = "model_predict_fixed", program.whole_inputs(rows)
    figures = []
    for cc, flags in COMPILERS:
        firmware, seconds, _ = timed(lambda c=cc, f=flags: Firmware(files, target, cc=c, cflags=f))
        cycles = firmware.call(function, rows[:2], n_outputs, timed=True).costs.mean()
        figures.append((cycles, firmware.image(function).flash, seconds))
    (cycles, flash, compile_s), small, clang = figures
    products = n_centers * (n_inputs + n_outputs)
    return [
        *line,
        *(f"{export_s:.1f}", f"{compile_s:.1f}", f"{cycles:,.0f}", f"{cycles / products:.1f}"),
        f"{flash:,}",
        *(f"{ratio:.2f}×" for ratio in (small[0] / cycles, small[1] / flash, clang[0] / cycles)),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", nargs="+", default=BUILDS, metavar="TARGET:PRECISION")
    for build in parser.parse_args().build:
        target, precision = build.split(":")
        print(f"\n{precision} on {target}; mean cycles are modelled, not from silicon\n")
        models = [model for model in MODELS if model[-1] == "gaussian" or precision == "float32"]
        print_rows(HEADER, (measure(model, target, precision) for model in models))
