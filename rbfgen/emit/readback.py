"""From a state that a device has learned, back to a model."""

from os import PathLike
from pathlib import Path

from rbfgen.emit.folder import header_record
from rbfgen.emit.generate import generate_anyway
from rbfgen.errors import InputError
from rbfgen.model import Network


def readback(network: Network, header: str | PathLike[str], state: bytes) -> Network:
    """`header` is the NAME.h that the device runs, and `state` the bytes of a sealed state."""
    record = header_record(Path(header))
    if record.model != network.fingerprint:
        raise InputError(f"{header} was exported from another model. Name the one on the device.")
    # The export met its tolerance when it was made, perhaps on other rows.
    learning = generate_anyway(network, record.options).extras.learning
    if learning is None:
        raise InputError(f"{header} was exported without --with learn, so it has no state.")
    return learning.read_state(state)
