"""What a table must compute: the network as a function, and the room for error around it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbfgen.arrays import Floats, Ints
from rbfgen.errors import CheckFailed
from rbfgen.lower.interface import Ranges
from rbfgen.lower.table_form.positions import Position
from rbfgen.lower.table_form.units import ErrorAllowance, Units
from rbfgen.model import Network
from rbfgen.model.curve import through_curves


@dataclass(frozen=True)
class Lattice:
    """The network at every combination of some positions along each used input."""

    inputs: Sequence[Position]
    positions: Sequence[Floats]
    uncurved: Floats  # the sums before any output curve: shape (*positions, sums)
    values: Floats  # the network's sums, in the user's units
    targets: Floats  # what the table aims for, in its own units
    slack: Floats  # and by how much it may miss


@dataclass(frozen=True)
class TableGoal:
    network: Network
    ranges: Ranges
    bits: int  # of the table's arithmetic
    input_scales: Floats | None  # if there are integer functions
    allowance: ErrorAllowance
    units: Units
    landmarks: tuple[Floats, ...] = ()  # raw rows that every lattice must pass through

    @cached_property
    def slots(self) -> Ints:
        return np.flatnonzero(self.network.layer.used_inputs)

    @property
    def directions(self) -> list[int]:
        return [self.network.inputs[slot].monotone for slot in self.slots]

    def position(self, axis: int, top: float | None = None) -> Position:
        slot = self.slots[axis]
        scale = None if self.input_scales is None else float(self.input_scales[slot])
        return Position.of(self.ranges.inputs[slot], scale, top)

    def corners(self, axis: int, position: Position) -> Floats:
        """The positions of the landmarks, and those at which an input's curve may turn sharply."""
        curves, slot = self.network.layer.curves, self.slots[axis]
        raw = [row[slot] for row in self.landmarks]
        if curves and (curve := curves[slot]):
            raw += list(curve.knots)
        return np.asarray((np.array(raw) - position.origin) * position.slope)

    def evaluate(
        self, inputs: Sequence[Position], positions: Sequence[Floats]
    ) -> tuple[Floats, Floats]:
        """The network's sums on a lattice, before and after its output curves."""
        raw = [each.raw(along) for each, along in zip(inputs, positions, strict=True)]
        rows = np.zeros((*map(len, raw), self.network.n_inputs))
        rows[..., self.slots] = np.stack(np.meshgrid(*raw, indexing="ij"), axis=-1)
        uncurved = self.network.uncurved_sums(rows.reshape(-1, self.network.n_inputs))
        uncurved = uncurved.reshape(*rows.shape[:-1], -1)
        return uncurved, through_curves(self.network.output_curves, uncurved)

    def sample(self, inputs: Sequence[Position], positions: Sequence[Floats]) -> Lattice:
        """Raises CheckFailed if no table could be accurate enough at one of the points."""
        uncurved, values = self.evaluate(inputs, positions)
        raw = [each.raw(along) for each, along in zip(inputs, positions, strict=True)]
        targets, slack = self._eased(values)
        slack -= self.units.rounding(targets)
        for axis, (each, along) in enumerate(zip(inputs, positions, strict=True)):
            slopes = np.abs(np.gradient(targets, along, axis=axis))
            slack -= slopes * spread_along(each.doubt(along, self.bits), axis, values.ndim)
        self._check_room(slack, raw, "rounding the inputs and outputs alone takes more than")
        for axis, direction in enumerate(self.directions):
            if direction:
                targets, slack = _monotone_band(targets, slack, axis, direction)
                name = self.network.inputs[self.slots[axis]].name
                fault = f"to be monotone in {name!r}, it must leave the model by more than"
                self._check_room(slack, raw, fault)
        units = self.units
        return Lattice(
            inputs, positions, uncurved, values, units.to_sums(targets), slack * units.gain
        )

    def _eased(self, values: Floats) -> tuple[Floats, Floats]:
        """Beyond an output's limit, a table need only be beyond it too, so it levels off there."""
        if self.network.classes:
            return values, self.allowance.at(values)
        low, high = self.ranges.outputs.T
        held = np.clip(values, low, high)
        excess = (values - held) / (1 + np.abs(values - held) / self.units.overshoot)
        # The slack grows smoothly, as the error could peak unseen at a corner of the band.
        return held + excess, self.allowance.at(held) + np.square(excess) / self.units.overshoot / 2

    def _check_room(self, slack: Floats, raw: Sequence[Floats], fault: str) -> None:
        if (slack > 0).all():
            return
        *point, output = np.unravel_index(np.argmin(slack), slack.shape)
        place = ", ".join(
            f"{self.network.inputs[slot].name!r} = {along[index]:.6g}"
            for slot, along, index in zip(self.slots, raw, point, strict=True)
        )
        name = self.network.output_names[0 if self.network.classes else output]
        raise CheckFailed(
            f"no table can follow {name!r} at {place}: {fault} the error allowed. Allow more "
            "error, narrow the inputs with --range, or give a larger --scale if it is coarse."
        )


def _monotone_band(
    targets: Floats, slack: Floats, axis: int, direction: int
) -> tuple[Floats, Floats]:
    """The part of the band that a monotone function can reach."""
    rising = direction * targets
    low = np.maximum.accumulate(rising - slack, axis=axis)
    high = least_from_here_on(rising + slack, axis)
    return direction * (low + high) / 2, (high - low) / 2


def least_from_here_on(values: Floats, axis: int) -> Floats:
    return np.flip(np.minimum.accumulate(np.flip(values, axis), axis=axis), axis)


def spread_along(values: Floats, axis: int, n_dimensions: int) -> Floats:
    """A vector, shaped to broadcast along one axis of an array."""
    return values.reshape([-1 if each == axis else 1 for each in range(n_dimensions)])
