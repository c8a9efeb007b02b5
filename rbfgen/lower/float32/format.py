"""IEEE 754 single precision."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.lower.curves.outputs import before_curves, with_output_curves
from rbfgen.lower.float32.learning import FloatLearning, lower_float_learning
from rbfgen.lower.float32.lowering import lower_float
from rbfgen.lower.float32.novelty import lower_float_novelty
from rbfgen.lower.interface import Ranges
from rbfgen.lower.novelty import Novelty
from rbfgen.lower.number_format import NumberFormat, Request
from rbfgen.lower.program import Program
from rbfgen.model import Network
from rbfgen.model.learning import LearningRule
from rbfgen.targets import HAS_DSP, InstructionSet, Target


class Float32(NumberFormat):
    name = "float32"
    number_type = word_type = total_type = "float"
    kernels: ClassVar[Mapping[InstructionSet, str]] = {
        "helium": "defined(__ARM_FEATURE_MVE) && ((__ARM_FEATURE_MVE & 2) != 0)",
        "vfp": f"defined(__ARM_FP) && {HAS_DSP}",
    }
    finer = "Raise --tolerance"

    def lower(self, request: Request) -> Program:
        program = lower_float(self, before_curves(request))
        n_sums = request.network.n_sums
        return with_output_curves(request, program, np.ones(n_sums), np.zeros(n_sums))

    def lower_novelty(self, network: Network, ranges: Ranges, input_scales: Floats) -> Novelty:
        return lower_float_novelty(network, ranges)

    def lower_learning(self, program: Program, rule: LearningRule) -> FloatLearning:
        return lower_float_learning(program, rule)

    def weight_steps(self, lanes: int) -> int:
        return 1 + 2 * lanes  # a load, then a multiply and an add for each lane

    def slowdown(self, target: Target) -> int:
        return 2 if target.has_fpu else 50 * 32 // target.word_bits  # a library call each

    def unrolls(self, target: Target) -> bool:
        return target.has_fpu
