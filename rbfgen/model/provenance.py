"""What a model remembers of its training."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from rbfgen.model.limits import MAX_NAME_LENGTH, check_count
from rbfgen.model.specification import ErrorLimit
from rbfgen.targets import find_target

HeldOut: TypeAlias = Literal["rows", "blocks", "groups", "levels"]


@dataclass(frozen=True)
class Validation:
    """The error on rows that the network was not fitted to."""

    held_out: HeldOut
    description: str  # follows the word "validated"; it can quote the user's column names
    rmse: tuple[float, ...] = ()  # of each output of a regressor
    worst_error: tuple[float, ...] = ()
    accuracy: float | None = None  # of a classifier
    flagged: float | None = None  # false alarms, as a share of the normal rows

    def __post_init__(self) -> None:
        check_count("characters in a description", len(self.description), 10 * MAX_NAME_LENGTH)
        object.__setattr__(self, "rmse", tuple(map(float, self.rmse)))
        object.__setattr__(self, "worst_error", tuple(map(float, self.worst_error)))


@dataclass(frozen=True)
class TrainedFor:
    """The defaults of an export. None is what training was not told."""

    target: str | None = None
    precision: str | None = None
    form: str | None = None
    # For each output, what a table may differ from the network by, and still meet --max-error.
    table_errors: tuple[ErrorLimit, ...] = ()

    @property
    def is_coarser_in_c(self) -> bool:
        """Whether the C differs from the network by more than a float's rounding."""
        return self.precision not in (None, "float32") or self.form == "table"

    def __post_init__(self) -> None:
        object.__setattr__(self, "table_errors", tuple(self.table_errors))
        if self.target is not None:
            object.__setattr__(self, "target", find_target(self.target).name)
