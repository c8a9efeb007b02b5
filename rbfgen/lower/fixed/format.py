"""What a fixed-point format must say for the shared lowering to serve it."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from rbfgen.arrays import Floats
from rbfgen.errors import CheckFailed
from rbfgen.lower.choices import Choices
from rbfgen.lower.cost import TileCost
from rbfgen.lower.fixed.bound import Partition
from rbfgen.lower.fixed.distances import FixedDistances
from rbfgen.lower.fixed.exponential import Exponential
from rbfgen.lower.fixed.inputs import IntegerInputs
from rbfgen.lower.fixed.learning import FixedLearning, lower_fixed_learning
from rbfgen.lower.fixed.lowering import lower_fixed
from rbfgen.lower.fixed.novelty import lower_fixed_novelty
from rbfgen.lower.interface import Ranges
from rbfgen.lower.layer import Distances
from rbfgen.lower.novelty import Novelty
from rbfgen.lower.number_format import NumberFormat, Request
from rbfgen.lower.program import Program
from rbfgen.model import Network
from rbfgen.model.learning import LearningRule


class FixedFormat(NumberFormat):
    number_type = "int32_t"
    is_fixed_point = True

    bits: ClassVar[int]  # of a stored number. A product, a distance and a total have twice as many
    axis_limit: ClassVar[float]  # the |z| to aim for, which leaves room for rounding
    max_axis: ClassVar[float]  # the |z| that is never reached
    max_center: ClassVar[float]
    max_weight: ClassVar[float]  # the size that is never reached
    fraction_bits: ClassVar[range]  # that a distance may have
    min_steps: ClassVar[int]  # of a default scale, across an accepted range
    skipping_error: ClassVar[float]  # of an output's range: what skipping far centres may cost
    lanes: ClassVar[Sequence[int]]  # that its kernels can take
    alternatives: ClassVar[str]  # the formats that resolve more

    inputs: ClassVar[type[IntegerInputs]]
    isotropic: ClassVar[type[FixedDistances]]  # for widths that are the same along every axis
    per_axis: ClassVar[type[FixedDistances]]

    @abstractmethod
    def exponential(
        self, unit: float, boxes: Partition, sizes: Floats, choices: Choices
    ) -> Exponential:
        """The basis for distances of this `unit`. `sizes` are the weights over their ranges."""

    @abstractmethod
    def tile_cost(self, distances: Distances, n_weights: int) -> TileCost: ...

    @property
    def max_distance(self) -> float:
        return 2.0 ** (2 * self.bits - 1)

    @property
    def dropped_bits(self) -> int:
        """From a total to a finished sum, which has 32."""
        return 2 * self.bits - 32

    def prove(self, *fits: object) -> None:
        """Refuse the model unless all of these hold."""
        if not all(fits):
            raise CheckFailed(
                f"{self.name} cannot resolve this model's widths across its input range. "
                f"Use --precision {self.alternatives}, or narrow the inputs with --range."
            )

    def lower(self, request: Request) -> Program:
        return lower_fixed(self, request)

    def lower_novelty(self, network: Network, ranges: Ranges, input_scales: Floats) -> Novelty:
        return lower_fixed_novelty(network, ranges, input_scales)

    def lower_learning(self, program: Program, rule: LearningRule) -> FixedLearning:
        return lower_fixed_learning(program, rule.rate)
