"""The trainer's notes and errors for Python, whose options are spelled otherwise."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rbfgen.errors import RbfgenError, TrainingWarning

_OPTION = re.compile(r"--([a-z][a-z-]*)(?: (float32|q15|q31|auto|cortex-\w+))?")
_RENAMED = {
    "axes": "n_axes",
    "balanced": 'class_weight="balanced"',
    "centers": "n_centers",
    "from": "from_model",
    "keep-inputs": "drop_inputs=False",
    "no-curves": "curves=False",
    "no-linear": "linear=False",
    "no-standardize": "standardize=False",
    "starts": "n_init",
}


def in_python(text: str) -> str:
    def keyword(option: re.Match[str]) -> str:
        name = _RENAMED.get(option[1], option[1].replace("-", "_"))
        return f'{name}="{option[2]}"' if option[2] else name

    return _OPTION.sub(keyword, text)


def warn_of(diagnoses: Iterable[str], stacklevel: int) -> None:
    for diagnosis in diagnoses:
        warnings.warn(diagnosis, TrainingWarning, stacklevel=stacklevel + 1)


@contextmanager
def errors_in_python() -> Iterator[None]:
    try:
        yield
    except RbfgenError as error:
        error.args = (in_python(str(error)),)
        raise
