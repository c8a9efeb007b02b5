"""Models and helpers that many tests share."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
from click.testing import CliRunner

from rbfgen.cli import main
from rbfgen.errors import MissingTool
from rbfgen.model import Classes, Column, Layer, Network, describe_columns
from rbfgen.model.curve import Curve

ROOT = Path(__file__).parent.parent
LAYOUTS = ("shared", "per_center", "per_input")
HEADS = ("regression", "argmax", "binary", "vote")


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            raise MissingTool(f"{program} is not installed")


def tool(path):
    """A program that .ci/tools installs."""
    if not (found := ROOT / "build/tools" / path).exists():
        raise MissingTool(f"{path} is not installed: run .ci/tools")
    return found


def rbfgen_cli(*arguments):
    """Run the command line in this process; the result has exit_code, stdout and stderr."""
    return CliRunner().invoke(main, [str(word) for word in arguments], catch_exceptions=False)


def random_network(
    n_inputs=3,
    n_centers=10,
    n_outputs=1,
    *,
    layout="shared",
    head="regression",
    basis="gaussian",
    n_axes=None,
    linear=False,
    width=1.0,
    seed=0,
):
    """A network with inputs of unlike size and offset, and 200 typical rows for it."""
    rng = np.random.default_rng(seed)
    spread = 10.0 ** rng.integers(-2, 3, n_inputs)
    offset = spread * rng.normal(0, 5, n_inputs)
    X = offset + spread * rng.uniform(-2, 2, (200, n_inputs))
    X = X.astype(np.float32).astype(np.float64)
    projection = rng.normal(size=(n_inputs, n_axes)) / np.sqrt(n_inputs) if n_axes else None
    n_axes = n_axes or n_inputs
    shape = {"shared": (1, 1), "per_center": (n_centers, 1), "per_input": (n_centers, n_axes)}
    inverse_widths = rng.uniform(0.7, 1.6, shape[layout]) / (width * np.sqrt(n_axes))
    layer = Layer(
        offset, 1 / spread, rng.normal(size=(n_centers, n_axes)), inverse_widths, projection
    )

    classes, n_sums, n_weights = None, n_outputs, n_outputs
    if head != "regression":
        count = 2 if head == "binary" else max(2, n_outputs)
        counts = rng.multinomial(n_centers, np.ones(count) / count) if head == "vote" else ()
        classes = Classes("kind", tuple(range(count)), head, head != "vote", counts)
        n_sums = classes.n_sums
        n_weights = count - 1 if head == "vote" else n_sums
    network = Network(
        inputs=describe_columns(X),
        layer=layer,
        weights=rng.normal(size=(n_centers, n_weights)),
        bias=rng.normal(size=n_sums),
        outputs=() if classes else [Column(f"y{k}", 0, 1) for k in range(n_outputs)],
        classes=classes,
        basis=basis,
        linear=rng.normal(size=(n_axes, n_sums)) / 4 if linear and head != "vote" else None,
    )
    if classes:  # centre the sums, so that every class occurs
        return replace(network, bias=network.bias - np.median(network.sums(X), axis=0)), X
    return replace(network, outputs=describe_columns(network.sums(X), prefix="y")), X


def _with_output_ranges(network, X):
    if network.classes:
        return replace(network, bias=network.bias - np.median(network.sums(X), axis=0))
    return replace(network, outputs=describe_columns(network.sums(X), prefix="y"))


def pruned(network, X, share=0.2, seed=0):
    """With only about this share of its terms, and of its weights if it has several sums."""
    rng, layer = np.random.default_rng(seed), network.layer
    shape = layer.centers.shape
    widths = 2 * layer.inverse_widths * (rng.random(shape) < share)
    widths[0, 0] = 1.0
    kept = rng.random(network.weights.shape) < (2 * share if network.n_sums > 1 else 1)
    kept[0] = True
    layer = replace(layer, inverse_widths=widths)
    return _with_output_ranges(replace(network, layer=layer, weights=network.weights * kept), X)


def random_curve(rng, low, high, n_pieces, cubic=False, steepness=30):
    """From about low to high on both sides. It may have flat pieces, and end inside that range."""
    edges = np.cumsum(np.append(0, steepness ** rng.random(n_pieces)))
    margins = rng.uniform(-0.2, 0.1, 2) * (high - low)
    knots = np.interp(edges, edges[[0, -1]], [low + margins[0], high - margins[1]])
    rises = rng.uniform(0.2, 1, n_pieces) * (rng.random(n_pieces) > 0.15)
    rises[rng.integers(n_pieces)] = 1
    values = low + (high - low) * np.append(0, np.cumsum(rises)) / rises.sum()
    chords = np.pad(np.diff(values) / np.diff(knots), 1, mode="edge")
    slopes = np.minimum(chords[1:], chords[:-1]) * rng.uniform(0, 3, len(knots))
    return Curve(knots, values, slopes if cubic else None)


def curved(network, X, inputs=(0,), outputs=(), seed=0, **kind):
    """With a random curve on those inputs and outputs."""
    rng = np.random.default_rng(seed)

    def curves(columns, chosen):
        return [
            random_curve(rng, column.low, column.high, rng.integers(1, 9), **kind)
            if index in chosen
            else None
            for index, column in enumerate(columns)
        ]

    layer = replace(network.layer, curves=curves(network.inputs, inputs))
    network = _with_output_ranges(replace(network, layer=layer), X)
    return replace(network, output_curves=curves(network.outputs, outputs))
