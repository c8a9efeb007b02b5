"""Worst-case cycles and flash of sparse networks, beside those of the same shape with no zeros.

python benchmarks/sparse.py
python benchmarks/sparse.py --parts --target cortex-m4f --precision float32
"""

import argparse
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rbfgen.cli.common import print_table
from rbfgen.emit import ExportOptions, generate
from rbfgen.model import Classes, Column, Layer, Network, describe_columns
from rbfgen.model.curve import Curve
from rbfgen.run import measure_cost


class Shape(NamedTuple):
    inputs: int
    centres: int
    terms: int
    weights: int
    sums: int
    curves: int = 0
    pieces: int = 0  # of each curve


SHAPES = [
    Shape(8, 6, 14, 6, 1),
    Shape(8, 12, 40, 12, 1),
    Shape(10, 6, 14, 16, 10),
    Shape(10, 6, 14, 16, 10, 4, 4),
    Shape(16, 12, 40, 30, 10),
    Shape(16, 12, 40, 30, 10, 8, 8),
    Shape(16, 24, 110, 60, 10),
]


def scattered(rng: np.random.Generator, rows: int, columns: int, count: int) -> np.ndarray:
    """True in `count` places, among them one in each row and column."""
    steps = np.arange(max(rows, columns))
    rank = rng.random((rows, columns))
    rank[steps % rows, steps % columns] = -1
    return np.asarray(rank <= np.sort(rank, axis=None)[count - 1])


def make_network(shape: Shape, seed: int = 0) -> Network:
    """Two inputs in three are used. One sum makes a regressor, and more a classifier."""
    rng = np.random.default_rng([seed, *shape])
    X = rng.normal(size=(500, shape.inputs * 3 // 2))
    columns = describe_columns(X)
    used = np.sort(rng.permutation(X.shape[1])[: shape.inputs])
    centers, widths = np.zeros((2, shape.centres, X.shape[1]))
    present = scattered(rng, shape.centres, shape.inputs, shape.terms)
    centers[:, used] = rng.normal(size=present.shape) * present
    widths[:, used] = rng.uniform(0.5, 2, present.shape) * present
    curves: list[Curve | None] = [None] * X.shape[1]
    for slot in used[: shape.curves]:
        knots = np.linspace(*columns[slot].accepted, shape.pieces + 1)
        rises = np.cumsum(rng.uniform(0.1, 1, len(knots)))
        curves[slot] = Curve(knots, 6 * rises / rises[-1] - 3)
    scale = np.isin(np.arange(X.shape[1]), used).astype(float)
    layer = Layer(np.zeros(X.shape[1]), scale, centers, widths, curves=tuple(curves))
    present = scattered(rng, shape.centres, shape.sums, shape.weights)
    weights, bias = rng.normal(size=present.shape) * present, rng.normal(size=shape.sums)
    if shape.sums > 1:
        classes = Classes("label", tuple(range(shape.sums)))
        return Network(columns, layer, weights, bias, classes=classes)
    network = Network(columns, layer, weights, bias, (Column("y", 0, 1),))
    return replace(network, outputs=describe_columns(network.sums(X), prefix="y"))


def filled(shape: Shape) -> Shape:
    return shape._replace(terms=shape.centres * shape.inputs, weights=shape.centres * shape.sums)


def measure(shape: Shape, options: ExportOptions) -> tuple[int, int]:
    network = make_network(shape)
    cost = measure_cost(generate(network, options), rows=np.zeros((1, network.n_inputs)))
    return cost.worst or round(cost.mean), cost.flash


def print_parts(options: ExportOptions) -> None:
    """What one more of each part adds to a small classifier."""
    plain = Shape(20, 12, 36, 24, 8)
    curved = plain._replace(curves=4, pieces=4)
    changes = [
        ("input", plain, plain._replace(inputs=32), 12),
        ("centre", plain, plain._replace(centres=24), 12),
        ("term", plain, plain._replace(terms=60), 24),
        ("weight", plain, plain._replace(weights=40), 16),
        ("class", plain, plain._replace(sums=12), 4),
        ("curve of 4 pieces", curved, curved._replace(curves=12), 8),
        ("4 more pieces", curved, curved._replace(pieces=8), 4),
    ]
    table = []
    for part, before, after, count in changes:
        added = np.subtract(measure(after, options), measure(before, options)) / count
        table.append([part, *(f"{cost:.1f}" for cost in added)])
    print_table(["each", "cycles", "bytes"], table)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--target", default="cortex-m0plus")
    parser.add_argument("--precision", default="q15")
    parser.add_argument("--parts", action="store_true", help="what each part costs")
    arguments = parser.parse_args()
    options = ExportOptions(arguments.target, arguments.precision, tolerance=1.0)
    if arguments.parts:
        print_parts(options)
        return
    table = [
        [f"{n:,}" for n in (*shape, *measure(shape, options), *measure(filled(shape), options))]
        for shape in SHAPES
    ]
    print_table([*Shape._fields, "cycles", "flash", "with no zeros", "flash"], table)


if __name__ == "__main__":
    main()
