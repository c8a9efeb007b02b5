"""Lower a network, check that the result is accurate enough, and write it as C."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rbfgen import __version__
from rbfgen.arrays import Floats
from rbfgen.emit.block import ParameterBlock, shape_of
from rbfgen.emit.features import Extras, check_features, features_of, needs_float32
from rbfgen.emit.options import ExportOptions
from rbfgen.emit.record import CompiledCode, Record
from rbfgen.emit.render import parameter_block, render
from rbfgen.errors import CheckFailed
from rbfgen.lower import (
    FORMATS,
    Accuracy,
    Choices,
    Program,
    Request,
    accepted_ranges,
    lower_table,
    measure_accuracy,
    probe_rows,
)
from rbfgen.lower.anomaly import lower_anomaly
from rbfgen.model import Network
from rbfgen.portable import same_on_every_cpu
from rbfgen.targets import find_target


@dataclass(frozen=True, eq=False)
class Generated:
    options: ExportOptions
    program: Program
    accuracy: Accuracy
    extras: Extras
    choices: Choices

    @property
    def name(self) -> str:
        return self.options.name

    @property
    def precision(self) -> str:
        """The one that was used, so never "auto"."""
        return self.program.precision

    @cached_property
    def refusal(self) -> str | None:
        """How it misses the tolerance, and the fix; None if it meets it."""
        if (allowed := self.program.body.allowed_errors) is not None:
            return _past_specification(self.program, self.accuracy, allowed)
        if self.accuracy.figure <= self.options.tolerance:
            return None
        return _too_inexact(self.program, self.accuracy, self.options.tolerance)

    @cached_property
    @same_on_every_cpu()
    def block(self) -> ParameterBlock:
        """Its parameters, as the _with functions take them."""
        return parameter_block(self.program, self.options)

    @cached_property
    def record(self) -> Record:
        code = None
        if "params" in self.options.features:
            shape = shape_of(self.program.network)
            code = CompiledCode(__version__, self.block.signature, shape, self.choices.made)
        return Record.of(self.program, self.options, code)

    @cached_property
    @same_on_every_cpu()
    def files(self) -> dict[str, str]:
        block = self.block if self.record.code else None
        return render(self.program, self.options, self.accuracy, self.extras, self.record, block)

    @property
    def header(self) -> str:
        return self.files[f"{self.name}.h"]

    @property
    def source(self) -> str:
        return self.files[f"{self.name}.c"]


def generate(network: Network, options: ExportOptions) -> Generated:
    """Raises CheckFailed if no allowed precision meets the tolerance."""
    generated = generate_anyway(network, options)
    if generated.refusal:
        raise CheckFailed(generated.refusal)
    return generated


def generate_anyway(network: Network, options: ExportOptions) -> Generated:
    """If no allowed precision meets the tolerance, gives the last one with its `refusal`."""
    check_features(network, options)
    *faster, last = _precisions(network, options)
    for precision in faster:
        with suppress(CheckFailed):
            if not (generated := _generate(network, options, precision)).refusal:
                return generated
    return _generate(network, options, last)


def generate_under(
    network: Network, options: ExportOptions, choices: Mapping[str, Any]
) -> Generated:
    """Under the choices of an earlier export. It may have a `refusal`."""
    return _generate(network, options, options.precision, Choices(compiled=choices))


def _precisions(network: Network, options: ExportOptions) -> list[str]:
    """Those to try, fastest first."""
    if options.precision != "auto":
        return [options.precision]
    if (
        (network.basis != "gaussian" and options.form == "centers")
        or options.exp in ("poly", "libm")
        or needs_float32(network, options)
    ):
        return ["float32"]
    target = find_target(options.target)
    if target.vector_floats > 1:
        return ["float32", "q31"]
    return ["q15", "float32", "q31"] if target.has_fpu else ["q15", "q31", "float32"]


@same_on_every_cpu()
def _generate(
    network: Network, options: ExportOptions, precision: str, compiled: Choices | None = None
) -> Generated:
    learns = "learn" in features_of(network, options)
    ranges = accepted_ranges(network, options.ranges, drifts=learns)
    choices = compiled or Choices(headroom="params" in options.features)
    request = Request(
        network,
        ranges,
        find_target(options.target),
        options.exp,
        options.scales,
        learns,
        plain_basis=learns or "gradient" in options.features,
        choices=choices,
    )
    format = FORMATS[precision]
    if options.form == "table":
        program = lower_table(format, request, options.tolerance)
    else:
        program = lower_anomaly(format, request) if network.anomaly else format.lower(request)
    # These probes are not the ones that lowering tuned itself on.
    rows = (
        probe_rows(network, ranges, seed=2)
        if options.data is None
        else network.as_rows(options.data)
    )
    accuracy = measure_accuracy(program, rows)
    if not np.isfinite(accuracy.figure):
        raise CheckFailed(_too_inexact(program, accuracy, options.tolerance))
    # A block holds nothing for the optional functions.
    extras = Extras(None, None) if compiled else Extras.lower(program, options)
    return Generated(options, program, accuracy, extras, choices)


def _past_specification(program: Program, accuracy: Accuracy, allowed: Floats) -> str | None:
    worst = int(np.argmax(accuracy.max_error / allowed))
    if accuracy.max_error[worst] <= allowed[worst]:
        return None
    return (
        f"in {program.precision} this table is off by {accuracy.max_error[worst]:.3g} in "
        f"{program.network.outputs[worst].name!r}, and --max-error leaves it {allowed[worst]:.3g}. "
        "Train it again."
    )


def _too_inexact(program: Program, accuracy: Accuracy, tolerance: float) -> str:
    network = program.network
    spans = np.array([column.span for column in network.outputs])
    if accuracy.changed_labels is not None:
        fault = f"changes {accuracy.figure:.2%} of the {'alarms' if network.anomaly else 'labels'}"
    else:
        worst = int(np.argmax(accuracy.max_error / spans))
        fault = (
            f"is off by {accuracy.max_error[worst]:.3g} in {network.outputs[worst].name!r}, "
            f"{100 * accuracy.figure:.3g}% of its range"
        )
    return (
        f"in {program.precision} this model {fault}, and the tolerance is {100 * tolerance:.3g}%. "
        f"{_remedy(program, tolerance)}"
    )


def _remedy(program: Program, tolerance: float) -> str:
    network = program.network
    spans = np.array([column.span for column in network.outputs])
    used = [c for c, used in zip(network.inputs, network.layer.used_inputs, strict=True) if used]
    for column in (*used, *network.outputs):
        if max(-column.low, column.high) * 2.0**-24 > tolerance * column.span / 20:
            return (
                f"A C float cannot resolve {column.name!r}, which varies little beside its size: "
                "subtract a constant from it and train again."
            )
    if network.anomaly:
        return "Use --precision float32." if program.integer_port else "Raise --tolerance."
    if program.integer_port and not network.classes:
        coarse = 0.5 / program.output_scales > tolerance * spans / 2
        if coarse.any():
            return f"Give {network.outputs[int(coarse.argmax())].name!r} a larger --scale."
    better = program.format.finer
    weight = (np.abs(network.weights).sum(axis=0) / spans).max() if len(spans) else 0.0
    smaller = "fit a small, well-conditioned network to it with `rbfgen reduce`"
    if weight <= 100:
        return f"{better}, or {smaller}."
    if not program.integer_port:
        better = "Try --precision auto"
    return (
        f"Its weights cancel: they add up to {weight:.2g} times the output's range. {better}; or "
        f"train it with more regularisation (a larger --ridge or alpha, a smaller C); or {smaller}."
    )
