"""The rows of a log that have an unbroken past, and that past as inputs."""

from collections.abc import Collection

from rbfgen.arrays import Bools, Floats, Ints
from rbfgen.errors import InputError
from rbfgen.model.limits import MAX_INPUTS, check_count
from rbfgen.model.series import lagged_rows, rows_with_history
from rbfgen.table import limits
from rbfgen.table.field import Field
from rbfgen.table.runs import breaks_in_time
from rbfgen.table.table import Table

NO_CLASSES = (
    "--lags feeds measured outputs back, so it takes no classes. For a class, or any output that "
    "the device cannot measure, give --window, which looks at the inputs alone."
)


def build_lagged_rows(
    table: Table,
    sample_fields: Collection[Field],
    samples: Floats,
    usable: Bools,
    lags: int,
    groups: Ints | None = None,
) -> tuple[Ints, Floats]:
    """The rows that can be predicted, and X for them. `samples` has every row of the table."""
    check_count("inputs (columns times --lags)", lags * samples.shape[1], MAX_INPUTS)
    if samples.size * lags > 2 * limits.MAX_CELLS:
        raise InputError(
            f"{lags} lags make {samples.size * lags:,} values, past the limit of "
            f"{2 * limits.MAX_CELLS:,}. Use fewer lags, or a part of the log."
        )
    breaks = breaks_in_time(table, sample_fields)
    if groups is not None:
        breaks[1:] |= groups[1:] != groups[:-1]
    rows = rows_with_history(usable, breaks, lags)
    if not rows.size:
        raise InputError(f"{lags} lags need at least {lags + 1} complete rows in succession.")
    table.notes.append(
        f"{usable.sum() - rows.size:,} of {usable.sum():,} rows serve only as the past of others."
    )
    return rows, lagged_rows(samples, rows, lags)
