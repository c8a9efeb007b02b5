"""What the rivals share: integer inputs, validation, and being built for the Cortex-M0+."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from public_sets import M0, PublicSet
from sklearn.model_selection import KFold

from rbfgen.arrays import Array, Floats
from rbfgen.run import Firmware

INPUT_LIMIT = 32_000
_FOLDS, _ENOUGH_VALIDATION_ROWS = 4, 350
_TIMED_ROWS = 100


class Limits(NamedTuple):
    cycles: int
    flash: int


class Entry(NamedTuple):
    """A model that was built and found to fit."""

    model: str
    error: float
    cycles: int
    flash: int


class Code(NamedTuple):
    """C that defines `int rival(const int32_t *input, int32_t *output)`."""

    model: str
    sources: dict[str, str]
    output_unit: float


@dataclass(frozen=True)
class Recipe:
    """How to fit a model with a `predict`, and to write it as C, from its best form down."""

    fit: Callable[[Floats, Array], Any]
    write: Callable[[Any], Iterator[Code]]


def in_integers(data: PublicSet) -> PublicSet:
    """Classes as numbers, and outputs standardised. Each input is scaled for the rival, at no cost
    to it, so that twice its range fills 16 bits; a test row beyond that is clipped, not refused."""
    low, span = data.X.min(axis=0), np.ptp(data.X, axis=0)
    X, test_X = (
        np.rint(((rows - low) / np.where(span, span, 1) - 0.5).clip(-1, 1) * INPUT_LIMIT)
        for rows in (data.X, data.test_X)
    )
    if data.classify:
        y, test_y = (np.searchsorted(np.unique(data.y), part) for part in (data.y, data.test_y))
    else:
        y, test_y = ((p - data.y.mean(axis=0)) / data.y.std(axis=0) for p in (data.y, data.test_y))
    return replace(data, X=X, y=y, test_X=test_X, test_y=test_y)


def n_sums(data: PublicSet) -> int:
    if not data.classify:
        return data.y.size // len(data.y)
    return 1 if data.y.max() == 1 else int(data.y.max()) + 1


def validation_error(data: PublicSet, recipe: Recipe) -> float:
    errors: list[float] = []
    for trained, held in KFold(_FOLDS, shuffle=True, random_state=0).split(data.X):
        fold = replace(data, test_y=data.y[held])
        errors.append(
            fold.error(recipe.fit(data.X[trained], data.y[trained]).predict(data.X[held]))
        )
        if len(errors) * len(held) >= _ENOUGH_VALIDATION_ROWS:
            break
    return float(np.mean(errors))


def best_within(data: PublicSet, recipes: Iterable[Recipe], limits: Limits) -> Entry | None:
    """The recipe with the least validation error, among those whose C fits.

    Its cycles are the most that some training rows take, which may be less than its worst case.
    """
    rows = data.X[:: 1 + len(data.X) // _TIMED_ROWS].astype(np.int32)
    for recipe in sorted(recipes, key=lambda recipe: validation_error(data, recipe)):
        for code in recipe.write(recipe.fit(data.X, data.y)):
            chip = Firmware(code.sources, M0)
            if (flash := chip.image("rival").flash) > limits.flash:
                continue
            cycles = int(chip.call("rival", rows, n_sums(data), timed=True).costs.max())
            if cycles <= limits.cycles:
                calls = chip.call("rival", data.test_X.astype(np.int32), n_sums(data))
                outputs = calls.returns if data.classify else calls.outputs / code.output_unit
                return Entry(
                    code.model, data.error(outputs.reshape(data.test_y.shape)), cycles, flash
                )
    return None


def c_array(kind: str, name: str, values: Sequence[Any] | Array) -> str:
    return f"static const {kind} {name}[] = {{{', '.join(map(str, values))}}};"
