"""A column of a few words as one input, which holds each word's number."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbfgen.arrays import Floats, Ints
from rbfgen.errors import InputError
from rbfgen.model.limits import MAX_CATEGORIES
from rbfgen.table.field import Field, Kind
from rbfgen.table.labels import looks_like_classes
from rbfgen.table.spelling import MISSING_LABELS, fold, shown
from rbfgen.table.table import Table, listed

# A text column that --features does not name may have at most 12 words, with 5 rows for each.
_MAX_OFFERED, _MIN_ROWS_EACH = 12, 5
_MAX_TESTED_ROWS = 1500
_MIN_Z_SCORE = 4.0  # above the usual 3, since pairs of neighbours share their rows


@dataclass(frozen=True, eq=False)
class CategoryField(Field):
    categories: tuple[str, ...] = ()

    @classmethod
    def of(cls, field: Field, categories: Sequence[str]) -> "CategoryField":
        return cls(field.name, field.position, field.named, field.cells, None, (), (*categories,))

    @cached_property
    def kind(self) -> Kind:
        return "number"

    @cached_property
    def numbers(self) -> Floats:
        """Letter case and spaces do not count."""
        known = {fold(word): number for number, word in enumerate(self.categories)}
        cells, places = np.unique(self.cells.texts, return_inverse=True)
        return np.asarray(np.array([known.get(fold(c), np.nan) for c in cells.tolist()])[places])


def as_known_categories(table: Table, field: Field, categories: Sequence[str]) -> CategoryField:
    """For an existing model, which has no number for any other word."""
    coded = CategoryField.of(field, categories)
    for row in np.flatnonzero(np.isnan(coded.numbers) & table.intact):
        if (cell := field.cells.texts[row]).lower() not in MISSING_LABELS and cell:
            raise InputError(
                f"line {table.line(row)}, {field}: the model was not trained on {shown(cell)}. "
                f"It knows {listed(map(shown, categories))}."
            )
    return coded


def as_categories(table: Table, field: Field, outputs: Sequence[Field]) -> CategoryField:
    """Words with like outputs get neighbouring numbers, so that one input can tell them apart."""
    words = list(_counted_words(table, field))
    if len(words) > MAX_CATEGORIES:
        raise InputError(
            f"{field} holds {len(words):,} different words, and an input takes up to "
            f"{MAX_CATEGORIES}. Merge some, or leave the column out."
        )
    if outputs:
        numbers, targets = CategoryField.of(field, words).numbers, _targets(outputs)
        means = np.array([targets[numbers == number].mean(axis=0) for number in range(len(words))])
        means -= means.mean(axis=0)
        direction = np.linalg.svd(means, full_matrices=False)[2][0]  # in which they differ most
        ranks = means @ direction * np.sign(direction[np.abs(direction).round(6).argmax()])
        words = [words[index] for index in np.argsort(ranks.round(9), kind="stable")]
    numbered = listed(f"{number} for {shown(word)}" for number, word in enumerate(words))
    table.notes.append(f"Read {field} as {numbered}; the header has an enum of them.")
    return CategoryField.of(field, words)


def helps_as_categories(
    table: Table, field: Field, inputs: Sequence[Field], outputs: Sequence[Field]
) -> bool:
    """Whether a text column that nobody asked for has few words, and tells of the outputs."""
    if not outputs or len(set(map(fold, field.cells.sample))) > _MAX_OFFERED:
        return False
    counts = _counted_words(table, field)
    if not 2 <= len(counts) <= _MAX_OFFERED or min(counts.values()) < _MIN_ROWS_EACH:
        return False
    rows = np.flatnonzero(table.intact)
    numbers, targets = CategoryField.of(field, list(counts)).numbers[rows], _targets(outputs)[rows]
    # Gaps would stop a run that never asked for the column. Another name for the output is a leak.
    is_leak = not any(np.ptp(targets[numbers == n], axis=0).any() for n in range(len(counts)))
    if np.isnan(numbers).any() or is_leak:
        return False
    rng = np.random.default_rng(0)
    tested = rng.permutation(len(rows))[:_MAX_TESTED_ROWS]
    numbers, targets = numbers[tested], targets[tested]
    # Any two rows show an effect on the mean, and neighbours one that hangs on the other inputs.
    partners = [np.roll(np.arange(len(tested)), 1)]
    if inputs:
        partners.append(_nearest(_standardised([f.numbers for f in inputs])[rows[tested]]))
    return any(_differ_more(numbers, targets, partner) for partner in partners)


def _counted_words(table: Table, field: Field) -> dict[str, int]:
    """In alphabetical order, each in its commonest spelling."""
    spellings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for cell, count in Counter(field.cells.texts[table.intact].tolist()).most_common():
        if cell and cell.lower() not in MISSING_LABELS:
            counts[spellings.setdefault(fold(cell), cell)] += count
    return dict(sorted(counts.items()))


def _targets(outputs: Sequence[Field]) -> Floats:
    """The outputs, or for a classifier a column for each class."""
    if len(outputs) > 1 or not looks_like_classes(outputs[0]):
        return _standardised([field.numbers for field in outputs])
    labels, codes = np.unique(outputs[0].cells.texts, return_inverse=True)
    commonest = np.argsort(-np.bincount(codes), kind="stable")[: min(len(labels), MAX_CATEGORIES)]
    return np.asarray(codes[:, None] == commonest, np.float64)


def _standardised(columns: Sequence[Floats]) -> Floats:
    """A missing value stands at the mean."""
    values = np.ma.masked_invalid(np.column_stack(columns))
    return np.asarray(((values - values.mean(axis=0)) / values.std(axis=0)).filled(0.0))


def _nearest(points: Floats) -> Ints:
    distances = np.square(points).sum(axis=1) - 2 * points @ points.T
    np.fill_diagonal(distances, np.inf)
    return np.asarray(distances.argmin(axis=1))


def _differ_more(numbers: Floats, targets: Floats, partners: Ints) -> bool:
    """Welch's test: are two rows' outputs further apart when their words differ?"""
    gaps = np.linalg.norm(targets - targets[partners], axis=1)
    alike, unlike = gaps[numbers == numbers[partners]], gaps[numbers != numbers[partners]]
    if min(len(alike), len(unlike)) < _MIN_ROWS_EACH:
        return False
    error = np.sqrt(alike.var() / len(alike) + unlike.var() / len(unlike))
    return bool(unlike.mean() - alike.mean() > _MIN_Z_SCORE * error)
