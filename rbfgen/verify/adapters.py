"""C that gives the optional functions the one signature that Firmware can call."""

from dataclasses import dataclass
from enum import IntEnum

from rbfgen.arrays import Array
from rbfgen.emit import Generated
from rbfgen.emit.block import ParameterBlock
from rbfgen.emit.environment import environment
from rbfgen.emit.features import features_of
from rbfgen.run import Firmware
from rbfgen.run.job import Calls
from rbfgen.targets import Target

WRONG_WARM_UP = -100


class Command(IntEnum):
    """The first word of a row for the learning adapter. An input and a target follow."""

    RESET = 0
    LEARN = 1
    PREDICT = 2
    GRADIENT = 3
    RELOAD = 4  # seal the state, store it and restore it
    RELOAD_DAMAGED = 5


@dataclass(frozen=True)
class Adapters:
    """Those of one family of functions, float or integer."""

    firmware: Firmware
    generated: Generated
    suffix: str

    def public(self, verb: str) -> str:
        return f"{self.generated.name}_{verb}{self.suffix}"

    def call(self, feature: str, rows: Array, n_outputs: int) -> Calls:
        return self.firmware.call(self.public(f"try_{feature}"), rows, n_outputs)


def optional_features(generated: Generated) -> list[str]:
    return [
        *features_of(generated.program.network, generated.options),
        *generated.program.front_end.functions,
    ]


def batch_size(target: Target) -> int:
    return 2 if target.ram_bytes else 5  # such a chip has little RAM for the rows


def packed_files(generated: Generated, block: ParameterBlock) -> dict[str, str]:
    """NAME_packed_check, and NAME_packed_predict and so on, which work on this block."""
    template = environment().get_template("verify/packed.c.j2")
    program = generated.program
    text = template.render(
        name=generated.name,
        ports=program.ports,
        verbs=program.head.verbs,
        words=block.words.tolist(),
    )
    return {"verify-packed.c": text}


def adapter_files(generated: Generated, target: Target) -> dict[str, str]:
    features = optional_features(generated)
    if not {"batch", "gradient", "learn", "teach", "step"} & set(features):
        return {}
    text = (
        environment()
        .get_template("verify/adapters.c.j2")
        .render(
            name=generated.name,
            NAME=generated.name.upper(),
            features=features,
            classifies=generated.program.network.classes is not None,
            ports=[(port.suffix, port.type) for port in generated.program.ports],
            batch_size=batch_size(target),
            commands=Command,
            wrong_warm_up=WRONG_WARM_UP,
        )
    )
    return {"verify-adapters.c": text}
