"""What each optional feature adds: its checks, its tables, and what its templates need."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rbfgen.emit.layer import rank_fields
from rbfgen.emit.options import ExportOptions
from rbfgen.emit.table import Field, Table, numbers
from rbfgen.errors import InputError
from rbfgen.lower import Accuracy, FixedProgram, Program, probe_rows
from rbfgen.lower.fixed.learning import FixedLearning
from rbfgen.lower.float32.activations import polynomial_exp
from rbfgen.lower.interface import to_float32
from rbfgen.lower.learning import Learning, lower_learning
from rbfgen.lower.novelty import (
    MOST_NOVELTY,
    NOVELTY_FRACTION_BITS,
    NOVELTY_SCALE,
    Novelty,
    lower_novelty,
)
from rbfgen.lower.probes import error_scales
from rbfgen.model import Network

_KNOWN_ANSWERS = 3
_AVR_RAM = 2048


@dataclass(frozen=True)
class Extras:
    """The features that have stages of their own."""

    novelty: Novelty | None
    learning: Learning | None

    @classmethod
    def lower(cls, program: Program, options: ExportOptions) -> "Extras":
        novelty = lower_novelty(program) if "novelty" in options.features else None
        learning = (
            lower_learning(program, options.learning_rule) if "learn" in options.features else None
        )
        if learning and options.target == "avr" and learning.size > _AVR_RAM:
            raise InputError(
                f"learning would need {learning.size:,} bytes of RAM, and this AVR has "
                f"{_AVR_RAM:,}. Shrink the model with `rbfgen reduce`."
            )
        return cls(novelty, learning)


def needs_float32(options: ExportOptions) -> str | None:
    """The option that rules fixed point out, if any."""
    if "gradient" in options.features:
        return "--with gradient"
    if "learn" in options.features and options.learn_method == "rls":
        return "--learn-method rls"
    return "--grow" if options.grow else None


def check_features(network: Network, options: ExportOptions) -> None:
    if (cause := needs_float32(options)) and options.precision in ("q15", "q31"):
        raise InputError(f"{cause} needs --precision float32.")
    if "proba" in options.features and not (network.classes and network.classes.probabilities):
        raise InputError(
            "this model has no class probabilities, so leave out proba. "
            "Classifiers trained by rbfgen have them."
        )
    if "gradient" in options.features and network.classes:
        raise InputError("gradient is for regressors, and this model is a classifier.")
    if "learn" in options.features:
        options.learning_rule.check(network)


def feature_context(extras: Extras) -> dict[str, Any]:
    return {
        "learning": extras.learning,
        "novelty": extras.novelty,
        "most_novelty": MOST_NOVELTY,
        "novelty_scale": NOVELTY_SCALE,
        "novelty_fraction_bits": NOVELTY_FRACTION_BITS,
        "n_known_answers": _KNOWN_ANSWERS,
        "softmax_exp": polynomial_exp(5),
    }


def learning_tables(learning: Learning) -> Iterator[Table]:
    program, stage = learning.program, learning.numbers
    number = learning.saved[0].type
    yield numbers(
        "first_weights", "The learned weights after a reset.", number, learning.weights.ravel()
    )
    if program.ranges.clips.any():
        fields = [Field("low", number, stage.saturated[:, 0])]
        fields.append(Field("high", number, stage.saturated[:, 1]))
        yield Table("saturated", "From these on, a target is at a clipping limit.", fields=fields)
    targets = rank_fields(to_float32(program.ranges.outputs))
    if isinstance(program, FixedProgram) and isinstance(stage, FixedLearning):
        targets.append(Field("gain", "float", stage.target_gain))
        low, high = stage.target_limits.T
        fields = [Field("low", "int32_t", low), Field("span", "uint32_t", high - low)]
        yield Table("targets_fixed", "The accepted range of each integer target.", fields=fields)
        fields = [
            Field("start", number, stage.start),
            Field("low", number, stage.sum_limits[:, 0]),
            Field("high", number, stage.sum_limits[:, 1]),
        ]
        purpose = "For each learned sum: its bias and its limits."
        yield Table("learned_limits", purpose, fields=fields)
        if stage.linear is not None:
            yield numbers(
                "learned_linear", "The slopes of each learned sum.", number, stage.linear.T
            )
    elif learning.rule.grow and not isinstance(stage, FixedLearning):
        targets.append(Field("bad_error", "float", stage.growth_errors))
        purpose = "The inverse width of a grown centre along each axis."
        yield numbers("grown_stretch", purpose, "float", stage.growth_stretch)
    yield Table("targets", "The accepted range of each float target.", fields=targets)


def selftest_tables(program: Program, accuracy: Accuracy) -> Iterator[Table]:
    """Inputs far from any limit or class boundary, with what the reference makes of them."""
    network = program.network
    probes = to_float32(np.clip(probe_rows(network, program.ranges, 256, seed=3), -1e37, 1e37))
    sums = network.sums(probes)
    if network.classes:
        clearance = network.classes.margins(sums)
    else:
        low, high = program.ranges.outputs.T
        clearance = np.minimum(np.minimum(sums - low, high - sums) / (high - low), 0.1).min(axis=1)
    rows = probes[np.argsort(-clearance, kind="stable")[:_KNOWN_ANSWERS]]
    if isinstance(program, FixedProgram):
        number, rows = "int32_t", program.whole_inputs(rows)
        result = program.run_fixed(rows)
    else:
        number, result = "float", program.run_float(rows)
        # Other compilers round otherwise, by about as much as this one was measured to.
        slack = 1e-5 * np.resize(error_scales(network, probes), network.n_outputs)
        yield numbers(
            "test_slack", "How far each answer may be off.", number, slack + 8 * accuracy.max_error
        )
    yield numbers("test_inputs", "The self-test's inputs.", number, rows)
    yield numbers("test_outputs", "Their known answers.", number, result.outputs)
    yield numbers("test_statuses", "And statuses.", "int32_t", result.statuses)
