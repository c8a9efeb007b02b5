"""How good a trained network is, and in plain words what is wrong with it."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, TypeAlias

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.model import Network, Validation, metrics
from rbfgen.model.ranges import with_output_ranges, within_curves
from rbfgen.targets import find_target
from rbfgen.train.dataset import Dataset
from rbfgen.train.problem import HANDFUL, Problem
from rbfgen.train.settings import Settings
from rbfgen.train.trials import Validated

# {"accuracy": share}, or "rmse", "r2" and "worst_error" with an entry for each output.
# Validation's also say what was "held_out", and give a "description" of that.
# With lags they are of a free run, and hold the Scores of "one_step" and of the "linear" model.
Scores: TypeAlias = dict[str, Any]

_MAX_ROWS = 50_000
_NO_EFFECT = 1e-7  # in deviations of the output; an exact fit has centres that matter at 1e-5
_MIN_EXPLAINED = 0.1  # choosing the best of many networks explains about this much of pure noise


@dataclass(frozen=True)
class BudgetCost:
    """What a budget counts of a run.Cost. Cycles are the modelled worst case."""

    target: str
    precision: str
    cycles: int | None
    flash: int
    ram: int  # the state of any window or history, and the stack


@dataclass(frozen=True)
class Finished:
    """A network that is fitted to all of the rows, with the validation that chose it."""

    network: Network
    validated: Validated
    notes: tuple[str, ...] = ()
    cost: BudgetCost | None = None  # if it was built and measured

    @classmethod
    def of(cls, problem: Problem, network: Network, validated: Validated) -> "Finished":
        """With the outputs' accepted ranges, which allow for the validation error."""
        if network.outputs and not problem.examples.is_imitation:
            errors = problem.worst_errors(validated.held_out, validated.sums)
            outputs = with_output_ranges(network.outputs, problem.y, errors, problem.hold_out)
            network = replace(network, outputs=within_curves(outputs, network.output_curves))
        return cls(network, validated)


@dataclass(frozen=True)
class Summary:
    training: Scores
    validation: Scores
    validation_rows: int
    dropped_inputs: tuple[str, ...]
    diagnoses: tuple[str, ...]
    cost: BudgetCost | None  # when it was built for a chip

    @property
    def as_stored(self) -> Validation:
        stored = self.validation.keys() & {field.name for field in fields(Validation)}
        return Validation(**{key: self.validation[key] for key in stored})


def summarise(
    problem: Problem,
    settings: Settings,
    finished: Finished,
    chip_errors: Callable[[Floats], Floats | float],
) -> Summary:
    validated, network = finished.validated, finished.network
    rows = problem.rows.sample(_MAX_ROWS, np.random.default_rng(0))
    X = problem.X[rows.places]
    sums = problem.standardised_sums(network, X)
    diagnoses = [
        _fewer_centers(settings, network),
        _nothing_learned(validated),
        _overfitting(float(rows.losses(sums).mean()), validated) if len(rows) > HANDFUL else None,
        _underfitting(rows, sums, validated),
        _missed_classes(network, validated, settings),
        _dead_centers(problem, network, X),
        _bad_conditioning(problem, network, sums),
        slow_floats(settings),
    ]
    held_out_sums = validated.sums + chip_errors(problem.X[validated.held_out.places])
    training = _scores(problem, rows, sums + chip_errors(X), rows.variances)
    validation = _scores(problem, validated.held_out, held_out_sums, validated.variances)
    if not rows.classify:
        # Some rows are never held out, such as the ends of a curve, and they are often the worst.
        worst = np.maximum(validation["worst_error"], training["worst_error"])
        validation["worst_error"] = worst.tolist()
    return Summary(
        training,
        validation
        | {"held_out": problem.hold_out.kind, "description": problem.hold_out.description},
        len(validated.held_out),
        unused_inputs(network),
        (*finished.notes, *filter(None, diagnoses)),
        finished.cost,
    )


def _scores(problem: Problem, rows: Dataset, sums: Floats, variances: Floats) -> Scores:
    if rows.classify:
        right = rows.answers(sums).argmax(axis=1) == rows.labels
        return {"accuracy": float(np.average(right, weights=rows.weights))}
    errors = np.average(np.square(rows.targets - rows.answers(sums)), axis=0, weights=rows.weights)
    raw_errors = problem.errors(rows, sums) * np.sqrt(rows.weights / rows.weights.mean())[:, None]
    return {
        "rmse": metrics.rmse(0 * sums, raw_errors).tolist(),
        "r2": r_squared(errors, variances).tolist(),
        "worst_error": problem.worst_errors(rows, sums).tolist(),
    }


