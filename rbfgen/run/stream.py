"""Run an export's `push` on a stream of samples."""

import numpy as np

from rbfgen.arrays import Array
from rbfgen.emit import Generated
from rbfgen.emit.environment import environment
from rbfgen.run.firmware import Firmware
from rbfgen.run.job import Calls


def stream_files(generated: Generated) -> dict[str, str]:
    """What to build beside the export, for `push_samples`."""
    if not generated.program.network.window:
        return {}
    template = environment().get_template("verify/stream.c.j2")
    name, ports = generated.name, generated.program.ports
    return {"verify-stream.c": template.render(name=name, NAME=name.upper(), ports=ports)}


def push_samples(
    firmware: Firmware, generated: Generated, samples: Array, timed: bool = False
) -> Calls:
    """From an empty window. Integers go to push_fixed, and floats to push."""
    function = f"{generated.name}_stream" + "_fixed" * np.issubdtype(samples.dtype, np.integer)
    return firmware.call(function, samples, generated.program.network.n_inputs, timed=timed)
