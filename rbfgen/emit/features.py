"""What each optional feature adds: its checks, its tables, and what its templates need."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rbfgen.emit.options import ExportOptions
from rbfgen.errors import InputError
from rbfgen.lower import Accuracy, Program, probe_rows
from rbfgen.lower.anomaly import AnomalyProgram
from rbfgen.lower.float32.activations import polynomial_exp
from rbfgen.lower.interface import to_float32
from rbfgen.lower.learning import State, lower_learning
from rbfgen.lower.novelty import Novelty
from rbfgen.lower.tables import ConstTable, numbers
from rbfgen.lower.teaching import Teaching
from rbfgen.model import Network
from rbfgen.model.learning import LearningRule
from rbfgen.model.teaching import MAX_TAUGHT
from rbfgen.targets import find_target

_KNOWN_ANSWERS = 3


@dataclass(frozen=True)
class Extras:
    """The features that have stages of their own."""

    novelty: Novelty | None
    learning: State | None

    @classmethod
    def lower(cls, program: Program, options: ExportOptions) -> "Extras":
        features = features_of(program.network, options)
        novelty = _lower_novelty(program) if "novelty" in features else None
        learning: State | None = None
        if "learn" in features:
            learning = lower_learning(program, options.learning_rule)
        elif novelty and "teach" in features:
            learning = Teaching(program, novelty, options.grow)
        ram = find_target(options.target).ram_bytes
        if learning and ram and learning.size > ram:
            raise InputError(
                f"learning would need {learning.size:,} bytes of RAM, and this chip has "
                f"{ram:,}. Lower --grow, or shrink the model with `rbfgen reduce`."
            )
        return cls(novelty, learning)

    def tables(self) -> list[ConstTable]:
        stages = (self.novelty, self.learning)
        return [table for stage in stages if stage for table in stage.tables()]


def _lower_novelty(program: Program) -> Novelty:
    if isinstance(program, AnomalyProgram):
        return program.body.novelty
    novelty = program.format.lower_novelty(program.network, program.ranges, program.input_scales)
    novelty.check_resolution(program.precision)
    return novelty


def features_of(network: Network, options: ExportOptions) -> list[str]:
    """Those that the C has. For a classifier or an anomaly model, to learn is to be taught."""
    is_taught = bool(network.classes or network.anomaly)
    features = ["teach" if is_taught and name == "learn" else name for name in options.features]
    needs_novelty = network.detects_anomalies or network.recalls or "teach" in features
    return features if "novelty" in features or not needs_novelty else ["novelty", *features]


def needs_float32(network: Network, options: ExportOptions) -> str | None:
    """The option that rules fixed point out, if any."""
    if "gradient" in options.features:
        return "--with gradient"
    if "learn" in options.features and options.learn_method == "rls":
        return "--learn-method rls"
    return "--grow" if options.grow and "learn" in features_of(network, options) else None


def check_features(network: Network, options: ExportOptions) -> None:
    _check_form(network, options)
    if "teach" in features_of(network, options):
        _check_teaching(network, options)
    if (cause := needs_float32(network, options)) and options.is_fixed_point:
        raise InputError(f"{cause} needs --precision float32.")
    if "proba" in options.features and not (network.classes and network.classes.probabilities):
        raise InputError(
            "this model has no class probabilities, so leave out proba. "
            "Classifiers trained by rbfgen have them."
        )
    if "gradient" in options.features and (network.classes or network.anomaly):
        raise InputError("gradient is for regressors, and this model is not one.")
    if "params" in options.features and (network.anomaly or network.recalls):
        raise InputError(
            "a parameter block holds no ellipsoids, which decide this model's answers. "
            "To suit each unit, use --with learn --grow N."
        )
    if "learn" in features_of(network, options):
        options.learning_rule.check(network)


def _check_teaching(network: Network, options: ExportOptions) -> None:
    if network.classes and network.classes.one_class:
        raise InputError("an imported OneClassSVM cannot be taught. Train with --task anomaly.")
    if options.learning_rule != LearningRule(grow=options.grow):
        raise InputError("this model learns from examples, so of learn's options it takes --grow.")
    if not 1 <= options.grow <= MAX_TAUGHT:
        raise InputError(
            "a classifier or an anomaly model learns from examples. Give room for them with "
            f"--grow N, from 1 to {MAX_TAUGHT}."
        )


def _check_form(network: Network, options: ExportOptions) -> None:
    monotone = [column.name for column in network.inputs if column.monotone]
    for feature in features_of(network, options):
        if feature not in ("learn", "gradient", "params"):
            continue
        if monotone:
            raise InputError(
                f"--with {feature} needs the centres, and only a table can promise to be monotone "
                f"in {monotone[0]!r}. Train again without --monotone, or leave out {feature}."
            )
        if options.form == "table":
            raise InputError(f"--with {feature} needs the centres, so use --form centers.")
    if monotone and options.form != "table":
        raise InputError(
            f"this model must be monotone in {monotone[0]!r}, and --form {options.form} cannot "
            "promise that. Use --form table."
        )


def feature_context(extras: Extras, unrolls: bool) -> dict[str, Any]:
    return {
        "unrolls_novelty": unrolls and bool(extras.novelty and extras.novelty.gains_by_unrolling),
        "learning": extras.learning,
        "novelty": extras.novelty,
        "n_known_answers": _KNOWN_ANSWERS,
        "softmax_exp": polynomial_exp(5),
    }


def selftest_tables(program: Program, accuracy: Accuracy) -> Iterator[ConstTable]:
    """Inputs far from any limit or class boundary, with what the reference makes of them."""
    network, port = program.network, program.main_port
    probes = to_float32(np.clip(probe_rows(network, program.ranges, 256, seed=3), -1e37, 1e37))
    if network.recalls:  # the known answers are the network's own
        is_own = ~_lower_novelty(program).may_recall(port, port.nearest_words(probes))
        probes = np.resize(probes[is_own], probes.shape)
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
