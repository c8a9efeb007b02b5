"""Which rows are held out together.

A model meets other runs, later times and points between a grid's levels. Validation, the accepted
ranges and the novelty threshold all take their held-out rows from here, so that they meet the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rbfgen.arrays import Array, Bools, Floats, Ints
from rbfgen.errors import InputError
from rbfgen.model.levels import Design, find_design
from rbfgen.model.likeness import memory_of_log, near_copies
from rbfgen.model.provenance import HeldOut

N_FOLDS = 5
# With fewer, a level cannot be held out and still have enough neighbours to show a bend.
_MIN_LEVELS = 4
_MAX_BLOCKS = 40
_MEMORIES_PER_BLOCK = 8  # so that most of a block is unlike the rows on either side of it
_MAX_GROUP_SHARE = 0.9  # of a class: a group with more of it cannot be held out whole
_MAX_NAMES = 4


@dataclass(frozen=True)
class HoldOut:
    kind: HeldOut
    description: str  # follows the word "validated"
    held: Bools  # (rows, folds): the rows that each fold is scored on
    trained: Bools  # and those that it is fitted to
    design: Design
    units: Ints | None = None  # for a log or groups: the block or group of each row
    # For a grid: the column between whose levels each fold is scored.
    across: tuple[int, ...] = ()

    def take(self, index: Array) -> "HoldOut":
        levels = {column: levels[index] for column, levels in self.design.levels.items()}
        return replace(
            self,
            held=self.held[index],
            trained=self.trained[index],
            design=replace(self.design, levels=levels),
            units=None if self.units is None else self.units[index],
        )


def find_hold_out(
    X: Floats,
    outputs: Floats | None = None,
    labels: Ints | None = None,
    *,
    groups: Ints | None = None,
    repeats: Floats | None = None,
    time_ordered: bool = False,
    names: Sequence[str] = (),
    seed: int = 0,
) -> HoldOut:
    """The rows are in the order of the file. `names` are those of the inputs, then the outputs."""
    table = X if outputs is None else np.hstack([X, outputs])
    labels = np.zeros(len(X), np.int64) if labels is None else labels
    names = names or [f"x{index}" for index in range(table.shape[1])]
    design = find_design(table, X.shape[1], repeats)
    if groups is not None and np.ptp(groups) and not _are_levels(groups, design):
        return _by_groups(_in_order_of_appearance(groups), labels, design, time_ordered)

    free = [index not in design.levels for index in range(X.shape[1])]
    memory = 0 if design.grid else memory_of_log(X, np.array(free), labels)
    if time_ordered and (memory or not (design.grid or _is_sorted_by_a_column(table))):
        return _by_later_rows(labels, design)
    if memory:
        return _by_blocks(table, labels, design, memory)
    counts = {index: int(design.levels[index].max()) + 1 for index in design.levels}
    across = [index for index in design.grid if counts[index] >= _MIN_LEVELS]
    if across and not labels.any():
        found = _by_levels(design, across, names)
    else:
        found, across = _by_rows(table, X.shape[1], labels, design, seed), []
    # Two levels are a switch, and as many as the rows are no levels at all.
    unseen = [
        index
        for index in design.grid or [index for index in design.levels if index < X.shape[1]]
        if index not in across and 2 < counts[index] <= len(X) / 2
    ]
    if not unseen:
        return found
    caveat = f"it cannot see between the levels of {_listed(names, unseen)}"
    return replace(found, description=f"{found.description}; {caveat}")


def at_random(X: Floats, labels: Ints | None, seed: int) -> HoldOut:
    """For rows that are known to be independent."""
    labels = np.zeros(len(X), np.int64) if labels is None else labels
    return _by_rows(X, X.shape[1], labels, Design({}, ()), seed)


def of_windows(
    starts: Ints, length: int, labels: Ints, groups: Ints | None, time_ordered: bool
) -> HoldOut:
    """Windows are never shuffled, and no fold trains on one that overlaps one that it holds out."""
    design = Design({}, ())
    if groups is not None and np.ptp(groups):
        found = _by_groups(_in_order_of_appearance(groups), labels, design, time_ordered)
    elif time_ordered:
        found = _by_later_rows(labels, design)
    else:
        found = _folds("blocks", "on blocks of time", _blocks(labels, N_FOLDS), design)
    held_before = np.cumsum(np.pad(found.held, ((1, 0), (0, 0))), axis=0)
    first, last = np.searchsorted(starts, (starts - length + 1, starts + length))
    trained = found.trained & (held_before[last] == held_before[first])
    if not trained.size or trained.sum(axis=0).min() < 2:
        raise InputError(
            f"{len(starts):,} windows are too few to train on some and validate on others that "
            "they do not overlap. Record more, or give a shorter --window."
        )
    return replace(found, trained=trained)


def _are_levels(groups: Ints, design: Design) -> bool:
    """Whether a grid was saved as a file for each level. Its outer files must be trained on."""
    count = len(np.unique(groups))
    return any(
        len(np.unique(groups * len(groups) + design.levels[column])) == count >= _MIN_LEVELS
        and design.levels[column].max() + 1 == count
        for column in design.grid
    )


def _by_groups(groups: Ints, labels: Ints, design: Design, time_ordered: bool) -> HoldOut:
    count = int(groups.max()) + 1
    sizes = np.bincount(labels)
    keys, shared_rows = np.unique(labels * count + groups, return_counts=True)
    pairs = np.column_stack(np.divmod(keys, count))
    # A group with nearly all of a class is needed to train on, so it is cut into blocks of time.
    lone = pairs[shared_rows > _MAX_GROUP_SHARE * sizes[pairs[:, 0]], 1]
    is_cut = np.isin(groups, lone)
    if is_cut.all():
        single = "each of which is the only source of a class"
        found = _by_later_rows(labels, design) if time_ordered else None
        found = found or _folds("blocks", "on blocks of time", _blocks(labels, N_FOLDS), design)
        return replace(found, description=f"{found.description} within {count} groups, {single}")

    # Groups are dealt out class by class, so that each fold lacks as little of each as it can.
    rarest_first = pairs[np.argsort(sizes[pairs[:, 0]], kind="stable")]
    order = rarest_first[np.sort(np.unique(rarest_first[:, 1], return_index=True)[1])]
    order = order[~np.isin(order[:, 1], lone)]
    folds = np.zeros(count, np.int64)
    folds[order[:, 1]] = _deal(order[:, 0], contiguous=time_ordered)
    parts = np.where(is_cut, _blocks(labels + len(sizes) * groups, N_FOLDS), folds[groups])
    for label in range(len(sizes)):  # the last resort, where groups share their rare classes
        if sizes[label] and np.ptp(parts[labels == label]) == 0:
            parts[labels == label] = _blocks(labels, N_FOLDS)[labels == label]
    description = f"on {count:,} groups (files, runs or values of a column), " + (
        "the later ones held out whole" if time_ordered else "each held out whole"
    )
    if is_cut.any():
        description += ", but in blocks of time where one is nearly all that there is"
    return replace(_folds("groups", description, parts, design, time_ordered), units=groups)


def _deal(classes: Ints, contiguous: bool) -> Ints:
    """A fold for each group, given in time order within their classes."""
    sizes = np.bincount(classes)[classes]
    places = _places(classes)
    if contiguous:  # the last group is in the last fold
        spread = np.minimum(sizes, N_FOLDS)
        return np.asarray(N_FOLDS - spread + places * spread // sizes)
    # Many short groups may be pieces of one log, so neighbours go together, in twice five runs.
    runs = places * np.minimum(sizes, 2 * N_FOLDS) // sizes
    starts_run = np.r_[True, (np.diff(runs) != 0) | (np.diff(classes) != 0)]
    return np.asarray((np.cumsum(starts_run) - 1) % N_FOLDS)


def _by_later_rows(labels: Ints, design: Design) -> HoldOut:
    description = "on the later rows" + " of each class" * bool(labels.any())
    return _folds("blocks", description, _blocks(labels, N_FOLDS), design, from_the_past=True)


def _by_blocks(table: Floats, labels: Ints, design: Design, memory: int) -> HoldOut:
    rounds = len(table) // (_MEMORIES_PER_BLOCK * memory * N_FOLDS * (int(labels.max()) + 1))
    count = N_FOLDS * int(np.clip(rounds, 1, _MAX_BLOCKS // N_FOLDS))
    blocks = _blocks(labels, count)
    if (originals := near_copies(table)) is not None:
        blocks = blocks[np.unique(originals, return_index=True)[1]][originals]
    description = f"on {count} blocks of time, as neighbouring rows are alike"
    return replace(_folds("blocks", description, blocks % N_FOLDS, design), units=blocks)


def _by_levels(design: Design, across: list[int], names: Sequence[str]) -> HoldOut:
    """Each fold lacks some inner levels of one column, never two that are neighbours."""
    held, columns = [], []
    n_each = -(-N_FOLDS // len(across))
    for column in across:
        levels = design.levels[column]
        inner = (levels > 0) & (levels < levels.max())
        period = min(N_FOLDS, int(levels.max()) - 1)
        for phase in np.unique(np.linspace(0, period - 1, n_each).round()):
            held.append(inner & ((levels - 1) % period == phase))
            columns.append(column)
    masks = np.column_stack(held)
    description = f"between the levels of {_listed(names, across)}"
    return HoldOut("levels", description, masks, ~masks, design, across=tuple(columns))


def _by_rows(table: Floats, n_inputs: int, labels: Ints, design: Design, seed: int) -> HoldOut:
    originals = near_copies(np.column_stack([table, labels]))
    description = "on random rows" + ", with near-copies kept together" * (originals is not None)
    if originals is None:
        originals = np.arange(len(table))
    first = np.unique(originals, return_index=True)[1]
    first = first[np.lexsort(table[first].T[::-1][-3:])]  # the file's order must not matter
    order = first[np.lexsort((np.random.default_rng(seed).random(len(first)), labels[first]))]
    if n_inputs == 1 and not labels.any() and len(first) >= N_FOLDS + 2:
        # Points on a curve: a fold that lacked an end, or two neighbours, would be judged on that.
        order = first[1:-1]
    parts = np.full(len(first), -1)
    parts[originals[order]] = np.arange(len(order)) % N_FOLDS
    return _folds("rows", description, parts[originals], design)


def _folds(
    kind: HeldOut, description: str, parts: Ints, design: Design, from_the_past: bool = False
) -> HoldOut:
    """A fold for each part. Rows of the part -1 are always trained on."""
    numbers = np.unique(parts[parts >= 0])
    if from_the_past:  # only the last parts are held out, so that most rows are trained on
        numbers = numbers[max(1, len(numbers) - 2 + (len(numbers) < N_FOLDS)) :]
    held = parts[:, None] == numbers
    trained = parts[:, None] < numbers if from_the_past else ~held
    return HoldOut(kind, description, held, trained, design, None if kind == "rows" else parts)


def _blocks(series: Ints, count: int) -> Ints:
    """Each series cut into this many runs of successive rows."""
    return np.asarray(_places(series) * count // np.bincount(series)[series])


def _places(series: Ints) -> Ints:
    """How many earlier rows belong to each row's series."""
    order = np.argsort(series, kind="stable")
    places = np.empty(len(series), np.int64)
    places[order] = np.arange(len(series)) - np.searchsorted(series[order], series[order])
    return places


def _in_order_of_appearance(groups: Ints) -> Ints:
    _, first, index = np.unique(groups, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(first))[index])


def _is_sorted_by_a_column(table: Floats) -> bool:
    steps = np.diff(table, axis=0)
    return bool(((steps >= 0).all(axis=0) != (steps <= 0).all(axis=0)).any())


def _listed(names: Sequence[str], columns: Sequence[int]) -> str:
    more = len(columns) - _MAX_NAMES
    shown = ", ".join(repr(names[column][:100]) for column in columns[:_MAX_NAMES])
    return shown + (f" and {more} more" if more > 0 else "")
