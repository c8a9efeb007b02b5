from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
import numpy as np

from rbfgen.cli.common import FOLDER, error_base, json_option, model_argument, print_json, say
from rbfgen.cli.export_options import ExportFlags, export_options
from rbfgen.cli.option_groups import EXPORT_GROUPS, GroupedCommand
from rbfgen.emit import Generated, export_files
from rbfgen.emit.packages import LAYOUTS
from rbfgen.emit.rebuild import Origin, option_flag
from rbfgen.emit.text import at_least
from rbfgen.model import load
from rbfgen.table.options import DEFAULT_READING, ReadOptions


@click.command("export", cls=GroupedCommand, groups=EXPORT_GROUPS)
@model_argument
@click.option(
    "-o",
    "--output",
    "folder",
    type=FOLDER,
    metavar="FOLDER",
    help="The folder to write to. Default: the current one, or NAME for a package.",
)
@export_options
@click.option(
    "--package",
    type=click.Choice(list(LAYOUTS), case_sensitive=False),
    help="Make the folder a library of this build system.",
)
@click.option(
    "--new-interface",
    is_flag=True,
    help="Let inputs, classes, scales and ranges differ from the last export's.",
)
@click.option("--check", is_flag=True, help="Write nothing, and fail if the files are out of date.")
@json_option
def command(
    model: Path,
    folder: Path | None,
    flags: ExportFlags,
    package: str | None,
    new_interface: bool,
    check: bool,
    as_json: bool,
) -> None:
    """Write a model as NAME.h and NAME.c, if the C is accurate enough."""
    network = load(model)
    exported = export_files(
        network,
        folder,
        flags.options(model, network),
        package=package,
        origin=Origin(model, flags.given.get("data"), _reading_arguments(flags.reading)),
        new_interface=new_interface,
        check=check,
    )
    for note in exported.notes:
        say(note)
    if as_json:
        print_json({"files": list(map(str, exported.files)), **accuracy_json(exported.generated)})
    else:
        verb, files = "Up to date:" if check else "Wrote", ", ".join(map(str, exported.files))
        click.echo(f"{verb} {files} ({exported.generated.precision})")
        describe_accuracy(exported.generated)


def _reading_arguments(reading: ReadOptions) -> list[str]:
    """The table options, as they were typed."""
    arguments = []
    for name, value in asdict(reading).items():
        flag = option_flag(name)
        if value == getattr(DEFAULT_READING, name):
            continue
        if value is True:
            arguments.append(flag)
        else:
            arguments += [f"{flag}={one}" for one in (value if name == "missing" else [value])]
    return arguments


def accuracy_json(generated: Generated) -> dict[str, Any]:
    program, accuracy = generated.program, generated.accuracy
    result: dict[str, Any] = {
        "precision": program.precision,
        "max_error": accuracy.max_error.tolist(),
    }
    if accuracy.changed_labels is not None:
        result["changed_labels"] = accuracy.changed_labels
    if program.integer_port:
        by_key = {"input_scales": program.input_scales, "output_scales": program.output_scales}
        if window := program.network.window:
            by_key["sample_scales"] = np.array([channel.scale for channel in window.channels])
        for key, scales in by_key.items():
            result[key] = [
                round(scale) if 1 <= scale <= 1e15 else scale for scale in scales.tolist()
            ]
    if accuracy.bound is not None:
        if program.network.head != "vote":
            copies = 2 if program.network.head == "binary" else 1
            result["guaranteed_bound"] = accuracy.bound.tolist() * copies
        if program.network.classes:
            result["guaranteed_margin"] = 2 * float(accuracy.bound.max())
    return result


def describe_accuracy(generated: Generated) -> None:
    program, accuracy = generated.program, generated.accuracy
    bound = accuracy.bound
    if program.network.classes:
        margin = (
            "" if bound is None else f"; guaranteed above a margin of {at_least(2 * bound.max())}"
        )
        click.echo(f"Labels changed: {accuracy.changed_labels:.2%} of {accuracy.rows} rows{margin}")
    for index, column in enumerate(program.network.outputs):
        errors = {"largest measured error": accuracy.max_error[index]}
        if bound is not None:
            errors["guaranteed bound"] = bound[index]
        parts = [
            f"{what} {at_least(e)} ({100 * e / column.span:.2g}% of {error_base(program.network)})"
            for what, e in errors.items()
        ]
        click.echo(f"{column.name}: {'; '.join(parts)}")
    click.echo("This compares the C with the model. For the model's own error, use `evaluate`.")
    if scales := generated.record.scales:
        listed = ", ".join(f"{name} {scale:.15g}" for name, scale in scales.items())
        click.echo(f"Scales of the _fixed functions (integer = raw value x scale): {listed}")
