"""What is allowed in an export, but may not be what the user meant."""

import shlex
from collections.abc import Iterator, Mapping

from rbfgen.emit.generate import Generated
from rbfgen.emit.options import ExportOptions
from rbfgen.emit.rebuild import settings
from rbfgen.emit.record import Record
from rbfgen.model.novelty import covers_box

_SAME_TO_FIRMWARE = ("--exp", "--tolerance")


def remarks(generated: Generated, earlier: Record | None) -> Iterator[str]:
    program = generated.program
    if refused := generated.accuracy.refused_rows:
        yield f"The C will refuse {refused} of the rows as out of range; see --range."
    if earlier and (dropped := _dropped_options(generated, earlier)):
        yield (
            "The earlier export had options that this one lacks. To keep them, export again "
            f"with: {shlex.join(dropped)}"
        )
    layer = program.network.novelty_layer
    asked = "novelty" in generated.options.features
    if asked and layer and covers_box(layer, program.ranges.inputs):
        yield (
            "No accepted input can pass the novelty threshold, so novelty tells no more than "
            "the range check does. Only --range can catch a faulty sensor here."
        )


def kept_ranges_remark(kept: Mapping[str, tuple[float, float]]) -> Iterator[str]:
    if kept:
        given = [s for s in settings(ExportOptions(ranges=kept)) if s.flag == "--range"]
        words = shlex.join(word for flag, _, value in given for word in (flag, value))
        yield (
            f"Kept from the earlier export: {words}. Give another --range to change one, or "
            "--new-interface to go back to the model's own."
        )


def _dropped_options(generated: Generated, earlier: Record) -> list[str]:
    """Those that are gone, as words of a command. One with a new value was changed on purpose."""
    try:
        before = settings(earlier.options)
    except (TypeError, ValueError):  # edited by hand
        return []
    network = generated.program.network
    columns = network.input_names + network.output_names
    columns += generated.program.front_end.channels
    kept = {(flag, subject) for flag, subject, _ in settings(generated.record.options)}
    return [
        word
        for flag, subject, value in before
        if (flag, subject) not in kept and flag not in _SAME_TO_FIRMWARE
        if flag not in ("--range", "--scale") or subject in columns
        for word in (flag, value)
    ]
