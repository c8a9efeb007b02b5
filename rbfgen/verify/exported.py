"""The C under test: freshly generated, or read from an earlier export."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rbfgen.emit import ExportOptions, Generated, Record, generate
from rbfgen.emit.block import ParameterBlock
from rbfgen.emit.generate import generate_anyway
from rbfgen.emit.pack import PACK_OPTIONS, lower_like
from rbfgen.emit.packages import c_folders
from rbfgen.emit.rebuild import option_flag
from rbfgen.errors import CheckFailed, InputError
from rbfgen.files import read_generated, read_generated_text
from rbfgen.model import Network

_CONSTANT = re.compile(r"^\s*(?:#\s*define\s+(\w+)\s|(\w+)\s*=)[ \t]*([^,\n]*)", re.MULTILINE)
_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)


@dataclass(frozen=True)
class Subject:
    files: dict[str, str]
    generated: Generated  # what the files should do
    folder: Path | None = None
    notes: tuple[str, ...] = ()
    packed: ParameterBlock | None = None  # to run in place of the files' own parameters

    def header_faults(self) -> list[str]:
        """Firmware relies on scales, ranges and indices that running the C never reads."""
        header = f"{self.generated.name}.h"
        found, wanted = _constants(self.files[header]), _constants(self.generated.header)
        return [
            f"{header} has {name} as {found[name]}, and the model has {value}."
            for name, value in wanted.items()
            if found.get(name, value) != value and not name.endswith("_EXPORT_HASH")
        ]


def fresh_subject(network: Network, options: ExportOptions) -> Subject:
    generated = generate(network, options)
    return Subject(generated.files, generated)


def subject_in(folder: Path, network: Network, asked: Mapping[str, Any], search: bool) -> Subject:
    """The export in a folder, with the options that its header records.

    `asked` has the fields of ExportOptions that the user gave, and a name. With `search`, files of
    another name will do if that one is missing.
    """
    header, source = _find_files(folder, asked["name"], network, search)
    files = {path.name: read_generated_text(path) for path in (header, source)}
    record, notes = Record.find(files[header.name]), []
    if record is None:
        if "target" not in asked and not network.trained_for.target:
            raise InputError(f"{header} does not record its target. Give --target.")
        notes.append(f"{header} does not record its options, so those given here are assumed.")
        options = ExportOptions.of(network, **asked)
    elif record.model != network.fingerprint:
        raise CheckFailed(
            f"{header} was exported from another model: its hash is 0x{record.model:08X}, and "
            f"this model's is 0x{network.fingerprint:08X}. Export again, or name the right model."
        )
    else:
        options = _recorded_options(header, record, ExportOptions(**asked), asked)
    generated = generate_anyway(network, options)
    if refusal := generated.refusal:
        if record is None or asked.keys() & {"data", "tolerance"}:
            raise CheckFailed(refusal)
        # Export enforced the tolerance, so it must have been given data.
        notes.append(
            f"Give --data to check the tolerance as export did. On probe points, {refusal}"
        )
    if generated.name != header.stem:
        raise InputError(f"{header} was exported as {generated.name}.h. Give it that name again.")
    if files[source.name] != generated.source and record == generated.record:
        notes.append(f"{source} differs from a fresh export; it is judged by what it computes.")
    return Subject(files, generated, folder, tuple(notes))


def packed_subject(
    folder: Path, network: Network, asked: Mapping[str, Any], search: bool, packed: Path
) -> Subject:
    """The export in a folder, running the block that `rbfgen pack` made of this network."""
    header, source = _find_files(folder, asked["name"], network, search)
    if extra := sorted(asked.keys() - {"name", "target", *PACK_OPTIONS}):
        raise InputError(f"{option_flag(extra[0])} is fixed by {header}. Leave it out.")
    block = ParameterBlock.find(read_generated(packed))
    if block is None:
        raise CheckFailed(f"{packed} is damaged, or is not a file that `rbfgen pack` wrote.")
    if block.model != network.fingerprint:
        raise CheckFailed(
            f"{packed} was packed from another model: its hash is 0x{block.model:08X}, and this "
            f"model's is 0x{network.fingerprint:08X}. Pack again, or name the right model."
        )
    generated, notes = lower_like(network, header, asked), []
    if (block.signature, len(block.words)) != (
        generated.block.signature,
        len(generated.block.words),
    ):
        raise CheckFailed(f"{packed} was packed for other code than {header}. Pack it again.")
    if block.checksum != generated.block.checksum:
        notes.append(
            f"{packed} differs from a fresh one. Give the --range that it was packed with."
        )
    files = {path.name: read_generated_text(path) for path in (header, source)}
    return Subject(files, generated, folder, tuple(notes), block)


def _find_files(folder: Path, name: str, network: Network, search: bool) -> tuple[Path, Path]:
    headers, sources = (folder, folder) if (folder / f"{name}.h").exists() else c_folders(folder)
    header = _find_header(headers, name, network, search)
    return header, sources / f"{header.stem}.c"


def _find_header(folder: Path, name: str, network: Network, search: bool) -> Path:
    if not folder.is_dir():
        raise InputError(f"--source {folder} is not a folder. Name the one that export wrote to.")
    if (folder / f"{name}.h").exists():
        return folder / f"{name}.h"
    records = {path: Record.find(read_generated_text(path)) for path in sorted(folder.glob("*.h"))}
    exports = {path: record for path, record in records.items() if record}
    ours = [path for path, record in exports.items() if record.model == network.fingerprint]
    # A unit's model was never exported itself, and runs as a block in another's code.
    hosts = [
        path
        for path, record in exports.items()
        if record.code and not Record.columns_of(network).changes_from(record)
    ]
    if search and len(candidates := ours or hosts or list(exports)) == 1:
        return candidates[0]
    names = ", ".join(path.stem for path in exports)
    fix = f"Choose one with --name: {names}." if names else "Export the model there first."
    raise InputError(f"{folder} has no {name}.h. {fix}")


def _recorded_options(
    header: Path, record: Record, given: ExportOptions, asked: Mapping[str, Any]
) -> ExportOptions:
    try:
        recorded = record.options
    except (TypeError, ValueError) as error:
        raise CheckFailed(f"the options in {header} are damaged ({error}). Export again.") from None
    agrees = {
        "precision": given.precision in ("auto", recorded.precision),
        "exp": recorded.exp in (None, given.exp),
        "features": set(given.features) <= set(recorded.features),
        "scales": given.scales.items() <= recorded.scales.items(),
        "ranges": all(tuple(recorded.ranges.get(n, ())) == r for n, r in given.ranges.items()),
    }
    for key in sorted(asked.keys() - {"target", "name", "data", "tolerance"}):
        if agrees.get(key, getattr(given, key) == getattr(recorded, key)):
            continue
        flag = option_flag(key)
        raise CheckFailed(
            f"{header} was exported with {flag} {getattr(recorded, key) or 'not set'}, which is "
            f"not what was asked for. Leave {flag} out, or export again."
        )
    tolerance = asked.get("tolerance", recorded.tolerance)
    return replace(recorded, data=given.data, tolerance=tolerance)


def _constants(header: str) -> dict[str, str]:
    found = _CONSTANT.findall(_COMMENT.sub("", header))
    return {macro or member: "".join(value.split()) for macro, member, value in found if value}
