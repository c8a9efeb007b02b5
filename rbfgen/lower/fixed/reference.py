"""The integer arithmetic, in Python. The C gives the same bits on every core.

Nothing here wraps or packs, so the C agrees only if lowering has ruled out overflow.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rbfgen.arrays import Array, Floats, Ints, map_chunks
from rbfgen.lower.fixed.stages import INT32_MAX, Exponential, FixedInputs, Outputs, Sums
from rbfgen.lower.geometry import Geometry
from rbfgen.lower.interface import Ranges, Result, apply_head, merge_refused, nearest_accepted
from rbfgen.lower.stages import Distances, Front, Projection
from rbfgen.lower.tiling import Tiling
from rbfgen.model import Network


def convert_fixed(stage: FixedInputs, bits: int, values: Ints) -> Ints:
    if not len(stage.slots):
        return np.zeros((len(values), 1), np.int64)
    u = values - stage.limits[:, 0]
    if bits == 16:
        return ((u >> stage.shift) * stage.gain + stage.bias) >> 16
    return (((u << stage.shift) - 2**31) * stage.gain >> 32) + stage.bias


def convert_float(stage: FixedInputs, values: Array) -> Ints:
    if not len(stage.slots):
        return np.zeros((len(values), 1), np.int64)
    scaled = (values - stage.floats.offset) * stage.floats.scale
    return np.asarray(scaled.astype(np.int64) + stage.float_bias)


def locate(projection: Projection | None, bits: int, x: Ints) -> Ints:
    return x if projection is None else (x @ projection.matrix + projection.start) >> bits


def distances(stage: Distances, bits: int, z: Ints) -> Ints:
    t = np.zeros((len(z), len(stage.centers)), np.int64)
    if stage.norms is not None:  # half of the squared distance, never rounded below 0
        t += (np.square(z).sum(axis=1, keepdims=True) + 1 >> 1) + stage.norms - z @ stage.centers.T
    for axis, centers in enumerate(stage.centers.T if stage.norms is None else ()):
        value = z[:, axis, None]
        if stage.stretch is None:
            t += np.square(value - centers)
        elif bits == 16:  # the word that holds both numbers serves as the offset
            t += np.square((value + 1) * stage.stretch[:, axis] + (centers << 16) >> 16)
        else:
            t += np.square((value - centers) * stage.stretch[:, axis] >> 32)
    if stage.shifts is not None:
        t >>= stage.shifts
    if stage.gains is not None:
        t = np.minimum(t, (1 << stage.clamp_bits) - 1) * stage.gains
    return t


def activate(stage: Exponential, bits: int, distance: Ints) -> Ints:
    near = np.minimum(distance, (bits << stage.fraction_bits + stage.drop) - 1)
    t = near >> stage.drop if stage.drop >= 0 else near << -stage.drop
    entry = stage.table[t >> stage.rest_bits & (1 << stage.index_bits) - 1]
    rest, octave = t & (1 << stage.rest_bits) - 1, t >> stage.fraction_bits
    if bits == 16:
        value = entry + entry.astype(np.int16) * t.astype(np.int16).astype(np.int64) >> 16
    else:
        value = entry - (entry * fall_within_step(stage, rest) >> 32)
    return np.asarray(value >> octave)


def fall_within_step(stage: Exponential, rest: Ints) -> Ints:
    """q31: 1 - 2 ** -rest, times 2 ** 32."""
    slope, bend = stage.constants
    return rest * (slope - ((rest >> 4) * bend >> 8)) >> 24


@dataclass(frozen=True)
class FixedProgram:
    bits: int  # of a stored number: 16 or 32
    network: Network
    ranges: Ranges
    geometry: Geometry
    front: Front[FixedInputs]
    activation: Exponential
    tiling: Tiling
    sum_stage: Sums
    outputs: Outputs
    input_scales: Floats
    output_scales: Floats
    bound: Floats  # on the error of each sum, in the user's units, for every accepted input
    most_active: float  # no accepted input makes the activations, each at most 1, add up to more

    @property
    def precision(self) -> str:
        return f"q{self.bits - 1}"

    def whole_inputs(self, X: ArrayLike) -> Ints:
        """The accepted integer inputs that lie nearest to rows in raw units."""
        scaled = np.nan_to_num(self.network.as_rows(X) * self.input_scales)
        whole = np.rint(np.clip(scaled, -INT32_MAX, INT32_MAX)).astype(np.int64)
        stage = self.front.inputs
        whole[:, stage.slots] = np.clip(whole[:, stage.slots], *stage.limits.T)
        return whole

    def run_fixed(self, rows: ArrayLike) -> Result:
        """As NAME_predict_fixed and NAME_classify_fixed."""
        statuses, x = self.read_fixed(rows)
        return merge_refused(statuses, self.finish_fixed(self._all_sums(x)))

    def read_fixed(self, rows: ArrayLike) -> tuple[Ints, Ints]:
        """Each row's status, and the scaled inputs of those that get an answer."""
        stage = self.front.inputs
        values = np.asarray(rows, dtype=np.int64)[:, stage.slots]
        statuses, held = nearest_accepted(values, stage.limits)
        return statuses, convert_fixed(stage, self.bits, held)

    def finish_fixed(self, sums: Ints) -> Result:
        stage = self.outputs
        result = apply_head(self.network, self.ranges, sums, stage.limits)
        return self._scored(result, (result.outputs >> stage.right << stage.left) + stage.base)

    def run_float(self, X: ArrayLike) -> Result:
        """As NAME_predict and NAME_classify, but for the last bit of each output."""
        stage = self.front.inputs
        with np.errstate(over="ignore"):
            values = self.network.as_rows(X)[:, stage.slots].astype(np.float32)
        statuses, held = nearest_accepted(values, stage.floats.limits)
        sums = self._all_sums(convert_float(stage, held))
        result = apply_head(self.network, self.ranges, sums, self.outputs.limits)
        scaled = result.outputs.astype(np.float32) * self.outputs.step + self.outputs.offset
        return merge_refused(statuses, self._scored(result, scaled))

    def _all_sums(self, x: Ints) -> Ints:
        return map_chunks(self.sums, x, len(self.sum_stage.weights))

    def _scored(self, result: Result, scaled: Array) -> Result:
        classes = self.network.classes
        if classes:  # votes count the sums themselves, which scaling could round to 0
            scaled = classes.scores(result.outputs if classes.rule == "vote" else scaled).astype(
                scaled.dtype
            )
        return result._replace(outputs=scaled)

    def sums(self, x: Ints) -> Ints:
        z = locate(self.front.projection, self.bits, x)
        values = activations(self.front.distances, self.activation, self.tiling, self.bits, z)
        stage = self.sum_stage
        weights = self.network.spread(stage.weights[: self.network.n_centers])
        total = stage.start + values @ self.geometry.padded(weights)
        if stage.linear is not None:
            total += z @ stage.linear
        return np.asarray(total >> 2 * self.bits - 32)


def activations(stage: Distances, exp: Exponential, tiling: Tiling, bits: int, z: Ints) -> Ints:
    return activate(exp, bits, distances(stage, bits, z)) * tiling.visited(z)
