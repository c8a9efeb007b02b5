"""The generated C as a Python object."""

import platform
import warnings
from dataclasses import replace
from typing import Any

import cffi
import numpy as np
from numpy.typing import ArrayLike

from rbfgen.arrays import Array, Floats, Ints
from rbfgen.emit import ExportOptions, Generated, generate
from rbfgen.errors import InputError
from rbfgen.lower import INVALID_INPUT, OK, Port, Result
from rbfgen.model import Network
from rbfgen.run.firmware import Firmware, as_words
from rbfgen.run.toolchain import Flags, split_flags
from rbfgen.run.tools import HARNESS

_DECLARATIONS = """
int NAME_predict_batch(void *, void *, void *, size_t);
int NAME_predict_batch_fixed(void *, void *, void *, size_t);
int NAME_classify(void *);
int NAME_classify_fixed(void *);
void harness_each_row(void *, void *, size_t, void *, size_t);
"""
# The code runs only where it was built, so it may use the widest vectors there.
_FLAGS = ("-O3", "-march=native") if platform.machine() == "x86_64" else ("-O3",)


class RefusedRowsWarning(UserWarning):
    """The C gave a status other than OK for some rows."""


class Compiled:
    """A network whose methods run its generated C in this process. `compile` makes one."""

    def __init__(self, generated: Generated, cc: str | None = None, cflags: Flags = ()) -> None:
        self.generated, self.network = generated, generated.program.network
        sources = {**generated.files, "harness-rows.c": (HARNESS / "rows.c").read_text("utf-8")}
        self._firmware = Firmware(sources, "host", cc=cc, cflags=[*_FLAGS, *split_flags(cflags)])
        self._ffi: Any = cffi.FFI()
        self._ffi.cdef(_DECLARATIONS.replace("NAME", generated.name))
        self._library: Any = self._ffi.dlopen(str(self._firmware.shared_library()))

    def __repr__(self) -> str:
        return f"Compiled({self.network!r}, {self.precision})"

    @property
    def precision(self) -> str:
        return self.generated.precision

    @property
    def input_scales(self) -> Floats:
        return self._integer_port().input_scales

    @property
    def output_scales(self) -> Floats:
        return self._integer_port().output_scales

    def predict(self, X: ArrayLike) -> Array:
        """As Network.predict. A refused row gives NaN, or None for a label, with a warning."""
        classes = self.network.classes
        if not classes:
            outputs = self._accepted_scores(X)
            return outputs[:, 0] if self.network.n_outputs == 1 else outputs
        rows = self._float_rows(X)
        chosen = self._classify(rows)
        if (chosen >= 0).all():
            return np.asarray(np.array(classes.labels)[chosen])
        self._warn(rows, np.minimum(chosen, OK), "None", stacklevel=3)
        return np.asarray(np.array([*classes.labels, None], object)[np.maximum(chosen, -1)])

    def scores(self, X: ArrayLike) -> Floats:
        """As Network.scores. A refused row gives NaN, with a warning."""
        return self._accepted_scores(X)

    def statuses(self, X: ArrayLike) -> Ints:
        """What NAME_predict returns for each row: 0, or a negative status."""
        return self._predict(self._float_rows(X))[1]

    def run_float(self, X: ArrayLike) -> Result:
        """Just what NAME_predict and NAME_classify give: outputs, statuses and class indices."""
        return self._run(self._float_rows(X))

    def run_fixed(self, rows: ArrayLike) -> Result:
        """The same for the _fixed functions, on integers: raw values times `input_scales`."""
        self._integer_port()
        values = self.network.as_rows(rows)
        if not ((values == np.rint(values)) & (np.abs(values + 0.5) < 2**31)).all():
            raise InputError(
                "the _fixed functions take 32-bit integers: round raw values times input_scales."
            )
        return self._run(as_words(values.astype(np.int32)))

    def _integer_port(self) -> Port:
        if (port := self.generated.program.integer_port) is None:
            raise InputError('float32 has no _fixed functions. Compile with precision="q15".')
        return port

    def _float_rows(self, X: ArrayLike) -> Array:
        return as_words(self.network.as_rows(X))

    def _run(self, rows: Array) -> Result:
        return Result(*self._predict(rows), self._classify(rows) if self.network.classes else None)

    def _accepted_scores(self, X: ArrayLike) -> Floats:
        rows = self._float_rows(X)
        outputs, statuses = self._predict(rows)
        if statuses.any():
            self._warn(rows, statuses, "NaN", stacklevel=4)
        return np.where((statuses == OK)[:, None], outputs.astype(np.float64), np.nan)

    def _predict(self, rows: Array) -> tuple[Array, Ints]:
        outputs = np.zeros((len(rows), self.network.n_outputs), rows.dtype)
        statuses = np.zeros(len(rows), np.intc)
        buffers = map(self._ffi.from_buffer, (rows, outputs, statuses))
        self._function("predict_batch", rows)(*buffers, len(rows))
        return outputs, statuses.astype(np.int64)

    def _classify(self, rows: Array) -> Ints:
        chosen = np.zeros(len(rows), np.intc)
        inputs, results = map(self._ffi.from_buffer, (rows, chosen))
        classify = self._function("classify", rows)
        self._library.harness_each_row(classify, inputs, rows.shape[1], results, len(rows))
        return chosen.astype(np.int64)

    def _function(self, verb: str, rows: Array) -> Any:
        suffix = "_fixed" if rows.dtype == np.int32 else ""
        return getattr(self._library, f"{self.generated.name}_{verb}{suffix}")

    def _warn(self, rows: Array, statuses: Ints, filler: str, stacklevel: int) -> None:
        refused = np.flatnonzero(statuses)
        warnings.warn(
            f"the C refused {len(refused)} of {len(rows)} rows, which give {filler}. The first is "
            f"X[{refused[0]}]: {self._cause(rows[refused[0]], statuses[refused[0]])}.",
            RefusedRowsWarning,
            stacklevel=stacklevel,
        )

    def _cause(self, row: Array, status: int) -> str:
        used = np.flatnonzero(self.network.layer.used_inputs)
        limits = self.generated.program.ranges.inputs.astype(np.float32)
        for slot in used:
            name, (low, high) = self.network.input_names[slot], limits[slot]
            if status == INVALID_INPUT and not np.isfinite(row[slot]):
                return f"{name!r} is NaN or infinite as a float"
            if status != INVALID_INPUT and not low <= row[slot] <= high:
                return (
                    f"{name!r} is {row[slot]:g}, outside the accepted range {low:g} to {high:g}; "
                    "widen that with ranges="
                )
        return "an output is outside its accepted range; widen that with ranges="


def compile(
    network: Network,
    precision: str | None = None,
    *,
    cc: str | None = None,
    cflags: Flags = (),
    **options: Any,
) -> Compiled:
    """Generate C, build it for this computer and load it. Other keywords are those of export."""
    network = getattr(network, "network_", network)
    settings = ExportOptions.of(network, precision=precision, **options)
    settings = replace(settings, features=(*settings.features, "batch"))
    return Compiled(generate(network, settings), cc, cflags)
