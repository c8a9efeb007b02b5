"""What a call costs when its parameters come from the caller, beside an export without them.

python benchmarks/params.py
"""

from statistics import geometric_mean

from kernels import ROWS, SHAPES, parse_shape
from kernels_model import Shape, make_model

from rbfgen.cli.common import print_table
from rbfgen.emit import ExportOptions, generate
from rbfgen.run import Firmware
from rbfgen.run.cost import static_cost


def worst_cycles(target: str, precision: str, shape: Shape, with_params: bool) -> int:
    options = ExportOptions(target, precision, tolerance=1.0, features=["params"] * with_params)
    generated = generate(make_model(shape)[0], options)
    function = f"model_predict{generated.program.main_port.suffix}{'_with' * with_params}"
    cost = static_cost(Firmware(generated.files, target), function)
    if cost.worst is None:
        raise RuntimeError(cost.why_no_worst)
    return cost.worst


def main() -> None:
    table = []
    for name in ("float32-m4f", "q15-m0plus", "q15-m4", "q31-m0plus"):
        row = ROWS[name]
        ratios = [
            worst_cycles(row.target, row.precision, shape, True)
            / worst_cycles(row.target, row.precision, shape, False)
            for shape in map(parse_shape, SHAPES)
        ]
        table.append([name, *(f"{ratio - 1:+.1%}" for ratio in (geometric_mean(ratios), *ratios))])
    print("The worst-case cycles of the _with call, over those of a plain export")
    print_table(["row", "mean", *SHAPES], table)


if __name__ == "__main__":
    main()
