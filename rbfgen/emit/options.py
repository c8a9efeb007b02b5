"""Everything that a user can choose about an export."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import ArrayLike

from rbfgen.emit.text import check_name
from rbfgen.errors import InputError
from rbfgen.lower import FORMATS
from rbfgen.model import Network
from rbfgen.model.learning import LearningRule
from rbfgen.targets import find_target

PRECISIONS = (*FORMATS, "auto")
FORMS = ("centers", "table")
EXP_METHODS = ("poly", "lut", "libm")
FEATURES = ("batch", "proba", "novelty", "learn", "gradient", "selftest", "params")
DEFAULT_TOLERANCE = 0.005


@dataclass(frozen=True, eq=False)
class ExportOptions:
    target: str = "host"
    precision: str = "float32"
    exp: str | None = None  # None takes the faster on the target
    name: str = "model"
    data: ArrayLike | None = None  # rows to measure the error on; they never change the code
    tolerance: float = DEFAULT_TOLERANCE
    features: Sequence[str] = ()
    scales: Mapping[str, float] = field(default_factory=dict)
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    section: str | None = None
    learn_method: str = LearningRule.method
    learn_rate: float = LearningRule.rate
    forgetting: float = LearningRule.forgetting
    grow: int = LearningRule.grow
    form: str = "centers"

    @classmethod
    def of(cls, network: Network, **given: Any) -> "ExportOptions":
        """The target, precision and form, if missing or None, are those it was trained for."""
        trained = {
            key: getattr(network.trained_for, key) for key in ("target", "precision", "form")
        }
        pairs = (*trained.items(), *given.items())
        return cls(**{key: value for key, value in pairs if value is not None})

    @property
    def learning_rule(self) -> LearningRule:
        return LearningRule(self.learn_method, self.learn_rate, self.forgetting, self.grow)

    @property
    def is_fixed_point(self) -> bool:
        return self.precision in FORMATS and FORMATS[self.precision].is_fixed_point

    def __post_init__(self) -> None:
        object.__setattr__(self, "target", find_target(self.target).name)
        check_name(self.name)
        _check_choice("precision", self.precision, PRECISIONS)
        _check_choice("form", self.form, FORMS)
        if self.exp is not None and self.form == "table":
            raise InputError("--exp is for the centres, which --form table does not keep.")
        if self.exp is not None:
            _check_choice("exp method", self.exp, EXP_METHODS)
        if self.exp in ("poly", "libm") and self.is_fixed_point:
            raise InputError(f"--exp {self.exp} is for float32; fixed point always uses a table.")
        asked = self.features.split(",") if isinstance(self.features, str) else self.features
        for feature in asked:
            _check_choice("feature", feature, FEATURES)
        object.__setattr__(self, "features", tuple(name for name in FEATURES if name in asked))
        if not (math.isfinite(self.tolerance) and self.tolerance > 0):
            raise InputError("the tolerance must be a fraction above 0, such as 0.005.")
        if self.learning_rule != LearningRule() and "learn" not in self.features:
            raise InputError("the options for learning need --with learn.")
        if self.section is not None:
            self._check_section(self.section)

    def _check_section(self, section: str) -> None:
        # The compiler hands the name to the assembler as it is.
        if not re.fullmatch(r"[A-Za-z_.][A-Za-z0-9_.]{0,99}", section):
            raise InputError(f"the section {section!r} may hold only letters, digits, _ and dots.")
        if find_target(self.target).architecture == "avr" and not section.startswith(".progmem"):
            raise InputError("on AVR the tables must be in flash: start the section with .progmem.")


def check_has_target(network: Network, given: str | None) -> None:
    if not (given or network.trained_for.target):
        raise InputError("this model was trained for no chip, so name one with --target.")


def _check_choice(what: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"unknown {what} {value!r}. Choose from: {', '.join(choices)}.")
