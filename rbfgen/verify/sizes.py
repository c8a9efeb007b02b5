"""What the optional functions cost, and all functions together, from the machine code alone."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from rbfgen.emit import Generated
from rbfgen.run import Cost, Firmware
from rbfgen.run.cost import static_cost

_PROTOTYPE = re.compile(r"^(?:int|void) (\w+)\(([^)]*)\);", re.MULTILINE)


@dataclass(frozen=True)
class Totals:
    """The flash of several functions in one image, where they share code and tables."""

    flash: int
    integer_flash: int | None  # in fixed point: without the functions that take floats


def other_costs(
    firmware: Firmware, generated: Generated, measured: Collection[str]
) -> tuple[Cost, ...]:
    """Of each function in the header, but for those already measured."""
    return tuple(
        static_cost(firmware, function, one_row="size_t" in parameters)
        for function, parameters in _PROTOTYPE.findall(generated.header)
        if function not in measured
    )


def totals(firmware: Firmware, generated: Generated) -> Totals:
    functions = dict(_PROTOTYPE.findall(generated.header))
    flash = firmware.image(*functions).flash
    if not generated.program.integer_port:
        return Totals(flash, None)
    integer = [
        name
        for name, parameters in functions.items()
        if not re.search(r"\bfloat\b", parameters) and f"{name}_fixed" not in functions
    ]
    return Totals(flash, firmware.image(*integer).flash)
