"""Which columns only count or time the rows, and so are neither inputs nor outputs."""

import re

import numpy as np

from rbfgen.arrays import Floats, are_whole
from rbfgen.errors import InputError
from rbfgen.table.field import Field
from rbfgen.table.spelling import without_unit

_TIME_UNIT = r"(s|sec|secs|seconds|ms|us|µs|ns|min|minutes|h|hours|utc|local)"
_STAMP = re.compile(
    rf"(unix|log)?(timestamp|datetime|date|epoch|unixtime|millis|micros){_TIME_UNIT}?"
)
_CLOCK = re.compile(
    rf"(elapsed|log|system|sample)?(time|zeit|uptime|elapsed|ticks?){_TIME_UNIT}?|t{_TIME_UNIT}"
    r"|ms|secs?|seconds"
)
_COUNTER = re.compile(
    r"(row|line|record|sample|seq|sequence|serial|run|test|obs|frame|entry|packet)"
    r"(no|nr|num|number|id|index)?|id|idx|index|no|nr|num|number|unnamed0|"
)
# These may also name a setting, such as a calibration point, so their values must count the rows.
_MAYBE_COUNTER = re.compile(r"[nik]|(point|pt|trial|item|measurement)(no|nr|num|number|index)?")
_RUN = re.compile(r"(run|test|trial|session|recording|experiment)(no|nr|num|number|id|index)?")
_MIN_RUN_ROWS = 15  # in the mean; a duration that a sweep sets has fewer steps
_ID_SUFFIX = re.compile(r".*([ _](id|ID|Id)|[a-z]I[dD])")
_EPOCHS = [(1e9 * unit, 4e9 * unit) for unit in (1, 1e3)]  # Unix time, in s and in ms


def known_values(field: Field) -> Floats:
    return np.asarray(field.numbers[~np.isnan(field.numbers)])


def varies(field: Field) -> bool:
    values = known_values(field)
    return bool((values != values[:1]).any())


def only_rises(field: Field) -> bool:
    values = known_values(field)
    return len(values) > 5 and bool((values[1:] > values[:-1]).all())


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def is_timestamp(field: Field) -> bool:
    if field.kind != "number":
        return field.kind == "time"
    names = {_letters(field.name), _letters(without_unit(field.name))}
    if any(map(_STAMP.fullmatch, names)):
        return True
    values = known_values(field)
    if field.named:  # a capital T is a temperature
        suspect = any(map(_CLOCK.fullmatch, names)) or field.name == "t"
    else:
        suspect = any(((low < values) & (values < high)).all() for low, high in _EPOCHS)
    if not suspect or len(values) < 3:
        return False
    # A clock runs one way, bar a reset; a duration that was set for each row repeats or jumps.
    steps = np.diff(values)
    one_way = max((steps >= 0).mean(), (steps <= 0).mean()) >= 0.95
    return bool(one_way and 2 * len(np.unique(values)) > len(values)) or _restarts(values)


def _rises_in_runs(steps: Floats) -> bool:
    """Whether these steps from row to row go up, but for the starts of long runs."""
    return bool(np.sum(steps > 0) >= (_MIN_RUN_ROWS - 1) * (1 + np.sum(steps < 0)))


def _restarts(values: Floats) -> bool:
    steps = np.diff(values)
    return _rises_in_runs(steps) and bool(2 * np.count_nonzero(steps) > len(steps))


def _counts_in_runs(values: Floats) -> bool:
    """Whether the values count up by one, and go back to 0 or 1 now and then."""
    counts_on = np.diff(values) == 1
    return (
        len(values) > 2 and counts_on.mean() > 0.6 and (counts_on | (values[1:] <= 1)).mean() > 0.95
    )


def is_run_number(field: Field) -> bool:
    """Whether the name says so, and each value is that of one stretch of rows."""
    if field.kind != "number" or not _RUN.fullmatch(_letters(field.name)):
        return False
    values = known_values(field)
    count = len(np.unique(values))
    in_stretches = np.count_nonzero(np.diff(values)) == count - 1
    return bool(1 < count <= len(values) / 2 and in_stretches and are_whole(values))


def counts_rows(field: Field) -> bool:
    """Whether the values are 0, 1, 2... or 1, 2, 3..., as a row number or a sweep has them."""
    if field.kind != "number" or len(field.numbers) < 3:
        return False
    starts = field.numbers - np.arange(len(field.numbers))
    starts = starts[~np.isnan(starts)]
    return bool(starts.size > 2 and starts[0] in (0, 1) and (starts[:-1] == starts[0]).all())


def is_row_number(field: Field, has_header: bool) -> bool:
    """Whether the name says so, and the values agree."""
    if field.kind != "number" or not has_header:
        return False
    values = known_values(field)
    if not field.named:
        return field.position == 1 and (_all_different(values) or _counts_in_runs(values))
    if _COUNTER.fullmatch(_letters(field.name)) or _ID_SUFFIX.fullmatch(field.name):
        return _all_different(values) or _counts_in_runs(values)
    is_long = _counts_in_runs(values) and _rises_in_runs(np.diff(values))
    return bool(_MAYBE_COUNTER.fullmatch(_letters(field.name))) and (counts_rows(field) or is_long)


def _all_different(values: Floats) -> bool:
    return are_whole(values) and len(np.unique(values)) >= max(2, 0.95 * len(values))


def check_unnamed_counter(counter: Field, inputs: list[Field], outputs: Floats) -> None:
    """Refuse to leave out a nameless 0, 1, 2... that the outputs may depend on.

    What the other inputs do not explain is alike in neighbouring rows if they do.
    """
    others = np.column_stack([np.ones(len(outputs)), *(field.numbers for field in inputs)])
    known = np.isfinite(others).all(axis=1) & np.isfinite(outputs).all(axis=1)
    others, outputs = (
        matrix[known] / np.abs(matrix[known]).max(axis=0, initial=np.finfo(float).tiny)
        for matrix in (others, outputs)
    )
    rest = outputs - others @ np.linalg.lstsq(others, outputs)[0]
    likeness = (rest[1:] * rest[:-1]).sum(axis=0) / (np.square(rest).sum(axis=0) + 1e-20)
    if (likeness > min(0.3, 3 / np.sqrt(max(1, len(rest))))).any():
        raise InputError(
            f"{counter} counts up by one, and may be a row number or an input. Leave it out "
            f"with --ignore {counter.position}, or list the inputs with --features."
        )
