"""The stages as the templates see them: their sizes, their tables, and how far loops unroll."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from rbfgen.emit.tables import TableView
from rbfgen.emit.unrolling import Unrolling, unroll
from rbfgen.lower import Program
from rbfgen.lower.layer import ChipLayer
from rbfgen.lower.ports import InputStage
from rbfgen.lower.tables import ConstTable, TableRow
from rbfgen.lower.tiling import Tiling
from rbfgen.targets import Target

_VECTOR_WORDS = 4  # that Helium loads at once, however few lanes a row has
_DIRECT_AXES = 4  # that stay in registers, even among the 8 low ones of Armv6-M


class Kernel(NamedTuple):
    name: str
    condition: str  # for the preprocessor


@dataclass(frozen=True)
class PathView:
    """The path from the caller's inputs, with its parameters."""

    name: str  # the prefix of its symbols
    inputs: Sequence[InputStage]  # for each port
    declared: Sequence[ConstTable]
    unrolls: bool
    features: Collection[str]

    @property
    def is_block(self) -> bool:
        """Whether its tables lie in a parameter struct."""
        return "params" in self.features

    @property
    def tables(self) -> list[TableView]:
        return [TableView(t, self.name, self.is_block and t.is_parameter) for t in self.declared]

    @property
    def parameters(self) -> list[TableView]:
        return [view for view in self.tables if view.table.is_parameter]

    @property
    def reads_inputs(self) -> bool:
        return len(self.inputs[0].slots) > 0

    @property
    def skips_inputs(self) -> bool:
        return any(table.name == "slots" for table in self.declared)

    @property
    def n_used(self) -> int:
        return max(1, len(self.inputs[0].slots))

    @property
    def n_plain(self) -> int:
        return self.inputs[0].n_plain

    @property
    def n_curved(self) -> int:
        return len(self.inputs[0].slots) - self.n_plain

    @property
    def unroll_inputs(self) -> Unrolling:
        return unroll(max(1, self.n_plain), 10, 60 if self.unrolls else 0, evenly=True)


@dataclass(frozen=True)
class LayerView(PathView):
    """A path that goes on to distances from centres."""

    chip: ChipLayer
    tiling: Tiling
    tile_words: int

    @property
    def form(self) -> str:
        return self.chip.distances.form

    @property
    def rows(self) -> dict[str, int]:
        """The first row of each part of a tile, by its name."""
        return self.chip.distances.first_rows

    @property
    def has_point(self) -> bool:
        """Whether something is worked out from z once, before the distances."""
        return self.form in ("expanded", "factored")

    @property
    def projects(self) -> bool:
        return self.chip.projection is not None

    @property
    def n_axes(self) -> int:
        return self.chip.distances.n_axes

    @property
    def unroll_axes(self) -> Unrolling:
        turns, steps, budget = self.chip.distances.axis_loop
        return unroll(turns, steps * self.tiling.lanes + 2, budget if self.unrolls else 0)


def centers_context(program: Program, path: PathView, target: Target) -> dict[str, Any]:
    """What templates/centers needs, and the features that work on the centres."""
    body, format = program.body.centers("this template"), program.format
    lanes, n_weights = body.tiling.lanes, body.weights.shape[1]
    kernels = format.tuned_kernels(target, body.layer.distances)
    tables = [_padded(table, lanes) if "helium" in kernels else table for table in path.declared]
    layer = LayerView(
        path.name,
        path.inputs,
        tables,
        path.unrolls,
        path.features,
        chip=body.layer,
        tiling=body.tiling,
        tile_words=body.tile_words,
    )
    # Learning takes the steps of a tile one by one, and lists have no tiles.
    is_alone = format.name == "q15" and program.body is body and "learn" not in path.features
    budget = 100 if path.unrolls else 0
    return {
        "layer": layer,
        "layers": [layer],
        "kernels": [Kernel(name, format.kernels[name]) for name in kernels],
        # A kernel that takes the basis of all lanes at once gives the others its signature.
        "has_bases": "dsp" in kernels or ("vfp" in kernels and lanes > 1),
        "activation": body.activation,
        "uses_libm": body.activation.method == "libm",
        "weighs_tiles": True,
        "is_direct": is_alone and _suits_direct(program, layer) and "helium" not in kernels,
        # net_accumulate finds the basis values too, as q15/isa/thumb1_weighted.c.j2 does.
        # Beside a loop over the axes, gcc then runs out of low registers.
        "is_fused": is_alone
        and "thumb1" in kernels
        and n_weights == 1
        and layer.unroll_axes.is_whole,
        "has_linear": body.linear is not None,
        "groups": body.tiling.groups,
        "lanes": lanes,
        "n_weights": n_weights,
        "weight_words": -(-lanes // format.weights_per_word),
        "unroll_weights": unroll(n_weights, format.weight_steps(lanes), budget),
        "unroll_learned": unroll(program.network.n_sums, 6 * lanes, budget, evenly=True),
    }


def _suits_direct(program: Program, layer: LayerView) -> bool:
    """Whether plain C may take one centre at a time, as q15/direct.c.j2 does."""
    return (
        layer.form == "expanded"
        and "gains" not in layer.rows
        and layer.n_axes <= _DIRECT_AXES
        and program.network.n_sums == 1
        and not (layer.tiling.groups or layer.tiling.class_tiles)
    )


def _padded(table: ConstTable, lanes: int) -> ConstTable:
    if table.name != "tiles" or lanes >= _VECTOR_WORDS:
        return table
    room = np.zeros(_VECTOR_WORDS - 1, table.rows[0].values.dtype)
    return replace(table, rows=[*table.rows, TableRow(room, ["room for the last vector load"])])


def anomaly_context(program: Program, path: PathView, target: Target) -> dict[str, Any]:
    """All of its tables and stages are those of the novelty feature."""
    return {"layers": []}


def table_context(program: Program, path: PathView, target: Target) -> dict[str, Any]:
    """What templates/table_form needs. Only q31's long multiplication has a tuned kernel."""
    tuned = program.format.kernels if program.precision == "q31" else {}
    kernels = [Kernel(*each) for each in tuned.items() if each[0] in target.instruction_sets]
    return {"kernels": kernels, "may_be_thumb1": "thumb1" in target.instruction_sets}


# For each body's folder of templates, what it adds to their context.
BODY_CONTEXTS = {
    "anomaly": anomaly_context,
    "centers": centers_context,
    "sparse": centers_context,
    "table_form": table_context,
}
