"""Another model's numbers, for code that was exported with --with params."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from rbfgen import __version__
from rbfgen.emit.block import shape_of
from rbfgen.emit.folder import header_record
from rbfgen.emit.generate import Generated, generate_under
from rbfgen.emit.packages import read_existing
from rbfgen.emit.record import CompiledCode, Record
from rbfgen.emit.text import hex_literal
from rbfgen.errors import CheckFailed, InputError
from rbfgen.model import Network

PACK_OPTIONS = ("data", "tolerance", "ranges")  # the fields of ExportOptions that change no code


def pack(
    network: Network,
    like: str | PathLike[str],
    *,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    data: ArrayLike | None = None,
    tolerance: float | None = None,
    big_endian: bool = False,
) -> bytes:
    """The bytes of one NAME_params_t for the firmware whose NAME.h is `like`.

    That export's --range and --tolerance hold unless others are given here.
    """
    given = {"ranges": ranges, "data": data, "tolerance": tolerance}
    asked = {key: value for key, value in given.items() if value is not None}
    generated = lower_like(getattr(network, "network_", network), Path(like), asked)
    return generated.block.to_bytes(big_endian)


def lower_like(network: Network, header: Path, asked: Mapping[str, Any]) -> Generated:
    """Raises CheckFailed unless the compiled code runs it within tolerance, with no overflow."""
    record, code = _compiled(header)
    try:
        return _lower(network, record, code, asked)
    except CheckFailed as error:
        raise CheckFailed(f"this model cannot be packed for {header}: {error}") from None


def _compiled(header: Path) -> tuple[Record, CompiledCode]:
    record = header_record(header)
    if record.code is None:
        raise InputError(f"{header} was exported without --with params, so it takes no block.")
    if hex_literal(record.export_hash) not in (read_existing(header) or ""):
        raise InputError(f"the comment at the foot of {header} has been edited. Restore the file.")
    return record, record.code


def _lower(
    network: Network, record: Record, code: CompiledCode, asked: Mapping[str, Any]
) -> Generated:
    shape = shape_of(network)
    differences = Record.columns_of(network).changes_from(record) + [
        f"the export has {what}: {wanted}, and this model {shape.get(what)}"
        for what, wanted in code.shape.items()
        if shape.get(what) != wanted
    ]
    if differences:
        raise CheckFailed(
            f"{'; '.join(differences)}. Train it with --from the exported model, to keep the shape."
        )
    ranges = {**record.ranges, **asked.get("ranges", {})}
    chosen = {key: asked[key] for key in PACK_OPTIONS if key in asked}
    options = replace(record.options, **{**chosen, "ranges": ranges})
    generated = generate_under(network, options, code.choices)
    if generated.refusal:
        raise CheckFailed(generated.refusal)
    if generated.block.signature != code.signature:
        raise CheckFailed(
            "it needs other code than was compiled. Export it, and build the firmware again."
            if code.version == __version__
            else f"that code is from rbfgen {code.version}. Pack with that version."
        )
    return generated
