"""Writing an export among the user's files, without breaking any of them."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from rbfgen.emit.generate import Generated, generate
from rbfgen.emit.options import ExportOptions, check_has_target
from rbfgen.emit.packages import c_paths, package_files, package_in, read_existing
from rbfgen.emit.rebuild import Origin
from rbfgen.emit.record import Record
from rbfgen.emit.remarks import kept_ranges_remark, remarks
from rbfgen.emit.render import MARK
from rbfgen.errors import CheckFailed, InputError
from rbfgen.files import check_replaceable, write_together
from rbfgen.lower.front_ends import front_end_of
from rbfgen.model import Network, load
from rbfgen.portable import same_on_every_cpu

_NEW_INTERFACE = "Pass --new-interface to accept that, and update the firmware to match."


@dataclass(frozen=True)
class Exported:
    files: tuple[Path, ...]
    generated: Generated
    notes: tuple[str, ...]  # to tell the user


def export(
    network: Network,
    folder: str | PathLike[str] | None = None,
    *,
    target: str | None = None,
    package: str | None = None,
    model_file: str | PathLike[str] | None = None,
    new_interface: bool = False,
    check: bool = False,
    **options: Any,
) -> Exported:
    """Write NAME.h and NAME.c. The other keywords are the fields of ExportOptions.

    The target and precision default to those that the network was trained for.

    `package` makes the folder a library of that build system. A CMake one follows later changes
    to `model_file`, which is where this network is saved.
    """
    network = getattr(network, "network_", network)
    check_has_target(network, target)
    if model_file is not None and load(model_file).fingerprint != network.fingerprint:
        raise InputError(f"{model_file} holds another model. Save this one there first.")
    return export_files(
        network,
        None if folder is None else Path(folder),
        ExportOptions.of(network, target=target, **options),
        package=package,
        origin=None if model_file is None else Origin(Path(model_file)),
        new_interface=new_interface,
        check=check,
    )


@same_on_every_cpu()
def export_files(
    network: Network,
    folder: Path | None,
    options: ExportOptions,
    *,
    package: str | None = None,
    origin: Origin | None = None,
    new_interface: bool = False,
    check: bool = False,
) -> Exported:
    """With `check`, write nothing, and fail unless the files are already up to date.

    With no folder, plain files go to the current one, and a package to NAME within it.
    """
    folder = folder or Path(options.name if package else "")
    header, source = c_paths(folder, options.name, package)
    _check_no_other_layout(folder, options.name, package)
    try:
        earlier = read_record(header) or read_record(source)
    except CheckFailed:
        if not new_interface:
            raise
        earlier = None
    binding = None if new_interface else earlier
    kept = _kept_ranges(network, options, binding)
    options = replace(options, ranges={**kept, **options.ranges})
    try:
        generated = _keeping_interface(network, options, binding)
    except CheckFailed as error:
        raise CheckFailed(" ".join([str(error), *kept_ranges_remark(kept)])) from None
    contents = package_files(generated, folder, package, origin)
    stale = [path for path, text in contents.items() if read_existing(path) != text]
    if check and stale:
        raise CheckFailed(
            f"missing or out of date: {', '.join(map(str, stale))}. Export again without --check."
        )
    for path in contents:
        check_replaceable(path, "an export", lambda content: MARK.encode() in content[:500])
    if not check:
        write_together(contents)
    notes = (*kept_ranges_remark(kept), *remarks(generated, earlier))
    return Exported(tuple(contents), generated, notes)


def header_record(header: Path) -> Record:
    """Of a header that the user has named."""
    if record := read_record(header):
        return record
    if header.exists():
        raise InputError(f"{header} is not a header that rbfgen generated.")
    raise InputError(f"cannot read {header}: there is no such file. Export the model first.")


def read_record(file: Path) -> Record | None:
    """What an earlier export wrote in this header or source, or None if there is no such export."""
    text = read_existing(file)
    if text is None or not _is_generated(text):
        return None
    record = Record.find(text)
    if record is None:
        raise CheckFailed(
            f"the comment at the foot of {file} is gone or damaged, so its interface is unknown "
            f"and may change. {_NEW_INTERFACE}"
        )
    return record


def _is_generated(text: str) -> bool:
    return MARK in text[:500]


def _check_no_other_layout(folder: Path, name: str, package: str | None) -> None:
    """Otherwise a build could go on using files that this export leaves as they were."""
    found = package_in(folder)
    if found and found != (name, package) and (package or found.name == name):
        same = f"Pass --package {found.kind}" if found.name == name else "Delete it"
        raise InputError(
            f"{folder} holds the {found.kind} package of {found.name}, so nothing was written. "
            f"{same}, or choose another folder."
        )
    for plain, packaged in zip(*(c_paths(folder, name, k) for k in (None, package)), strict=True):
        if plain != packaged and _is_generated(read_existing(plain) or ""):
            raise InputError(
                f"{plain} is an earlier export, and this package keeps it as {packaged}. "
                "Move it there, or choose another folder."
            )


def _kept_ranges(
    network: Network, options: ExportOptions, earlier: Record | None
) -> dict[str, tuple[float, float]]:
    """Those that the user gave before, for columns that the model still has and were given none.

    All other ranges are the model's own, and so follow it when it is trained again.
    """
    columns = {column.name for column in (*network.inputs, *network.outputs)}
    by_input = front_end_of(network).by_input
    free = columns - by_input(options.ranges).keys()
    return {
        name: limits
        for name, limits in (earlier.ranges if earlier else {}).items()
        if name not in options.ranges and free & by_input({name: limits}).keys()
    }


def _keeping_interface(
    network: Network, options: ExportOptions, earlier: Record | None
) -> Generated:
    if earlier is None:
        return generate(network, options)
    names = {*network.input_names, *network.output_names}
    kept = {name: scale for name, scale in earlier.scales.items() if name in names}
    try:
        generated = generate(network, replace(options, scales={**kept, **options.scales}))
    except CheckFailed:
        generated = generate(network, options)  # fails again, unless the old scales were the cause
    changes = generated.record.changes_from(earlier)
    if earlier.scales and not generated.record.scales and options.precision == "auto":
        changes.append("the _fixed functions would go, as only float32 meets the tolerance now")
    if changes:
        raise CheckFailed(
            f"this export would change the C interface: {'; '.join(changes)}. {_NEW_INTERFACE}"
        )
    return generated
