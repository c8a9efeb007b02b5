"""The note at the foot of both C files, from which later runs learn what was exported."""

import json
import re
import textwrap
import zlib
from typing import Any

import msgspec
import numpy as np

from rbfgen.emit.options import ExportOptions
from rbfgen.lower import Program
from rbfgen.lower.front_ends import front_end_of
from rbfgen.model import Label, Network

_OPENING = "/* For rbfgen, which reads this to keep the interface when the model is exported again:"
_NOT_RECORDED = ("data", "scales")


class CompiledCode(msgspec.Struct, frozen=True):
    """What `rbfgen pack` must know of code that takes its parameters from the caller."""

    version: str  # of rbfgen
    signature: int
    shape: dict[str, Any]
    choices: dict[str, Any]


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    model: int  # the network's fingerprint
    inputs: list[str]
    outputs: list[str]
    labels: list[Label]
    scales: dict[str, float]
    settings: dict[str, Any]
    code: CompiledCode | None = None  # with --with params

    def __post_init__(self) -> None:
        self.ranges  # noqa: B018, so that a record with damaged ranges does not decode

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """Those that the user gave."""
        return msgspec.convert(self.settings.get("ranges", {}), dict[str, tuple[float, float]])

    @property
    def export_hash(self) -> int:
        return zlib.crc32(self.comment().encode())

    @classmethod
    def columns_of(cls, network: Network) -> "Record":
        """With no scales or settings."""
        labels = list(network.classes.labels) if network.classes else []
        supplied = front_end_of(network).supplied(np.ones(network.n_inputs))
        return cls(network.fingerprint, list(supplied), network.output_names, labels, {}, {})

    @classmethod
    def of(cls, program: Program, options: ExportOptions, code: CompiledCode | None) -> "Record":
        network, scales = program.network, {}
        supplied = program.front_end.supplied(program.input_scales)
        if program.integer_port:  # all classes share a scale
            scales = supplied | dict(
                zip(network.output_names, program.output_scales.tolist(), strict=False)
            )
        ranges = {name: list(map(float, options.ranges[name])) for name in sorted(options.ranges)}
        chosen, defaults = vars(options) | {"ranges": ranges}, vars(ExportOptions())
        settings = {
            key: value
            for key, value in chosen.items()
            if key not in _NOT_RECORDED and value != defaults[key]
        } | {"target": options.target, "precision": program.precision}
        columns = cls.columns_of(network)
        return msgspec.structs.replace(columns, scales=scales, settings=settings, code=code)

    @classmethod
    def find(cls, code: str) -> "Record | None":
        # Words are joined by single spaces, so re-wrapping the comment does no harm.
        words = " ".join(word for word in code.split() if word != "*")
        found = re.search(re.escape(_OPENING) + r" (\{.*\}) \*/", words)
        try:
            return msgspec.json.decode(found[1], type=cls) if found else None
        except (msgspec.DecodeError, RecursionError):
            return None

    @property
    def options(self) -> ExportOptions:
        """The options that give the same code again."""
        return ExportOptions(**self.settings, scales=self.scales)

    def comment(self) -> str:
        text = json.dumps(msgspec.to_builtins(self))
        unsafe = re.compile(r"[*/? ]")
        text = re.sub(
            r'"(?:[^"\\]|\\.)*"',
            lambda string: unsafe.sub(lambda char: f"\\u{ord(char[0]):04x}", string[0]),
            text,
        )
        lines = textwrap.wrap(text, 96, break_long_words=False, break_on_hyphens=False)
        return "\n * ".join([_OPENING, *lines]) + "\n */"

    def changes_from(self, earlier: "Record") -> list[str]:
        """What firmware written for the earlier files would now get wrong."""
        changes = [
            f"the {what} were {before} and would be {after}"
            for what, before, after in (
                ("inputs", earlier.inputs, self.inputs),
                ("outputs", earlier.outputs, self.outputs),
                ("classes", earlier.labels, self.labels),
            )
            if before != after
        ]
        return changes + [
            f"the scale of {name!r} was {before:g} and would be {self.scales[name]:g}"
            for name, before in earlier.scales.items()
            if self.scales.get(name, before) != before
        ]
