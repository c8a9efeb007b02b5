"""The rows that a report is measured on."""

from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Array, Bools, Floats
from rbfgen.errors import InputError
from rbfgen.lower import OK, accepted_ranges, probe_rows
from rbfgen.lower.interface import input_statuses, to_float32
from rbfgen.model import Network, metrics
from rbfgen.model.ellipsoids import NO_CLASS

_MAX_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class ReportRows:
    X: Floats
    truth: Array | None  # outputs (rows, outputs), or class indices with -1 for an unknown label
    is_data: bool  # or else probe points
    notes: list[str]
    refused: Bools | bool = False  # X holds the nearest accepted input for these rows
    counts_alarms: bool = False

    @property
    def description(self) -> str:
        return f"{len(self.X):,} {'rows of data' if self.is_data else 'probe points'}"


@dataclass(frozen=True)
class Score:
    """Against the true outputs: a classifier has an accuracy, and a regressor an RMSE for each."""

    accuracy: float | None = None
    rmse: list[float] | None = None
    flagged: float | None = None  # an anomaly model has no true outputs, only its share of alarms


def choose_sample(network: Network, X: Floats | None, y: Array | None) -> ReportRows:
    """A refused row counts as it does in `evaluate`, for the model and for each build."""
    ranges = accepted_ranges(network)
    if X is None:
        return ReportRows(probe_rows(network, ranges, seed=2), None, False, [])
    used, notes = network.layer.used_inputs, []
    statuses = input_statuses(to_float32(X[:, used]), to_float32(ranges.inputs[used]))
    # These get an answer as they are, wherever they lie.
    is_answered = (network.recall(X) != NO_CLASS) | network.detects_anomalies
    kept, refused = np.arange(len(X)), (statuses != OK) & ~is_answered
    if refused.all():
        raise InputError(
            "no row of the data lies in the model's range. Check its columns and units."
        )
    if refused.any():
        counted = "as errors" if network.classes else "at the nearest accepted input"
        notes.append(f"Counted {counted}: {refused.sum():,} rows that the C refuses.")
    X = np.where(is_answered[:, None], X, np.clip(X, *ranges.inputs.T))
    if len(kept) > _MAX_ROWS:
        notes.append(f"Measured on a random {_MAX_ROWS:,} of {len(kept):,} rows.")
        kept = np.sort(np.random.default_rng(0).choice(kept, _MAX_ROWS, replace=False))
    if network.anomaly:
        return ReportRows(X[kept], None, True, notes, counts_alarms=True)
    if y is None:
        names = ", ".join(map(repr, network.output_names))
        notes.append(f"Accuracy is not measured: the data needs true values under {names}.")
        return ReportRows(X[kept], None, True, notes)
    truth = y[kept]
    if network.classes:
        indices = {label: index for index, label in enumerate(network.classes.labels)}
        truth = np.array([indices.get(label, -1) for label in truth.tolist()])
        if unknown := int((truth < 0).sum()):
            notes.append(
                f"Counted as errors: {unknown:,} rows whose label the model does not know."
            )
    return ReportRows(X[kept], truth, True, notes, refused[kept])


def model_answers(network: Network, X: Floats) -> Array:
    """In the form of ReportRows.truth."""
    if network.classes:
        return network.class_indices(X)
    if network.anomaly:
        return 1 * (network.novelty(X) > 1)
    return np.asarray(np.clip(network.sums(X), *accepted_ranges(network).outputs.T))


def score(sample: ReportRows, answers: Array) -> Score | None:
    if sample.counts_alarms:
        return Score(flagged=float(answers.mean()))
    if sample.truth is None:
        return None
    if sample.truth.ndim == 1:
        return Score(
            accuracy=float(np.mean((sample.truth == answers) & ~np.asarray(sample.refused)))
        )
    return Score(rmse=metrics.rmse(sample.truth, answers).tolist())
