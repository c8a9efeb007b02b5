"""How the firmware's samples become a model's inputs."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, TypeVar

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.errors import ScaleMismatch
from rbfgen.model import Network
from rbfgen.model.series import sample_names

if TYPE_CHECKING:
    from rbfgen.lower.window import WindowState

Value = TypeVar("Value")


class FrontEnd:
    """The plain one: the caller fills the input array itself."""

    # The function that it adds. templates/features holds its C under this name.
    functions: ClassVar[tuple[str, ...]] = ()
    horizon: ClassVar[str] = ""  # follows a statement of the model's error
    usage: ClassVar[str] = "common/usage.txt.j2"  # the header's example

    def __init__(self, network: Network) -> None:
        self.network = network

    @property
    def channels(self) -> list[str]:
        """The columns of a sample, where they are not simply the inputs."""
        return []

    @property
    def state_bytes(self) -> int:
        """The RAM in which the caller keeps its samples."""
        return 0

    @property
    def fed_back(self) -> set[str]:
        """The inputs that hold earlier outputs."""
        return set()

    def by_input(self, given: Mapping[str, Value]) -> dict[str, Value]:
        """An option's values by column, with those of channels passed on to their inputs."""
        return dict(given)

    def scales_by_input(self, given: Mapping[str, float]) -> dict[str, float]:
        return self.by_input(given)

    def supplied(self, input_scales: Floats) -> dict[str, float]:
        """The values that the firmware itself supplies, each with its scale."""
        return dict(zip(self.network.input_names, input_scales.tolist(), strict=True))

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
    def state_bytes(self) -> int:
        return 4 * (self.network.n_inputs + 1)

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


class Windows(FrontEnd):
    """The inputs are features of the last samples. `push` writes them, as whole numbers."""

    functions = ("push",)
    usage = "window/usage.txt.j2"

    @cached_property
    def state(self) -> "WindowState":
        from rbfgen.lower.window import WindowState  # which needs the statuses, and they need this

        assert self.network.window
        return WindowState(self.network.window)

    @property
    def channels(self) -> list[str]:
        return self.state.window.channel_names

    @property
    def state_bytes(self) -> int:
        return self.state.n_bytes

    def supplied(self, input_scales: Floats) -> dict[str, float]:
        return {channel.name: channel.scale for channel in self.state.window.channels}

    def scales_by_input(self, given: Mapping[str, float]) -> dict[str, float]:
        features = dict.fromkeys(self.network.input_names, 1.0)
        settled = features | self.supplied(np.ones(0))
        for name, scale in settled.items():
            if given.get(name, scale) != scale:
                raise ScaleMismatch(
                    f"training settled the scale of {name!r} at {scale:g}, and it cannot change."
                )
        return {name: scale for name, scale in given.items() if name not in settled} | features


def front_end_of(network: Network) -> FrontEnd:
    return (Windows if network.window else Lags if network.lags else FrontEnd)(network)
