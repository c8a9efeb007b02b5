"""What the user asked of the trainer, checked once for the estimators and the command line."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Literal

from rbfgen.errors import InputError
from rbfgen.model import BASES
from rbfgen.model.specification import MaxError
from rbfgen.targets import find_target

MAX_TRAINED_CENTERS = 5000

CHOICES: dict[str, tuple[object, ...]] = {
    "method": ("refined", "classic"),
    "init": ("auto", "kmeans", "random", "grow"),
    "basis": tuple(BASES),
    "widths": ("auto", "shared", "per_center", "per_input"),
    "projection": (None, "pca", "learned"),
    "precision": (None, "float32", "q15", "q31", "auto"),
    "class_weight": (None, "balanced"),
    "standardize": (True, False),
    "drop_inputs": (True, False),
    "linear": ("auto", True, False),
    "curves": (True, False),
    "time_ordered": (True, False),
}
_SHAPE = (
    "n_centers",
    "method",
    "init",
    "basis",
    "sigma",
    "ridge",
    "widths",
    "standardize",
    "projection",
)
WIDTH_RULES = ("auto", "median", "mean", "neighbors")
BUDGETS = ("max_cycles", "max_flash", "max_ram")
_TAKEN_BY_ALL = ("target", "precision", "time_ordered", "seed", "n_jobs")
# The options that are not spelled as their settings are.
_OPTIONS = {
    "n_centers": "centers",
    "n_init": "starts",
    "n_axes": "axes",
    "class_weight": "balanced",
}
_OPTIONS_FOR_FALSE = {
    "standardize": "no-standardize",
    "drop_inputs": "keep-inputs",
    "linear": "no-linear",
    "curves": "no-curves",
}


@dataclass(frozen=True)
class Settings:
    """docs/training.md describes each field."""

    n_centers: int | Literal["auto"] = "auto"
    method: str = "refined"
    init: str = "auto"
    n_init: int | Literal["auto"] = "auto"
    basis: str = "gaussian"
    sigma: float | str = "auto"
    ridge: float | Literal["auto"] = "auto"
    widths: str = "auto"
    standardize: bool = True
    drop_inputs: bool = True
    linear: bool | Literal["auto"] = "auto"
    projection: str | None = None
    n_axes: int | Literal["auto"] = "auto"
    class_weight: str | None = None
    false_alarms: float | None = None
    curves: bool = True
    time_ordered: bool = False
    target: str | None = None
    precision: str | None = None
    max_error: MaxError | None = None
    monotone: Mapping[str, str] | None = None
    max_cycles: int | None = None
    max_flash: int | None = None
    max_ram: int | None = None
    seed: int = 0
    n_jobs: int | None = None
    prior_strength: float = 1.0  # where the search starts; it is no option of the user's

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                listed = ", ".join(map(repr, choices))
                raise InputError(f"{name} is {value!r}. Choose from: {listed}.")
        self._check_count("n_centers", "auto", MAX_TRAINED_CENTERS)
        self._check_count("n_init", "auto", 1000)
        self._check_count("n_axes", "auto", 1024)
        self._check_count("max_cycles", None, 10**12)
        self._check_count("max_flash", None, 10**12)
        self._check_count("max_ram", None, 10**12)
        if self.sigma not in WIDTH_RULES and not _is_within(self.sigma, 1e-30, 1e30):
            raise InputError(
                f"sigma is {self.sigma!r}. Give a positive number or one of: "
                f"{', '.join(WIDTH_RULES)}."
            )
        if self.ridge != "auto" and not _is_within(self.ridge, 0, 1e30):
            raise InputError(f"ridge is {self.ridge!r}. Give a number that is 0 or more, or auto.")
        if self.false_alarms is not None and not _is_within(self.false_alarms, 1e-9, 0.5):
            raise InputError(
                f"--false-alarms is {self.false_alarms!r}. Give a share above 0 and up to 0.5, "
                "such as 0.01 for 1 %."
            )
        self._check_combinations()

    def _check_count(self, name: str, default: str | None, max_count: int) -> None:
        value = getattr(self, name)
        if value != default and not (
            isinstance(value, Integral) and _is_within(value, 1, max_count)
        ):
            raise InputError(f"{name} is {value!r}. Give a whole number from 1 to {max_count:,}.")

    def _check_combinations(self) -> None:
        if (self.max_error is not None or self.monotone) and not self.leaves_shape_open:
            raise InputError(
                "--max-error and --monotone choose the network themselves. Leave out --centers, "
                "and the options for its method, basis and widths."
            )
        if self.monotone and self.has_budget and self.max_error is None:
            raise InputError(
                "--monotone gives a table, whose size a budget can limit only with --max-error."
            )
        if self.widths != "auto" and (self.method == "classic" or self.sigma != "auto"):
            raise InputError(
                "widths says how the refined method fits its widths, so it goes with neither "
                "sigma nor the classic method. Leave one of them out."
            )
        if self.method == "classic" and self.projection == "learned":
            raise InputError("a learned projection needs the refined method; pca works with both.")
        if self.n_axes != "auto" and not self.projection:
            raise InputError("n_axes is the size of a projection. Choose one: pca or learned.")
        if self.precision in ("q15", "q31") and self.basis != "gaussian":
            raise InputError(f"{self.precision} needs the gaussian basis. Use that, or float32.")
        target = None if self.target is None else find_target(str(self.target))
        if self.has_budget and target is None:
            raise InputError("a budget needs a target, such as --target cortex-m4f.")
        if (self.max_flash or self.max_ram) and target and target.emulator == "native":
            raise InputError(
                f"{target.name} has no flash or RAM to measure. Name a chip as the target."
            )
        if self.max_cycles and target and not target.timing:
            raise InputError(
                f"{target.name} has no timing model, so a cycle budget cannot be checked. "
                "Use --max-flash, or a target with one (see `rbfgen targets`)."
            )

    def refuse_all_but(self, taken: Collection[str], trainer: str, **done_anyway: object) -> None:
        """Raise InputError for a setting that a trainer would ignore.

        `trainer` follows the words "does not go with". `done_anyway` has the values that only
        ask for what it does in any case.
        """
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            harmless = (field.default, done_anyway.get(name, field.default))
            if name not in (*_TAKEN_BY_ALL, *taken) and value not in harmless:
                options = _OPTIONS_FOR_FALSE if value is False else _OPTIONS
                option = options.get(name, name.replace("_", "-"))
                raise InputError(f"--{option} does not go with {trainer}. Leave it out.")

    @property
    def grows(self) -> bool:
        """Whether the refined method adds to a smaller network, or places all centres afresh."""
        return self.init in ("auto", "grow") and self.sigma == "auto"

    @property
    def needs_linear(self) -> bool:
        """A thin-plate spline is not complete without its linear term."""
        return self.basis == "thin_plate" if self.linear == "auto" else self.linear

    @property
    def leaves_shape_open(self) -> bool:
        """Whether nothing is said of the network's size, basis, widths or fitting."""
        return all(getattr(self, name) == getattr(Settings, name) for name in _SHAPE)

    @property
    def has_budget(self) -> bool:
        return any(getattr(self, name) for name in BUDGETS)


def _is_within(value: object, low: float, high: float) -> bool:
    if not isinstance(value, Real) or isinstance(value, bool):
        return False
    return math.isfinite(value) and low <= float(value) <= high
