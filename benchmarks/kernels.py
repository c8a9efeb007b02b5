"""Cycles, flash and error of the generated kernels, beside CMSIS-DSP and m2cgen.

    python benchmarks/kernels.py
    python benchmarks/kernels.py --row q15-m0plus --shape 8x64 --layout per_input --profile

The peers always run the shape with one shared width and one output, which is all that they can
express, and are built with gcc at their own best flags. The first run downloads CMSIS-DSP with pip
and takes a few minutes; the peers' results are then kept in build/benchmarks.
"""

import argparse
import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from kernels_model import (
    LAYOUTS,
    TIMED_ROWS,
    Figures,
    Shape,
    make_model,
    relative_error,
    worst_cost,
)
from kernels_peers import measure_peer
from kernels_plot import plot_gains

from rbfgen.arrays import Array, Floats
from rbfgen.cli.common import print_table
from rbfgen.emit import ExportOptions, generate
from rbfgen.run import Firmware, Profile
from rbfgen.targets import find_target

SHAPES = ["2x16", "4x32", "8x64", "16x128", "32x64", "1x12", "3x50", "9x24", "19x33", "48x40"]

_LOAD = re.compile(r"v?ld.*")
_MULTIPLY = re.compile(r"(mul|ml[as]|[su]m[mul]|vn?mul|vn?ml[as]|vfn?m[as]|vq?r?d?m[ul]).*")


@dataclass(frozen=True)
class Row:
    target: str
    precision: str
    peers: tuple[str, ...] = ("CMSIS-DSP",)


ROWS = {
    "float32-m4f": Row("cortex-m", "float32", ("CMSIS-DSP", "m2cgen")),
    "q15-m0plus": Row("cortex-m0plus", "q15"),
    "q15-m4": Row("cortex-m4f", "q15"),  # the peer has the FPU to use
    "q31-m0plus": Row("cortex-m0plus", "q31"),
    "float32-m55": Row("cortex-m55", "float32"),
}


def distance_from_limit(profile: Profile) -> float | None:
    """The loops' cost over that of their loads and multiplies alone.

    A multiply counts as 1, and a load as modelled. Reloads of spills and literals do not count.
    """
    loops = [line for line in profile.lines if line.count > 1] or profile.lines
    limit = 0.0
    for line in loops:
        name, operands = line.instruction.name, " ".join(line.instruction.operands)
        if _MULTIPLY.fullmatch(name):
            limit += line.count
        elif _LOAD.fullmatch(name) and not re.search(r"(^|\[)r1[35]\b", operands):
            limit += line.cost
    return sum(line.cost for line in loops) / limit if limit else None


def measure_ours(row: Row, shape: Shape, options: argparse.Namespace) -> tuple[Figures, Profile]:
    network, rows = make_model(shape, options.layout, options.outputs, options.seed)
    settings = ExportOptions(row.target, row.precision, options.exp, tolerance=1.0)
    generated = generate(network, settings)
    firmware = Firmware(generated.files, row.target, cc=options.cc, cflags=options.cflags)
    program, function = generated.program, "model_predict"
    words: Array = rows
    scales: Floats | float = 1.0
    if program.integer_port:
        function, words = "model_predict_fixed", program.whole_inputs(rows)
        rows, scales = words / program.input_scales, program.output_scales
    calls = firmware.call(function, words, network.n_outputs, timed=TIMED_ROWS)
    if calls.returns.any():
        raise RuntimeError(f"the kernel refused a row at {shape}, so its time means nothing")
    figures = Figures(
        float(calls.costs.mean()),
        worst_cost(firmware, function),
        firmware.image(function).flash,
        relative_error(network, rows, calls.outputs / scales),
        firmware.macro("MODEL_KERNEL") or "",
    )
    return figures, firmware.profile(function, words[:4], network.n_outputs)


def cells(figures: Figures) -> list[str]:
    worst = "-" if figures.worst is None else f"{figures.worst:,}"
    return [f"{figures.mean:,.0f}", worst, f"{figures.flash:,}", f"{figures.error:.1e}"]


def report(
    name: str, row: Row, shapes: Sequence[Shape], options: argparse.Namespace
) -> list[float]:
    """Print the row's table. The result is each shape's gain over CMSIS-DSP."""
    table, ours, theirs = [], [], []
    for shape in shapes:
        figures, profile = measure_ours(row, shape, options)
        peers = [measure_peer(peer, shape, row.target, options.seed) for peer in row.peers]
        ours.append(figures)
        theirs.append(peers)
        distance = distance_from_limit(profile)
        line = [f"{shape[0]}x{shape[1]}", figures.note, *cells(figures)]
        line.append(f"{distance:.2f}x" if distance else "-")
        for peer in peers:
            line += [*cells(peer), f"{peer.mean / figures.mean:.2f}x"]
        table.append(line)
        if options.profile:
            print(f"{name} {line[0]}\n{profile}\n")

    timed = find_target(row.target).timing
    unit = "modelled cycles, not from silicon" if timed else "executed instructions"
    print(f"{name}: {row.precision} on {row.target}, in {unit}; flash in bytes")
    header = ["shape", "kernel", "mean", "worst", "flash", "error", "loop/limit"]
    for peer_name in row.peers:
        header += [peer_name, "worst", "flash", "error", "gain"]
    print_table(header, table)
    for peer_name, column in zip(row.peers, zip(*theirs, strict=True), strict=True):
        gains = [peer.mean / own.mean for own, peer in zip(ours, column, strict=True)]
        sizes = [own.flash / peer.flash for own, peer in zip(ours, column, strict=True)]
        total = sum(own.flash for own in ours) / sum(peer.flash for peer in column)
        print(
            f"Beside {peer_name}: {geometric_mean(gains):.2f}x in the geometric mean, "
            f"{min(gains):.2f}x at least; flash {geometric_mean(sizes):.0%} in the geometric "
            f"mean, {total:.0%} in the arithmetic"
        )
    print(f"Largest error: {max(own.error for own in ours):.1e} of the output's range\n")
    return [peers[0].mean / own.mean for own, peers in zip(ours, theirs, strict=True)]


def parse_shape(text: str) -> Shape:
    n_inputs, n_centers = map(int, text.split("x"))
    return n_inputs, n_centers


def parse_row(text: str) -> tuple[str, Row]:
    target, _, precision = text.partition(":")
    return text, ROWS.get(text) or Row(find_target(target).name, precision or "float32")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    rows_help = f"{', '.join(ROWS)}, or TARGET:PRECISION"
    parser.add_argument("--row", nargs="+", action="extend", type=parse_row, help=rows_help)
    parser.add_argument(
        "--shape", nargs="+", action="extend", type=parse_shape, metavar="INPUTSxCENTRES"
    )
    parser.add_argument("--layout", choices=LAYOUTS, default="shared", help="of the widths")
    parser.add_argument("--outputs", type=int, default=1)
    parser.add_argument("--exp", help="as in rbfgen export")
    parser.add_argument("--cc", help="the compiler for our code")
    parser.add_argument("--cflags", default="", help="after -O2; write --cflags=-Os")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--profile", action="store_true", help="print each instruction's cost")
    parser.add_argument("--plot", metavar="FILE", help="draw the gains, as in the README")
    options = parser.parse_args()
    shapes = options.shape or list(map(parse_shape, SHAPES))
    gains = {
        f"{row.precision} on {row.target}": report(name, row, shapes, options)
        for name, row in options.row or ROWS.items()
    }
    if options.plot:
        plot_gains(gains, options.plot)


if __name__ == "__main__":
    main()
