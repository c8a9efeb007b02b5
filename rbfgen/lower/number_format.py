"""What every number format provides. Each has a folder here, and one under templates."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from rbfgen.arrays import Array, Floats
from rbfgen.lower.choices import Choices
from rbfgen.lower.heads import Head, head_of
from rbfgen.lower.interface import Ranges
from rbfgen.lower.tables import ConstTable, numbers
from rbfgen.model import Network
from rbfgen.model.learning import LearningRule
from rbfgen.targets import InstructionSet, Target

if TYPE_CHECKING:
    from rbfgen.lower.layer import Distances
    from rbfgen.lower.learning import LearningNumbers
    from rbfgen.lower.novelty import Novelty
    from rbfgen.lower.program import Program


@dataclass(frozen=True)
class Request:
    """What to lower, and for what."""

    network: Network
    ranges: Ranges
    target: Target
    exp: str | None = None  # how floats compute the basis; None takes the faster on the target
    scales: Mapping[str, float] = field(default_factory=dict)  # of the integer functions
    learns: bool = False  # the sums must be able to reach every accepted output
    plain_basis: bool = False  # each centre's own basis value must be computed
    choices: Choices = field(default_factory=Choices)

    @cached_property
    def head(self) -> Head:
        return head_of(self.network, self.ranges)


class NumberFormat(ABC):
    name: ClassVar[str]
    number_type: ClassVar[str]  # in C, of an axis, a coefficient and a finished sum
    word_type: ClassVar[str]  # of the table of tiles
    total_type: ClassVar[str]  # of a sum while it is added up
    # Its tuned kernels in order of preference, each with the test that the compiler must pass.
    kernels: ClassVar[Mapping[InstructionSet, str]]
    finer: ClassVar[str]  # what to try when it is too inexact
    is_fixed_point: ClassVar[bool] = False
    weights_per_word: ClassVar[int] = 1

    @abstractmethod
    def lower(self, request: Request) -> "Program":
        """Raises CheckFailed if some accepted input could overflow."""

    @abstractmethod
    def lower_novelty(
        self, network: Network, ranges: Ranges, input_scales: Floats
    ) -> "Novelty": ...

    @abstractmethod
    def lower_learning(self, program: "Program", rule: LearningRule) -> "LearningNumbers": ...

    @abstractmethod
    def weight_steps(self, lanes: int) -> int:
        """The instructions that add one tile to one sum."""

    @abstractmethod
    def slowdown(self, target: Target) -> int:
        """Roughly how many instructions the target takes for each that cost.py counts."""

    def tuned_kernels(self, target: Target, distances: "Distances") -> list[InstructionSet]:
        """Those that are worth their lines in this export."""
        return [name for name in self.kernels if name in target.instruction_sets]

    def unrolls(self, target: Target) -> bool:
        """Whether unrolling pays."""
        return True

    def weight_words(self, by_lane: Array) -> Array:
        """A tile's weights as it stores them. The last axis is that of the lanes."""
        return by_lane

    def start_table(self, name: str, purpose: str, values: Array) -> ConstTable:
        """The first values of some totals."""
        return numbers(name, purpose, self.total_type, values, packed=True)
