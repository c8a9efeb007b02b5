"""What the chip answers for a table, with what the user should know about it."""

from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Array, Bools, Floats
from rbfgen.model import Network
from rbfgen.model.columns import accepted_limits
from rbfgen.model.ellipsoids import JUST_NOVEL, MAX_FLOAT_NOVELTY, NO_CLASS
from rbfgen.table.model_data import ModelData
from rbfgen.table.spelling import shown


@dataclass(frozen=True)
class Answers:
    """Beyond a range, they are those for the nearest accepted input, as in the C."""

    predicted: Array  # labels, or outputs of shape (rows, outputs)
    refused: Bools  # the rows whose status is not OK
    notes: list[str]


def chip_answers(network: Network, data: ModelData) -> Answers:
    """In the precision that the model was trained for. float64 stands in for float32."""
    if network.anomaly:
        return Answers(_run(network, data.X)[0], np.zeros(len(data.X), bool), [])
    limits = accepted_limits(network.inputs)
    nearest = np.clip(data.X, *limits)
    outside = (nearest != data.X) & network.layer.used_inputs
    predicted, beyond = _run(network, nearest)
    if network.classes:
        decided = network.recall(data.X)
        if network.classes.one_class:
            decided[outside.any(axis=1)] = 0
        labels = np.array(network.classes.labels)
        predicted = np.where(decided == NO_CLASS, predicted, labels[decided])
        outside[decided != NO_CLASS] = False
    notes = [_describe_refusals(network, data, outside)] if outside.any() else []
    refused = outside.any(axis=1)
    if count := np.count_nonzero(beyond & ~refused):
        notes.append(f"The C gives OUT_OF_RANGE for {count:,} rows whose output passes its range.")
    return Answers(predicted, refused | beyond, notes)


def chip_novelty(network: Network, X: Floats) -> Floats:
    """As the C in float32: finite, and above 1 beyond a range unless the row was taught."""
    low, high = accepted_limits(network.inputs)
    is_outside = (((low > X) | (high < X)) & network.ellipsoids.used_inputs).any(axis=1)
    is_outside &= network.ellipsoids.recall(X) == NO_CLASS
    return np.asarray(np.clip(network.novelty(X), JUST_NOVEL * is_outside, MAX_FLOAT_NOVELTY))


def chip_alarms(network: Network, answers: Answers) -> Bools:
    """The rows that an anomaly model, or an imported one-class machine, flags."""
    if network.classes:
        return np.asarray(answers.predicted == network.classes.labels[0])
    return np.asarray(answers.predicted[:, 0] > 1)


def _run(network: Network, X: Floats) -> tuple[Array, Bools]:
    """The predictions for accepted rows, and whether each has an output beyond its range."""
    labels = np.array(network.classes.labels if network.classes else ())
    target, precision = network.trained_for.target, network.trained_for.precision
    if network.trained_for.is_coarser_in_c:
        from rbfgen.emit import ExportOptions  # slow to load, and most models need none of it
        from rbfgen.emit.generate import generate_anyway

        options = ExportOptions.of(network, target=target or "generic", precision=precision)
        result = generate_anyway(network, options).program.run_float(X)
        predicted = labels[result.labels] if network.classes else result.outputs.astype(float)
        return predicted, result.statuses != 0
    if network.classes:
        return labels[network.classes.choose(network.sums(X))], np.zeros(len(X), bool)
    if network.anomaly:
        return chip_novelty(network, X)[:, None], np.zeros(len(X), bool)
    outputs = network.scores(X)
    held = np.clip(outputs, *accepted_limits(network.outputs))
    return held, np.asarray((held != outputs).any(axis=1))


def _describe_refusals(network: Network, data: ModelData, outside: Bools) -> str:
    row, index = np.unravel_index(outside.argmax(), outside.shape)
    column = network.inputs[index]
    return (
        f"{outside.any(axis=1).sum():,} of {len(outside):,} rows lie outside the model's range, "
        "where its C gives OUT_OF_RANGE and the answer for the nearest accepted input. The first "
        f"is line {data.line(data.rows[row])}: {shown(column.name)} is {data.X[row, index]:g}, not "
        f"within {column.accepted[0]:g} to {column.accepted[1]:g}."
    )
