"""The inputs that the C is tried on."""

from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Array, Floats, Ints
from rbfgen.emit import Generated
from rbfgen.lower import OK, Port, Program, probe_rows
from rbfgen.run.cost import even_sample, rough_work
from rbfgen.run.firmware import as_words
from rbfgen.targets import Target

# Instructions to spend on each kind of row, for each function.
_WORK = {"native": 2_000_000_000, "emulated": 100_000_000}
_MIN_ROWS, _MAX_PROBES, _MAX_DATA = 32, 1000, 100_000
_INT32 = np.iinfo(np.int32)
_FLOAT_MAX = np.finfo(np.float32).max


@dataclass(frozen=True)
class Cases:
    rows: Array  # float32 or int32: typical rows first, then the harder ones
    n_typical: int  # from the user's data, or else probe points


def choose_cases(generated: Generated, target: Target) -> list[Cases]:
    """Those for each port."""
    program, data = generated.program, generated.options.data
    network = program.network
    work = _WORK["native" if target.emulator == "native" else "emulated"]
    affordable = max(_MIN_ROWS, work // rough_work(program, target))
    probes = probe_rows(network, program.ranges, seed=2)[: min(affordable, _MAX_PROBES)]
    # Narrow centres are easily missed, and a wrong weight shows most at its own centre.
    harder = [even_sample(_at_centers(program), 4 * affordable)]
    if data is None:
        typical = probes
    else:
        typical = even_sample(network.as_rows(data), min(10 * affordable, _MAX_DATA))
        harder.append(probes)
    rows = as_words(np.vstack([typical, *harder]))
    cases = [Cases(np.vstack([rows, _float_edges(program, probes[0])]), len(typical))]
    if port := program.integer_port:
        # Rounding would bring a row that must be refused back into the range.
        accepted = typical[program.run_float(typical).statuses == OK]
        whole = port.nearest_words(np.vstack([accepted, *harder, probes[:1]]))
        edges = _integer_edges(port, whole[-1])
        cases.append(Cases(as_words(np.vstack([whole, edges])), len(accepted)))
    return cases


def _at_centers(program: Program) -> Floats:
    """Each centre, and a point on its flank, where a shift of the centre shows most."""
    layer = program.network.layer
    directions = np.random.default_rng(0).choice([-1.0, 1.0], layer.centers.shape)
    steps = directions / (np.sqrt(layer.n_axes) * np.maximum(layer.inverse_widths, 1e-100))
    points = layer.untransform(np.vstack([layer.centers, layer.centers + steps]))
    return np.asarray(np.clip(points, *program.ranges.inputs.T))


def _one_at_a_time(base: Array, values: Array) -> Array:
    """`base` with one input replaced, for each input and each row of `values`."""
    replaced = np.eye(len(base), dtype=bool)
    return np.vstack([np.where(replaced, row, base) for row in values])


def _corners(low: Array, high: Array) -> Array:
    mixed = np.random.default_rng(0).random((6, len(low))) < 0.5
    return np.vstack([low, high, np.where(mixed, low, high)])


def _float_edges(program: Program, typical: Floats) -> Array:
    base, (low, high) = as_words(typical[None])[0], as_words(program.ranges.inputs.T)
    infinity = np.float32(np.inf)
    values = [low, high, np.nextafter(low, -infinity), np.nextafter(high, infinity)]
    extremes = (np.nan, -np.nan, np.inf, -np.inf, _FLOAT_MAX, -_FLOAT_MAX, -0.0)
    values += [np.full_like(base, value) for value in extremes]
    # NaN in the last input must outrank a range fault in the others, and the reverse.
    mixed = np.full((2, len(base)), _FLOAT_MAX)
    mixed[0, -1] = mixed[1, 0] = np.nan
    return np.vstack([_one_at_a_time(base, np.array(values)), _corners(low, high), mixed])


def _integer_edges(port: Port, base: Ints) -> Array:
    low, high = base.copy(), base.copy()
    stage = port.inputs
    low[stage.slots], high[stage.slots] = stage.limits.T
    # The last four look valid to code that drops the upper bits.
    values = [low, high, low - 1, high + 1, np.full_like(base, _INT32.min)]
    values += [
        np.full_like(base, _INT32.max),
        base + 2**16,
        base - 2**16,
        base + 2**31,
        base - 2**31,
    ]
    rows = np.vstack([_one_at_a_time(base, np.array(values)), _corners(low, high)])
    return np.asarray(rows.clip(_INT32.min, _INT32.max))