def r_squared(errors: Floats, variances: Floats) -> Floats:
    """From mean squared errors. A constant output gets 1 if it is met, and else 0."""
    unexplained = np.divide(errors, variances, out=1.0 * (errors > 1e-20), where=variances > 1e-20)
    return np.asarray(1 - unexplained)


def unused_inputs(network: Network) -> tuple[str, ...]:
    used = zip(network.input_names, network.layer.used_inputs, strict=True)
    return tuple(name for name, is_used in used if not is_used)


def _fewer_centers(settings: Settings, network: Network) -> str | None:
    if settings.n_centers == "auto" or settings.n_centers <= network.n_centers:
        return None
    return (
        f"The table has only {network.n_centers} distinct rows of inputs, so the network has that "
        f"many centres, not {settings.n_centers}."
    )


def _nothing_learned(validated: Validated) -> str | None:
    if validated.exact or validated.explained > _MIN_EXPLAINED:
        return None
    return (
        "Nothing was learned: on held-out rows the network does little or no better than always "
        "giving the same answer. Check that the inputs bear on the output, or give more rows."
    )


def _overfitting(training_loss: float, validated: Validated) -> str | None:
    if validated.loss < 3 * training_loss + 0.04 and validated.loss < training_loss + 0.2:
        return None
    return (
        "Overfitting: the network does much better on the rows that it trained on than on "
        "held-out ones, so expect the validation figure. Give more rows, fewer centres or a "
        "larger ridge."
    )


def _underfitting(rows: Dataset, sums: Floats, validated: Validated) -> str | None:
    explained = rows.explained(sums, rows.variances)
    if explained >= 0.5 or validated.exact:
        return None
    return (
        f"Underfitting: even on its training rows the network explains only "
        f"{max(0, explained):.0%} of the variation. If you limited its size, width or "
        "ridge, loosen that; if not, the inputs say little about the output."
    )


def _missed_classes(network: Network, validated: Validated, settings: Settings) -> str | None:
    """Accuracy hides a rare class that is often missed, and faults are rare."""
    if not network.classes or settings.false_alarms:
        return None
    labels = validated.held_out.labels
    right = validated.held_out.answers(validated.sums).argmax(axis=1) == labels
    missed = [
        f"{label!r} ({found.sum()} of {len(found)})"
        for index, label in enumerate(network.classes.labels)
        if len(found := right[labels == index]) >= 5 and found.mean() < right.mean() - 0.15
    ]
    if not missed:
        return None
    remedy = "" if settings.class_weight else ", or count every class the same with --balanced"
    if network.n_outputs == 2:
        remedy = ", or set the threshold with --false-alarms"
    return (
        f"Missed classes: in validation it finds fewer rows than the accuracy suggests of "
        f"{', '.join(missed)}. Give more such rows{remedy}."
    )


def slow_floats(settings: Settings) -> str | None:
    if not settings.has_budget or settings.precision or settings.basis != "gaussian":
        return None
    if find_target(str(settings.target)).has_fpu:
        return None
    return (
        f"This budget is for float32, and {settings.target} has no FPU. With --precision q15, "
        "a much larger network fits."
    )


def _dead_centers(problem: Problem, network: Network, X: Floats) -> str | None:
    values = network.activations(X[:: 1 + len(X) * network.n_centers // 10_000_000])
    effects = np.ptp(values, axis=0) * _weight_sizes(problem, network).max(axis=1)
    dead = np.count_nonzero(effects < _NO_EFFECT)
    if not dead or network.n_centers == 1:
        return None
    return (
        f"Dead centres: {dead} of {network.n_centers} make no difference on the training rows, "
        "but cost cycles and flash. Ask for fewer."
    )


def _weight_sizes(problem: Problem, network: Network) -> Floats:
    """In deviations of each output."""
    return np.abs(network.weights) / problem.output_unit


def _bad_conditioning(problem: Problem, network: Network, sums: Floats) -> str | None:
    size = max(1.0, float(np.ptp(sums, axis=0).max()))
    ratio = _weight_sizes(problem, network).sum(axis=0).max() / size
    if ratio < 1000:
        return None
    return (
        f"Bad conditioning: the weights add up to {ratio:,.0f} times the output's range and "
        "cancel each other, so the C may not be accurate enough to export. Use a larger ridge "
        "or a smaller sigma."
    )
