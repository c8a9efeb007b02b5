"""What every precision promises alike: ranges, statuses, and outputs on failure."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rbfgen.arrays import Array, Bools, Floats, Ints
from rbfgen.errors import CheckFailed, InputError
from rbfgen.lower.front_ends import front_end_of
from rbfgen.model import Column, Network

OK = 0
INVALID_INPUT = -1
OUT_OF_RANGE = -2
INVALID_STATE = -3
WARMING_UP = -4
NO_ROOM = -8

_FLOAT32 = np.finfo(np.float32)


class Result(NamedTuple):
    """What the C returns for each row."""

    outputs: Array
    statuses: Ints  # of predict
    labels: Ints | None  # of classify: a class index, or a negative status


@dataclass(frozen=True)
class Ranges:
    """The accepted (low, high) of each input, and of each output of a regressor."""

    inputs: Floats
    outputs: Floats
    clips: Bools  # for each end of each output: the model saturates there, so it is no fault


def check_names(option: str, names: Iterable[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"{option} names {name!r}. It must be one of: {', '.join(known)}.")


def accepted_ranges(
    network: Network,
    overrides: Mapping[str, tuple[float, float]] | None = None,
    drifts: bool = False,
) -> Ranges:
    """A plant that `drifts` leaves the outputs of training, and learning must be able to follow."""
    overrides = front_end_of(network).by_input(overrides or {})
    check_names("--range", overrides, [c.name for c in (*network.inputs, *network.outputs)])
    for name, (low, high) in overrides.items():
        if not (np.isfinite(high - low) and low < high):
            raise InputError(f"the range of {name!r} must be finite, with LO below HI.")

    def limits(columns: Sequence[Column]) -> Floats:
        pairs = [overrides.get(column.name, column.accepted) for column in columns]
        return np.array(pairs, dtype=np.float64).reshape(-1, 2)

    outputs, clips = limits(network.outputs), np.zeros((len(network.outputs), 2), bool)
    for index, column in enumerate(network.outputs):
        if drifts and not column.clips and column.name not in overrides:
            ends = column.accepted + column.default_accepted
            outputs[index] = min(ends), max(ends)
            if network.output_curves and (curve := network.output_curves[index]):
                reach = (*column.accepted, curve.values[1], curve.values[-2])  # as `within_curves`
                outputs[index] = np.clip(outputs[index], min(reach), max(reach))
        if column.clips:
            outputs[index] = low, high = np.clip(outputs[index], *np.array(column.accepted))
            clips[index] = outputs[index] == column.accepted
            if low == high:
                raise InputError(
                    f"the model clips {column.name!r} to {column.accepted[0]:g}:"
                    f"{column.accepted[1]:g}, and --range can only narrow that."
                )
    ranges = Ranges(limits(network.inputs), outputs, clips)
    used = np.flatnonzero(network.layer.used_inputs)
    checked = [(network.inputs[slot], ranges.inputs[slot]) for slot in used]
    for column, (low, high) in (*checked, *zip(network.outputs, ranges.outputs, strict=True)):
        if max(-low, high) > 1e37 or high - low < 1e-30:
            raise CheckFailed(
                f"a C float cannot hold {column.name!r}, which spans {low:g} to {high:g}. "
                "Change its unit and train again."
            )
    return ranges


def to_float32(values: Array | float) -> Array:
    """Rounded as a C literal would be. Subnormals become 0, as many FPUs make them."""
    with np.errstate(over="ignore"):
        rounded = np.asarray(values, dtype=np.float32)
    return np.where(np.abs(rounded) < _FLOAT32.tiny, np.float32(0), rounded)


def input_statuses(values: Array, limits: Array) -> Ints:
    """The status of each row of used inputs. NaN or infinity anywhere outranks a range fault."""
    inside = ((values >= limits[:, 0]) & (values <= limits[:, 1])).all(axis=1)
    faults = np.where(np.isfinite(values).all(axis=1), OUT_OF_RANGE, INVALID_INPUT)
    return np.where(inside, OK, faults).astype(np.int64)


def nearest_accepted(values: Array, limits: Array) -> tuple[Ints, Array]:
    """Each row's status, and the rows that get an answer: the finite ones, held within limits."""
    statuses = input_statuses(values, limits)
    return statuses, np.clip(values[statuses != INVALID_INPUT], limits[:, 0], limits[:, 1])


def merge_refused(statuses: Ints, answers: Result) -> Result:
    """Put the answers among the invalid rows, whose outputs are all 0.

    A fault of the inputs outranks the answer's own status, and takes the place of its label.
    """
    answered = statuses != INVALID_INPUT

    def spread(values: Array) -> Array:
        rows = np.zeros((len(statuses), *values.shape[1:]), values.dtype)
        rows[answered] = values
        return rows

    def unless_refused(values: Ints) -> Ints:
        return np.where(statuses == OK, spread(values), statuses)

    labels = None if answers.labels is None else unless_refused(answers.labels)
    return Result(spread(answers.outputs), unless_refused(answers.statuses), labels)


def checksum(words: Array) -> int:
    """Of 32-bit words, as the C's `mix` makes it."""
    total = 0
    for word in words.tolist():
        total = ((total << 5 | total >> 27) + word + 1) & 0xFFFFFFFF
    return total
