"""An anomaly model's program, whose one output is the novelty score."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from rbfgen.arrays import Array
from rbfgen.errors import InputError
from rbfgen.lower.fixed.scales import choose_scales
from rbfgen.lower.interface import Result
from rbfgen.lower.novelty import NOVELTY_SCALE, Novelty
from rbfgen.lower.number_format import NumberFormat, Request
from rbfgen.lower.ports import OutputStage, Port
from rbfgen.lower.program import Body, Program
from rbfgen.lower.tables import ConstTable

# Of an integer input, across its range. It leaves the upper bits for inputs far beyond the range.
_MIN_STEPS = 2**14


@dataclass(frozen=True)
class AnomalyBody(Body):
    template = "anomaly"

    novelty: Novelty

    @property
    def description(self) -> str:
        count = self.novelty.ellipsoids.n_centers
        return f"{count} ellipsoid{'s' * (count > 1)} around normal data"

    def sums(self, x: Array) -> Array:
        return np.asarray(self.novelty.scores(x).min(axis=1, keepdims=True))

    def tables(self) -> list[ConstTable]:
        return self.novelty.tables()

    @property
    def instructions(self) -> int:
        return self.novelty.instructions


@dataclass(frozen=True)
class AnomalyProgram(Program):
    template: ClassVar[str] = "anomaly"

    body: AnomalyBody

    def run(self, port: Port, rows: ArrayLike) -> Result:
        novelty = self.body.novelty
        scored = novelty.run(port, np.asarray(rows))
        is_alarm = scored.scores > novelty.threshold
        return Result(novelty.public(port, scored.scores)[:, None], scored.statuses, 1 * is_alarm)

    def tables(self) -> list[ConstTable]:
        return self.body.tables()


def lower_anomaly(format: NumberFormat, request: Request) -> AnomalyProgram:
    network, ranges = request.network, request.ranges
    name, scales = network.output_names[0], np.ones(network.n_inputs)
    if format.is_fixed_point:
        scales, score_scale = choose_scales(request, _MIN_STEPS, 1.0)
        if name in request.scales.keys() - network.input_names and score_scale != NOVELTY_SCALE:
            raise InputError(f"the scale of {name!r} is always {NOVELTY_SCALE}.")
    novelty = format.lower_novelty(network, ranges, scales)
    novelty.check_resolution(format.name)
    kinds = [("", "float", np.ones_like(scales), 1.0), ("_fixed", "int32_t", scales, NOVELTY_SCALE)]
    ports = tuple(
        Port(suffix, word, inputs, OutputStage(), input_scales, np.array([float(score_scale)]))
        for (suffix, word, input_scales, score_scale), inputs in zip(
            kinds, novelty.inputs, strict=False
        )
    )
    return AnomalyProgram(format, request.head, ports, AnomalyBody(novelty), None)
