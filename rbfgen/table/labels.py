"""A column read as class labels."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Array, Bools, Ints, are_whole
from rbfgen.errors import InputError
from rbfgen.model import Label
from rbfgen.model.limits import MAX_NAME_LENGTH, MAX_OUTPUTS, check_count
from rbfgen.table.field import Field
from rbfgen.table.roles import known_values
from rbfgen.table.spelling import (
    MISSING_LABELS,
    fold,
    is_missing,
    is_number,
    shown,
    tidy,
    without_unit,
)
from rbfgen.table.table import MAX_LIKELY_CLASSES, Table, listed

_CODE = re.compile(r"0\d+|0[xX].*|\d{16,}")  # a number would not keep this spelling
_CLASS_NAME = re.compile(
    r"(.*[\W_])?(class|label|category|kind|type|species|digit)([\W_].*)?", re.I
)
_MAX_CLASSES_WITH_UNIT = 8  # the brackets may hold a legend, as in "state (0-3)"
_MIN_ROWS_PER_CLASS = 5
# A straight line explains this much of even a bent curve, and seldom of class numbers.
_MAX_UNEXPLAINED = 0.2


@dataclass(frozen=True)
class Labels:
    distinct: list[Label]
    codes: Ints  # an index into `distinct` for each row, or -1 for none

    @property
    def missing(self) -> Bools:
        return self.codes < 0

    def of(self, rows: Bools | Ints) -> Array:
        return np.asarray(np.array(self.distinct)[self.codes[rows]])


def names_a_class(field: Field) -> bool:
    return bool(_CLASS_NAME.fullmatch(field.name))


def looks_like_classes(field: Field) -> bool:
    if field.kind != "number":
        return True
    values = known_values(field)
    if not are_whole(values):
        return False
    count = len(np.unique(values))
    if names_a_class(field):
        return count <= MAX_OUTPUTS
    repeated = count == 2 < len(values) or count * _MIN_ROWS_PER_CLASS <= len(values)
    return 2 <= count <= MAX_LIKELY_CLASSES and repeated and not _has_unit(field)


def is_swept(field: Field, inputs: list[Field]) -> bool:
    """For a few whole numbers: whether they are the steps of a sweep, and so no class numbers.

    Raises InputError where they could be either.
    """
    if field.kind != "number" or names_a_class(field):
        return False
    steps = np.diff(np.unique(known_values(field)))
    if len(steps) < 2:
        return False
    columns = np.column_stack([np.ones(len(field.numbers)), *(f.numbers for f in (*inputs, field))])
    columns = columns[np.isfinite(columns).all(axis=1)]
    columns = columns / np.abs(columns).max(axis=0, initial=np.finfo(float).tiny)
    known, values = columns[:, :-1], columns[:, -1]
    left = values - known @ np.linalg.lstsq(known, values)[0]
    has_rows = len(values) > 2 * known.shape[1]
    follows_inputs = has_rows and left.var() < _MAX_UNEXPLAINED * values.var()
    if steps.min() > 1:  # nobody numbers classes so, unless as codes that have no order
        return bool(follows_inputs or (len(steps) > 2 and not np.ptp(steps)))
    if follows_inputs and len(steps) > 2:
        raise InputError(
            f"{field} holds {len(steps) + 1} whole numbers that follow the inputs in order, so "
            "they may be amounts or classes. Give --task regression or --task classification."
        )
    return False


def might_be_classes(field: Field) -> bool:
    """For numbers that look like amounts: whether enough doubt is left to mention it."""
    values = np.unique(known_values(field))
    max_classes = _MAX_CLASSES_WITH_UNIT if _has_unit(field) else MAX_OUTPUTS
    return len(values) <= max_classes and are_whole(values)


def _has_unit(field: Field) -> bool:
    return without_unit(field.name) != field.name


def is_numeric(table: Table, field: Field) -> bool:
    """Whether the labels can be numbers and lose nothing of their spelling."""
    cells = set(field.cells.texts[table.intact].tolist())
    return field.kind == "number" and all(
        is_missing(cell) or (is_number(cell) and not _CODE.fullmatch(cell)) for cell in cells
    )


def read_labels(table: Table, field: Field, numeric: bool) -> Labels:
    if numeric:
        known = table.intact & ~table.missing_numbers(field)
        values, inverse = np.unique(field.numbers[known], return_inverse=True)
        whole = are_whole(values) and (np.abs(values) < 2**53).all()
        codes = np.full(len(known), -1)
        codes[known] = inverse
        return Labels(values.astype(np.int64 if whole else np.float64).tolist(), codes)
    cells = np.where(table.intact, field.cells.texts, "").tolist()
    texts = {cell: tidy(cell) for cell in set(cells)}
    distinct = sorted({text for text in texts.values() if text.lower() not in MISSING_LABELS})
    check_count("characters in a label", max(map(len, distinct), default=0), MAX_NAME_LENGTH)
    index = {text: code for code, text in enumerate(distinct)}
    return Labels(list(distinct), np.array([index.get(texts[cell], -1) for cell in cells]))


def check_spellings(table: Table, field: Field, labels: Labels) -> None:
    """Refuse a label that looks like a slip of the hand for a commoner one."""
    counts = Counter(labels.codes[~labels.missing].tolist())
    commonest: dict[str, int] = {}
    for code, count in counts.most_common():
        label = str(labels.distinct[code])
        usual = commonest.setdefault(fold(label).rstrip("."), code)
        if usual != code and (len(label) > 1 or 4 * count <= counts[usual]):
            raise InputError(
                f"line {table.line(np.argmax(labels.codes == code))}, {field}: {shown(label)} "
                f"is nearly {shown(str(labels.distinct[usual]))}. Spell them alike, or give "
                "--task classification to keep them as two classes."
            )
    if lone := [shown(str(labels.distinct[code])) for code in counts if counts[code] == 1]:
        table.notes.append(
            f"Classes with a single row, which may be typing errors: {listed(lone)}."
        )
