"""Build a network's C and hold it against the Python that it must match."""

import numpy as np

from rbfgen.emit import ExportOptions, generate
from rbfgen.lower import OK, probe_rows
from rbfgen.run import Firmware

PRECISIONS = ("float32", "q15", "q31")
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Wdouble-promotion"]
STRICT += ["-Wcast-align", "-Werror"]
INT32 = np.iinfo(np.int32)


def build(network, target="host", *, cc=None, cflags=(), run_on=None, extra=None, **options):
    """The generated code, and that code compiled with no warning allowed."""
    generated = generate(network, ExportOptions(target=target, **{"tolerance": 0.05, **options}))
    sources = generated.files | (extra or {})
    return generated, Firmware(sources, run_on or target, cc=cc, cflags=[*STRICT, *cflags])


def float_rows(program, count):
    """Probes, then the corners of the accepted box, then rows that must be refused."""
    rows = probe_rows(program.network, program.ranges, count, seed=9).astype(np.float32)
    low, high = program.ranges.inputs.astype(np.float32).T
    corners = np.where(np.random.default_rng(0).random((4, len(low))) < 0.5, low, high)
    faults = np.tile(rows[0], (5, 1))
    faults[0], faults[1] = (
        np.nextafter(low, np.float32(-np.inf)),
        np.nextafter(high, np.float32(np.inf)),
    )
    faults[2:, -1] = np.nan, np.inf, -3e38
    return np.vstack([rows, low, high, corners, faults])


def whole_rows(program, count):
    rows = program.whole_inputs(float_rows(program, count)[:-5])
    faults = np.tile(rows[0], (4, 1))
    faults[0], faults[1] = rows[count] - 1, rows[count + 1] + 1
    faults[2:, -1] = INT32.min, INT32.max
    return np.vstack([rows, faults.clip(INT32.min, INT32.max)])


def assert_agrees(generated, firmware, count=24):
    program, name = generated.program, generated.name
    network = program.network
    rows = float_rows(program, count)
    expected = program.run_float(rows)
    actual = firmware.call(f"{name}_predict", rows, network.n_outputs)
    sizes = (
        np.abs(expected.outputs).max(axis=0) + [c.span for c in network.outputs or ()]
        if network.outputs
        else np.abs(expected.outputs).max()
    )
    np.testing.assert_array_equal(actual.returns, expected.statuses)
    # Where a float input lands between two steps, fused arithmetic may take the other one.
    tolerance = 1e-3 if generated.precision == "q15" else 2e-5
    assert (np.abs(actual.outputs - expected.outputs) <= tolerance * sizes).all()
    if network.classes:
        labels = firmware.call(f"{name}_classify", rows).returns
        np.testing.assert_array_equal(labels, expected.labels)
    if network.head != "vote":
        good = expected.statuses == OK
        error = np.abs(actual.outputs[good] - network.scores(rows[good]))
        assert (error <= (1e-4 * sizes if program.bound is None else program.bound)).all()

    if program.integer_port:
        rows = whole_rows(program, count)
        expected = program.run_fixed(rows)
        actual = firmware.call(f"{name}_predict_fixed", rows, network.n_outputs)
        np.testing.assert_array_equal(actual.returns, expected.statuses)
        np.testing.assert_array_equal(actual.outputs, expected.outputs)
        if network.classes:
            labels = firmware.call(f"{name}_classify_fixed", rows).returns
            np.testing.assert_array_equal(labels, expected.labels)
