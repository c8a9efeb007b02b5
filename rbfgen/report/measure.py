"""Generate, build and run each variant of a model."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from joblib import Parallel, delayed

from rbfgen.arrays import Array, Floats
from rbfgen.emit import ExportOptions, Generated
from rbfgen.emit.generate import generate_anyway
from rbfgen.emit.options import DEFAULT_TOLERANCE
from rbfgen.errors import CheckFailed, InputError, MissingTool
from rbfgen.lower import FORMATS, Result
from rbfgen.model import Network
from rbfgen.model.ellipsoids import NO_CLASS
from rbfgen.report.sample import ReportRows, Score, choose_sample, model_answers, score
from rbfgen.run import Cost, Firmware, measure_cost
from rbfgen.run.cost import main_functions, static_cost, total_cost
from rbfgen.targets import Target, find_target

DEFAULT_TARGETS = ("cortex-m0plus", "cortex-m3", "cortex-m4f")
PRECISIONS = tuple(FORMATS)
# Up to this many numbers the time goes to the compilers; beyond, to Python, which needs processes.
_LARGE_MODEL = 1000
# Finding the longest path takes Python a second or more for a call of this many cycles.
_MAX_SURVEY_CYCLES = 150_000
_NOT_SOUGHT = (
    "the worst case of so long a call is slow to find, so the stack is only the deepest seen. "
    "Name a --target to get both."
)


@dataclass(eq=False)
class Variant:
    """One target at one precision."""

    target: Target
    precision: str
    generated: Generated | None = None  # None if there can be no such C
    refusal: str | None = None  # why export would write nothing
    result: Result | None = None  # of the float functions, on the report's sample
    score: Score | None = None
    tables: int | None = None  # bytes: the part of the flash that takes no compiler to know
    cost: Cost | None = None
    gap: str | None = None  # why a figure of the cost is missing

    def figure(self, name: Literal["flash", "ram", "stack", "mean", "worst"]) -> float | None:
        """Of its cost, or None if that could not be measured."""
        return getattr(self.cost, name, None)


@dataclass(frozen=True, eq=False)
class Report:
    network: Network
    sample: ReportRows
    variants: list[Variant]
    tolerance: float
    clock: float | None  # Hz
    score: Score | None  # of the model itself

    def seconds(self, variant: Variant, cycles: float | None) -> float | None:
        if self.clock is None or cycles is None or variant.target.unit != "cycles":
            return None
        return cycles / self.clock


def measure_report(
    network: Network,
    targets: Sequence[str] = (),
    precisions: Sequence[str] = (),
    *,
    X: Floats | None = None,
    y: Array | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    form: str | None = None,
    clock: float | None = None,
    progress: Callable[[str], None] | None = None,
) -> Report:
    sample = choose_sample(network, X, y)
    data = sample.X if sample.is_data else None
    common = ExportOptions.of(network, data=data, tolerance=tolerance, form=form)
    trained_for = network.trained_for
    if not targets and trained_for.target:
        targets = [trained_for.target]
    if not precisions and trained_for.precision in PRECISIONS:
        precisions = [str(trained_for.precision)]
    variants = [
        Variant(find_target(target), precision)
        for target in dict.fromkeys(targets or DEFAULT_TARGETS)
        for precision in dict.fromkeys(precisions or PRECISIONS)
    ]
    # Integer results are the same on every target, and float ones but for the exp method.
    alike: dict[tuple[str, str], Variant] = {}
    for variant in variants:
        options = replace(common, target=variant.target.name, precision=variant.precision)
        is_portable = options.is_fixed_point or options.form == "table"
        key = (variant.precision, "" if is_portable else options.target)
        if (first := alike.setdefault(key, variant)) is variant:
            _lower(variant, network, options, sample)
        else:
            _borrow(variant, first)

    large = network.layer.centers.size + network.weights.size > _LARGE_MODEL
    workers = Parallel(-1, prefer="processes" if large else "threads", return_as="generator")
    rows = sample.X if sample.is_data else None
    max_traced = math.inf if targets else _MAX_SURVEY_CYCLES
    for index, built in enumerate(workers(delayed(_build)(v, rows, max_traced) for v in variants)):
        variants[index] = built
        if large and progress:
            progress(f"... measured {index + 1} of {len(variants)}")
    own = score(sample, model_answers(network, sample.X))
    return Report(network, sample, variants, tolerance, clock, own)


def _lower(variant: Variant, network: Network, options: ExportOptions, sample: ReportRows) -> None:
    """Past the tolerance a variant is still measured, to show what the error would buy."""
    try:
        generated = variant.generated = generate_anyway(network, options)
    except (CheckFailed, InputError) as error:
        variant.refusal = str(error)
        return
    variant.refusal = generated.refusal
    result = variant.result = generated.program.run_float(sample.X)
    answers, recalled = result.outputs, network.recall(sample.X)
    if result.labels is not None:
        answers = np.where(recalled == NO_CLASS, result.labels, recalled)
    variant.score = score(sample, answers)


def _borrow(variant: Variant, first: Variant) -> None:
    variant.refusal, variant.result, variant.score = first.refusal, first.result, first.score
    if first.generated:
        options = replace(first.generated.options, target=variant.target.name)
        variant.generated = replace(first.generated, options=options)


def _build(variant: Variant, rows: Floats | None, max_traced: float) -> Variant:
    if (generated := variant.generated) is None:
        return variant
    try:
        generated.files  # noqa: B018, as a target may refuse tables of this size
        variant = replace(variant, tables=sum(table.size for table in generated.program.tables()))
    except CheckFailed as error:
        return replace(variant, refusal=str(error))
    if variant.target.unit is None:
        return replace(variant, gap="this target names no chip, so it has no flash or cycles.")
    try:
        cost = measure_cost(generated, rows=rows, max_traced=max_traced)
    except (MissingTool, CheckFailed) as error:
        with suppress(MissingTool, CheckFailed):
            firmware = Firmware(generated.files, variant.target.name)
            costs = [static_cost(firmware, function) for function in main_functions(generated)]
            variant.cost = total_cost(firmware, generated, costs)
        return replace(variant, gap=str(error))
    gap = f"no worst case: {cost.why_no_worst}" if cost.why_no_worst else _NOT_SOUGHT
    return replace(variant, cost=cost, gap=gap if cost.worst is None else None)
