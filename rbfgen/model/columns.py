"""Named inputs and outputs, with the ranges seen in training and those that the C accepts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rbfgen.arrays import Floats, are_whole
from rbfgen.errors import InputError
from rbfgen.model.limits import MAX_CATEGORIES, MAX_NAME_LENGTH, check_count


@dataclass(frozen=True)
class Column:
    name: str
    low: float
    high: float
    whole: bool = False  # training saw only whole numbers
    accepted: tuple[float, ...] = ()  # (low, high); left empty, it is `default_accepted`
    clips: bool = False  # an output that saturates at its accepted range, which is no fault
    monotone: int = 0  # an input with which every output must rise (1) or fall (-1)
    categories: tuple[str, ...] = ()  # an input whose values 0, 1, 2... stand for these words

    def __post_init__(self) -> None:
        check_count("characters in a column name", len(self.name), MAX_NAME_LENGTH)
        object.__setattr__(self, "low", float(self.low))
        object.__setattr__(self, "high", float(self.high))
        object.__setattr__(self, "whole", bool(self.whole))
        self._check_range(self.low, self.high)
        object.__setattr__(self, "categories", tuple(self.categories))
        check_count("categories in a column", len(self.categories), MAX_CATEGORIES)
        for word in self.categories:
            check_count("characters in a category", len(word), MAX_NAME_LENGTH)
        if len(set(self.categories)) < len(self.categories):
            raise InputError(f"column {self.name!r} lists a category twice.")
        if self.accepted:
            self._check_range(*self.accepted)
        accepted = tuple(map(float, self.accepted)) or self.default_accepted
        object.__setattr__(self, "accepted", accepted)

    def _check_range(self, low: float, high: float) -> None:
        if not (math.isfinite(high - low) and low <= high):
            raise InputError(
                f"column {self.name!r} has the range {low} to {high}; "
                "a range must be finite and ascending."
            )

    @property
    def span(self) -> float:
        """The size that errors are judged against. A constant column has only its magnitude."""
        return (self.high - self.low) or abs(self.low) or 1.0

    @property
    def default_accepted(self) -> tuple[float, float]:
        """For a file that stores none, as in version 1: a quarter of the span on each side."""
        return self.low - self.span / 4, self.high + self.span / 4

    def with_categories(self, words: Sequence[str]) -> "Column":
        """It then accepts only the range of their numbers."""
        accepted = (0, len(words) - 1) if len(words) > 1 else self.accepted
        return replace(self, categories=tuple(words), accepted=accepted)

    def numbers_of(self, cells: Sequence[object]) -> list[object]:
        """The cells, with each category's number in place of its word."""
        try:
            return [self.categories.index(c) if isinstance(c, str) else c for c in cells]
        except ValueError:
            word = next(c for c in cells if isinstance(c, str) and c not in self.categories)
            known = ", ".join(map(repr, self.categories))
            raise InputError(f"{self.name!r} holds {word!r}; the model knows {known}.") from None


def accepted_limits(columns: Sequence[Column]) -> Floats:
    """The lower limits, then the upper ones."""
    return np.transpose([column.accepted for column in columns])


def clip_limits(outputs: Sequence[Column]) -> Floats:
    """The same, but infinite for an output that does not saturate."""
    return np.transpose([c.accepted if c.clips else (-np.inf, np.inf) for c in outputs])


def describe_columns(
    values: Floats, names: Sequence[str] | None = None, prefix: str = "x"
) -> tuple[Column, ...]:
    """One Column for each column of a matrix. Without names they are x0, x1 and so on."""
    if names is None:
        names = [f"{prefix}{index}" for index in range(values.shape[1])]
    return tuple(
        Column(str(name), column.min(), column.max(), are_whole(column))
        for name, column in zip(names, values.T, strict=True)
    )
