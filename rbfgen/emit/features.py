"""What each optional feature adds: its checks, its tables, and what its templates need."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rbfgen.emit.options import ExportOptions
from rbfgen.errors import InputError
from rbfgen.lower import Accuracy, Program, probe_rows
from rbfgen.lower.float32.activations import polynomial_exp
from rbfgen.lower.interface import to_float32
from rbfgen.lower.learning import Learning, lower_learning
from rbfgen.lower.novelty import (
    MAX_NOVELTY,
    NOVELTY_FRACTION_BITS,
    NOVELTY_SCALE,
    Novelty,
    lower_novelty,
)
from rbfgen.lower.tables import ConstTable, numbers
from rbfgen.model import Network
from rbfgen.targets import find_target

_KNOWN_ANSWERS = 3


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
        if "gradient" in options.features:
            program.body.centers("--with gradient")
        ram = find_target(options.target).ram_bytes
        if learning and ram and learning.size > ram:
            raise InputError(
                f"learning would need {learning.size:,} bytes of RAM, and this chip has "
                f"{ram:,}. Shrink the model with `rbfgen reduce`."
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
    if (cause := needs_float32(options)) and options.is_fixed_point:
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
        "max_novelty": MAX_NOVELTY,
        "novelty_scale": NOVELTY_SCALE,
        "novelty_fraction_bits": NOVELTY_FRACTION_BITS,
        "n_known_answers": _KNOWN_ANSWERS,
        "softmax_exp": polynomial_exp(5),
    }


def selftest_tables(program: Program, accuracy: Accuracy) -> Iterator[ConstTable]:
    """Inputs far from any limit or class boundary, with what the reference makes of them."""
    network, port = program.network, program.main_port
    probes = to_float32(np.clip(probe_rows(network, program.ranges, 256, seed=3), -1e37, 1e37))
    scales = program.head.error_scales(probes)
    clearance = np.minimum(program.head.clearance(network.sums(probes)) / scales, 0.1).min(axis=1)
    rows = port.nearest_words(probes[np.argsort(-clearance, kind="stable")[:_KNOWN_ANSWERS]])
    result = program.run(port, rows)
    if not port.is_exact:
        # Other compilers round otherwise, by about as much as this one was measured to.
        slack = 1e-5 * np.resize(scales, network.n_outputs) + 8 * accuracy.max_error
        yield numbers("test_slack", "How far each answer may be off.", port.type, slack)
    yield numbers("test_inputs", "The self-test's inputs.", port.type, rows)
    yield numbers("test_outputs", "Their known answers.", port.type, result.outputs)
    yield numbers("test_statuses", "And statuses.", "int32_t", result.statuses)
