"""How the firmware's samples become a model's inputs."""

import re
from collections.abc import Mapping
from typing import ClassVar, TypeVar

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.model import Network
from rbfgen.model.series import sample_names

Value = TypeVar("Value")


class FrontEnd:
    """The plain one: the caller fills the input array itself."""

    # The function that it adds. templates/features holds its C under this name.
    functions: ClassVar[tuple[str, ...]] = ()
    horizon: ClassVar[str] = ""  # follows a statement of the model's error

    def __init__(self, network: Network) -> None:
        self.network = network

    @property
    def channels(self) -> list[str]:
        """The columns of a sample, where they are not simply the inputs."""
        return []

    @property
    def fed_back(self) -> set[str]:
        """The inputs that hold earlier outputs."""
        return set()

    def by_input(self, given: Mapping[str, Value]) -> dict[str, Value]:
        """An option's values by column, with those of channels passed on to their inputs."""
        return dict(given)

    def agree_scales(self, inputs: Floats, outputs: Floats) -> tuple[Floats, Floats]:
        """The integer scales, made equal wherever one value serves as several columns."""
        return inputs, outputs


class Lags(FrontEnd):
    """The inputs are the last few samples, newest first. Each ends with the measured outputs."""

    functions = ("step",)
    horizon = ", one step ahead"

    @property
    def n_lags(self) -> int:
        return self.network.lags

    @property
    def channels(self) -> list[str]:
        return sample_names(self.network)

    @property
    def fed_back(self) -> set[str]:
        return set(self.by_input(dict.fromkeys(self.network.output_names)))

    def by_input(self, given: Mapping[str, Value]) -> dict[str, Value]:
        known = self.network.input_names + self.network.output_names
        sources = {name: re.sub(r"\[-\d+]$", "", name) for name in known}
        spread = {name: given[source] for name, source in sources.items() if source in given}
        return spread | {name: given[name] for name in given if name not in sources.values()}

    def agree_scales(self, inputs: Floats, outputs: Floats) -> tuple[Floats, Floats]:
        sample = inputs.reshape(self.n_lags, -1).min(axis=0)
        last = slice(len(sample) - len(outputs), None)
        sample[last] = np.minimum(sample[last], outputs)
        return np.tile(sample, self.n_lags), sample[last]


def front_end_of(network: Network) -> FrontEnd:
    return (Lags if network.lags else FrontEnd)(network)
