"""The decisions that are compiled into the code, as opposed to the numbers in its tables."""

from collections.abc import Mapping
from typing import Any, TypeVar, cast

Value = TypeVar("Value")


class Choices:
    """Lowering passes each such decision through `decide`, as a value that JSON can hold.

    An export records them. To pack another model for that export's code, lowering runs again with
    the recorded ones as `compiled`, and must then prove that they serve this model too.
    """

    def __init__(self, headroom: bool = False, compiled: Mapping[str, Any] | None = None) -> None:
        self.headroom = headroom  # other models will run under the same decisions
        self.are_compiled = compiled is not None
        self.made = dict(compiled or {})

    def decide(self, name: str, wanted: Value) -> Value:
        """`wanted`, unless the code is already compiled with another value."""
        return cast(Value, self.made.setdefault(name, wanted))

    def spare(self, amount: int) -> int:
        """`amount` if room must be left for other models, and else 0."""
        return amount if self.headroom else 0
