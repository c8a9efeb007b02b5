"""The largest models that rbfgen takes, and the checks on a model's arrays."""

import numpy as np
from numpy.typing import ArrayLike

from rbfgen.arrays import Floats
from rbfgen.errors import InputError

MAX_INPUTS = 1024
MAX_OUTPUTS = 256
MAX_VOTING_CLASSES = 64
MAX_CATEGORIES = 64
MAX_CENTERS = 50_000
MAX_CURVE_PIECES = 64
MAX_NUMBERS_PER_ARRAY = 2_000_000
MAX_NAME_LENGTH = 500
MAX_WINDOW = 16_384
MAX_OPEN_WINDOWS = 64
MAX_CHANNELS = 64
MAX_MODEL_FILE_BYTES = 64 << 20
# A value of two bytes in the file takes dozens in memory, so the file's size is not enough.
MAX_MODEL_FILE_VALUES = 8_000_000
MAX_MODEL_FILE_BRACKETS = 1_000_000


def check_count(what: str, count: int, max_count: int) -> None:
    if count > max_count:
        raise InputError(f"{count:,} {what} are more than the limit of {max_count:,}.")


def frozen_array(what: str, values: ArrayLike, *shapes: tuple[int, ...]) -> Floats:
    """A read-only float64 copy of `values`, which must be finite and have one of the shapes."""
    try:
        array = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{what} must be a rectangular array of numbers.") from None
    check_count(f"numbers in {what}", array.size, MAX_NUMBERS_PER_ARRAY)
    if array.size == 0:  # JSON cannot say how wide an empty matrix is
        array = array.reshape(next((shape for shape in shapes if 0 in shape), array.shape))
    if shapes and array.shape not in shapes:
        wanted = " or ".join(dict.fromkeys(map(str, shapes)))
        raise InputError(f"{what} has shape {array.shape}, but must have shape {wanted}.")
    if not np.isfinite(array).all():
        raise InputError(f"{what} holds NaN or infinity.")
    array.flags.writeable = False
    return array
