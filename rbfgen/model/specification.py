"""The largest error that a user allows each output."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.errors import InputError

# A number in the output's units, or text such as "0.5%"; for every output, or by their names.
MaxError: TypeAlias = float | str | Mapping[str, float | str]


@dataclass(frozen=True)
class ErrorLimit:
    size: float  # infinite for an output that has no limit
    is_relative: bool = False  # a share of the true value

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", float(self.size))

    @classmethod
    def parse(cls, given: float | str) -> "ErrorLimit":
        text = str(given).strip()
        try:
            size = float(text.removesuffix("%"))
        except ValueError:
            size = np.nan
        if not 0 < size < np.inf:
            raise InputError(f"--max-error is {given!r}. Give a number above 0, or such as 0.5%.")
        return cls(size / 100, True) if text.endswith("%") else cls(size)

    def __str__(self) -> str:
        return f"{100 * self.size:.3g}%" if self.is_relative else f"{self.size:.3g}"

    def errors(self, truth: Floats, predicted: Floats) -> Floats:
        """Each row's error, in the terms of this limit."""
        errors = np.abs(predicted - truth)
        if not self.is_relative:
            return errors
        return np.divide(errors, np.abs(truth), out=np.where(errors, np.inf, 0), where=truth != 0)


def error_limits(given: MaxError, output_names: Sequence[str]) -> list[ErrorLimit]:
    """One for each output."""
    if not isinstance(given, Mapping):
        return [ErrorLimit.parse(given)] * len(output_names)
    for name in given:
        if name not in output_names:
            raise InputError(
                f"--max-error names {name!r}. It must be one of: {', '.join(output_names)}."
            )
    return [ErrorLimit.parse(given[n]) if n in given else ErrorLimit(np.inf) for n in output_names]
