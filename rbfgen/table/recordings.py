"""The windows of a table of samples, and the classes that its files are named for."""

from collections.abc import Collection, Iterable

import numpy as np

from rbfgen.arrays import Bools, Ints
from rbfgen.errors import InputError
from rbfgen.model.window import Framing
from rbfgen.table.field import Field
from rbfgen.table.labels import Labels
from rbfgen.table.runs import breaks_in_time
from rbfgen.table.table import Table, listed


def find_windows(
    table: Table, framing: Framing, used: Collection[Field], usable: Bools, *steady: Ints
) -> Ints:
    """Each window's first row. None spans a break in time, or a change in any of `steady`."""
    breaks = breaks_in_time(table, used)
    for codes in steady:
        breaks[1:] |= codes[1:] != codes[:-1]
    starts = framing.starts(usable, breaks)
    short = np.setdiff1d(np.arange(len(table.paths)), table.files[starts])
    names = listed(table.paths[index] for index in short)
    need = f"{framing.length:,} complete samples in succession, with no gap or change of label"
    if not len(starts):
        raise InputError(f"too short for a window: {names}. A window needs {need}.")
    if len(short):
        table.notes.append(f"Too short for a window, and so not used: {names}. One needs {need}.")
    return starts


def labels_from_names(table: Table) -> Labels:
    """The class of each row is its file's name, up to the first dot."""
    names = [path.name.split(".")[0] for path in table.paths]
    if "" in names:
        raise InputError(f"{table.paths[names.index('')]} has no class before its first dot.")
    distinct, codes = np.unique(names, return_inverse=True)
    return Labels(distinct.tolist(), codes[table.files])


def check_every_class_has_a_window(table: Table, labels: Labels, rows: Iterable[int]) -> None:
    """A model that silently lacked a class would give wrong answers for it."""
    present = set(labels.codes[list(rows)].tolist())
    for code, label in enumerate(labels.distinct):
        if code not in present:
            files = listed(table.paths[i] for i in np.unique(table.files[labels.codes == code]))
            raise InputError(
                f"the class {label!r}, in {files}, is too short for a window. Record more of it, "
                "remove it, or give a shorter --window."
            )
